"""Steps, which say what they read and wait for, and the plan that code builds from them by drawing the edges."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from acm_planner.planning.graphs import ancestors, outputs_read
from acm_schemas.diagnostics import AcmError, child_path
from acm_schemas.documents import Capability, Edge, Plan, Task
from acm_schemas.expressions import Expression, ExpressionError, parse
from acm_schemas.expressions.expression import outputs_named


class Step(Task):
    """A task, with its place among the others."""

    after: list[str] | None = Field(default=None, description="The steps to wait for, besides those that it reads.")
    when: str | None = Field(default=None, description="It runs only if this expression is true.")
    edges: list[Edge] | None = Field(default=None, description="The edges into it, in place of the implied order.")
    hints: list[str] = Field(default_factory=list, description="Advice for whoever carries it out.")

    def as_task(self) -> Task:
        stated = {name: getattr(self, name) for name in self.model_fields_set & Task.model_fields.keys()}
        if self.hints:
            stated["metadata"] = {**self.metadata, "hints": self.hints}
        return Task(**stated)


def connect(steps: Sequence[Step], contracts: Mapping[str, Capability]) -> Plan:
    edges: list[Edge] = []
    for index, step in enumerate(steps):
        condition = _condition(step, index)
        incoming = [
            *(step.edges or ()),
            *(Edge(source=one, target=step.id) for one in _further_sources(step, condition, edges)),
        ]
        if condition:
            incoming = incoming or [Edge(source=_anchor(steps[:index], edges, contracts, index), target=step.id)]
            incoming = _guarded(incoming, condition.text, step)
        edges += incoming
    return Plan(tasks=[step.as_task() for step in steps], edges=edges)


def _further_sources(step: Step, condition: Expression | None, edges: Sequence[Edge]) -> list[str]:
    """What it waits for, reads or tests, and has no edge from yet."""
    drawn = [edge.source for edge in step.edges or ()]
    waited = [*drawn, *(step.after or ())]
    read = [str(path[0]) for path in outputs_read([step.input, step.for_each])]
    read += outputs_named(condition.references) if condition else []
    behind = {known for source in waited for known in ancestors(edges, source)}
    # Under `join: any`, an edge from what it merely reads would start it whichever branch was taken.
    unordered = [] if step.join == "any" and waited else [source for source in read if source not in behind]
    return [source for source in dict.fromkeys([*waited, *unordered]) if source and source not in (*drawn, step.id)]


def _guarded(incoming: Sequence[Edge], condition: str, step: Step) -> list[Edge]:
    """One edge carries the condition where all are needed. Where any one may start the step, each does."""
    sources = [edge.source for edge in incoming if edge.on_error is None]
    carriers = sources[-1:] if step.join == "all" and len(sources) == len(incoming) else [e.source for e in incoming]
    return [
        edge.model_copy(update={"guard": f"({edge.guard}) && ({condition})" if edge.guard else condition})
        if edge.source in carriers
        else edge
        for edge in incoming
    ]


def _condition(step: Step, index: int) -> Expression | None:
    try:
        return parse(step.when) if step.when else None
    except ExpressionError as error:
        fault = error.diagnostics[0]
        raise AcmError.of(fault.code, fault.message, fault.hint, path=child_path("tasks", index, "when")) from None


def _anchor(earlier: Sequence[Step], edges: Sequence[Edge], contracts: Mapping[str, Capability], index: int) -> str:
    """A guard sits on an edge, so a condition on facts alone follows a read that always runs."""
    targets = {known.target for known in edges}
    for step in earlier:
        if step.id not in targets and step.capability in contracts and not contracts[step.capability].side_effects:
            return step.id
    message = "A task with a condition must follow another task."
    raise AcmError.of("no-source", message, 'Name one in "after".', path=child_path("tasks", index, "when"))
