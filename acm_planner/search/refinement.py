"""Iterations that vary the best sequence so far.

Selection alone needs a number of visits that is exponential in the depth before it improves a late action. A
refinement changes the best sequence a little and follows it, through the tree and on into the rollout.
"""

from collections.abc import Hashable, Sequence
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, state_key
from acm_planner.search.results import Rank
from acm_planner.search.tree import Node, Tree

Move = tuple[Any, int]
"""An action, and its place among the actions that were on offer."""

_ANY_OTHER = object()
_PATIENCE = 3
_RIVALS_SHARE = 0.7


class Wishes:
    """Moves to play in turn. In an `ordering`, where no action repeats, one that is not on offer yet can wait."""

    __slots__ = ("moves", "ordering")

    def __init__(self, moves: Sequence[Move], ordering: bool = False) -> None:
        self.moves = list(moves)
        self.ordering = ordering

    def grant(self, actions: list[Any], random: Random) -> int:
        """Use up a wish and return its place in `actions`. Failing that, whatever has its old place will do."""
        for turn, (action, place) in enumerate(self.moves):
            if action is _ANY_OTHER:
                index = (place + 1 + int(random.random() * (len(actions) - 1))) % len(actions)
            else:
                try:
                    index = actions.index(action)
                except ValueError:
                    if self.ordering:
                        continue
                    break
            del self.moves[turn]
            return index
        return self.moves.pop(0)[1] % len(actions)


class Guides:
    """The best sequence under each first action. Once the best of all stops improving, the others get a turn."""

    def __init__(self, tree: Tree, random: Random) -> None:
        self._tree = tree
        self._random = random
        self._by_opening: dict[int, Wishes] = {}
        self._best: Wishes | None = None
        self._best_rank: Rank | None = None
        self._may_loop = False
        self.ranks: dict[int, Rank] = {}
        self.improved_at = 0

    def add(self, moves: list[Move], standing: Rank, iteration: int) -> None:
        """Take a sequence that is no worse than its opening's. Accepting ties lets refinement cross a plateau."""
        opening = moves[0][1]
        self._by_opening[opening] = guide = Wishes(moves, _is_ordering(moves))
        self.ranks[opening] = standing
        if self._best_rank is None or standing > self._best_rank:
            self._best_rank, self._may_loop, self.improved_at = standing, True, iteration
        if standing == self._best_rank:
            self._best = guide

    def propose(self, iteration: int) -> Wishes | None:
        if (best := self._best) is None:
            return None
        root = self._tree.root
        if self._may_loop and self._tree.has_cycles:
            self._may_loop = False
            self._tree.steps += len(best.moves) - 1
            return Wishes(_without_loops(root.env, best.moves))
        stalled = iteration - self.improved_at > _PATIENCE * len(best.moves) * len(root.actions)
        if stalled and self._random.random() < _RIVALS_SHARE:
            rival = self._by_opening.get(self._random.choice(root.open).index, best)
            if rival is not best:
                varied = _vary(rival, self._random)
                varied.moves[:1] = rival.moves[:1]
                return varied
        return _vary(best, self._random)


def _is_ordering(moves: Sequence[Move]) -> bool:
    actions = [action for action, _ in moves]
    try:
        return all(actions.index(action) == turn for turn, action in enumerate(actions))
    except ValueError:  # Arrays have no plain equality.
        return False


def _vary(guide: Wishes, random: Random) -> Wishes:
    """One small change. Replacing suits independent choices; the others suit orders and routes."""
    varied = Wishes(guide.moves, guide.ordering)
    moves = varied.moves
    here, there = int(random.random() * len(moves)), int(random.random() * len(moves))
    kind = random.random()
    if here == there or random.random() < (0.35 if guide.ordering else 0.7):
        moves[here] = (_ANY_OTHER, moves[here][1])
        if kind < 0.1:
            del moves[here + 1 :]
        elif kind < 0.3:
            moves[there] = (_ANY_OTHER, moves[there][1])
    elif kind < 0.3:
        moves[here], moves[there] = moves[there], moves[here]
    elif kind < 0.6:
        moves.insert(there, moves.pop(here))
    elif kind < 0.85:
        start, end = min(here, there), max(here, there) + 1
        moves[start:end] = reversed(moves[start:end])
    else:
        del moves[here]
    return varied


def _without_loops(start: Environment, moves: Sequence[Move]) -> list[Move]:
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


def follow(tree: Tree, wishes: Wishes, random: Random) -> Node | None:
    """Use up `wishes` until they leave the tree, and return the new node. None if they lead nowhere new."""
    node = tree.root
    while wishes.moves:
        if node.tail:
            tree.unfold(node)
        if node.closed:
            return None
        index = wishes.grant(node.actions, random)
        if index not in node.children:
            node.untried.remove(index)
            if added := tree.expand(node, index):
                return added
        node = node.children[index]
    return None
