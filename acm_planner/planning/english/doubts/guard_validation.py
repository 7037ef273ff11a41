"""Whether a candidate's guards, however they are written, hold a task to the condition that the goal states."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.environment import FACTS, PARAMS, Source
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.grounding import unknown_parts
from acm_planner.planning.english.conditions.guards import Atom, Guard, at_most, item_filter, sources_of, to_expression
from acm_planner.planning.english.parsing.logic import Is, atoms_of, leaves, negate
from acm_planner.planning.graphs import ancestors
from acm_planner.planning.proposals import Doubt, DoubtKind
from acm_schemas.documents import Plan, Task
from acm_schemas.expressions import ExpressionError, parse

_MOST_WORLDS = 512


def condition_doubts(task: Task, plan: Plan, guard: Guard, analysis: Analysis) -> Iterator[Doubt]:
    if words := unknown_parts(guard):
        quoted = " or ".join(f'"{text}"' for text in dict.fromkeys(words))
        yield Doubt(DoubtKind.UNKNOWN_CONDITION, f"no data tells whether {quoted}")
        return
    if any(atom.is_of_items for atom in atoms_of(guard)):
        callers = {other.capability: f"outputs.{other.id}" for other in plan.tasks[: plan.tasks.index(task)]}
        expected = item_filter(guard, lambda s: s.owner if isinstance(s.owner, str) else callers.get(s.owner.name, ""))
        if expected is None or task.for_each != expected:
            yield Doubt(DoubtKind.UNGUARDED, "it would also act on the items that the goal leaves out")
    failures = [part for part in leaves(guard) if part.leaf.operator == "failed"]
    follows = all(_follows_outcome(task, plan, part, guard) for part in failures)
    if not follows or _may_run_unless(task, plan, at_most(guard), analysis):
        yield Doubt(DoubtKind.UNGUARDED, "no guard holds it to the goal's condition", _when_unmet(guard))


def _when_unmet(guard: Guard) -> str | None:
    """A condition on parameters alone has no edge to sit on when its task comes first, but it can spare the person."""
    if not all(isinstance(source.owner, str) for source in sources_of(guard)):
        return None
    return to_expression(negate(guard), lambda source: str(source.owner))


def _follows_outcome(task: Task, plan: Plan, part: Is[Atom], guard: Guard) -> bool:
    if not isinstance(guard, Is) and not (guard.every and part in guard.parts):
        return False
    owner = part.leaf.sources[0].owner
    callers = {other.id for other in plan.tasks if isinstance(owner, Profile) and other.capability == owner.name}
    incoming = [edge for edge in plan.edges if edge.target == task.id]
    if part.holds:
        ordinary = [other for other in plan.tasks if any(e.source == other.id and not e.on_error for e in incoming)]
        if ordinary:
            earlier = (other for other in ordinary if plan.tasks.index(other) < plan.tasks.index(task))
            return task.join == "all" and any(_follows_outcome(other, plan, part, guard) for other in earlier)
        return bool(incoming) and all(edge.source in callers for edge in incoming)
    return task.join == "all" and any(edge.source in callers and not edge.on_error for edge in incoming)


def _may_run_unless(task: Task, plan: Plan, guard: Guard, analysis: Analysis) -> bool:
    """Try the plan's guards on values either side of each atom: the task must not run where the goal's is false."""
    samples: dict[Source, list[Any]] = {}
    for atom in atoms_of(guard):
        for source in atom.sources:
            facts = analysis.known.values
            values = [facts[source]] if source in facts else _samples(atom, source, analysis)
            samples[source] = [*samples.get(source, []), *(v for v in values if v not in samples.get(source, []))]
    above = ancestors(plan.edges, task.id)
    stated = parse(
        to_expression(guard, lambda s: s.owner if isinstance(s.owner, str) else f"by[{json.dumps(s.owner.name)}]")
    )
    worlds = list(islice(product(*samples.values()), _MOST_WORLDS + 1))
    for world in worlds:
        scope: dict[str, Any] = {"by": {}, PARAMS: {}, "context": {"facts": analysis.context.facts}}
        for source, value in zip(samples, world, strict=True):
            if source.owner != FACTS:
                root = ("by", source.owner.name) if isinstance(source.owner, Profile) else (PARAMS,)
                _put(scope, (*root, *source.field.path), value)
        read = (t for t in plan.tasks if t.capability in scope["by"] and t.id in above)
        scope["outputs"] = {t.id: scope["by"][t.capability] for t in read}
        if not stated.test(scope) and _may_run(task.id, plan, scope, {}):
            return True
    return len(worlds) > _MOST_WORLDS


def _samples(atom: Atom, source: Source, analysis: Analysis) -> list[Any]:
    if atom.operator == "any":
        return [[], [0]]
    if isinstance(atom.value, bool):
        return [True, False]
    if isinstance(atom.value, str):
        return list(source.field.choices) or [atom.value, "", "~"]
    pivots = [analysis.known.values[other] for other in atom.sources if other in analysis.known.values]
    pivot = atom.value if atom.other is None else pivots[0] if pivots else 0
    return [pivot - 1, pivot, pivot + 1]


def _put(scope: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        scope = scope.setdefault(key, {})
    scope[path[-1]] = value


def _may_run(task_id: str, plan: Plan, scope: Mapping[str, Any], known: dict[str, bool]) -> bool:
    if task_id not in known:
        known[task_id] = True
        incoming = [edge for edge in plan.edges if edge.target == task_id]
        taken = [e for e in incoming if _may_run(e.source, plan, scope, known) and _may_hold(e.guard, scope)]
        needed = {edge.source for edge in incoming if edge.on_error is None}
        joins_all = needed and any(task.id == task_id and task.join == "all" for task in plan.tasks)
        known[task_id] = not incoming or (needed <= {edge.source for edge in taken} if joins_all else bool(taken))
    return known[task_id]


def _may_hold(guard: str | None, scope: Mapping[str, Any]) -> bool:
    try:
        return guard is None or parse(guard).test(scope)
    except ExpressionError:
        return True  # It reads something that the goal's condition does not.
