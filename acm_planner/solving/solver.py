"""`solve`: plan, run, and after a failure plan again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from acm_planner.llm.settings import answering_model
from acm_planner.planning.english.frontend import schemas_of
from acm_planner.planning.entry import GoalSource
from acm_planner.planning.strategies.direct.trials import TryReads
from acm_planner.planning.strategies.hiplan.library import open_library
from acm_planner.planning.strategies.options import ModelOptions
from acm_planner.search.waiting import blocking_form
from acm_planner.solving.chain import Chain, Job, Review
from acm_planner.solving.entry import plan_async
from acm_planner.solving.lessons import failures_of, was_refused
from acm_planner.solving.outcome import Solution, StopReason, solution_of
from acm_planner.solving.reports import keep_what_worked
from acm_planner.solving.trials import previewer
from acm_planner.solving.workarounds import DeadEnd, Replanner
from acm_runtime.api.service import Location, Runtime
from acm_runtime.policy import PolicySource
from acm_runtime.results import RunRecord
from acm_runtime.tools import ToolSource, open_tools
from acm_runtime.values.given import plain_json
from acm_schemas.diagnostics import UsageError, near_matches
from acm_schemas.documents import Catalogue, Context, JsonSchema, PlanSet
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_catalogue, as_context, as_goal
from acm_schemas.values import SchemaValidator

DEFAULT_REPLANS = 2

_OUT_OF_MEANS = ("deadline-exceeded", "budget-exceeded")


class PlanningOptions(ModelOptions, total=False):
    """The options that `solve` hands to `plan` as they are."""

    strategy: str
    seed: int
    iterations: int
    capability_map_version: str | None


class RuntimeOptions(TypedDict, total=False):
    """The options that `solve` hands to `Runtime` as they are."""

    store: Location | None
    policy: PolicySource | None
    sign: Location | None
    concurrency: int
    engine: str
    address: str | None
    namespace: str | None
    queue: str | None


class SolveOptions(PlanningOptions, RuntimeOptions, total=False):
    """Their defaults are those of `plan` and `Runtime`."""


async def solve_async(
    goal: GoalSource,
    *,
    tools: ToolSource = (),
    context: ContextSource = None,
    capabilities: Any = None,
    params: Mapping[str, Any] | None = None,
    max_replans: int = DEFAULT_REPLANS,
    key: str | None = None,
    again: bool = False,
    failover: bool = False,
    unattended: bool = False,
    review: Review | None = None,
    bundle: Location | None = None,
    on_event: OnEvent | None = None,
    **options: Unpack[SolveOptions],
) -> Solution:
    """Plan a goal and run it. After a failure, plan again from what was learnt, at most `max_replans` times.

    `params` are values. `capabilities`, when given, are what the planner may use, in place of all the tools. The other
    options are those of `plan` and `run`. The same call again repeats no write: it goes on where the last one stopped.

    A plan that needs review is previewed, and waits with its preview unless it runs `unattended`. `review` is shown
    that preview first, and gives True to approve it, False to reject it, or None to leave it waiting.
    """
    _check_options(max_replans, key, again, options)
    planning = cast(PlanningOptions, _part_of(options, PlanningOptions))
    job = Job(as_goal(goal), as_context(context), plain_json(dict(params or {}), "params"), key, again, failover)
    if not isinstance(unattended, bool) or not (review is None or callable(review)):
        raise UsageError.of("bad-option", "unattended is True or False, and review is a function of the preview.")
    model = answering_model(planning.get("model"), planning.get("base_url"))
    async with (
        open_tools(tools) as toolbox,
        Runtime(tools=toolbox, model=model, on_event=on_event, **_part_of(options, RuntimeOptions)) as runtime,
    ):
        contracts = [tool.contract for tool in toolbox.tools.values()]
        catalogue = as_catalogue(contracts if capabilities is None else capabilities)
        if not catalogue.capabilities:
            raise UsageError.of("no-tools", "There is nothing to solve the goal with.", "Give --tools, or tools=.")
        chain = Chain(runtime, job, Path(bundle) if bundle else None, unattended, review)
        trying = partial(previewer, toolbox, params=job.params, policy=options.get("policy"))
        solution = await _solve(chain, job, _Planner(job, planning, on_event, trying), catalogue, max_replans)
    unkept = keep_what_worked(open_library(planning.get("library")), solution.attempts[-1])
    return replace(solution, diagnostics=solution.diagnostics + unkept)


solve = blocking_form(solve_async)


@dataclass(frozen=True, slots=True)
class _Planner:
    job: Job
    options: PlanningOptions
    on_event: OnEvent | None
    previewer: Callable[[Context], TryReads]

    async def __call__(self, context: Context, catalogue: Catalogue) -> PlanSet:
        goal, params = self.job.goal, _declared(self.job.params)
        options = self.options.copy()
        if options.get("try_reads") is True:
            options["try_reads"] = self.previewer(context)
        return await plan_async(
            goal, context=context, capabilities=catalogue, params=params, on_event=self.on_event, **options
        )


async def _solve(chain: Chain, job: Job, planner: _Planner, catalogue: Catalogue, max_replans: int) -> Solution:
    if not await chain.pick_up():
        await chain.run(await planner(job.context, catalogue), job.context)
    while (stop_reason := _reason_to_stop(chain.attempts[-1])) is None:
        if await chain.pick_up_next():
            continue
        if len(chain.attempts) > max_replans:
            return solution_of(chain.attempts, "max_replans")
        found = await Replanner(chain.attempts, catalogue, job.params).search(job.context, planner)
        if isinstance(found, DeadEnd):
            return solution_of(chain.attempts, "no_alternative", found.objections)
        await chain.run(found.plans, found.context, found.follows)
    return solution_of(chain.attempts, stop_reason)


def _reason_to_stop(record: RunRecord) -> StopReason | None:
    status = record.result.status
    if status != "failed":
        return "cancelled" if status == "cancelled" else "waiting" if status in ("waiting", "running") else "finished"
    if was_refused(record):
        return "refused"
    if any(fault.code in _OUT_OF_MEANS for fault in record.result.diagnostics):
        return "limit_reached"
    return None if failures_of(record) else "no_alternative"


def _declared(params: Mapping[str, Any]) -> dict[str, JsonSchema]:
    """Each parameter's schema, read off its value. A list's is read off its first item, which may not fit the rest."""
    shapes = schemas_of(params)
    return {
        name: {"type": schema["type"]} if SchemaValidator(schema).faults(params[name]) else schema
        for name, schema in shapes.items()
    }


def _part_of(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def _check_options(max_replans: int, key: str | None, again: bool, options: Mapping[str, object]) -> None:
    if type(max_replans) is not int or max_replans < 0:
        raise UsageError.of("bad-option", f"max_replans cannot be {max_replans!r}.", "Give a whole number from 0 up.")
    if key is not None and (again or not isinstance(key, str) or not key):
        raise UsageError.of("bad-option", "A key is non-empty text, and excludes `again`.", "Give a new key.")
    for name in sorted(options.keys() - SolveOptions.__annotations__.keys()):
        known = [*SolveOptions.__annotations__, *(solve_async.__kwdefaults__ or ())]
        raise UsageError.of("bad-option", f"solve() has no option {name!r}.", near_matches(name, known))
