"""Iterations that vary the best sequence so far.

Selection alone needs a number of visits that is exponential in the depth before it improves a late action. A
refinement changes the best sequence a little and follows it, through the tree and on into the rollout.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import floor
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, state_key
from acm_planner.search.results import Rank
from acm_planner.search.tree import Node, Tree

Move = tuple[Any, int]
"""An action, and its place among the actions that were on offer."""

_ANY_OTHER = object()
_PATIENCE = 3
_SHAKE_SHARE = 0.25
_RIVALS_SHARE = 0.7


class Wishes:
    """Moves to play from `start`, kept with the next one last. `ordering` tells that no action repeats."""

    __slots__ = ("moves", "ordering", "start")

    def __init__(self, start: Node, moves: list[Move], ordering: bool = False) -> None:
        moves.reverse()
        self.start = start
        self.moves = moves
        self.ordering = ordering


def grant(action: Any, place: int, wishes: Wishes | None, actions: Sequence[Any], random: Random) -> int:
    """Find a wish, just taken from `wishes`, among `actions`.

    In an ordering, one that is not on offer yet lets a later one go first. Else whatever has its old place will do.
    """
    if (index := _place_of(action, place, actions, random)) is not None:
        return index
    later = wishes.moves if wishes and wishes.ordering else []
    for turn in reversed(range(len(later))):
        if (index := _place_of(*later[turn], actions, random)) is not None:
            del later[turn]
            later.append((action, place))
            return index
    return place % len(actions)


def _place_of(action: Any, old_place: int, actions: Sequence[Any], random: Random) -> int | None:
    if action is _ANY_OTHER:
        return (old_place + 1 + floor(random.random() * (len(actions) - 1))) % len(actions)
    try:
        # Asking first is quicker: an `index` that fails writes the action's repr into its error.
        return actions.index(action) if action in actions else None
    except ValueError:  # Arrays have no plain equality.
        return None


@dataclass(slots=True)
class _Guide:
    """A whole sequence, and the nodes that the tree had along it, from the root."""

    moves: list[Move]
    nodes: list[Node]
    ordering: bool


class Guides:
    """The best sequence under each first action. Once the best of all stops improving, the others get a turn."""

    def __init__(self, tree: Tree, random: Random) -> None:
        self._tree = tree
        self._random = random
        self._by_opening: dict[int, _Guide] = {}
        self._best: _Guide | None = None
        self._best_rank: Rank | None = None
        self._may_loop = False
        self._stalls_at = 0
        self.ranks: dict[int, Rank] = {}
        self.improved_at = 0

    def add(self, leaf: Node, moves: list[Move], end: Environment, standing: Rank, iteration: int) -> None:
        """Take a sequence that is no worse than its opening's. Accepting ties lets refinement cross a plateau."""
        nodes = leaf.lineage()
        if hasattr(end, "get_improved_actions") and (improved := end.get_improved_actions()):
            moves, nodes = [(action, 0) for action in improved], nodes[:1]
        self._by_opening[leaf.opening] = guide = _Guide(moves, nodes, _is_ordering(moves))
        self.ranks[leaf.opening] = standing
        if self._best_rank is None or standing > self._best_rank:
            self._best_rank, self._may_loop, self.improved_at = standing, True, iteration
            self._stalls_at = iteration + _PATIENCE * len(moves) * len(self._tree.root.actions)
        if standing == self._best_rank:
            self._best = guide

    def propose(self, iteration: int) -> Wishes:
        root, random = self._tree.root, self._random.random
        if (best := self._best) is None:
            return Wishes(root, [])
        if self._may_loop and self._tree.has_cycles:
            self._may_loop = False
            self._tree.extra_steps += len(best.moves) - 1
            return Wishes(root, _without_loops(root.env, best.moves))
        if iteration > self._stalls_at and random() < _RIVALS_SHARE:
            rival = self._by_opening.get(root.open[floor(random() * len(root.open))].index, best) if root.open else best
            if rival is not best and len(rival.moves) > 1:
                return _vary(rival, 1, random)
        return _vary(best, 0, random)


def _is_ordering(moves: Sequence[Move]) -> bool:
    actions = [action for action, _ in moves]
    try:
        return all(actions.index(action) == turn for turn, action in enumerate(actions))
    except ValueError:  # Arrays have no plain equality.
        return False


def _vary(guide: _Guide, fixed: int, random: Callable[[], float]) -> Wishes:
    """One small change after `fixed` moves. Replacing suits independent choices; the others suit orders and routes."""
    moves = guide.moves.copy()
    free = len(moves) - fixed
    here, there = fixed + floor(random() * free), fixed + floor(random() * free)
    kind = random()
    if guide.ordering and random() < _SHAKE_SHARE:
        # Many orders of the same actions are worth the same, so one change is often no change.
        places = [fixed + floor(random() * free) for _ in range(6)]
        for old, new in zip(places[:3], places[3:], strict=True):
            moves.insert(new, moves.pop(old))
        here = there = min(places)
    elif here == there or random() < (0.35 if guide.ordering else 0.7):
        moves[here] = (_ANY_OTHER, moves[here][1])
        if kind < 0.1:
            del moves[here + 1 :]
        elif kind < 0.3:
            moves[there] = (_ANY_OTHER, moves[there][1])
        else:
            there = here
    elif kind < 0.3:
        moves[here], moves[there] = moves[there], moves[here]
    elif kind < 0.6:
        moves.insert(there, moves.pop(here))
    elif kind < 0.85:
        stretch = slice(min(here, there), max(here, there) + 1)
        moves[stretch] = moves[stretch][::-1]
    else:
        del moves[here]
    start = guide.nodes[min(here, there, len(guide.nodes) - 1)]
    return Wishes(start, moves[start.depth :], guide.ordering)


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
    node = wishes.start
    while wishes.moves and not node.closed:
        if node.untried is None:
            tree.unfold(node)
            continue
        action, index = wishes.moves.pop()
        if index >= len(node.actions) or node.actions[index] is not action:
            index = grant(action, index, wishes, node.actions, random)
        if index not in node.children:
            node.untried.remove(index)
            if added := tree.expand(node, index):
                return added
        node = node.children[index]
    return None
