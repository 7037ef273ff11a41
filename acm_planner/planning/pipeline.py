"""One way from candidates to a plan file, whichever strategy proposed them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acm_planner.llm import ModelError
from acm_planner.planning.alignment import wanted
from acm_planner.planning.fallback import fallback_plan
from acm_planner.planning.graphs import ancestors
from acm_planner.planning.problem import Problem
from acm_planner.planning.ranking import Score, score, why_better
from acm_planner.planning.strategy import Advisor, Strategy
from acm_planner.planning.vetting import check, complete
from acm_schemas.binding import context_ref
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import FALLBACK_PLAN_ID, Capability, Plan, PlanSet, Selection
from acm_schemas.events import emit
from acm_schemas.reading import locate
from acm_schemas.values import schema_faults


@dataclass(slots=True)
class Outcome:
    """The best valid candidates, Plan-A first, or why there are none."""

    ranked: list[tuple[Plan, Score]] = field(default_factory=list)
    failure: str = ""
    proposed: int = 0


async def select(problem: Problem, strategy: Strategy, advisor: Advisor | None) -> Outcome:
    try:
        if advisor:
            problem.evidence.take_advice(await advisor.weigh(problem))
        candidates = list(await strategy.propose(problem))
        if advisor:
            candidates = [await advisor.refine(candidate, problem) for candidate in candidates]
    except ModelError as error:
        return Outcome(failure=f"The model failed: {error}")
    completed = [complete(candidate, problem) for candidate in candidates]
    scored = sorted(((plan, score(plan, problem)) for plan in completed), key=lambda pair: -pair[1].total)
    outcome = Outcome(proposed=len(candidates))
    faults: list[str] = []
    for plan, points in scored:
        if (not plan.tasks and (plan.uncovered or not wanted(problem))) or (
            outcome.ranked and not _is_plan_b(plan, outcome.ranked[0][0])
        ):
            continue
        if errors := [fault.message for fault in check(plan, problem) if fault.severity == "error"]:
            faults += errors
            continue
        outcome.ranked.append((plan, points))
        if len(outcome.ranked) == 2:
            break
    if not outcome.ranked:
        _refuse_faulty_schemas(completed, problem)
        reasons = " ".join(list(dict.fromkeys(faults))[:3])
        outcome.failure = (
            f"No candidate is valid. {reasons}" if faults else "No capability serves any part of the goal."
        )
    return outcome


def _refuse_faulty_schemas(plans: Sequence[Plan], problem: Problem) -> None:
    """No plan could get round a faulty contract, so it is an error in the catalogue and not a reason to fall back."""
    used = {task.capability for plan in plans for task in plan.tasks}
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
    return set(plan.uncovered) <= set(best.uncovered) and _shape(plan) != _shape(best)


def _shape(plan: Plan) -> list[tuple[str, list[str]]]:
    """Each task with what it waits for."""
    names = {task.id: task.capability for task in plan.tasks}
    return sorted((t.capability, sorted(names.get(a, a) for a in ancestors(plan.edges, t.id))) for t in plan.tasks)


def emit_plan_set(problem: Problem, outcome: Outcome, method: str, version: str, record: dict[str, Any]) -> PlanSet:
    # Advice must not reach the fallback, which is the same with or without a model.
    unadvised = replace(problem, notes=[]) if problem.evidence.is_advised else problem
    fallback = fallback_plan(unadvised)
    entries = dict(zip(("plan-a", "plan-b"), outcome.ranked, strict=False))
    entries[FALLBACK_PLAN_ID] = fallback, score(fallback, unadvised)
    bound = {"context_ref": context_ref(problem.context), "capability_map_version": version}
    plans = [
        plan.model_copy(update={"id": name, "rationale": _rationale(name, plan, entries), **bound})
        for name, (plan, _) in entries.items()
    ]
    selection = Selection(chosen_plan_id=plans[0].id, method=method, rationale=_verdict(outcome))
    planner = {
        "strategy": method,
        "seed": problem.seed,
        "scores": {name: points.to_dict() for name, (_, points) in entries.items()},
        "search": problem.search,
        "notes": [*problem.notes, *_notes(plans[0], entries[plans[0].id][1], problem)],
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


def _rationale(name: str, plan: Plan, entries: dict[str, tuple[Plan, Score]]) -> str:
    names = [task.capability for task in plan.tasks]
    calls = ", ".join(names)
    if name == FALLBACK_PLAN_ID:
        return (
            f"Changes nothing, and only reads: {calls}." if names else "Does nothing: no read serves the goal safely."
        )
    best = entries["plan-a"][0]
    if name == "plan-a" or plan.rationale:
        return plan.rationale or (f"Calls {calls}." if names else "The goal calls for no task, given these facts.")
    theirs = [task.capability for task in best.tasks]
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
    return f"plan-a beats plan-b: it {why_better(outcome.ranked[0][1], outcome.ranked[1][1])}."


def _notes(chosen: Plan, points: Score, problem: Problem) -> list[str]:
    notes = [
        f'Left out, as the goal says: "{request.text}".'
        for request in problem.requests
        if request.negated and request.mood != "statement" and not request.condition
    ]
    notes += [f"The chosen plan exceeds the goal's {limit}." for limit in points.exceeds]
    if opened := [name for name in chosen.parameters if name not in problem.params]:
        notes.append(f"Nothing supplies {', '.join(opened)}: give each as a parameter of the run.")
    return notes


def _used(plans: Sequence[Plan], problem: Problem) -> list[Capability]:
    names = [task.capability for plan in plans for task in plan.tasks]
    names += [task.compensation.capability for plan in plans for task in plan.tasks if task.compensation]
    undoing = (problem.contracts[name].compensation for name in names)
    names += [compensation.capability for compensation in list(undoing) if compensation]
    return [problem.contracts[name].model_copy(deep=True) for name in dict.fromkeys(names) if name in problem.contracts]
