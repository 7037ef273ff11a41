"""The reasoning bridge: judge the effort, observe the tools, search, run the choice, and learn from the run."""

import asyncio
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean
from typing import Any, Literal

from acm_planner.domains.compiling import PlanDomain
from acm_planner.search import MCTSResult, WorldModel, mcts_async
from acm_planner.search.waiting import blocking_form
from acm_runtime import RunResult, Runtime
from acm_runtime.policy import PolicySource
from acm_runtime.tools import ToolSource, read_contracts
from acm_schemas.diagnostics import AcmError, UsageError, near_matches
from acm_schemas.documents import Capability, Goal, PlanSet
from acm_schemas.events import OnEvent, emit
from acm_schemas.reading import ContextSource, as_goal

__all__ = ["Effort", "Reasoning", "reason", "reason_async"]

Level = Literal["quick", "normal", "deep"]

_ITERATIONS: dict[Level, int] = {"quick": 100, "normal": 1000, "deep": 5000}
_PROBES = 8
_FEW_SEQUENCES, _MANY_SEQUENCES = 2, 6  # As powers of ten.


@dataclass(frozen=True, slots=True)
class Effort:
    level: Level
    iterations: int
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class Reasoning:
    """`error` is what the world model learnt: the run's worth less the domain's. None when it learnt nothing."""

    effort: Effort
    search: MCTSResult
    plans: PlanSet
    run: RunResult
    error: float | None


async def reason_async(
    goal: str | Mapping[str, Any] | Goal,
    domain: PlanDomain,
    *,
    tools: ToolSource,
    context: ContextSource = None,
    world_model: WorldModel | None = None,
    effort: Level | None = None,
    measure: Callable[[RunResult], float] | None = None,
    seed: int = 0,
    policy: PolicySource | None = None,
    store: str | os.PathLike[str] | None = ".acm",
    key: str | None = None,
    again: bool = False,
    on_event: OnEvent | None = None,
) -> Reasoning:
    """Search a planning, workflow or expedition `domain` with the actions that `tools` allow, and run the best.

    `measure` says what a run that ended well was really worth, on the scale of the domain's values.
    """
    goal = as_goal(goal)
    contracts = await read_contracts(tools)
    domain = _observed(domain, contracts)
    judged = _judge_effort(domain, contracts, world_model) if effort is None else _stated_effort(effort)
    emit(on_event, "EFFORT_JUDGED", level=judged.level, iterations=judged.iterations, reasons=judged.reasons)
    learnt_from = {"worldModel": world_model.digest} if world_model else {}
    config = replace(domain.config, iterations=judged.iterations, seed=seed, time_limit_sec=None)
    found = await mcts_async(domain, config, world_model=world_model, on_event=on_event)
    plans = domain.to_plan(found, goal=goal, context=context, capabilities=contracts)
    plans = plans.model_copy(update={"planner": {**plans.planner, "seed": seed, "effort": judged.level, **learnt_from}})
    async with Runtime(tools=tools, store=store, policy=policy, on_event=on_event) as runtime:
        run = await runtime.run(plans, context=context, key=key, again=again)
    error = None
    if world_model and (lesson := _lesson(domain, found.best_actions, run, measure)):
        error, blame = lesson
        await asyncio.to_thread(world_model.record_outcome, domain, found.best_actions, error=error, blame=blame)
        emit(on_event, "OUTCOME_RECORDED", runId=run.run_id, error=error)
    return Reasoning(judged, found, plans, run, error)


reason = blocking_form(reason_async)


def _observed(domain: PlanDomain, contracts: Sequence[Capability]) -> PlanDomain:
    if not isinstance(domain, PlanDomain):
        message = f"{type(domain).__name__} does not give plans."
        raise UsageError.of("bad-option", message, "Pass a Planning, a Workflow or an Expedition.")
    available = {contract.name for contract in contracts}
    missing = sorted({call.capability for call in domain.calls()} - available)
    limited = domain.limited_to(available)
    if missing and not limited.get_actions() and domain.get_actions():
        message = f"No first action is possible without these tools: {', '.join(missing)}."
        raise AcmError.of("no-solution", message, near_matches(missing[0], available) or "Add them to tools=.")
    return limited


def _stated_effort(level: Level) -> Effort:
    if level not in _ITERATIONS:
        raise UsageError.of("bad-option", f"There is no effort {level!r}.", near_matches(str(level), _ITERATIONS))
    return Effort(level, _ITERATIONS[level], ["It was asked for."])


def _judge_effort(domain: PlanDomain, contracts: Sequence[Capability], world_model: WorldModel | None) -> Effort:
    """More for many choices and for writes, which are dear to get wrong; less for a problem met before."""
    random = Random(0)
    size = fmean(_log_sequences(domain, random) for _ in range(_PROBES))
    points = (size > _FEW_SEQUENCES) + (size > _MANY_SEQUENCES)
    reasons = [f"There are about 10^{size:.0f} sequences."]
    writes = {contract.name for contract in contracts if contract.side_effects}
    if points and any(call.capability in writes for call in domain.calls()):
        points += 1
        reasons.append("Some actions are writes.")
    points = min(points, len(_ITERATIONS) - 1)
    if world_model and world_model.visits(domain):
        points = max(0, points - 1)
        reasons.append("The world model knows this problem.")
    level = list(_ITERATIONS)[points]
    return Effort(level, _ITERATIONS[level], reasons)


def _log_sequences(domain: PlanDomain, random: Random) -> float:
    """Knuth's estimate: the product of the choices along one random path."""
    env, size, done = domain.clone(), 0.0, False
    while not done and (actions := env.get_actions()):
        size += math.log10(len(actions))
        done = env.step(random.choice(actions))[2]
    return size


def _lesson(
    domain: PlanDomain, actions: list[Any], run: RunResult, measure: Callable[[RunResult], float] | None
) -> tuple[float, list[Any]] | None:
    """The error and the actions to blame. A run that waits, was cancelled or was only reported teaches nothing."""
    if run.reused or run.status not in ("succeeded", "recovered", "failed"):
        return None
    env = domain.clone()
    expected = sum([env.step(action)[1] for action in actions]) + env.evaluate()
    if run.status != "failed":
        return (measure(run) - expected if measure else 0.0), []
    broken = {task.capability for task in run.tasks.values() if task.error}
    return -max(1.0, abs(expected)), [call for call in domain.calls() if call.capability in broken]
