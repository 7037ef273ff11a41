"""The tree of Monte Carlo search.

- Every node is a real path from the root and keeps the environment at its end, so descending costs no steps.
- A state has one node, on the best route found to it. Other routes link to that node and grow no subtree.
- A node is closed once nothing below it is untried. Selection sees only open nodes, so no sequence is tried twice.
- A node's statistics are returns from the root: each step's reward plus the discounted value of what follows.
"""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from math import floor, inf, log, sqrt
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, actions_of, priors_of, state_key
from acm_planner.search.keys import label
from acm_planner.search.options import MCTSConfig

_TOLERANCE = 1e-9
_NOTHING = -inf
_SIBLINGS_PER_DESCENT = 4


class Node:
    """`tail` is the rest of a finished rollout from here, worth `tail_value`: places of actions, the last first.

    When the search takes the tail's next action, the new node inherits the rest and needs no rollout.
    Most nodes stay leaves, so `untried`, `children`, `open` and `priors` are set only when the search comes back.
    """

    __slots__ = (
        "actions", "best", "children", "closed", "depth", "discounted", "env", "finished", "index", "open",
        "opening", "parent", "priors", "reach", "returns", "rewards", "state", "tail", "tail_value",
        "untried", "visits", "weight",
    )  # fmt: skip

    children: "dict[int, Node]"
    open: "list[Node]"
    priors: list[float] | None
    tail_value: float

    def __init__(
        self, env: Environment, state: Any, parent: "Node | None", index: int, reward: float, discount: float
    ) -> None:
        self.env = env
        self.state = state
        self.parent = parent
        self.index = index
        if parent is None:
            self.depth = self.reach = self.opening = 0
            self.rewards, self.discounted, self.weight = 0.0, 0.0, 1.0
        else:
            self.depth = self.reach = parent.depth + 1
            self.opening = parent.opening if parent.depth else index
            self.rewards = parent.rewards + reward
            self.discounted = parent.discounted + parent.weight * reward
            self.weight = parent.weight * discount
        self.actions: Sequence[Any] = ()
        self.untried: list[int] | None = None
        self.tail: list[int] | None = None
        self.finished = self.closed = False
        self.visits = 0
        self.returns = 0.0
        self.best = _NOTHING

    def quality(self) -> float:
        """With no opponent the best outcome can be had again, so it counts as much as the mean."""
        mean = self.returns / (self.visits or 1)
        return (mean + max(mean, self.best)) / 2

    def lineage(self) -> list["Node"]:
        """The nodes from the root to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def path(self) -> list[tuple[Any, int]]:
        """Each action from the root to here, with its place among the actions on offer."""
        return [(parent.actions[node.index], node.index) for parent, node in pairwise(self.lineage())]

    def best_first(self) -> list["Node"]:
        if self.untried is None:
            return []
        own = [child for index, child in self.children.items() if child.parent is self and child.index == index]
        return sorted(own, key=lambda child: (child.best, child.visits), reverse=True)

    def summary(self) -> dict[str, Any]:
        name = label(self.parent.actions[self.index]) if self.parent else "root"
        return {"label": name, "visits": self.visits, "value": round(self.best, 6) if self.best > _NOTHING else 0.0}


class Tree:
    def __init__(self, env: Environment, config: MCTSConfig, random: Random) -> None:
        self._discount, self._max_depth, self._share_states = config.discount, config.max_depth, config.share_states
        self._exploration, self._depth_preference = config.exploration, config.depth_preference
        self._random = random.random
        self._has_priors = config.use_priors and hasattr(env, "get_priors")
        self.root = Node(env, None, None, 0, 0.0, config.discount)
        self._plain_hash = isinstance(env.get_state_hash(), str | int)
        self._live: dict[Hashable, Node] = {state_key(env): self.root}
        self._ended: dict[Hashable, Node] = {}
        self.size = 1
        self.extra_steps = 0
        self.low, self.high = inf, -inf
        self._explore, self._deepen = config.exploration, 0.0
        self.has_cycles = self.was_cut = False
        self._siblings_per_descent = _SIBLINGS_PER_DESCENT if config.workers == 1 else 1
        self._resume_at, self._siblings_left = self.root, 0
        self.unfold(self.root)

    def descend(self) -> Node | None:
        """Select down from the root and add a node to roll out from. None means that the way led nowhere new.

        One descent serves a few untried siblings in a row, since it costs more than a cheap rollout does.
        """
        node = self._resume_at
        self._siblings_left -= 1
        if self._siblings_left <= 0 or not node.untried or node.closed or node.priors:
            node, self._siblings_left = self.root, self._siblings_per_descent
        while not node.closed:
            if (untried := node.untried) is None:
                self.unfold(node)
            elif node.priors and (choice := self._puct(node, node.priors)):
                node = choice
            elif untried:
                self._resume_at = node
                index = untried.pop() if node.priors else untried.pop(floor(self._random() * len(untried)))
                if added := self.expand(node, index):
                    return added
            else:
                node = self._uct(node) if len(node.open) > 1 else node.open[0]
        return None

    def unfold(self, node: Node) -> None:
        """Make a leaf ready for children. With priors, the likeliest untried action comes last."""
        node.actions = actions = node.actions or actions_of(node.env)
        if not actions:
            node.finished = True
            self._close(node)
        node.untried = untried = [*range(len(actions))]
        node.children, node.open = {}, []
        node.priors = priors = priors_of(node.env, len(untried)) if self._has_priors and untried else None
        if priors:
            untried.reverse()
            untried.sort(key=priors.__getitem__)

    def expand(self, parent: Node, index: int) -> Node | None:
        """Take an action that has just left `parent.untried`. None means that there is nothing new to roll out from."""
        env = parent.env.clone()
        state, reward, done = env.step(parent.actions[index])
        node = Node(env, state, parent, index, reward, self._discount)
        rival = node
        if self._share_states:
            key = env.get_state_hash() if self._plain_hash else state_key(env)
            rival = (self._ended if done else self._live).setdefault(key, node)
        if rival is not node and self._yields_to(node, rival, done):
            self.extra_steps += 1
            parent.children[index] = rival
            if not parent.untried and not parent.open:
                self._close(parent)
            return None
        parent.children[index] = node
        parent.open.append(node)
        self.size += 1
        if rival is not node and _as_good(node, rival) and len(self._live) > 1:
            self._close(rival)
        tail = parent.tail
        if tail and tail[-1] == index:
            del tail[-1]
            node.tail, parent.tail = tail, None
            node.visits = 1
            node.returns = node.best = node.tail_value = parent.tail_value
            if done or not tail:
                node.finished = True
                self._close(node)
            return None
        node.actions = actions = () if done else actions_of(env)
        if not actions or node.depth >= self._max_depth:
            node.finished = not actions
            self.was_cut |= not node.finished
            self._close(node)
        return node

    def back_up(self, leaf: Node, value: float) -> None:
        if not self.low <= value <= self.high:
            self._widen_range(value)
        depth = leaf.depth
        node: Node | None = leaf
        while node is not None:
            node.visits += 1
            node.returns += value
            if value > node.best:
                node.best = value
            node = node.parent
        node = leaf.parent
        while node is not None and depth > node.reach:
            node.reach, node = depth, node.parent

    def virtual_loss(self, leaf: Node, sign: int, value: float) -> None:
        """Count (1) or stop counting (-1) a rollout in progress as a loss, so that workers spread out."""
        for node in leaf.lineage():
            node.visits += sign
            node.returns += sign * value

    def _widen_range(self, value: float) -> None:
        """Bonuses are in units of the range of values seen. While all are equal, depth is no sign of promise."""
        self.low, self.high = min(self.low, value), max(self.high, value)
        if span := self.high - self.low:
            self._explore, self._deepen = span * self._exploration, span * self._depth_preference

    def _yields_to(self, node: Node, rival: Node, done: bool) -> bool:
        """Whether the known route to a state is as good as the new one. If the new one is better, it takes over."""
        if len(self._live) == 1:  # A hash that has never changed tells nothing.
            return False
        if rival.depth != node.depth and not done:
            self.has_cycles = True
        if _as_good(rival, node):
            return True
        if node.rewards >= rival.rewards - _TOLERANCE:
            (self._ended if done else self._live)[state_key(node.env)] = node
        return False

    def _close(self, node: Node) -> None:
        while not node.closed:
            node.closed = True
            if (parent := node.parent) is None:
                return
            parent.open.remove(node)
            if parent.open or parent.untried:
                return
            node = parent

    def _uct(self, node: Node) -> Node:
        """UCB1, plus UCT-DP's bonus for the depth that a child's subtree has reached. Every term is doubled."""
        explore, deepen = 2 * self._explore * sqrt(log(node.visits)), 2 * self._deepen / (self.root.reach or 1)
        choice, top = node.open[0], _NOTHING
        for child in node.open:
            visits = child.visits
            score = child.returns / visits + child.best + explore / sqrt(visits) + deepen * child.reach
            if score > top:
                choice, top = child, score
        return choice

    def _puct(self, node: Node, priors: list[float]) -> Node | None:
        """The child with the best PUCT score, or None for the likeliest untried action, valued like its parent."""
        if not node.open:
            return None
        explore, deepen = self._explore * sqrt(node.visits), self._deepen / (self.root.reach or 1)
        choice, top = None, _NOTHING
        if node.untried:
            top = node.quality() + explore * priors[node.untried[-1]] + deepen * (node.depth + 1)
        for child in node.open:
            score = child.quality() + explore * priors[child.index] / (1 + child.visits) + deepen * child.reach
            if score > top:
                choice, top = child, score
        return choice


def _as_good(one: Node, other: Node) -> bool:
    """Of two routes to a state: `one` has earned as much, and has as many steps left."""
    return one.rewards >= other.rewards - _TOLERANCE and one.depth <= other.depth
