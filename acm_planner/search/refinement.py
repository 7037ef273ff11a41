"""Iterations that vary the best sequence so far.

Selection alone needs a number of visits that is exponential in the depth before it improves a late action. A
refinement changes the best sequence a little and follows it, through the tree and on into the rollout.
"""

from collections.abc import Hashable, Sequence
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, state_key
from acm_planner.search.tree import Node, Tree

Move = tuple[Any, int]
"""An action, and its place among the actions that were on offer."""

_ANY_OTHER = object()


def grant(wish: Move, actions: list[Any], random: Random) -> int:
    """The place of the wished action. One that is not on offer gives way to whatever has its old place."""
    action, place = wish
    if action is _ANY_OTHER:
        return (place + 1 + int(random.random() * (len(actions) - 1))) % len(actions)
    try:
        return actions.index(action)
    except ValueError:
        return place % len(actions)


def vary(moves: Sequence[Move], random: Random) -> list[Move]:
    """One small change: replacing suits independent choices, and the others suit orders and routes."""
    varied = list(moves)
    here, there = int(random.random() * len(moves)), int(random.random() * len(moves))
    kind = random.random()
    if kind < 0.6 or here == there:
        varied[here] = (_ANY_OTHER, moves[here][1])
        if kind < 0.1:
            del varied[here + 1 :]
        elif kind < 0.25:
            varied[there] = (_ANY_OTHER, moves[there][1])
    elif kind < 0.7:
        varied[here], varied[there] = varied[there], varied[here]
    elif kind < 0.8:
        varied.insert(there, varied.pop(here))
    elif kind < 0.92:
        start, end = min(here, there), max(here, there) + 1
        varied[start:end] = reversed(varied[start:end])
    else:
        del varied[here]
    return varied


def without_loops(start: Environment, moves: Sequence[Move]) -> list[Move]:
    """`moves` less every stretch that comes back to a state it has been in."""
    env = start.clone()
    kept: list[Move] = []
    seen: dict[Hashable, None] = {state_key(env): None}
    for move in moves[:-1]:
        if env.step(move[0])[2]:
            break
        key = state_key(env)
        if key not in seen:
            seen[key] = None
            kept.append(move)
        while next(reversed(seen)) != key:
            seen.popitem()
            kept.pop()
    return [*kept, moves[-1]]


def follow(tree: Tree, wishes: Sequence[Move], random: Random) -> tuple[Node, Sequence[Move]] | None:
    """Walk `wishes` until they leave the tree: the new node, and the wishes left. None if they lead nowhere new."""
    node = tree.root
    for turn, wish in enumerate(wishes):
        if node.tail:
            tree.unfold(node)
        if node.closed:
            return None
        index = grant(wish, node.actions, random)
        if index not in node.children:
            node.untried.remove(index)
            if added := tree.expand(node, index):
                return added, wishes[turn + 1 :]
        node = node.children[index]
    return None
