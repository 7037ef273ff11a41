"""Draws a flow as tasks and edges.

The edges are the script's control flow. At each place, the *open ends* are the tasks from which a run may come, each
with the conditions met since. The next task gets an edge from every one of them, and as they exclude each other, it
joins on `any`. So the step after an `if` runs whichever way that went, and one after `continue` has the negation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from acm_planner.compiler.code_text import code_lines
from acm_planner.compiler.lowering import flow
from acm_planner.compiler.lowering.computes import Compute
from acm_planner.compiler.lowering.terms import joined, negated, template
from acm_planner.compiler.source import Script
from acm_planner.compiler.steps import Label, ScriptStep
from acm_schemas import documents
from acm_schemas.checks.rewriting import rewrite
from acm_schemas.documents import Edge, Plan, Task
from acm_schemas.expressions import nodes
from acm_schemas.expressions.nodes import Node as Tree

_MAX_OPEN_ENDS = 6
_MAX_CONDITIONS = 8
_MAX_GUARD_LENGTH = 2_000


@dataclass(frozen=True)
class _End:
    task: str | None  # None at the start of a body.
    conditions: tuple[Tree, ...] = ()
    lines: tuple[int, ...] = field(default=(), compare=False)  # Of each condition.


@dataclass
class _Body:
    """`exit` is the jump that does no more than end this body."""

    exit: tuple[str, Label | None] | None = None
    tasks: list[Task] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


class Drawing:
    """`origins` has, for each task, the step to leave out if no run reaches it.

    `conditions` has those that make up each guard, with their lines, by the edge's source and target.
    """

    def __init__(self, script: Script) -> None:
        self.origins: dict[str, ScriptStep | None] = {}
        self.calls: dict[str, flow.Invocation] = {}
        self.conditions: dict[tuple[str, str], list[tuple[int, Tree]]] = {}
        self._script = script
        self._ids: dict[int, str] = {}
        self._labels: dict[Label | None, str] = {}
        self._loops: list[str] = []
        self._body = _Body()

    def plan(self, whole: flow.Flow) -> Plan:
        fields = self._draw(whole.nodes)
        outputs = {name: self._template(tree, name in whole.optional) for name, tree in whole.outputs.items()}
        stated = {"parameters": whole.parameters, "outputs": outputs, "uncovered": whole.uncovered}
        return Plan(**fields, **{key: value for key, value in stated.items() if value})

    def _draw(self, body: Sequence[flow.Node], exit: tuple[str, Label | None] | None = None) -> dict[str, Any]:
        outer, self._body = self._body, _Body(exit)
        self._sequence(body, [_End(None)])
        drawn, self._body = self._body, outer
        return {"tasks": drawn.tasks} | ({"edges": drawn.edges} if drawn.edges else {})

    def _sequence(self, body: Sequence[flow.Node], ends: list[_End]) -> list[_End]:
        for node in body:
            if not ends:
                break
            if isinstance(node, flow.Fork):
                ends = self._fork(node, ends)
            elif isinstance(node, flow.Exit):
                if node.label and (node.kind, node.label) != self._body.exit:
                    self._task(node, ends)
                ends = []
            else:
                ends = [_End(self._task(node, ends))]
        return ends

    def _fork(self, fork: flow.Fork, ends: list[_End]) -> list[_End]:
        if not (fork.then or fork.otherwise or any(fork.test.bodies())):
            return ends
        holds, fails = self._test(fork.test, ends)
        return _simplified([*self._sequence(fork.then, holds), *self._sequence(fork.otherwise, fails)])

    def _test(self, test: flow.Guard | flow.Guards, ends: list[_End]) -> tuple[list[_End], list[_End]]:
        """The open ends where a test holds, and those where it fails."""
        if isinstance(test, flow.Guards):
            decided: list[_End] = []
            for part in test.parts:
                holds, fails = self._test(part, ends)
                ends, decided = (holds, decided + fails) if test.operator == "and" else (fails, decided + holds)
            return (ends, decided) if test.operator == "and" else (decided, ends)
        ends, condition = self._sequence(test.before, ends), test.condition
        if isinstance(condition, nodes.Literal):
            return (ends, []) if condition.value else ([], ends)
        if len(ends) > _MAX_OPEN_ENDS or any(end.task is None or self._is_long(end) for end in ends):
            ends = [_End(self._task(flow.Block(line=test.line, title="decide"), ends))]
        holds, fails = (
            [_End(end.task, (*end.conditions, met), (*end.lines, test.line)) for end in ends]
            for met in (condition, negated(condition))
        )
        return holds, fails

    def _is_long(self, end: _End) -> bool:
        length = sum(len(nodes.describe(condition)) for condition in end.conditions)
        return len(end.conditions) >= _MAX_CONDITIONS or length > _MAX_GUARD_LENGTH

    def _task(self, node: flow.Node, ends: list[_End]) -> str:
        name = f"t{len(self.origins) + 1}"
        self.origins[name] = node.origin
        self._ids |= {one.serial: name for one in (node.pieces if isinstance(node, Compute) else [node])}
        ways: dict[str, list[tuple[Tree, ...]]] = {}
        for end in ends:
            if end.task:
                ways.setdefault(end.task, []).append(end.conditions)
                self.conditions.setdefault((end.task, name), []).extend(zip(end.lines, end.conditions, strict=True))
        for source, each in ways.items():
            guard = {"guard": self._spell(joined("||", [joined("&&", way) for way in each]))} if all(each) else {}
            self._body.edges.append(Edge.model_validate({"from": source, "to": name, **guard}))
        fields: dict[str, Any] = {"metadata": {"line": node.line}} | ({"join": "any"} if len(ways) > 1 else {})
        match node:
            case flow.Invocation():
                self.calls[name] = node
                fields |= self._call(node)
            case Compute():
                fields |= self._compute(node)
            case flow.Block():
                fields |= self._block(node, name)
            case flow.Exit():
                fields[node.kind] = self._labels[node.label]
        self._body.tasks.append(Task(id=name, **fields))
        return name

    def _call(self, node: flow.Invocation) -> dict[str, Any]:
        given = {key: self._template(tree, key in node.optional) for key, tree in node.input.items()}
        fields = {"capability": node.step.tool.contract.name, **node.settings} | ({"input": given} if given else {})
        return fields if node.step.output_schema is None else fields | {"output_schema": node.step.output_schema}

    def _compute(self, node: Compute) -> dict[str, Any]:
        lines = [line for piece in node.pieces for code in piece.code for line in code_lines(code, self._script)]
        lines = lines or [("pass", node.line)]
        gives = {name: schema for piece in node.pieces for name, schema in piece.gives.items()}
        names = {"reads": sorted(node.reads), "sets": sorted(node.sets), "gives": list(gives)}
        code = "\n".join(text for text, _ in lines)
        fields: dict[str, Any] = {"compute": documents.Compute(code=code, **{k: v for k, v in names.items() if v})}
        numbers = [number for _, number in lines]
        fields["metadata"] = {"line": numbers[0]} | ({"lines": numbers} if len(numbers) > 1 else {})
        if node.inputs:
            fields["input"] = {name: self._template(tree) for name, tree in node.inputs.items()}
        if any(gives.values()):
            fields["output_schema"] = {"type": "object", "properties": gives, "required": list(gives)}
        return fields

    def _block(self, node: flow.Block, name: str) -> dict[str, Any]:
        fields, block = dict(node.settings), dict[str, Any]()
        if "rounds" in fields:
            block["rounds"] = fields.pop("rounds")
        if "concurrency" in fields:
            fields["on_item_error"] = "continue"
        if node.items:
            fields["for_each"] = f"${{{self._spell(node.items)}}}"
        self._labels[node.label], outer = name, self._loops
        is_loop = bool(node.items or node.test)
        self._loops = [*outer, name] if is_loop else outer
        if node.test:
            block |= {"test": self._draw(node.test.before)} if node.test.before else {}
            block["while"] = self._spell(node.test.condition)
        block |= self._draw(node.body, ("continue" if is_loop else "break", node.label))
        self._loops = outer
        if node.handlers:
            block["handlers"] = [{"catch": catch, **self._draw(body)} for catch, body in node.handlers]
        for key, body in (("else", node.orelse), ("finally", node.final)):
            if (drawn := self._draw(body))["tasks"]:
                block[key] = drawn
        return fields | {"block": documents.Block(**block)} | ({"title": node.title} if node.title else {})

    def _template(self, tree: Tree, is_optional: bool = False) -> Any:
        if is_optional and isinstance(tree, nodes.Chain):
            owner = self._spell(nodes.Chain(tree.base, tree.accessors[:-1]) if tree.accessors[1:] else tree.base)
            return f"${{{owner}?.{self._spell(tree).removeprefix(owner).removeprefix('.')}}}"
        return template(tree, self._spell)

    def _spell(self, tree: Tree) -> str:
        return nodes.describe(rewrite(tree, self._resolve))

    def _resolve(self, root: str, accessors: list[nodes.Accessor]) -> Tree | None:
        if not root.startswith("@"):
            return None
        serial, _, part = root[1:].partition(".")
        task = self._ids[int(serial)]
        if part in ("", "outcomes"):
            return nodes.Chain(nodes.Name(part or "outputs"), [nodes.Field(task), *accessors])
        if self._loops[-1] != task:
            return nodes.Chain(nodes.Name("loops"), [nodes.Field(task), nodes.Field(part), *accessors])
        return nodes.Chain(nodes.Name(part), accessors) if accessors else nodes.Name(part)


def _simplified(ends: list[_End]) -> list[_End]:
    """Two ends of one task that differ only in their last condition, which is the opposite, are one."""
    kept: list[_End] = []
    for end in ends:
        while end.conditions and (twin := _End(end.task, (*end.conditions[:-1], negated(end.conditions[-1])))) in kept:
            kept.remove(twin)
            end = _End(end.task, end.conditions[:-1], end.lines[:-1])
        kept.append(end)
    return kept
