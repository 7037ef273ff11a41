"""From the result of a search to a plan file."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from math import inf
from typing import Any, Self

from acm_planner.domains.base import Domain
from acm_planner.search import SearchResult
from acm_schemas.binding import context_ref
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, Edge, Goal, JsonSchema, Plan, PlanSet, Selection, Task
from acm_schemas.expressions import template_references
from acm_schemas.expressions.expression import outputs_named
from acm_schemas.reading import ContextSource, as_catalogue, as_goal


class PlanDomain(Domain):
    """A domain whose actions each call a capability, named by their `capability` attribute."""

    _unavailable: frozenset[str] = frozenset()

    @abstractmethod
    def calls(self) -> list[Any]:
        """Every action that the domain can offer."""

    @abstractmethod
    def _draft(self) -> Plan:
        """The actions taken so far as a plan, with one task for each, in order."""

    def limited_to(self, capabilities: Collection[str]) -> Self:
        """The same problem, without the actions that call anything else."""
        twin = self.clone()
        twin._unavailable = frozenset(call.capability for call in self.calls()).difference(capabilities)
        return twin

    def to_plan(
        self,
        result: SearchResult,
        *,
        goal: str | Mapping[str, Any] | Goal | None = None,
        context: ContextSource = None,
        capabilities: Any = None,
        parameters: Mapping[str, JsonSchema] | None = None,
    ) -> PlanSet:
        """A checked plan file: the best sequence as `plan-a`, and the next one that differs as `plan-b`.

        With `capabilities`, the file states the contracts that it uses and is checked against them.
        """
        from acm_schemas.checks import validate

        if not result.finished:
            message = f"The search stopped ({result.stop_reason}) before it had finished any sequence."
            raise AcmError.of("no-solution", message, "Give it more iterations or a greater max_depth.")
        catalogue = None if capabilities is None else as_catalogue(capabilities)
        binding: dict[str, Any] = {"context_ref": context_ref(context)}
        extras = binding | ({"parameters": dict(parameters)} if parameters else {})
        drafts = _drafts(result)
        plans = [draft.model_copy(update={"id": name, **extras}) for name, (draft, _) in drafts.items()]
        plan_set = PlanSet(
            goal=None if goal is None else as_goal(goal),
            capabilities=_contracts(plans, catalogue.capabilities) if catalogue else [],
            plans=plans,
            selection=Selection(chosen_plan_id="plan-a", method="search", rationale=plans[0].rationale or ""),
            planner={
                "strategy": type(self).__name__.lower(),
                "scores": {name: {"total": round(value, 6)} for name, (_, value) in drafts.items()},
                "search": {"iterations": result.iterations, "stopReason": result.stop_reason, "tree": result.tree()},
            },
            **binding,
        )
        report = validate(plan_set, context=context, capabilities=catalogue)
        if not report.valid:
            raise AcmError(fault for fault in report.diagnostics if fault.severity == "error")
        return plan_set


def _drafts(result: SearchResult) -> dict[str, tuple[Plan, float]]:
    best: Plan = result.best.env._draft()
    drafts = {"plan-a": (best, result.best_value)}
    for other in result.alternatives[1:]:
        try:
            draft: Plan = other.env._draft()
        except AcmError:  # It breaks a limit, so it is no alternative.
            continue
        if _shape(draft) != _shape(best) and len(draft.uncovered) <= len(best.uncovered):
            return drafts | {"plan-b": (draft, other.value)}
    return drafts


def _shape(plan: Plan) -> object:
    calls = {task.id: (task.capability, task.input) for task in plan.tasks}
    return calls, {(edge.source, edge.target) for edge in plan.edges}


def _contracts(plans: list[Plan], contracts: list[Capability]) -> list[Capability]:
    used = {task.capability for plan in plans for task in plan.tasks}
    used |= {each.compensation.capability for each in contracts if each.name in used and each.compensation}
    return [contract for contract in contracts if contract.name in used]


def tasks_read(template: Any) -> set[str]:
    """The ids of the tasks whose outputs an input reads."""
    return set(outputs_named(template_references(template)))


def fewest_edges(tasks: list[Task], before: Mapping[str, Iterable[str]]) -> list[Edge]:
    """Edges that put each task after those in `before`, less any that others imply. `tasks` is in a valid order."""
    import networkx

    place = {task.id: position for position, task in enumerate(tasks)}
    order: networkx.DiGraph[str] = networkx.DiGraph()
    order.add_edges_from((one, later) for later in place for one in before[later] if place.get(one, inf) < place[later])
    pairs = sorted(networkx.transitive_reduction(order).edges, key=lambda pair: (place[pair[1]], pair[0]))
    return [Edge(source=source, target=target) for source, target in pairs]
