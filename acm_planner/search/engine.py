"""The loop of Monte Carlo search: select, expand, roll out, back up."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

from acm_planner.search.environment import Environment, state_key
from acm_planner.search.options import MCTSConfig
from acm_planner.search.refinement import Guides, Move, Wishes, follow
from acm_planner.search.results import Candidate, Leaders, MCTSResult, StopReason, rank
from acm_planner.search.rollouts import Evaluate, Player, Rollout
from acm_planner.search.tree import Node, Tree

_SHORT_ROLLOUT = 10
_LONG_ROLLOUT_TRIALS = 16

_Leaf = tuple[Node, Wishes | None]


class Search:
    """One search. `openings` are sequences to try first, and `cancelled` is asked between iterations."""

    def __init__(
        self,
        env: Environment,
        config: MCTSConfig,
        evaluate: Evaluate,
        openings: Sequence[Sequence[Move]],
        cancelled: Callable[[], bool],
    ) -> None:
        self._started = time.monotonic()
        self._deadline = self._started + (math.inf if config.time_limit_sec is None else config.time_limit_sec)
        self._config = config
        self._cancelled = cancelled
        self._random = Random(config.seed)
        self.tree = Tree(env.clone(), config, self._random)
        self._player = Player(env, config, evaluate)
        self._leaders = Leaders(config.alternatives)
        self._queued = list(reversed(openings))
        self._guides = Guides(self.tree, self._random)
        self._rollout_depth = config.rollout_depth
        self._trial_totals: set[float] = set()
        self._any_finished = self._on_target = False
        self._iterations = self._rollout_steps = 0

    def run(self) -> MCTSResult:
        if self._config.workers == 1:
            while not (reason := self._stop_reason()):
                if leaf := self._select():
                    self._learn(self._simulate(leaf, self._random))
        else:
            with ThreadPoolExecutor(self._config.workers, "mcts") as pool:
                while not (reason := self._stop_reason()):
                    self._run_batch(pool)
        return self._result(reason)

    def _stop_reason(self) -> StopReason | None:
        if self._on_target:
            return "target"
        if self.tree.root.closed:
            return "no_actions" if self.tree.root.finished else "depth_limit" if self.tree.was_cut else "exhausted"
        if self._iterations >= self._config.iterations:
            return "iterations"
        if time.monotonic() >= self._deadline or self._cancelled():
            return "time_limit"
        return None

    def _run_batch(self, pool: ThreadPoolExecutor) -> None:
        """Leaves are picked, seeded and learnt from in order, so the timing of threads cannot change the result."""
        size = min(self._config.workers, self._config.iterations - self._iterations)
        loss = self.tree.low if self.tree.low < math.inf else 0.0
        leaves: list[_Leaf] = []
        while len(leaves) < size and not self._stop_reason():
            if leaf := self._select():
                self.tree.virtual_loss(leaf[0], 1, loss)
                leaves.append(leaf)
        outcomes = list(pool.map(self._simulate, leaves, [Random(self._random.getrandbits(64)) for _ in leaves]))
        for node, _ in leaves:
            self.tree.virtual_loss(node, -1, loss)
        for rollouts in outcomes:
            self._learn(rollouts)

    def _select(self) -> _Leaf | None:
        if (wishes := self._next_wishes()) and (node := follow(self.tree, wishes, self._random)):
            return node, wishes
        node = None if self.tree.root.closed else self.tree.descend()
        return (node, None) if node else None

    def _next_wishes(self) -> Wishes | None:
        if self._queued:
            return Wishes(self._queued.pop())
        if self.tree.high > self.tree.low and self._random.random() < self._config.refinement:
            return self._guides.propose(self._iterations)
        return None

    def _simulate(self, leaf: _Leaf, random: Random) -> list[Rollout]:
        node, wishes = leaf
        limit = self._config.max_depth - node.depth
        if self._rollout_depth is not None:
            wished = len(wishes.moves) if wishes and self._config.rollout_depth is None else 0
            limit = min(limit, self._rollout_depth + wished)
        rollouts = [self._player.play(node, limit, wishes, random)]
        if rollouts[0].moves:
            for _ in range(self._config.simulations - 1):
                rollouts.append(self._player.play(node, limit, None, random))
            if not (self._any_finished or rollouts[0].finished):
                # Where nothing ends, the best place to stop may be this very node.
                rollouts.append(self._player.play(node, 0, None, random))
        return rollouts

    def _learn(self, rollouts: list[Rollout]) -> None:
        self._iterations += 1
        node = rollouts[0].node
        for rollout in rollouts:
            self._rollout_steps += len(rollout.moves)
            value = rollout.discounted
            if value > -math.inf:
                self._consider(rollout)
            else:
                value = self.tree.low if self.tree.low < math.inf else 0.0
            if rollout.finished and value > node.best and not node.children:
                node.tail = [index for _, index in reversed(rollout.moves)]
            self.tree.back_up(node, value)
        if self._rollout_depth is None and not self._any_finished:
            self._adapt_rollout_depth(rollouts[0].total)

    def _adapt_rollout_depth(self, total: float) -> None:
        """Long rollouts look for an end. Where none shows up but values differ, short ones read them better."""
        self._trial_totals.add(round(total, 9))
        if self._iterations >= _LONG_ROLLOUT_TRIALS and len(self._trial_totals) > 1:
            self._rollout_depth = _SHORT_ROLLOUT

    def _consider(self, rollout: Rollout) -> None:
        value = rollout.total if self._config.objective == "total" else rollout.discounted
        standing = rank(rollout.finished, value, rollout.node.depth + len(rollout.moves))
        guides = standing >= self._guides.ranks.get(rollout.node.opening, standing)
        leads = standing > self._leaders.threshold
        if not (guides or leads):
            return
        moves = rollout.node.path() + rollout.moves
        if guides:
            self._guides.add(moves, standing, self._iterations)
        if leads:
            actions = [action for action, _ in moves]
            candidate = Candidate(actions, float(value), rollout.finished, rollout.state, rollout.env)
            self._leaders.add(candidate, state_key(rollout.env))
        if rollout.finished:
            self._any_finished = True
            target = self._config.target_value
            self._on_target |= target is not None and value >= target

    def _result(self, reason: StopReason) -> MCTSResult:
        root, ranked = self.tree.root, self._leaders.ranked
        if not ranked:
            standstill = self._player.play(root, 0, None, self._random)
            ranked = [Candidate([], float(standstill.total), root.finished, None, root.env)]
        return MCTSResult(
            best=ranked[0],
            alternatives=[candidate for candidate in ranked if candidate.finished],
            iterations=self._iterations,
            stop_reason=reason,
            tree_size=self.tree.size,
            tree_depth=self.tree.depth,
            duration_sec=time.monotonic() - self._started,
            confidence=_confidence([child.visits for child in root.best_first()], len(root.actions)),
            root_visits=root.visits,
            steps=self.tree.steps + self._rollout_steps,
            best_iteration=self._guides.improved_at,
            _root=root,
        )


def _confidence(visits: list[int], actions: int) -> float:
    total = sum(visits)
    if not total or actions == 1:
        return float(total > 0)
    entropy = -sum(count / total * math.log(count / total) for count in visits if count)
    return max(0.0, 1 - entropy / math.log(actions))
