"""The search over candidates and their repairs.

The tree's root has a branch for each candidate. Each move down a branch is one question to the model: first for a
script, and then for its repair. A branch ends with a script that stands, or when its repairs are spent.

Tree of Thoughts goes depth first, which is all that one or two candidates need. More of them share the repairs of two,
so it matters which are repaired, and MCTS spends those calls on the branches that come nearest to compiling.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from acm_planner.llm.exchange import ModelError
from acm_planner.llm.structured import out_of_tries, repeated_itself
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.direct.author import Attempt, Author, Build
from acm_planner.planning.strategies.direct.trials import Trial, TryReads
from acm_planner.search import FunctionEnvironment, MCTSConfig, ToTConfig, mcts_async, tree_of_thoughts_async
from acm_schemas.diagnostics import AcmError, Diagnostic

_State = tuple[int, int]
"""A candidate's number, and how many questions lead there. The root is (0, 0)."""

_FULLY_REPAIRED = 2
_UNASKED, _FAILED_TRIAL, _REFUSED = 0.5, 0.6, 0.4


class Exploration:
    """`found` has each script that compiled, in the order of their coming, less those that were then repaired."""

    def __init__(
        self, author: Author, problem: Problem, task: str, build: Build, wanted: int, try_reads: TryReads | None
    ) -> None:
        self._author, self._problem, self._task, self._build = author, problem, task, build
        self._wanted, self._try_reads = wanted, try_reads
        self._repairs = author.session.model.repairs
        self._repairs_left = self._repairs * min(wanted, _FULLY_REPAIRED)
        self._branches: dict[int, list[Attempt]] = {number: [] for number in range(1, wanted + 1)}
        self._tasks: dict[int, str] = {}
        self._trials: dict[str | None, Attempt] = {}
        self._ended: set[int] = set()
        self._failure: ModelError | None = None
        self.found: list[Attempt] = []

    async def run(self) -> dict[str, Any]:
        """A summary of the search. Raises `ModelError` if no script compiled."""
        tree = FunctionEnvironment((0, 0), get_actions=self._actions, apply_action=_follow, evaluate=self._evaluate)
        depth = self._repairs + 2
        iterations, events = self._wanted * depth + 1, self._problem.on_event
        if self._wanted <= _FULLY_REPAIRED:
            thinking = ToTConfig(
                strategy="dfs", max_depth=depth, iterations=iterations, solutions=None, time_limit_sec=None
            )
            result = await tree_of_thoughts_async(tree, thinking, on_event=events)
        else:
            limits: dict[str, Any] = {"max_depth": depth, "rollout_depth": 0, "refinement": 0, "time_limit_sec": None}
            config = MCTSConfig(iterations=iterations, seed=self._problem.seed, **limits)
            result = await mcts_async(tree, config, on_event=events)
        if not self.found:
            raise self._failure or self._gave_up(max(self._branches.values(), key=len))
        if self._failure:
            self._problem.notes.append(f"No further plan came from the model: {self._failure}")
        method = "tot" if self._wanted <= _FULLY_REPAIRED else "mcts"
        return {"method": method, "iterations": result.iterations, "tree": result.tree(depth, self._wanted)}

    def _actions(self, state: _State) -> list[str]:
        number, asked = state
        if number == 0:
            return [f"candidate {one}" for one in self._branches]
        is_at_its_end = asked >= len(self._branches[number]) and not self._may_ask(number)
        return [] if is_at_its_end or asked > self._repairs else ["repair" if asked else "write"]

    def _may_ask(self, number: int) -> bool:
        has_enough = sum(not attempt.faults for attempt in self.found) >= self._wanted
        is_affordable = not self._branches[number] or self._repairs_left > 0
        return is_affordable and not (self._failure or has_enough or number in self._ended)

    async def _evaluate(self, state: _State) -> float:
        number, asked = state
        if asked == 0:
            return _UNASKED
        branch = self._branches[number]
        while len(branch) < asked and self._may_ask(number):
            try:
                await self._extend(number)
            except ModelError as error:
                self._failure = error
        return _worth(branch[asked - 1]) if asked <= len(branch) else 0.0

    async def _extend(self, number: int) -> None:
        branch = self._branches[number]
        self._repairs_left -= bool(branch)
        task = self._tasks.setdefault(number, self._task + self._another_way())
        attempts = [await self._tried(one) for one in await self._author.write(task, branch, self._build)]
        best = max(attempts, key=_worth)
        if best.plans:
            self.found = [one for one in self.found if not any(one is earlier for earlier in branch)]
        self.found += [attempt for attempt in attempts if attempt.plans]
        is_repeat = best.script is not None and any(best.script == earlier.script for earlier in branch)
        branch.append(best)
        if not best.faults or is_repeat or len(branch) > self._repairs:
            self._ended.add(number)
            if not self.found and self._wanted <= _FULLY_REPAIRED:
                raise self._gave_up(branch)

    def _another_way(self) -> str:
        """Earlier scripts are not shown, since agreement with a copy would mean nothing."""
        if not self._tasks:
            return ""
        return f"\nThis is candidate {len(self._tasks) + 1}. Work it out afresh, in another way if there is a good one."

    async def _tried(self, attempt: Attempt) -> Attempt:
        if self._try_reads is None or attempt.plans is None:
            return attempt
        if attempt.script not in self._trials:
            try:
                trial = await self._try_reads(attempt.plans)
            except AcmError as error:
                note = f"A candidate's reads could not be tried: {error.diagnostics[0].message}"
                self._problem.notes += [] if note in self._problem.notes else [note]
                return attempt
            self._trials[attempt.script] = replace(attempt, trial=trial, faults=_faults_of(trial, attempt))
        return replace(self._trials[attempt.script])

    def _gave_up(self, branch: Sequence[Attempt]) -> ModelError:
        session, last = self._author.session, branch[-1]
        if last.script and any(last.script == earlier.script for earlier in branch[:-1]):
            return repeated_itself(session, last.faults)
        return out_of_tries(session, len(branch), last.faults)


def _follow(state: _State, action: str) -> _State:
    return (state[0], state[1] + 1) if state[0] else (int(action.split()[1]), 0)


def _worth(attempt: Attempt) -> float:
    if not attempt.faults:
        return 1.0
    return _FAILED_TRIAL if attempt.plans else _REFUSED / len(attempt.faults) if attempt.script else 0.0


def _faults_of(trial: Trial, attempt: Attempt) -> list[Diagnostic]:
    if trial.failure is None or attempt.plans is None:
        return []
    whole, own = attempt.plans.chosen.metadata["source"], attempt.script or ""
    lines_before = whole.rstrip().count("\n") - own.rstrip().count("\n")
    line = trial.failure.line - lines_before if trial.failure.line and trial.failure.line > lines_before else None
    shapes = " ".join(f"{name} gave {shape}." for name, shape in sorted(trial.shapes.items()))
    return [replace(trial.failure, line=line, hint=f"{trial.failure.hint} {shapes}".strip())]
