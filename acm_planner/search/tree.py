"""The tree of Monte Carlo search.

- Every node is a real path from the root and keeps the environment at its end, so descending costs no steps.
- A state has one node, on the best route found to it. Other routes link to that node and grow no subtree.
- A node is closed once nothing below it is untried. Selection sees only open nodes, so no sequence is tried twice.
- A node's statistics are returns from the root: each step's reward plus the discounted value of what follows.
"""

from collections.abc import Hashable
from math import inf, log, sqrt
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, actions_of, priors_of, state_key
from acm_planner.search.keys import label
from acm_planner.search.options import MCTSConfig

_TOLERANCE = 1e-9


class Node:
    """`tail` is the rest of a finished rollout, last action first. It becomes nodes when the search returns here."""

    __slots__ = (
        "actions", "best", "children", "closed", "depth", "discounted", "env", "finished", "index", "open", "opening",
        "parent", "priors", "quality", "reach", "returns", "rewards", "state", "tail", "untried", "visits", "weight",
    )  # fmt: skip

    def __init__(self, env: Environment, state: Any, parent: "Node | None", index: int, rewards: float) -> None:
        self.env = env
        self.state = state
        self.parent = parent
        self.index = index
        self.rewards = rewards
        self.discounted = 0.0
        self.weight = 1.0
        self.depth: int = parent.depth + 1 if parent else 0
        self.opening: int = parent.opening if parent and parent.parent else index
        self.reach = self.depth
        self.actions: list[Any] = []
        self.priors: list[float] | None = None
        self.untried: list[int] = []
        self.children: dict[int, Node] = {}
        self.open: list[Node] = []
        self.tail: list[int] | None = None
        self.finished = self.closed = False
        self.visits = 0
        self.returns = self.quality = 0.0
        self.best = -inf

    def path(self) -> list[tuple[Any, int]]:
        """Each action from the root to here, with its place among the actions on offer."""
        moves = []
        node = self
        while node.parent:
            moves.append((node.parent.actions[node.index], node.index))
            node = node.parent
        return moves[::-1]

    def best_first(self) -> list["Node"]:
        own = [child for index, child in self.children.items() if child.parent is self and child.index == index]
        return sorted(own, key=lambda child: (child.best, child.visits), reverse=True)

    def summary(self) -> dict[str, Any]:
        name = label(self.parent.actions[self.index]) if self.parent else "root"
        return {"label": name, "visits": self.visits, "value": round(self.best, 6) if self.best > -inf else 0.0}


class Tree:
    def __init__(self, env: Environment, config: MCTSConfig, random: Random) -> None:
        self._config = config
        self._random = random.random
        self._has_priors = config.use_priors and hasattr(env, "get_priors")
        self.root = Node(env, None, None, 0, 0.0)
        self._live: dict[Hashable, Node] = {state_key(env): self.root}
        self._ended: dict[Hashable, Node] = {}
        self.size = 1
        self.depth = self.steps = 0
        self.low, self.high = inf, -inf
        self._explore, self._deepen = config.exploration, 0.0
        self.has_cycles = self.was_cut = False
        self._list_actions(self.root)
        self.root.closed = self.root.finished

    def descend(self) -> Node | None:
        """Select down from the root and add a node. None means that the way led only to known states."""
        node = self.root
        while True:
            if node.tail:
                self.unfold(node)
                if node.closed:
                    return None
            if node.priors:
                choice = self._puct(node, node.priors)
                if choice is None:
                    return self.expand(node, node.untried.pop())
                node = choice
            elif node.untried:
                return self.expand(node, node.untried.pop(int(self._random() * len(node.untried))))
            else:
                node = self._uct(node) if len(node.open) > 1 else node.open[0]

    def expand(self, parent: Node, index: int) -> Node | None:
        """Take an action that has just left `parent.untried`. None means that its state has a node as good."""
        env = parent.env.clone()
        state, reward, done = env.step(parent.actions[index])
        self.steps += 1
        node = Node(env, state, parent, index, parent.rewards + reward)
        rival = self._claim_state(node, done) if self._config.share_states else None
        if rival and rival.rewards >= node.rewards - _TOLERANCE and rival.depth <= node.depth:
            parent.children[index] = rival
            if not parent.untried and not parent.open:
                self._close(parent)
            return None
        node.discounted = parent.discounted + parent.weight * reward
        node.weight = parent.weight * self._config.discount
        parent.children[index] = node
        parent.open.append(node)
        self.size += 1
        if node.depth > self.depth:
            self.depth = node.depth
        if done:
            node.finished = True
        else:
            self._list_actions(node)
        if not node.untried:
            self._close(node)
        if rival and rival.rewards <= node.rewards + _TOLERANCE and rival.depth >= node.depth:
            self._close(rival)
        return node

    def unfold(self, node: Node) -> None:
        """Make a node of the first step of `node.tail`. Its outcome is known, so it needs no rollout."""
        tail, node.tail = node.tail, None
        if not tail or (index := tail.pop()) not in node.untried:
            return
        node.untried.remove(index)
        if child := self.expand(node, index):
            child.tail = tail
            child.visits = 1
            child.returns = child.quality = child.best = node.best

    def back_up(self, leaf: Node, value: float) -> None:
        if not self.low <= value <= self.high:
            self._widen_range(value)
        depth = leaf.depth
        node: Node | None = leaf
        while node:
            node.visits += 1
            node.returns += value
            if value > node.best:
                node.best = value
            if depth > node.reach:
                node.reach = depth
            # With no opponent the best outcome can be had again, so it counts as much as the mean.
            node.quality = (node.returns / node.visits + node.best) / 2
            node = node.parent

    def virtual_loss(self, leaf: Node, sign: int, value: float) -> None:
        """Count (1) or stop counting (-1) a rollout in progress as a loss, so that workers spread out."""
        node: Node | None = leaf
        while node:
            node.visits += sign
            node.returns += sign * value
            if node.visits:
                node.quality = (node.returns / node.visits + max(node.best, value)) / 2
            node = node.parent

    def _widen_range(self, value: float) -> None:
        """Bonuses are in units of the range of values seen. While all are equal, depth is no sign of promise."""
        self.low, self.high = min(self.low, value), max(self.high, value)
        if span := self.high - self.low:
            self._explore, self._deepen = span * self._config.exploration, span * self._config.depth_preference

    def _claim_state(self, node: Node, done: bool) -> Node | None:
        """Make `node` its state's node unless a better route is known, and return the one that it had before."""
        table = self._ended if done else self._live
        key = state_key(node.env)
        rival = table.setdefault(key, node)
        if rival is node or len(self._live) == 1:  # A hash that has never changed tells nothing.
            return None
        if rival.depth != node.depth and not done:
            self.has_cycles = True
        gain = node.rewards - rival.rewards
        if gain > _TOLERANCE or (gain >= -_TOLERANCE and node.depth < rival.depth):
            table[key] = node
        return rival

    def _list_actions(self, node: Node) -> None:
        node.actions = actions = actions_of(node.env)
        if not actions:
            node.finished = True
        elif node.depth >= self._config.max_depth:
            self.was_cut = True
        else:
            node.untried = list(range(len(actions)))
            if self._has_priors and (priors := priors_of(node.env, len(actions))):
                node.priors = priors
                node.untried.sort(key=lambda index: (priors[index], -index))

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
        """UCB1 plus UCT-DP's bonus for the depth that a child's subtree has reached."""
        explore, deepen = self._explore * sqrt(log(node.visits or 1)), self._deepen / self.depth
        choice, top = node.open[0], -inf
        for child in node.open:
            score = child.quality + explore / sqrt(child.visits or 1) + deepen * child.reach
            if score > top:
                choice, top = child, score
        return choice

    def _puct(self, node: Node, priors: list[float]) -> Node | None:
        """The child with the best PUCT score, or None for the likeliest untried action, valued like its parent."""
        if not node.open:
            return None
        explore, deepen = self._explore * sqrt(node.visits), self._deepen / self.depth
        choice, top = None, -inf
        if node.untried:
            top = node.quality + explore * priors[node.untried[-1]] + deepen * (node.depth + 1)
        for child in node.open:
            score = child.quality + explore * priors[child.index] / (1 + child.visits) + deepen * child.reach
            if score > top:
                choice, top = child, score
        return choice
