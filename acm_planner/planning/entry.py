"""`plan`, for capabilities that are already contracts."""

import os
from collections.abc import Mapping
from typing import Any, Unpack

from acm_planner.planning.english.frontend import index_for
from acm_planner.planning.pipeline import emit_plan_set, select
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.options import ModelOptions, open_parts
from acm_schemas.diagnostics import UsageError, near_matches
from acm_schemas.documents import Goal, JsonSchema, PlanSet
from acm_schemas.events import OnEvent, emit
from acm_schemas.reading import ContextSource, as_context, as_goal
from acm_schemas.tracing import span
from acm_schemas.values import schema_faults

GoalSource = str | os.PathLike[str] | Mapping[str, Any] | Goal
Params = Mapping[str, str | type | Mapping[str, Any]]

STRATEGIES = ("mcts", "tot", "direct", "hiplan")
DEFAULT_ITERATIONS = 100
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


class PlanOptions(ModelOptions, total=False):
    """The keyword arguments of `plan`, other than `capabilities` and `tools`."""

    context: ContextSource
    params: Params | None
    strategy: str
    seed: int
    iterations: int
    capability_map_version: str | None
    on_event: OnEvent | None


async def plan_contracts(
    goal: GoalSource,
    capabilities: Any,
    *,
    context: ContextSource = None,
    params: Params | None = None,
    strategy: str = "mcts",
    seed: int = 0,
    iterations: int = DEFAULT_ITERATIONS,
    capability_map_version: str | None = None,
    on_event: OnEvent | None = None,
    **models: Unpack[ModelOptions],
) -> PlanSet:
    _check_options(strategy, seed, iterations, models)
    if not isinstance(params, Mapping | None):
        raise UsageError.of("bad-parameter", "params maps names to types.", 'Write params={"orderId": "string"}.')
    schemas = {name: parameter_schema(name, kind) for name, kind in (params or {}).items()}
    problem = Problem(as_goal(goal), as_context(context), index_for(capabilities), schemas, seed, iterations, on_event)
    emit(
        on_event,
        "PLANNING_STARTED",
        strategy=strategy,
        requests=len(problem.english.requests),
        capabilities=len(problem.contracts),
    )
    with span("acm.plan", goal_id=problem.goal.id, strategy=strategy) as traced:
        async with open_parts(strategy, seed=seed, on_event=on_event, **models) as parts:
            outcome = await select(problem, parts.strategy)
            record = parts.record()
        plans = emit_plan_set(problem, outcome, strategy, capability_map_version or problem.catalogue.version, record)
        traced.set(context_ref=plans.context_ref, plan_id=plans.selection.chosen_plan_id)
    return plans


def _check_options(strategy: str, seed: int, iterations: int, models: Mapping[str, object]) -> None:
    if strategy not in STRATEGIES:
        raise UsageError.of(
            "unknown-strategy", f"There is no strategy {strategy!r}.", near_matches(str(strategy), STRATEGIES)
        )
    if type(seed) is not int or abs(seed) >= 2**53:
        raise UsageError.of("bad-option", f"The seed cannot be {seed!r}.", "Give a whole number of up to 15 digits.")
    if type(iterations) is not int or iterations < 1:
        raise UsageError.of("bad-option", f"iterations cannot be {iterations!r}.", "Give a whole number of 1 or more.")
    for name in models.keys() - ModelOptions.__annotations__.keys():
        known = [*PlanOptions.__annotations__, "capabilities", "tools"]
        raise UsageError.of("bad-option", f"plan() has no option {name!r}.", near_matches(name, known))


def parameter_schema(name: str, kind: str | type | Mapping[str, Any]) -> JsonSchema:
    if isinstance(kind, Mapping):
        for path, message in schema_faults(dict(kind)):
            raise UsageError.of(
                "bad-parameter", message, "Correct the schema.", path=f"params.{name}.{path}".rstrip(".")
            )
        return dict(kind)
    for json_type, python_type in _TYPES.items():
        if kind in (json_type, python_type, python_type.__name__):
            return {"type": json_type}
    message = f"The parameter {name!r} is declared as {kind!r}, which is not a type."
    hint = f"Give a JSON Schema or one of {', '.join(_TYPES)}. Its value is given when the plan runs."
    raise UsageError.of("bad-parameter", message, hint, path=f"params.{name}")
