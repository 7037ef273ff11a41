"""A call's arguments as templates or computes, and its settings."""

import ast
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from acm_planner.compiler.lowering.flow import Invocation, Piece
from acm_planner.compiler.lowering.terms import Term, reference
from acm_planner.compiler.lowering.variables import Variables
from acm_planner.compiler.scopes import free_names
from acm_planner.compiler.steps import CallStep, Options
from acm_planner.compiler.syntax import assignment, none
from acm_planner.compiler.types import Type
from acm_schemas.builtin_calls import ASK, CANNOT, NOW, SLEEP, WAIT_FOR
from acm_schemas.checks.rewriting import follow
from acm_schemas.documents import BUILTIN_PREFIX, Block, Retry, Task
from acm_schemas.expressions import nodes
from acm_schemas.expressions.nodes import Node as Tree
from acm_schemas.subschemas import SENSITIVE, resolve, subschemas

_RETRY = Retry(attempts=3, backoff="exp", base_ms=200)
_DEFAULT_CONCURRENCY = 8
_SCHEMA_DEPTH = 4
_SETTINGS = {
    "retry": ("retry", 'the number of attempts, or a dict such as {"attempts": 5, "baseMs": 500}'),
    "timeout": ("timeout_sec", "a positive number of seconds"),
    "approval": ("approval", 'True, False, or a dict such as {"roles": ["manager"], "expiresSec": 3600}'),
    "rounds": ("rounds", "a whole number above 0"),
    "concurrency": ("concurrency", "a whole number above 0"),
}


class Calls(Variables):
    condition_depth = 0

    def call(self, step: CallStep) -> None:
        if step.tool.contract.name == CANNOT and not self.condition_depth and self._is_uncovered(step):
            return
        given, optional = self._spread(step, step.spread) if step.spread else (self._arguments(step), set())
        reads = {name for value in (step.spread, *step.arguments.values()) if value for name in free_names(value)}
        settings = self.settings(step.options, "retry", "timeout", "approval")
        contract = step.tool.contract
        if contract.name in (NOW, SLEEP, WAIT_FOR, ASK):  # Nobody is asked whether the run may wait.
            settings = {}
        if (contract.idempotent or not contract.side_effects) and not contract.name.startswith(BUILTIN_PREFIX):
            settings.setdefault("retry", _RETRY)
        node = Invocation(line=step.line, step=step, input=given, optional=optional, reads=reads, settings=settings)
        self.receive(step.target, reference(f"@{self.add(node).serial}", step.tool.gives), step.line)

    def _is_uncovered(self, step: CallStep) -> bool:
        """Note a `cannot` that every run reaches. Returns whether the note says it all, so that no task is needed."""
        reason = step.arguments.get("reason")
        term = reason and self.translator.term(reason)
        if not (term and term.is_literal and term.fixed):
            self.flow.uncovered += [ast.unparse(reason)] if reason else []
            return False
        self.flow.uncovered.append(str(term.fixed[0]))
        self.run(assignment(step.target, none(step.line), step.line))
        return True

    def _arguments(self, step: CallStep) -> dict[str, Tree]:
        effects = [self.analysis.of(value) for value in step.arguments.values()]
        is_entangled = any(one.assigns or one.changes for one in effects)
        is_reassigned = any(one.assigns for one in effects)
        given: dict[str, Tree] = {}
        pieces: list[Piece] = []
        for key, value in step.arguments.items():
            term = self.translator.term(value)
            if term and _can_be_passed(term, step.tool.field(key).type) and self.term(value, term):
                given[key] = term.tree
                continue
            schema = _written_out(step.tool.contract.input_schema, dict(step.tool.field(key).schema))
            piece, given[key] = self.computed(
                _stem(step, key), value, keeps_name=not is_reassigned, schema=_form(schema, step.tool.field(key).type)
            )
            piece.is_sensitive = is_sensitive(schema)
            pieces.append(piece)
        for piece in pieces if is_entangled else ():  # One may change another's value, so all are given out together.
            piece.is_sensitive = any(other.is_sensitive for other in pieces)
            piece.is_joined = piece is not pieces[0]
        return given

    def _spread(self, step: CallStep, arguments: ast.expr) -> tuple[dict[str, Tree], set[str]]:
        fields, root = step.tool.takes.fields, step.tool.contract.input_schema
        forms = {key: _form(_written_out(root, dict(field.schema)), field.type) for key, field in fields.items()}
        required = [key for key, field in fields.items() if field.is_required]
        schema = {"type": "object", "properties": forms, "required": required}
        piece, whole = self.computed("arguments", arguments, schema=schema)
        piece.is_sensitive = is_sensitive(schema)
        return {key: follow(whole, [nodes.Field(key)]) for key in fields}, set(fields) - set(required)

    def settings(self, options: Options, *names: str) -> dict[str, Any]:
        """The fields of a task or block that these options set."""
        found: dict[str, Any] = {}
        for name in (name for name in names if name in options):
            key, wanted = _SETTINGS[name]
            try:
                found[key] = _setting(name, self.constant(options[name]))
            except (ValueError, ValidationError):
                message = f"{name}= is part of the plan, so it must be a constant: {wanted}."
                self.faults.error(options[name], "bad-option", message, "Write the value itself.")
        return found

    def constant(self, node: ast.expr) -> Any:
        """Raises ValueError unless the script or a fact states the value."""
        if term := self.translator.term(node):
            return _value_of(term)
        piece = self.scope[node.id].piece if isinstance(node, ast.Name) and node.id in self.scope else None
        match piece.code if piece else None:
            case [ast.Assign(_, ast.Call(ast.Name("timedelta"), [], units))]:
                with suppress(TypeError, OverflowError):
                    return timedelta(**{str(unit.arg): ast.literal_eval(unit.value) for unit in units}).total_seconds()
        raise ValueError


def _value_of(term: Term) -> Any:
    if term.fixed:
        return term.fixed[0]
    if term.parts is None:
        raise ValueError
    values = {key: _value_of(part) for key, part in term.parts.items()}
    return list(values.values()) if term.kind == "list" else values


def _setting(name: str, value: Any) -> Any:
    if name == "rounds":
        return Block(rounds=value).rounds
    if name == "retry" and type(value) is int:
        value = _RETRY.to_dict() | {"attempts": value}
    if name == "concurrency" and value is None:
        value = _DEFAULT_CONCURRENCY
    key = _SETTINGS[name][0]
    return getattr(Task.model_validate({"id": "t1", "capability": "any", key: value}), key)


def _stem(step: CallStep, key: str) -> str:
    name = next((name for name, meant in step.tool.keys.items() if meant == key), "argument")
    return name if name.isascii() and not name.startswith("_") else "argument"


def _kinds_within(stated: Type, depth: int = 0) -> set[str]:
    inner = [*stated.options, *(field.type for field in stated.fields.values()), *filter(None, [stated.item])]
    return {stated.kind}.union(*(_kinds_within(part, depth + 1) for part in inner if depth < 3))


def _can_be_passed(term: Term, wanted: Type) -> bool:
    """A Decimal travels as text, so where a number is wanted the sandbox must convert it."""
    return "Decimal" not in _kinds_within(term.type) or _kinds_within(wanted).isdisjoint({"int", "float"})


def _form(schema: dict[str, Any], wanted: Type) -> dict[str, Any]:
    """As much of an argument's schema as the sandbox needs to give its value the right form, or to keep it secret."""
    return schema if is_sensitive(schema) or not _kinds_within(wanted).isdisjoint({"int", "float"}) else {}


def is_sensitive(schema: Any) -> bool:
    return any(part.get(SENSITIVE) is True for _, part in subschemas(schema))


def _written_out(root: Any, schema: Any, followed: tuple[str, ...] = ()) -> Any:
    """A part of a schema with its references in place, as far as they do not loop."""
    if isinstance(schema, list):
        return [_written_out(root, item, followed) for item in schema]
    if not isinstance(schema, dict):
        return schema
    link = schema.get("$ref")
    is_link = isinstance(link, str)
    plain = {key: _written_out(root, part, followed) for key, part in schema.items() if not (is_link and key == "$ref")}
    if isinstance(link, str) and link not in followed and len(followed) < _SCHEMA_DEPTH:
        target = _written_out(root, resolve(root, link), (*followed, link))
        return (target if isinstance(target, dict) else {}) | plain
    return plain
