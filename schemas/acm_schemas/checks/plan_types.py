"""The types that one plan's expressions can see."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from acm_schemas.checks import shapes
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.schemas import SILENT, Schema, prepared
from acm_schemas.checks.shapes import ANY, ListOf, Shape, Type
from acm_schemas.documents import Capability, Context, Goal, Plan

_VERDICT = {
    "type": "object",
    "properties": {
        "allow": {"type": "boolean"},
        "effect": {"enum": ["allow", "deny", "require-approval"]},
        "reason": {},
        "rule": {},
        "limits": {},
    },
}


class Signature(NamedTuple):
    input: Schema
    output: Schema


UNKNOWN_SIGNATURE = Signature(SILENT, SILENT)


class Lookup(Shape):
    """An object keyed by task or capability. Other checks report a wrong key, so here it has no known type."""

    def __init__(self, type_of: Callable[[str], Type]) -> None:
        super().__init__("object")
        self._type_of = type_of

    def child(self, key: str | int) -> Type:
        return self._type_of(str(key))


class PlanTypes:
    def __init__(
        self,
        plan: Plan,
        graph: Graph,
        contracts: Mapping[str, Capability] | None,
        context: Context | None,
        goal: Goal | None,
    ) -> None:
        self.has_contracts = contracts is not None
        self.contracts = contracts or {}
        self.parameters = {name: prepared(schema) for name, schema in plan.parameters.items()}
        self._graph = graph
        self._context = context
        self._goal = goal
        self._signatures: dict[str, Signature] = {}

    def signature(self, capability: str) -> Signature:
        if capability not in self._signatures:
            contract = self.contracts.get(capability)
            if contract is None:
                return UNKNOWN_SIGNATURE
            self._signatures[capability] = Signature(prepared(contract.input_schema), prepared(contract.output_schema))
        return self._signatures[capability]

    @cached_property
    def called(self) -> set[str]:
        return {task.capability for task in self._graph.tasks}

    @cached_property
    def known(self) -> dict[str, Any]:
        """The roots whose values are known before the run."""
        if self._context is None:
            return {}
        from acm_schemas.binding import context_scope

        return {"context": context_scope(self._context)}

    @cached_property
    def run_roots(self) -> dict[str, Type]:
        """What every expression may read, a contract's included."""
        return {
            "context": shapes.from_data(self.known["context"]) if self.known else ANY,
            "goal": shapes.from_data(self._goal.to_dict() if self._goal else {}),
            "params": shapes.record({name: schema.type for name, schema in self.parameters.items()}),
        }

    @cached_property
    def roots(self) -> dict[str, Type]:
        """What every expression of the plan may read."""
        verdict = shapes.from_schema(_VERDICT, _VERDICT)
        return self.run_roots | {"outputs": (Lookup(self._output_of),), "policy": (Lookup(lambda _: verdict),)}

    def _output_of(self, task_id: str) -> Type:
        if task_id not in self._graph.index:
            return ANY
        task = self._graph.tasks[self._graph.index[task_id]]
        one = self.signature(task.capability).output.type
        if task.for_each is None:
            return one
        return (ListOf((*one, *shapes.NULL) if task.on_item_error == "continue" else one),)
