"""The loop of Monte Carlo search: select, expand, roll out, back up."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

from acm_planner.search.environment import Environment, state_key
from acm_planner.search.options import MCTSConfig
from acm_planner.search.refinement import Guides, Move, Wishes, follow
from acm_planner.search.results import Candidate, Leaders, MCTSResult, Rank, StopReason
from acm_planner.search.rollouts import AsNumber, Player, Rollout
from acm_planner.search.tree import Node, Tree

_RULED_OUT = -math.inf
_SHORT_ROLLOUT = 10
_LONG_ROLLOUT_TRIALS = 16


class Search:
    """One search. `openings` are sequences to try first, and `cancelled` is asked between iterations."""

    def __init__(
        self,
        env: Environment,
        config: MCTSConfig,
        as_number: AsNumber,
        openings: Sequence[Sequence[Move]],
        cancelled: Callable[[], bool],
    ) -> None:
        self._started = time.monotonic()
        self._deadline = self._started + (math.inf if config.time_limit_sec is None else config.time_limit_sec)
        self._config = config
        self._refinement, self._max_depth = config.refinement, config.max_depth
        self._by_total = config.objective == "total"
        self._cancelled = cancelled
        self._random = Random(config.seed)
        self.tree = Tree(env.clone(), config, self._random)
        self._player = Player(env, config, as_number)
        self._leaders = Leaders(config.alternatives)
        self._queued = list(reversed(openings))
        self._guides = Guides(self.tree, self._random)
        self._rollout_depth = config.rollout_depth
        self._trial_totals: set[float] = set()
        self._any_finished = self._one_is_enough = self._on_target = False
        self._iterations = self._rollout_steps = 0

    def run(self) -> MCTSResult:
        if self._config.workers > 1:
            with ThreadPoolExecutor(self._config.workers, "mcts") as pool:
                while not (reason := self._stop_reason()):
                    self._run_batch(pool)
            return self._result(reason)
        while not (reason := self._stop_reason()):
            node, wishes = self._select()
            if node is not None:
                self._iterations += 1
                for rollout in self._simulate(node, wishes, self._random):
                    self._learn(node, rollout)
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
        loss = self._loss()
        leaves: list[tuple[Node, Wishes | None, Random]] = []
        while len(leaves) < size and not self._stop_reason():
            node, wishes = self._select()
            if node is not None:
                self.tree.virtual_loss(node, 1, loss)
                leaves.append((node, wishes, Random(self._random.getrandbits(64))))
        outcomes = list(pool.map(lambda leaf: self._simulate(*leaf), leaves))
        for (node, _, _), rollouts in zip(leaves, outcomes, strict=True):
            self.tree.virtual_loss(node, -1, loss)
            self._iterations += 1
            for rollout in rollouts:
                self._learn(node, rollout)

    def _select(self) -> tuple[Node | None, Wishes | None]:
        tree = self.tree
        if self._queued:
            wishes = Wishes(tree.root, list(self._queued.pop()))
        elif self._random.random() < self._refinement and tree.high > tree.low:
            wishes = self._guides.propose(self._iterations)
        else:
            return tree.descend(), None
        node = follow(tree, wishes, self._random)
        return (tree.descend(), None) if node is None else (node, wishes)

    def _simulate(self, node: Node, wishes: Wishes | None, random: Random) -> Sequence[Rollout]:
        limit = self._max_depth - node.depth
        if self._rollout_depth is not None:
            wished = len(wishes.moves) if wishes and self._config.rollout_depth is None else 0
            limit = min(limit, self._rollout_depth + wished)
        first = self._player.play(node, limit, wishes, random)
        if self._one_is_enough:
            return (first,)
        moves, _, _, _, finished, _, _ = first
        limits = [limit] * (self._config.simulations - 1) if moves else []
        if moves and not (finished or self._any_finished):
            limits.append(0)  # Where nothing ends, the best place to stop may be this very node.
        return [first, *(self._player.play(node, steps, None, random) for steps in limits)]

    def _learn(self, node: Node, rollout: Rollout) -> None:
        _, places, total, value, finished, _, _ = rollout
        self._rollout_steps += len(places)
        if total == _RULED_OUT:
            value = self._loss()
        else:
            standing = (finished, total if self._by_total else value, -node.depth - len(places))
            if standing > self._leaders.threshold or standing >= self._guides.ranks.get(node.opening, standing):
                self._consider(node, rollout, standing)
        if finished:
            if value > node.best:
                places.reverse()
                node.tail, node.tail_value = places, value
        elif places and self._rollout_depth is None and not self._any_finished:
            self._adapt_rollout_depth(total)
        self.tree.back_up(node, value)

    def _loss(self) -> float:
        return self.tree.low if self.tree.low < math.inf else 0.0

    def _adapt_rollout_depth(self, total: float) -> None:
        """Long rollouts look for an end. Where none shows up but values differ, short ones read them better."""
        self._trial_totals.add(round(total, 9))
        if self._iterations >= _LONG_ROLLOUT_TRIALS and len(self._trial_totals) > 1:
            self._rollout_depth = _SHORT_ROLLOUT

    def _consider(self, node: Node, rollout: Rollout, standing: Rank) -> None:
        actions, places, _, _, _, state, env = rollout
        finished, value, _ = standing
        moves = [*node.path(), *zip(actions, places, strict=True)]
        if standing >= self._guides.ranks.get(node.opening, standing):
            self._guides.add(node, moves, env, standing, self._iterations)
        if standing > self._leaders.threshold:
            candidate = Candidate([action for action, _ in moves], float(value), finished, state, env)
            self._leaders.add(candidate, state_key(env))
        if finished:
            self._any_finished, self._one_is_enough = True, self._config.simulations == 1
            target = self._config.target_value
            self._on_target |= target is not None and value >= target

    def _result(self, reason: StopReason) -> MCTSResult:
        root, ranked = self.tree.root, self._leaders.ranked
        if not ranked:
            standstill = self._player.play(root, 0, None, self._random)[2]
            ranked = [Candidate([], float(standstill), root.finished, None, root.env)]
        return MCTSResult(
            best=ranked[0],
            alternatives=[candidate for candidate in ranked if candidate.finished],
            iterations=self._iterations,
            stop_reason=reason,
            tree_size=self.tree.size,
            tree_depth=root.reach,
            duration_sec=time.monotonic() - self._started,
            confidence=_confidence([child.visits for child in root.best_first()], len(root.actions)),
            root_visits=root.visits,
            steps=self.tree.size - 1 + self.tree.extra_steps + self._rollout_steps,
            best_iteration=self._guides.improved_at,
            _root=root,
        )


def _confidence(visits: list[int], actions: int) -> float:
    total = sum(visits)
    if not total or actions == 1:
        return float(total > 0)
    entropy = -sum(count / total * math.log(count / total) for count in visits if count)
    return max(0.0, 1 - entropy / math.log(actions))
