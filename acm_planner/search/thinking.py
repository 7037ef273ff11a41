"""Tree of Thoughts (Yao et al., 2023): breadth-first, depth-first and beam search, with backtracking."""

import heapq
import math
import time
from itertools import count
from typing import Any

from acm_planner.search.environment import check_environment
from acm_planner.search.options import ToTConfig, config_or_default
from acm_planner.search.results import Candidate, Leaders, SearchResult, StopReason
from acm_planner.search.thoughts import EnvironmentThoughts, Evaluator, GeneratedThoughts, Generator, Thought
from acm_planner.search.waiting import blocking_form
from acm_schemas.diagnostics import UsageError
from acm_schemas.events import OnEvent, emit


async def tree_of_thoughts_async(
    problem: Any,
    config: ToTConfig | None = None,
    *,
    generator: Generator | None = None,
    evaluator: Evaluator | None = None,
    on_event: OnEvent | None = None,
) -> SearchResult:
    """Search the thoughts that `generator` proposes for `problem`, or with no generator, an environment's actions.

    The result is `finished` when its path is a solution; otherwise it is the most promising path.
    """
    config = config_or_default(config, ToTConfig)
    source: GeneratedThoughts | EnvironmentThoughts
    if generator and evaluator:
        source = GeneratedThoughts(problem, generator, evaluator, config)
    elif generator or evaluator or isinstance(problem, str):
        hint = "Give both generator= and evaluator=, or pass an environment and neither."
        raise UsageError.of("bad-option", "Tree of Thoughts lacks a generator or an evaluator.", hint)
    else:
        check_environment(problem)
        source = EnvironmentThoughts(problem)
    emit(on_event, "TOT_SEARCH_STARTED", strategy=config.strategy, iterations=config.iterations)
    result = await _Thinker(source, config).run()
    emit(
        on_event,
        "TOT_SEARCH_COMPLETE",
        iterations=result.iterations,
        thoughts=result.tree_size,
        bestValue=result.best_value,
        elapsedSec=result.duration_sec,
        stopReason=result.stop_reason,
    )
    return result


tree_of_thoughts = blocking_form(tree_of_thoughts_async)


class _Thinker:
    """A thought that the strategy passes over is set aside, for backtracking. A pruned one is never resumed."""

    def __init__(self, source: GeneratedThoughts | EnvironmentThoughts, config: ToTConfig) -> None:
        self._source = source
        self._config = config
        self._started = time.monotonic()
        self._aside: list[tuple[float, int, Thought]] = []
        self._order = count()
        self._thoughts: list[Thought] = []
        self._solutions: list[Thought] = []
        self._iterations = 0
        self._was_cut = False

    async def run(self) -> SearchResult:
        import asyncio

        root = await self._source.root()
        try:
            async with asyncio.timeout(self._config.time_limit_sec):
                reason = await self._explore(root)
        except TimeoutError:
            reason = "time_limit"
        return self._result(root, reason)

    async def _explore(self, root: Thought) -> StopReason:
        config = self._config
        frontier = [root]
        while frontier:
            active = [frontier.pop()] if config.strategy == "dfs" else frontier
            children: list[Thought] = []
            for thought in active:
                if self._iterations >= config.iterations:
                    return "iterations"
                children += await self._expand(thought)
                if config.solutions and len(self._solutions) >= config.solutions:
                    return "solved"
            frontier = self._advance(frontier, children) or self._backtrack()
        if not root.children:
            return "no_actions"
        return "depth_limit" if self._was_cut else "exhausted"

    def _advance(self, frontier: list[Thought], children: list[Thought]) -> list[Thought]:
        if self._config.strategy == "bfs":
            return children
        if self._config.strategy == "dfs":
            return [*frontier, *reversed(children)] if self._config.backtracking else children[:1]
        return self._keep(children, self._config.beam_width)

    def _backtrack(self) -> list[Thought]:
        return [heapq.heappop(self._aside)[2]] if self._aside else []

    def _keep(self, thoughts: list[Thought], how_many: int) -> list[Thought]:
        ranked = sorted(thoughts, key=lambda thought: thought.value, reverse=True)
        for thought in ranked[how_many:]:
            if self._config.backtracking:
                heapq.heappush(self._aside, (-thought.value, next(self._order), thought))
            else:
                thought.status = "pruned"
        return ranked[:how_many]

    async def _expand(self, parent: Thought) -> list[Thought]:
        """Propose and judge what follows `parent`, and return the thoughts to go on from, best first."""
        import asyncio

        await asyncio.sleep(0)  # Lets the time limit or a cancellation interrupt functions that never wait.
        self._iterations += 1
        parent.status = "active"
        promising = []
        parent.adopt(await self._source.propose(parent))
        for thought in parent.children:
            await self._source.judge(thought)
            if self._admit(thought):
                promising.append(thought)
        parent.status = "evaluated"
        return self._keep(promising, self._config.branches)

    def _admit(self, thought: Thought) -> bool:
        """Record a judged thought, and tell whether the search may go on from it."""
        self._thoughts.append(thought)
        thought.status = "evaluated"
        if not _reaches(thought.score, self._config.prune_below, self._source.prune_below):
            thought.status = "pruned"
        elif thought.terminal:
            if _reaches(thought.value, self._config.min_solution_score, self._source.min_solution_score):
                self._solutions.append(thought)
        elif thought.depth < self._config.max_depth:
            return True
        else:
            self._was_cut = True
        return False

    def _result(self, root: Thought, reason: StopReason) -> SearchResult:
        solved = bool(self._solutions)
        leaders = Leaders(self._config.alternatives)
        contenders = sorted(
            self._solutions or self._thoughts or [root], key=lambda thought: (-thought.value, thought.depth)
        )
        for thought in contenders[: self._config.alternatives]:
            leaders.add(Candidate(thought.path(), thought.value, solved, thought.state, thought.env), thought.key)
        for thought in contenders[0].lineage():
            thought.status = "selected"
        return SearchResult(
            best=leaders.ranked[0],
            alternatives=leaders.ranked if solved else [],
            iterations=self._iterations,
            stop_reason=reason,
            tree_size=len(self._thoughts),
            tree_depth=max((thought.depth for thought in self._thoughts), default=0),
            duration_sec=time.monotonic() - self._started,
            _root=root,
        )


def _reaches(score: float, least: float | None, default: float) -> bool:
    return score > -math.inf and score >= (default if least is None else least)
