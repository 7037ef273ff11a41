"""`HiPlan`: plan by milestones with one part, and carry out their steps with another."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

from acm_planner.llm.settings import ModelSource, answering_model
from acm_planner.planning.entry import GoalSource, Params, parameter_schema
from acm_planner.planning.strategies.hiplan import (
    Briefing,
    Generator,
    Limits,
    MilestoneLibrary,
    compile_milestones,
    generate_milestones,
)
from acm_planner.planning.strategies.hiplan.library import library_record, open_library
from acm_planner.search.waiting import blocking_form
from acm_planner.solving.entry import plan_async
from acm_planner.solving.executors import StepExecutor, executor_tools
from acm_planner.solving.lessons import plan_of
from acm_planner.solving.outcome import result_fields, shortfalls
from acm_planner.solving.reports import MilestoneReport, by_milestone, keep_what_worked
from acm_runtime.api.admission import PlanSource
from acm_runtime.api.service import Location, Runtime
from acm_runtime.policy import PolicySource
from acm_runtime.tools import ToolSource, read_contracts
from acm_schemas.binding import context_ref
from acm_schemas.checks import check_plan
from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.documents import BUILTIN_PREFIX, Capability, Catalogue, Context, Goal, Plan, PlanSet, Selection, Task
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_catalogue, as_context, as_goal, as_plan_set

_GENERATOR_METHODS = ("milestones(briefing)", "steps(milestone, briefing)", "hints(step, milestone, briefing)")
_EXECUTOR_METHODS = ("execute(step, task)", "validate(step, output)")


@dataclass(frozen=True, eq=False)
class HiPlan:
    """With no generator, the `hiplan` strategy plans, by `model` or by words. `tools` serve the steps that name them,
    and the executor all others. A step with no contract in `capabilities` counts as a write that is not idempotent.
    """

    generator: Generator | None = None
    executor: StepExecutor | None = None
    _: KW_ONLY
    tools: ToolSource = ()
    capabilities: Any = None
    model: ModelSource | None = None
    library: str | Path | MilestoneLibrary | None = None
    adaptive: bool = False
    max_milestones: int = Limits.milestones
    max_steps: int = Limits.steps
    retries: int = Limits.retries
    step_timeout_sec: float = Limits.step_timeout_sec
    timeout_sec: float = 1800
    concurrency: int = 3
    policy: PolicySource | None = None
    store: Location | None = ".acm"
    sign: Location | None = None
    on_event: OnEvent | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        _require_methods("generator", self.generator, _GENERATOR_METHODS)
        _require_methods("executor", self.executor, _EXECUTOR_METHODS)
        if self.generator is not None and self.model is not None:
            raise UsageError.of("bad-option", "A generator of your own does not use `model`.", "Give one of them.")
        for name in ("max_milestones", "max_steps", "retries", "concurrency", "step_timeout_sec", "timeout_sec"):
            value, kinds = getattr(self, name), (int, float) if name.endswith("_sec") else (int,)
            if type(value) not in kinds or not (0 < value < math.inf or (name, value) == ("retries", 0)):
                hint = "Counts are whole numbers and times are seconds, all above 0. Only retries may be 0."
                raise UsageError.of("bad-limit", f"{name} cannot be {value!r}.", hint)

    async def create_plan_async(
        self, goal: GoalSource, *, context: ContextSource = None, params: Params | None = None
    ) -> PlanSet:
        """An ordinary plan file whose tasks name their milestones. A limit passed or a faulty plan raises AcmError."""
        wanted, known = _within(as_goal(goal), self.timeout_sec), as_context(context)
        catalogue = as_catalogue([*self._stated().capabilities, *await read_contracts(self.tools)])
        library = open_library(self.library)
        limits = Limits(
            milestones=self.max_milestones,
            steps=self.max_steps,
            retries=self.retries,
            step_timeout_sec=self.step_timeout_sec,
        )
        if self.generator is None:
            return await plan_async(
                wanted,
                context=known,
                capabilities=catalogue,
                params=params,
                strategy="hiplan",
                model=self.model,
                library=library,
                limits=limits,
                adaptive=self.adaptive,
                on_event=self.on_event,
            )
        contracts = {contract.name: contract for contract in catalogue.capabilities}
        briefing = Briefing(goal=wanted, context=known, capabilities=contracts)
        milestones = await generate_milestones(self.generator, briefing, library=library, limits=limits)
        plan = compile_milestones(milestones, capabilities=contracts, limits=limits, adaptive=self.adaptive)
        if params:
            schemas = {name: parameter_schema(name, kind) for name, kind in params.items()}
            plan = plan.model_copy(update={"parameters": schemas})
        return self._plan_file(plan, wanted, known, contracts, library)

    async def execute_plan_async(
        self,
        plans: PlanSource,
        *,
        context: ContextSource = None,
        params: Mapping[str, Any] | None = None,
        key: str | None = None,
        again: bool = False,
        unattended: bool = False,
        bundle: Location | None = None,
    ) -> MilestoneReport:
        """Run the plan as `run` does. The same call again goes on after an approval or a crash."""
        plan_set, library = as_plan_set(plans), open_library(self.library)
        runtime = Runtime(
            tools=[self.tools, await self._executor_tools(plan_set)],
            store=self.store,
            policy=self.policy,
            model=answering_model(self.model),
            sign=self.sign,
            concurrency=self.concurrency,
            on_event=self.on_event,
        )
        async with runtime:
            result = await runtime.run(
                plan_set, context=context, params=params, key=key, again=again, unattended=unattended, bundle=bundle
            )
            record = await runtime.record(result.run_id)
        plan = plan_of(record)
        notes = [*result.diagnostics, *shortfalls(record.plans, plan), *keep_what_worked(library, record)]
        noted = replace(result, diagnostics=notes)
        return MilestoneReport(**result_fields(noted), milestones=by_milestone(plan, result))

    create_plan = blocking_form(create_plan_async)
    execute_plan = blocking_form(execute_plan_async)

    def _stated(self) -> Catalogue:
        return as_catalogue(self.capabilities)

    def _plan_file(
        self,
        plan: Plan,
        goal: Goal,
        context: Context,
        known: Mapping[str, Capability],
        library: MilestoneLibrary | None,
    ) -> PlanSet:
        used = _contracts_used(plan, known)
        if self.executor is not None and self.capabilities is None:
            known = used
        bound = {"context_ref": context_ref(context), "capability_map_version": self._stated().version}
        plan = plan.model_copy(update=bound)
        faults = check_plan(plan, known, context=context, goal=goal)
        if errors := [fault for fault in faults if fault.severity == "error"]:
            raise AcmError(errors)
        return PlanSet(
            goal=goal,
            context_ref=plan.context_ref,
            capabilities=list(used.values()),
            plans=[plan],
            selection=Selection(chosen_plan_id=plan.id, method="hiplan", rationale="It is the generator's one plan."),
            planner={"strategy": "hiplan", **library_record(library)},
        )

    async def _executor_tools(self, plans: PlanSet) -> ToolSource:
        if self.executor is None:
            return []
        served = {contract.name for contract in await read_contracts(self.tools)}
        in_file = _contracts_used(plans.chosen, {contract.name: contract for contract in plans.capabilities})
        contracts = in_file.values() if self.capabilities is None else self._stated().capabilities
        return executor_tools(self.executor, plans.chosen, (one for one in contracts if one.name not in served))


def _within(goal: Goal, seconds: float) -> Goal:
    stated = goal.constraints.to_dict()
    limit = {"maxTimeSeconds": min(seconds, goal.constraints.max_time_seconds or seconds)}
    return Goal.model_validate(goal.to_dict() | {"constraints": stated | limit})


def _contracts_used(plan: Plan, known: Mapping[str, Capability]) -> dict[str, Capability]:
    """A name that is not known gets the most cautious contract."""
    names = [task.capability for task in plan.calls if not task.capability.startswith(BUILTIN_PREFIX)]
    holders: list[Task | Capability] = [*plan.calls, *(known[name] for name in names if name in known)]
    undoing = [holder.compensation.capability for holder in holders if holder.compensation]
    return {name: known.get(name) or Capability(name=name) for name in (*names, *undoing)}


def _require_methods(role: str, part: object, methods: tuple[str, ...]) -> None:
    for method in methods if part is not None else ():
        if not callable(getattr(part, method.partition("(")[0], None)):
            raise UsageError.of(f"bad-{role}", f"The {role} has no {method}.", f"Give it {', '.join(methods)}.")
