"""`solve`: plan, run, and after a failure plan again.

The runs of one goal form a chain in the store: one has the goal's key, and each later one a key made from the run
that it follows. So the same call, made again after a crash or an approval, walks the chain and goes on at its end.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from acm_planner.planning.english.frontend import schemas_of
from acm_planner.planning.entry import GoalSource
from acm_planner.planning.strategies.options import ModelOptions
from acm_planner.search.waiting import blocking_form
from acm_planner.solving.entry import plan_async
from acm_planner.solving.lessons import failures_of, was_refused
from acm_planner.solving.outcome import Solution, StopReason, solution_of
from acm_planner.solving.reports import keep_what_worked, open_library
from acm_planner.solving.workarounds import DeadEnd, Replanner
from acm_runtime.admission import default_key, plain_json
from acm_runtime.policy import PolicySource
from acm_runtime.replanning import Replan
from acm_runtime.results import RunRecord, RunResult
from acm_runtime.service import Location, Runtime
from acm_runtime.tools import ToolSource, open_tools
from acm_schemas.binding import context_ref
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError, near_matches
from acm_schemas.documents import FALLBACK_PLAN_ID, Catalogue, Context, Goal, JsonSchema, PlanSet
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
    bundle: Location | None = None,
    on_event: OnEvent | None = None,
    **options: Unpack[SolveOptions],
) -> Solution:
    """Plan a goal and run it. After a failure, plan again from what was learnt, at most `max_replans` times.

    `params` are values. `capabilities`, when given, are what the planner may use, in place of all the tools. The other
    options are those of `plan` and `run`. The same call again repeats no write: it goes on where the last one stopped.
    """
    _check_options(max_replans, key, again, options)
    planning = cast(PlanningOptions, _part_of(options, PlanningOptions))
    job = _Job(as_goal(goal), as_context(context), plain_json(dict(params or {}), "params"), key, again, failover)
    async with (
        open_tools(tools) as toolbox,
        Runtime(tools=toolbox, on_event=on_event, **_part_of(options, RuntimeOptions)) as runtime,
    ):
        contracts = [tool.contract for tool in toolbox.tools.values()]
        catalogue = as_catalogue(contracts if capabilities is None else capabilities)
        if not catalogue.capabilities:
            raise UsageError.of("no-tools", "There is nothing to solve the goal with.", "Give --tools, or tools=.")
        chain = _Chain(runtime, job, Path(bundle) if bundle else None)
        solution = await _solve(chain, job, _Planner(job, planning, on_event), catalogue, max_replans)
    unkept = keep_what_worked(open_library(planning.get("library")), solution.attempts[-1])
    return replace(solution, diagnostics=solution.diagnostics + unkept)


solve = blocking_form(solve_async)


@dataclass(frozen=True, slots=True)
class _Job:
    goal: Goal
    context: Context
    params: dict[str, Any]
    key: str | None
    again: bool
    failover: bool

    @property
    def identity(self) -> str:
        """The key that `run` would give, so that neither call repeats the other's writes."""
        return self.key or default_key(self.goal.to_dict(), context_ref(self.context), self.params)

    def is_known_as(self, first: RunRecord) -> bool:
        """A caller's key proves nothing about the inputs. Where they differ or are masked, the runtime judges."""
        same = first.plans.goal == self.goal and first.plans.context_ref == context_ref(self.context)
        return self.key is None or (same and digest(first.params) == digest(self.params))


@dataclass(frozen=True, slots=True)
class _Planner:
    job: _Job
    options: PlanningOptions
    on_event: OnEvent | None

    async def __call__(self, context: Context, catalogue: Catalogue) -> PlanSet:
        goal, params = self.job.goal, _declared(self.job.params)
        return await plan_async(
            goal, context=context, capabilities=catalogue, params=params, on_event=self.on_event, **self.options
        )


class _Chain:
    """The runs of one job, oldest first."""

    def __init__(self, runtime: Runtime, job: _Job, bundle: Path | None) -> None:
        self._runtime, self._job, self._bundle = runtime, job, bundle
        self._stored: dict[str | None, str] = {}
        self._has_identity = False
        self.attempts: list[RunRecord] = []

    async def pick_up(self) -> bool:
        """Go on with the run that has the job's key, if there is one."""
        self._stored = {run.key: run.run_id for run in await self._runtime.list()}
        run_id, records = self._stored.get(self._job.identity), list[RunRecord]()
        while run_id and not self._job.again:
            records.insert(0, await self._runtime.record(run_id))
            run_id = _previous_run(records[0])
        if not records or not self._job.is_known_as(records[0]):
            return False
        self._has_identity = True
        for record in records:
            await self._resume(record.result.run_id)
        return True

    async def pick_up_next(self) -> bool:
        if run_id := self._stored.get(_key_after(self.attempts[-1])):
            await self._resume(run_id)
        return bool(run_id)

    async def run(self, plans: PlanSet, context: Context, follows: Replan | None = None) -> None:
        job, key = self._job, _key_after(self.attempts[-1]) if follows else None
        claims = not self._has_identity and self._deserves_identity(plans)
        supersedes = claims and job.again and job.identity in self._stored
        if claims:
            self._has_identity, key = True, None if supersedes else job.identity
        result = await self._runtime.run(
            plans,
            context=context,
            params=job.params,
            key=key,
            again=supersedes,
            failover=job.failover and follows is None,
            bundle=self._next_bundle(),
            follows=follows,
        )
        await self._keep(result)

    def _deserves_identity(self, plans: PlanSet) -> bool:
        """Reads are made afresh, and a fallback must not stand for a job that it did not do."""
        writes = {contract.name for contract in plans.capabilities if contract.side_effects}
        to_run = plans.plans if self._job.failover else [plans.chosen]
        has_writes = any(task.capability in writes for plan in to_run for task in plan.tasks)
        return has_writes or (self._job.key is not None and plans.chosen.id != FALLBACK_PLAN_ID)

    async def _resume(self, run_id: str) -> None:
        await self._keep(replace(await self._runtime.resume(run_id, bundle=self._next_bundle()), reused=True))

    async def _keep(self, result: RunResult) -> None:
        self.attempts.append(replace(await self._runtime.record(result.run_id), result=result))

    def _next_bundle(self) -> Path | None:
        """A bundle holds one run, so each replan's lies beside the first."""
        if self._bundle is None or not self.attempts:
            return self._bundle
        first, tag = self._bundle.absolute(), f"-replan-{len(self.attempts)}"
        return (
            first.with_stem(first.stem + tag) if first.suffix.lower() == ".zip" else first.with_name(first.name + tag)
        )


async def _solve(chain: _Chain, job: _Job, planner: _Planner, catalogue: Catalogue, max_replans: int) -> Solution:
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


def _key_after(record: RunRecord) -> str:
    return f"replan-of-{record.result.run_id}"


def _previous_run(record: RunRecord) -> str | None:
    replans = (entry["details"] for entry in record.ledger if entry["type"] == "REPLAN_TRIGGERED")
    return next((details["previousRunId"] for details in replans), None)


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
