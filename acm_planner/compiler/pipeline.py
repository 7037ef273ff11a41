"""The passes in order, and the plan file around their result."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.checks import check_script
from acm_planner.compiler.desugaring import desugar
from acm_planner.compiler.drawing import Drawing
from acm_planner.compiler.hoisting import hoist
from acm_planner.compiler.lowering import Advice, Analysis, lower
from acm_planner.compiler.remedies import Places
from acm_planner.compiler.salvage import Salvage
from acm_planner.compiler.scopes import Names
from acm_planner.compiler.source import Faults, Script, read_script
from acm_planner.compiler.types import type_of_value
from acm_schemas.binding import context_ref
from acm_schemas.canonical import digest
from acm_schemas.checks import check_plan
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import FALLBACK_PLAN_ID, Capability, Context, Goal, Plan, PlanSet, Selection, all_tasks
from acm_schemas.reading import parsed_context
from acm_schemas.system.collector import collector_paused

Contracts = Mapping[str, Capability] | Iterable[Capability]

_MAX_ATTEMPTS = 4
_PASSES_THAT_STOP = 3  # Constructs and types, statements out of place, and hoisting.
# The script is right, but the checker cannot follow the way in which it was drawn.
_OF_THE_DRAWING = frozenset(
    {"never-runs", "may-be-skipped", "not-an-ancestor", "not-visible", "absent-field", "expression-limit"}
)


@dataclass
class _Compiled:
    plan: Plan
    goal: Goal
    warnings: list[Diagnostic]


def compile_source(
    source: str | bytes, capabilities: Contracts, *, context: Context | None = None, goal: Goal | None = None
) -> PlanSet:
    """The plan file of a script, with a fallback that changes nothing. The docstring is the default goal."""
    return compile_with_warnings(source, capabilities, context=context, goal=goal)[0]


def compile_with_warnings(
    source: str | bytes,
    capabilities: Contracts,
    *,
    context: Context | None = None,
    goal: Goal | None = None,
    file: str | None = None,
) -> tuple[PlanSet, list[Diagnostic]]:
    contracts = _by_name(capabilities)
    compiled = _compile(read_script(source, file), contracts, context, goal)
    plan = compiled.plan
    plans = PlanSet(
        goal=compiled.goal,
        context_ref=plan.context_ref,
        capabilities=_used(plan, contracts),
        plans=[plan, _fallback(plan, contracts)],
        selection=Selection(chosen_plan_id=plan.id, method="script", rationale="Compiled from a script."),
    )
    return plans, compiled.warnings


def matches_source(plan: Plan, capabilities: Contracts, *, context: Context | None = None) -> bool:
    """Whether the source that a plan keeps still compiles to that plan, and so may be shown as its own."""
    if not isinstance(source := plan.metadata.get("source"), str):
        return False
    try:
        again = _compile(read_script(source, None), _by_name(capabilities), context, None).plan
    except AcmError:
        return False
    meaning = ("tasks", "edges", "parameters", "outputs", "success_when", "on_failure")
    plan = plan.model_copy(deep=True)
    for task, compiled in zip(all_tasks(plan.tasks), all_tasks(again.tasks), strict=False):
        if task.approval is True:  # A model's write may have been held since, which changes nothing that it does.
            task.__dict__.update(approval=compiled.approval, rationale=compiled.rationale)
    return all(getattr(again, name) == getattr(plan, name) for name in meaning)


def _by_name(capabilities: Contracts) -> Mapping[str, Capability]:
    return capabilities if isinstance(capabilities, Mapping) else {one.name: one for one in capabilities}


@collector_paused()
def _compile(
    script: Script, contracts: Mapping[str, Capability], context: Context | None, goal: Goal | None
) -> _Compiled:
    tools = ScriptTools(contracts.values())
    faults = Faults(script := desugar(script, tools))
    stated = context or Context.model_validate(parsed_context(None))
    goal = goal or Goal(intent=_intent(script))
    check_script(script, tools, stated.facts, faults)
    plan = None if faults.has_errors else _build(tools, contracts, stated, goal, faults)
    if plan is None:
        _add_faults_of_the_rest(tools, contracts, stated, goal, faults)
    if plan is None or faults.has_errors:
        raise AcmError(faults.diagnostics)
    bound = {"context_ref": context_ref(context), "metadata": {"source": script.text}}
    return _Compiled(plan.model_copy(update=bound), goal, faults.diagnostics)


def _add_faults_of_the_rest(
    tools: ScriptTools, contracts: Mapping[str, Capability], context: Context, goal: Goal, faults: Faults
) -> None:
    """A pass that finds a fault stops the later ones. They are given what is sound, so that all is reported at once."""
    salvage, found = Salvage(faults.script, tools), faults
    for _ in range(_PASSES_THAT_STOP):
        if not salvage.leave_out(found.diagnostics):
            return
        found = Faults(salvage.script)
        try:
            check_script(salvage.script, tools, context.facts, found)
            plan = None if found.has_errors else _build(tools, contracts, context, goal, found)
        except AcmError:
            return
        faults.extend(filter(salvage.is_sure, found.diagnostics))
        if plan is not None:
            return


def _intent(script: Script) -> str:
    """A run's default key comes from its goal, so two scripts that state none must not share one."""
    return (ast.get_docstring(script.tree) or "").strip() or f"Run the script {digest(script.text)[7:19]}."


def _build(
    tools: ScriptTools, contracts: Mapping[str, Capability], context: Context, goal: Goal, faults: Faults
) -> Plan | None:
    try:
        return _checked_plan(tools, contracts, context, goal, faults)
    except RecursionError:
        message = "Helpers, generators and conditions are nested too deeply, once they are written out."
        faults.error(None, "script-too-deep", message, "Call the inner helpers one after another.")
        raise AcmError(faults.diagnostics) from None


def _checked_plan(
    tools: ScriptTools, contracts: Mapping[str, Capability], context: Context, goal: Goal, faults: Faults
) -> Plan | None:
    """None if hoisting finds a fault. What the checker proves unreachable is left out, since it would refuse that."""
    names, advice = Names(faults.script.tree), Advice()
    program = hoist(tools, names, faults)
    if faults.has_errors:
        return None
    analysis = Analysis(program.steps, type_of_value(context.facts))
    for attempt in range(_MAX_ATTEMPTS, 0, -1):
        drawing = Drawing(faults.script)
        plan = drawing.plan(lower(program, analysis, context.facts, advice, names, faults))
        places = Places(plan, faults.script, drawing, tools)
        found = check_plan(plan, contracts, context=context, goal=goal)
        drawn = [fault for fault in found if fault.severity == "error" and fault.code in _OF_THE_DRAWING]
        if not drawn or advice.is_plain:
            break
        dead = [places.task_of(fault) for fault in drawn if fault.code == "never-runs"]
        steps = {step for task in dead if task and (step := drawing.origins[task.id])} - advice.unreached
        advice.unreached |= steps
        advice.is_plain = not steps or attempt == 2
    restated = [places.restated(fault) for fault in found]
    # One remedy of several lines mends every part of a precondition.
    faults.extend(
        {(fault.line, fault.hint if "\n" in fault.hint else fault): fault for fault in restated[::-1]}.values()
    )
    return plan


def _fallback(plan: Plan, contracts: Mapping[str, Capability]) -> Plan:
    """The reads that the plan starts with, up to its first condition or task of another kind."""
    guarded = {edge.target for edge in plan.edges if edge.guard}
    tasks = []
    for task in plan.tasks:
        contract = contracts.get(task.capability)
        if contract is None or contract.side_effects or contract.requires or task.id in guarded:
            break
        tasks.append(task)
    names = ", ".join(task.capability for task in tasks)
    fields = {
        "id": FALLBACK_PLAN_ID,
        "context_ref": plan.context_ref,
        "rationale": f"Changes nothing, and only reads: {names}." if tasks else "Does nothing: no read comes first.",
        "tasks": tasks,
        "edges": plan.edges[: max(len(tasks) - 1, 0)],
    }
    return Plan.model_validate(fields | ({"parameters": plan.parameters} if plan.parameters else {}))


def _used(plan: Plan, contracts: Mapping[str, Capability]) -> list[Capability]:
    called = [contracts[task.capability] for task in plan.calls if task.capability in contracts]
    names = [*(one.name for one in called), *(one.compensation.capability for one in called if one.compensation)]
    return [contracts[name].model_copy(deep=True) for name in dict.fromkeys(names) if name in contracts]
