"""Which text in a run's values is an amount, a moment or a duration. The store keeps plain JSON, so schemas tell.

Items and the outputs of blocks have no schema. Their types are inferred from their templates, as the checker does.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from acm_runtime.machine.commands import Bind, Exchange, Question
from acm_runtime.machine.program import UNDO, Graph, Node, Program
from acm_runtime.redaction.sensitivity import compiled
from acm_runtime.values.blobs import Values
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.inference import member_type, quiet_type_of
from acm_schemas.checks.types.plan_types import Lookup
from acm_schemas.checks.types.shapes import ANY, ListOf, Type
from acm_schemas.expressions import Expression
from acm_schemas.expressions.templates import split
from acm_schemas.quantities import marked_text

_VALUES_AT_HAND = 16


class Quantities:
    """The marks for one plan. `any` is false for most, which then skip all of this."""

    def __init__(self, program: Program, graph: Graph, values: Values) -> None:
        self._graph, self._values = graph, values
        own = (node.task.output_schema for node in graph.nodes.values() if node.task.output_schema)
        contracts = {node.contract.name: node.contract for node in graph.nodes.values()} | program.contracts
        self._contracts = contracts
        stated = (schema for c in contracts.values() for schema in (c.input_schema, c.output_schema))
        schemas = (*stated, *own, *graph.plan.parameters.values())
        self.any = program.rules.exact_values and any(compiled(schema).has_quantities for schema in schemas)
        self.params = {
            name: self.by_schema(graph.plan.parameters.get(name), value) for name, value in program.spec.params.items()
        }
        self._types: dict[tuple[str, str], Type] = {}

    # Each round of a loop may read the same long list.
    @cached_property
    def _output_at_hand(self) -> Callable[[str, str], Any]:
        return lru_cache(_VALUES_AT_HAND)(self._output)

    @cached_property
    def _item_at_hand(self) -> Callable[[str, str], Any]:
        return lru_cache(_VALUES_AT_HAND)(self._item)

    @cached_property
    def supplied(self) -> Callable[[str, str], Any]:
        return lru_cache(_VALUES_AT_HAND)(self._supplied)

    def mark(self, scope: dict[str, Any], command: Question, call: Exchange | None) -> None:
        """Replace the roots of a scope by their marked forms."""
        reads, nodes = command.reads, self._graph.nodes
        scope["params"] = self.params
        scope["outputs"] = {task: self._output_at_hand(task, digest) for task, digest in reads.outputs.items()}
        for depth, (name, round_) in enumerate((reads.loops or {}).items()):
            if round_.item:
                scope["loops"][name]["item"] = self._item_at_hand(name, round_.item)
            if depth == 0:
                scope |= scope["loops"][name] | {"previous": self.result(nodes[name], scope["previous"])}
        if call:
            node = node_of_call(self._graph, command)
            if call.input:
                scope["input"] = self.input(node, scope["input"])
            if call.output:
                scope["output"] = self.result(node, scope["output"])
            if call.item:
                scope["item"] = self._item_at_hand(node.task.id, call.item)
            if call.index is not None:
                scope["index"] = call.index

    def input(self, node: Node, value: Any) -> Any:
        return self.by_schema(node.contract.input_schema, value)

    def by_schema(self, schema: Any, value: Any) -> Any:
        return compiled(schema).with_quantities(value) if self.any and schema else value

    def policy_input(self, node: Node, value: Any) -> Any:
        def infer() -> Type:
            roots = self._roots(node if node.task.for_each else node.loop)
            return _template_type(node.task.policy_input, roots | {"input": _schema_type(node.contract.input_schema)})

        return _marked(value, self._remembered("policyInput", node, infer)) if self.any and value else value

    def result(self, node: Node, value: Any) -> Any:
        """What one call, one round or one compute gave."""
        if node.task.block:
            return _marked(value, self._result_type(node))
        return self.by_schema(_output_schema(node), value)

    def _supplied(self, capability: str, digest: str) -> Any:
        """The output of a call that supplies a `requires`."""
        return self.by_schema(self._contracts[capability].output_schema, self._values.peek(digest))

    def _item(self, task_id: str, digest: str) -> Any:
        return _marked(self._values.peek(digest), self._item_type(self._graph.nodes[task_id]))

    def _output(self, task_id: str, digest: str) -> Any:
        node, value = self._graph.nodes[task_id], self._values.peek(digest)
        if not _gives_list(node):
            return self.result(node, value)
        return [self.result(node, one) for one in value] if isinstance(value, list) else value

    def _output_type(self, task_id: str) -> Type:
        if (node := self._graph.nodes.get(task_id)) is None:
            return ANY
        return (ListOf(self._result_type(node)),) if _gives_list(node) else self._result_type(node)

    def _result_type(self, node: Node) -> Type:
        if block := node.task.block:
            loop = node if node.task.is_loop else node.loop
            return self._remembered("result", node, lambda: _template_type(block.outputs, self._roots(loop)))
        return self._remembered("result", node, lambda: _schema_type(_output_schema(node)))

    def _item_type(self, loop: Node) -> Type:
        def infer() -> Type:
            return shapes.union(shape.item() for shape in _template_type(loop.task.for_each, self._roots(loop.loop)))

        return self._remembered("item", loop, infer) if loop.task.for_each else ANY

    def _remembered(self, what: str, node: Node, infer: Callable[[], Type]) -> Type:
        if (key := (what, node.task.id)) not in self._types:
            self._types[key] = ANY  # A loop's outputs may read their own `previous`.
            self._types[key] = infer()
        return self._types[key]

    def _roots(self, loop: Node | None) -> dict[str, Type]:
        nodes, parameters = self._graph.nodes, self._graph.plan.parameters
        roots: dict[str, Type] = {
            "outputs": (Lookup(self._output_type),),
            "params": (Lookup(lambda name: _schema_type(parameters.get(name))),),
            "loops": (Lookup(lambda name: shapes.record({"item": self._item_type(nodes[name])})),),
        }
        if loop is None:
            return roots
        return roots | {"item": self._item_type(loop), "previous": self._types.get(("result", loop.task.id), ANY)}


def node_of_call(graph: Graph, command: Question) -> Node:
    """The task whose `input` and `output` a question reads. A compensation is bound from the call that it undoes."""
    return graph.node(command.job.removesuffix(UNDO) if isinstance(command, Bind) else command.job)


def _template_type(template: Any, roots: dict[str, Type]) -> Type:
    if isinstance(template, dict):
        return shapes.record({key: _template_type(item, roots) for key, item in template.items()})
    if isinstance(template, list):
        return (ListOf(shapes.union(_template_type(item, roots) for item in template)),)
    parts = split(template) if isinstance(template, str) else ()
    if len(parts) == 1 and isinstance(parts[0], Expression):
        return quiet_type_of(parts[0].tree, roots)
    return shapes.from_data(template)


def _output_schema(node: Node) -> Any:
    return node.task.output_schema or node.contract.output_schema


def _gives_list(node: Node) -> bool:
    return node.task.for_each is not None or node.task.is_loop


def _schema_type(schema: Any) -> Type:
    return shapes.from_schema(schema, schema) if schema else ANY


def _marked(value: Any, type_: Type) -> Any:
    known = tuple(shape for shape in type_ if shape.kind != "any")
    if not known:
        return value
    if isinstance(value, str):
        texts = [shape.format for shape in type_ if shape.kind in ("string", "any")]
        return marked_text(value, list(filter(None, texts)), may_be_plain=None in texts)
    if isinstance(value, list):
        lists = tuple(shape for shape in known if shape.kind == "array")
        return [_marked(item, member_type(lists, at)) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: _marked(item, member_type(known, key)) for key, item in value.items()}
    return value
