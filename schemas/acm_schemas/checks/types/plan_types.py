"""The types that one plan's expressions can see."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.outline import Nest, Scope
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.inference import member_type
from acm_schemas.checks.types.schemas import SILENT, Schema, prepared
from acm_schemas.checks.types.shapes import ABSENT, ANY, ListOf, Shape, Type
from acm_schemas.documents import BUILTIN_PREFIX, Capability, Context, Goal, Plan, Task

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
_TEXT_OR_NULL = shapes.STRING + shapes.NULL
_OUTCOMES = (ListOf(shapes.record({"status": shapes.STRING, "error": _TEXT_OR_NULL, "message": _TEXT_OR_NULL})),)
_ERROR = shapes.record({"type": shapes.STRING, "message": shapes.STRING, "task": shapes.STRING})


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
    """`items`, `block_outputs` and known numbers of `rounds` are filled in by id, as the checker passes each block."""

    def __init__(
        self,
        plan: Plan,
        graph: Graph,
        contracts: Mapping[str, Capability] | None,
        context: Context | None,
        goal: Goal | None,
    ) -> None:
        self.has_contracts = contracts is not None
        self.contracts = {**(contracts or {}), **BUILTIN_CALLS} if graph.outline.is_format_2 else contracts or {}
        self.items: dict[str, Type] = {}
        self.rounds: dict[str, int] = {}
        self.block_outputs: dict[str, Type] = {}
        self._roots_in: dict[Scope, dict[str, Type]] = {}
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
        by_task = {"outputs": self._output_of, "policy": lambda _: verdict, "outcomes": lambda _: _OUTCOMES}
        return self.run_roots | {root: (Lookup(type_of),) for root, type_of in by_task.items()}

    def roots_in(self, scope: Scope) -> dict[str, Type]:
        """What the expressions of one body may read."""
        if not scope.blocks:
            return self.roots
        if scope not in self._roots_in:
            own = {root: self._of_round(nest)[root] for root, nest in scope.owners().items()}
            if scope.loops:
                own["loops"] = shapes.record(
                    {loop.task.id: shapes.record(self._position(loop)) for loop in scope.loops}
                )
            self._roots_in[scope] = self.roots | own
        return self._roots_in[scope]

    @property
    def per_round(self) -> dict[str, Type]:
        """The root under which `rewriting.with_loop_ids` puts what belongs to a block."""

        def of_block(block_id: str) -> Type:
            nest = self._graph.outline.nests.get(self._graph.index.get(block_id, -1))
            return shapes.record(self._of_round(nest)) if nest else ANY

        return {"loops": (Lookup(of_block),)}

    def result_of(self, task: Task) -> Type:
        """The output of one call, one round, or one run of a compute."""
        if task.block:
            return self.block_outputs.get(task.id, ANY)
        own = task.output_schema if task.compute or task.capability.startswith(BUILTIN_PREFIX) else None
        stated = self.signature(task.capability).output.type if own is None else prepared(own).type
        if task.compute:
            return shapes.record({name: member_type(stated, name) or (*ANY, ABSENT) for name in task.compute.gives})
        return stated

    def _position(self, loop: Nest) -> dict[str, Type]:
        item = {} if loop.task.for_each is None else {"item": self.items.get(loop.task.id, ANY)}
        return item | {"index": shapes.COUNT}

    def _of_round(self, nest: Nest) -> dict[str, Type]:
        previous = shapes.record(dict.fromkeys(nest.block.outputs, (*ANY, ABSENT))) + shapes.NULL
        return self._position(nest) | {"previous": previous, "error": _ERROR}

    def _output_of(self, task_id: str) -> Type:
        if task_id not in self._graph.index:
            return ANY
        task = self._graph.tasks[self._graph.index[task_id]]
        one = self.result_of(task)
        if task.for_each is None and not task.is_loop:
            return one
        return (ListOf((*one, *shapes.NULL) if task.on_item_error == "continue" else one),)
