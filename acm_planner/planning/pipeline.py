"""One way from candidates to a plan file, whichever strategy proposed them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from acm_planner.llm import ModelError
from acm_planner.planning.fallback import fallback
from acm_planner.planning.graphs import ancestors
from acm_planner.planning.problem import Problem
from acm_planner.planning.ranking import Candidate, Score, why_better
from acm_planner.planning.strategy import Strategy
from acm_planner.planning.vetting import check
from acm_schemas.binding import context_ref
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import FALLBACK_PLAN_ID, Capability, Plan, PlanSet, Selection
from acm_schemas.events import emit
from acm_schemas.reading import locate
from acm_schemas.values import schema_faults


@dataclass(slots=True)
class Outcome:
    """The best valid candidates, Plan-A first, or why there are none."""

    ranked: list[Candidate] = field(default_factory=list)
    failure: str = ""
    proposed: int = 0


async def select(problem: Problem, strategy: Strategy) -> Outcome:
    try:
        return choose(await strategy.propose(problem), problem)
    except ModelError as error:
        return Outcome(failure=f"The model failed: {error}")


def choose(candidates: Sequence[Candidate], problem: Problem) -> Outcome:
    """The first valid candidate, and the next valid one that is another way to the same end."""
    outcome = Outcome(proposed=len(candidates))
    faults: list[str] = []
    for candidate in candidates:
        if outcome.ranked and not _is_plan_b(candidate.plan, outcome.ranked[0].plan):
            continue
        if errors := [fault.message for fault in check(candidate.plan, problem) if fault.severity == "error"]:
            faults += errors
            continue
        outcome.ranked.append(candidate)
        if len(outcome.ranked) == 2:
            break
    if not outcome.ranked:
        _refuse_faulty_schemas([candidate.plan for candidate in candidates], problem)
        reasons = " ".join(list(dict.fromkeys(faults))[:3])
        outcome.failure = (
            f"No candidate is valid. {reasons}" if faults else "No capability serves any part of the goal."
        )
    return outcome


def _refuse_faulty_schemas(plans: Sequence[Plan], problem: Problem) -> None:
    """No plan could get round a faulty contract, so it is an error in the catalogue and not a reason to fall back."""
    used = {task.capability for plan in plans for task in plan.calls}
    faults = [
        Diagnostic("bad-schema", message, "Correct the schema.", f"capabilities[{at}].{key}.{path}".rstrip("."))
        for at, contract in enumerate(problem.catalogue.capabilities)
        if contract.name in used
        for key, schema in (("inputSchema", contract.input_schema), ("outputSchema", contract.output_schema))
        for path, message in schema_faults(schema)
    ]
    if faults:
        raise AcmError(locate(faults, problem.catalogue))


def _is_plan_b(plan: Plan, best: Plan) -> bool:
    """Another way to the same end: a plan that does less of the goal is not one."""
    differs = _shape(plan) != _shape(best) or plan.metadata.get("source") != best.metadata.get("source")
    return differs and set(plan.uncovered) <= set(best.uncovered)


def _shape(plan: Plan) -> list[tuple[str, list[str]]]:
    """Each task with what it waits for."""
    names = {task.id: task.capability for task in plan.tasks}
    return sorted((t.capability, sorted(names.get(a, a) for a in ancestors(plan.edges, t.id))) for t in plan.calls)


def emit_plan_set(problem: Problem, outcome: Outcome, method: str, version: str, record: dict[str, Any]) -> PlanSet:
    entries = dict(zip(("plan-a", "plan-b"), outcome.ranked, strict=False)) | {FALLBACK_PLAN_ID: fallback(problem)}
    bound = {"context_ref": context_ref(problem.context), "capability_map_version": version}
    plans = [
        one.plan.model_copy(update={"id": name, "rationale": _rationale(name, one.plan, entries), **bound})
        for name, one in entries.items()
    ]
    selection = Selection(chosen_plan_id=plans[0].id, method=method, rationale=_verdict(outcome))
    planner = {
        "strategy": method,
        "seed": problem.seed,
        "scores": {name: one.score.to_dict() for name, one in entries.items()},
        "search": problem.search,
        "notes": [*problem.notes, *_notes(plans[0], entries[plans[0].id].score, problem)],
        "modelCalls": [],
    }
    emit(
        problem.on_event,
        "PLANNING_COMPLETE",
        planId=plans[0].id,
        tasks=len(plans[0].tasks),
        candidates=outcome.proposed,
    )
    return PlanSet(
        goal=problem.goal,
        context_ref=bound["context_ref"],
        rationale=plans[0].rationale,
        capabilities=_used(plans, problem),
        plans=plans,
        selection=selection,
        planner=planner | record,
    )


def _rationale(name: str, plan: Plan, entries: dict[str, Candidate]) -> str:
    names = [task.capability for task in plan.calls]
    calls = ", ".join(names)
    if name == FALLBACK_PLAN_ID:
        return (
            f"Changes nothing, and only reads: {calls}." if names else "Does nothing: no read serves the goal safely."
        )
    best = entries["plan-a"].plan
    if name == "plan-a" or plan.rationale:
        return plan.rationale or (f"Calls {calls}." if names else "The goal calls for no task, given these facts.")
    theirs = [task.capability for task in best.calls]
    added, dropped = [n for n in names if n not in theirs], [n for n in theirs if n not in names]
    changes = [f"{word} {', '.join(found)}" for word, found in (("with", added), ("without", dropped)) if found]
    if changes:
        return f"As plan-a, but {' and '.join(changes)}."
    waits, their_waits = (sum(len(above) for _, above in _shape(one)) for one in (plan, best))
    return "The tasks of plan-a, " + (
        "one at a time." if waits > their_waits else "each as soon as its inputs and guards allow."
    )


def _verdict(outcome: Outcome) -> str:
    if not outcome.ranked:
        return f"{outcome.failure} The fallback changes nothing."
    if len(outcome.ranked) == 1:
        return "There is no Plan-B: no other valid plan covers as much of the goal with different tasks or structure."
    best, other = outcome.ranked
    return f"plan-a beats plan-b: it {best.advantage or why_better(best.score, other.score)}."


def _notes(chosen: Plan, points: Score, problem: Problem) -> list[str]:
    notes = [f"The chosen plan exceeds the goal's {limit}." for limit in points.exceeds]
    if opened := [name for name in chosen.parameters if name not in problem.params]:
        notes.append(f"Nothing supplies {', '.join(opened)}: give each as a parameter of the run.")
    return notes


def _used(plans: Sequence[Plan], problem: Problem) -> list[Capability]:
    names = [task.capability for plan in plans for task in plan.calls]
    names += [task.compensation.capability for plan in plans for task in plan.calls if task.compensation]
    undoing = (problem.contracts[name].compensation for name in names if name in problem.contracts)
    names += [compensation.capability for compensation in list(undoing) if compensation]
    return [problem.contracts[name].model_copy(deep=True) for name in dict.fromkeys(names) if name in problem.contracts]
