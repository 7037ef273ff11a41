"""Secrets that a plan spells out within its expressions and templates.

Before a run starts, each is replaced by a sensitive parameter that holds it. From then on it is masked as any other
parameter is, and no message that quotes an expression can show it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from acm_runtime.redaction.masks import Echoes, hides
from acm_runtime.redaction.sensitivity import Validators, is_sensitive_at
from acm_runtime.spec import RunSpec
from acm_schemas.diagnostics import Segments
from acm_schemas.expressions import Expression, ExpressionError, Reference, escape, nodes, parse
from acm_schemas.expressions.expression import references_of
from acm_schemas.expressions.templates import split
from acm_schemas.subschemas import SENSITIVE
from acm_schemas.values import SchemaValidator

PREFIX = "_acm_literal"

_TEMPLATES = frozenset({"idemKey", "policyInput", "outputs", "forEach"})
_CONDITIONS = frozenset({"guard", "verification", "successWhen", "while", "when"})
_NESTED = frozenset({"tasks", "edges", "compensation", "approval", "block", "test", "handlers", "else", "finally"})
_SEARCHES = frozenset({"includes", "indexOf", "startsWith", "endsWith"})
_SHORTEST_COMPARED = 3
_FARTHEST_ITEM = 100
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# The first group passes over what only looks like a value: a task's id, an object's key, or a name.
_TOKEN = re.compile(
    rf"((?:outputs|tasks|policy)(?:\?\.)?\[\s*(?:{_STRING})|[{{,]\s*(?:{_STRING})\s*:|[A-Za-z_$][\w$]*)"
    rf"|{_STRING}|[0-9.]*[0-9](?:[eE][+-]?[0-9]+)?"
)

_IsMarked = Callable[[Segments], bool]


def without_secret_literals(
    spec: RunSpec, validators: Mapping[str, Validators], shown_roots: dict[str, Any], secrets: Iterable[Any]
) -> RunSpec:
    """`shown_roots` and `secrets` tell what is sensitive among the context, the goal and the parameters."""
    lifter = _Lifter(validators, shown_roots, Echoes(secrets))
    plans = [lifter.part(plan) for plan in spec.plans["plans"]]
    if not lifter.names:
        return spec
    lifter.echoes.add(lifter.names)  # A secret that was found in one place may be spelt again in an earlier one.
    plans = [lifter.part(plan) for plan in plans]
    declared = {name: {SENSITIVE: True} for name in lifter.names.values()}
    plans = [plan | {"parameters": plan.get("parameters", {}) | declared} for plan in plans]
    params = spec.params | {name: value for value, name in lifter.names.items()}
    return replace(spec, plans=spec.plans | {"plans": plans}, params=params)


class _Lifter:
    def __init__(self, validators: Mapping[str, Validators], shown_roots: dict[str, Any], echoes: Echoes) -> None:
        self._validators = validators
        self._schemas = [one for pair in validators.values() for one in (pair.input, pair.output) if one.has_sensitive]
        self._shown_roots = shown_roots
        self._outputs: dict[str, SchemaValidator] = {}
        self._own: Validators | None = None
        self.echoes = echoes
        self.names: dict[Any, str] = {}

    def part(self, part: Any) -> Any:
        """A plan, or anything within it that may hold expressions."""
        if isinstance(part, list):
            return list(map(self.part, part))
        if not isinstance(part, dict):
            return part
        self._note_outputs(part)
        called = self._validators.get(part.get("capability", ""))
        lifted = dict(part)
        for key, item in part.items():
            self._own = called or self._own
            if key == "input":
                lifted[key] = self._template(
                    item, (), lambda segments: bool(called and _is_marked(called.input, segments))
                )
            elif key in _TEMPLATES:
                lifted[key] = self._template(item, (), lambda _: False)
            elif key in _CONDITIONS:
                lifted[key] = self._condition(item)
            elif key in _NESTED:
                lifted[key] = self.part(item)
        return lifted

    def _note_outputs(self, part: dict[str, Any]) -> None:
        for task in part.get("tasks", ()):
            if task.get("capability") in self._validators:
                self._outputs[task["id"]] = self._validators[task["capability"]].output

    def _condition(self, text: Any) -> Any:
        if isinstance(text, list):
            return list(map(self._condition, text))
        try:
            return self._expression(parse(text), []) if isinstance(text, str) else text
        except ExpressionError:  # Only the plans that will run were checked.
            return text

    def _template(self, template: Any, segments: Segments, is_marked: _IsMarked) -> Any:
        if isinstance(template, dict):
            return {key: self._template(item, (*segments, key), is_marked) for key, item in template.items()}
        if isinstance(template, list):
            return [self._template(item, (*segments, at), is_marked) for at, item in enumerate(template)]
        try:
            pieces = split(template) if isinstance(template, str) and "${" in template else ()
        except ExpressionError:
            return template
        if all(isinstance(piece, str) for piece in pieces):
            return template  # Plain values are masked where they stand.
        lifted = [self._piece(piece, segments, is_marked) for piece in pieces]
        is_same = lifted == [escape(piece) if isinstance(piece, str) else f"${{{piece.text}}}" for piece in pieces]
        return template if is_same else "".join(lifted)

    def _piece(self, piece: str | Expression, segments: Segments, is_marked: _IsMarked) -> str:
        if isinstance(piece, Expression):
            return f"${{{self._expression(piece, _given(piece.tree, segments, is_marked))}}}"
        is_secret = self._is_echo(piece) or (is_marked(segments) and len(piece.strip()) >= _SHORTEST_COMPARED)
        return f"${{{self._name(piece)}}}" if is_secret else str(escape(piece))

    def _expression(self, expression: Expression, given: Iterable[Any]) -> str:
        compared = (value for value in self._compared(expression.tree) if len(str(value)) >= _SHORTEST_COMPARED)
        secrets = {*given, *compared} - {""}

        def lift(token: re.Match[str]) -> str:
            if token[1] or not isinstance(literal := parse(token[0]).tree, nodes.Literal):
                return token[0]
            return self._name(literal.value) if literal.value in secrets or self._is_echo(literal.value) else token[0]

        return _TOKEN.sub(lift, expression.text)

    def _compared(self, tree: nodes.Node) -> Iterator[Any]:
        """The literals that are tested for being, or being part of, a sensitive value."""
        for node, _ in nodes.descendants(tree):
            sides: list[nodes.Node] = []
            if isinstance(node, nodes.Binary) and node.op in nodes.EQUALITIES:
                sides = [node.left, node.right]
            elif isinstance(node, nodes.Chain) and isinstance(last := node.accessors[-1], nodes.Method):
                receiver = nodes.Chain(node.base, node.accessors[:-1]) if node.accessors[:-1] else node.base
                sides = [receiver, *last.args] if last.name in _SEARCHES else []
            if any(self._is_sensitive(read) for side in sides for read in references_of(side)):
                yield from (value for side in sides for value in _given(side, (), lambda _: True))

    def _is_sensitive(self, read: Reference) -> bool:
        if read.root in self._shown_roots:
            return hides(self._shown_roots, (read.root, *read.path))
        if read.root == "outputs":
            schema = self._outputs.get(str(read.path[0])) if read.path else None
            below = read.path[1:]
            return bool(schema and (_is_marked(schema, below) or _is_marked(schema, below[1:])))
        if read.root in ("input", "output") and self._own:
            return _is_marked(getattr(self._own, read.root), read.path)
        # An item, or an arrow function's argument, may come from anywhere.
        return any(schema.has_sensitive_field(str(key)) for key in read.path[-1:] for schema in self._schemas)

    def _is_echo(self, value: Any) -> bool:
        return any(self.echoes.spans(value)) if isinstance(value, str) else str(value) in self.echoes.texts

    def _name(self, value: Any) -> str:
        return "params." + self.names.setdefault(value, f"{PREFIX}{len(self.names) + 1}")


def _given(node: nodes.Node, segments: Segments, is_marked: _IsMarked) -> Iterator[Any]:
    """The literals that may become the value at a marked place, or part of it."""
    parts: Iterable[tuple[nodes.Node, Segments]] = ()
    match node:
        case nodes.Literal(str() | int() | float() as value) if not isinstance(value, bool) and is_marked(segments):
            yield value
        case nodes.Object(keys, items):
            parts = ((item, (*segments, key)) for key, item in zip(keys, items, strict=True))
        case nodes.Array(items):
            parts = ((item, (*segments, at)) for at, item in enumerate(items))
        case nodes.Conditional(_, first, second) | nodes.Binary("+", first, second):
            parts = ((first, segments), (second, segments))
        case nodes.Logical(_, operands) | nodes.FunctionCall(_, operands):
            parts = ((operand, segments) for operand in operands)
        case nodes.Chain(base):
            parts = ((base, segments),)
    for part, place in parts:
        yield from _given(part, place, is_marked)


def _is_marked(schema: SchemaValidator, segments: Segments) -> bool:
    if not schema.has_sensitive:
        return False
    near = tuple(segment if isinstance(segment, str) else min(max(segment, 0), _FARTHEST_ITEM) for segment in segments)
    return is_sensitive_at(schema, near)
