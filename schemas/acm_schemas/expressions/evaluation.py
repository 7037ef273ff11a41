"""Syntax tree to closures, built once for each expression."""

from collections.abc import Callable, Mapping
from typing import Any

from acm_schemas.canonical import SAFE_INTEGER
from acm_schemas.diagnostics import AcmError, near_matches
from acm_schemas.expressions import nodes
from acm_schemas.expressions.errors import type_error
from acm_schemas.expressions.library import FUNCTIONS, METHODS
from acm_schemas.expressions.nodes import Chain, Field, Index, Method, Name, Node, Tolerance, describe
from acm_schemas.expressions.numbers import normalized
from acm_schemas.expressions.quantities import is_amount
from acm_schemas.expressions.semantics import (
    MAX_COST,
    OPERATORS,
    PREFIXES,
    UNDEFINED,
    Budget,
    ExpressionError,
    a_kind,
    kind_of,
    member,
    truthy,
)


class FieldScope(dict[str, Any]):
    """A scope whose names are an object's fields, so that a missing name is an absent field and not a mistake."""


class Frame(Budget):
    """One evaluation: its scope, the arguments of the arrow functions in progress, and its budget."""

    __slots__ = ("arguments", "scope")

    def __init__(self, scope: Mapping[str, Any]) -> None:
        self.left = MAX_COST
        self.scope = scope
        self.arguments: dict[str, Any] = {}


Code = Callable[[Frame], Any]


def compile_node(node: Node, tolerance: Tolerance = Tolerance.NONE) -> Code:
    if isinstance(node, nodes.Literal):
        value = node.value
        return (lambda _: normalized(value)) if type(value) is int and abs(value) >= SAFE_INTEGER else lambda _: value
    if isinstance(node, Name):
        return _name(node.id, tolerance)
    if isinstance(node, nodes.Unary) and node.op == "typeof" and isinstance(node.operand, Name):
        return _operation(PREFIXES["typeof"], [_name(node.operand.id, Tolerance.ALL)])
    return _combined(node, tolerance, [compile_node(*operand) for operand in nodes.operands(node, tolerance)])


def _combined(node: Node, tolerance: Tolerance, parts: list[Code]) -> Code:
    """The code of a node, from that of its operands."""
    match node:
        case Chain():
            return _chain(node, tolerance, parts)
        case nodes.Binary(op):
            return _binary(op, *parts)
        case nodes.Unary(op):
            return _operation(PREFIXES[op], parts)
        case nodes.Logical(op):
            return _logical(op, parts)
        case nodes.Conditional():
            test, then, otherwise = parts
            return lambda frame: then(frame) if truthy(test(frame)) else otherwise(frame)
        case nodes.FunctionCall(function):
            return _call(function, parts)
        case nodes.Array():
            return _operation(lambda *items: list(items), parts)
        case nodes.Object(keys):
            return _operation(lambda *items: dict(zip(keys, items, strict=True)), parts)
    assert isinstance(node, nodes.Arrow)
    return _arrow(node, parts[0])


def _operation(operate: Callable[..., Any], parts: list[Code]) -> Code:
    return lambda frame: operate(*[part(frame) for part in parts])


def _name(name: str, tolerance: Tolerance) -> Code:
    def read(frame: Frame) -> Any:
        if name in frame.arguments:
            return frame.arguments[name]
        try:
            return frame.scope[name]
        except KeyError:
            if tolerance is Tolerance.ALL or (tolerance and isinstance(frame.scope, FieldScope)):
                return UNDEFINED
        raise ExpressionError.of("unknown-name", f"{name!r} is not defined here.", name_hint(name, list(frame.scope)))

    return read


def name_hint(name: str, known: list[str]) -> str:
    foreign = {"True": "true", "False": "false", "None": "null", "tasks": "tasks.<id>.output, or outputs.<id>"}
    return f"Write {foreign[name]}." if name in foreign else near_matches(name, known)


def _binary(op: str, left: Code, right: Code) -> Code:
    operate = OPERATORS[op]

    def apply(frame: Frame) -> Any:
        first, second = left(frame), right(frame)
        if isinstance(first, str) and isinstance(second, str):
            frame.spend_on_text(len(first) + len(second))
        return operate(first, second)

    return apply


def _logical(op: str, parts: list[Code]) -> Code:
    *leading, last = parts
    decides: Callable[[Any], bool] = {
        "||": truthy,
        "&&": lambda value: not truthy(value),
        "??": lambda value: value is not None and value is not UNDEFINED,
    }[op]

    def choose(frame: Frame) -> Any:
        for part in leading:
            if decides(value := part(frame)):
                return value
        return last(frame)

    return choose


def _call(name: str, parts: list[Code]) -> Code:
    builtin = FUNCTIONS[name]

    def call(frame: Frame) -> Any:
        args = [part(frame) for part in parts]
        builtin.check(name, args)
        return builtin.run(frame, *args)

    return call


def _arrow(node: nodes.Arrow, body: Code) -> Code:
    cost = sum(1 + len(part.accessors) if isinstance(part, Chain) else 1 for part, _ in nodes.descendants(node.body))
    unset = dict.fromkeys(node.params, UNDEFINED)

    def close_over(frame: Frame) -> Callable[..., Any]:
        outer = frame.arguments

        def callback(*args: Any) -> Any:
            frame.spend(cost)
            frame.arguments = outer | unset | dict(zip(node.params, args, strict=False))
            result = body(frame)
            frame.arguments = outer
            return result

        return callback

    return close_over


def _chain(chain: Chain, tolerance: Tolerance, parts: list[Code]) -> Code:
    base, remaining = parts[0], iter(parts[1:])
    accessors = [
        (
            position,
            accessor,
            accessor.key if isinstance(accessor, Field) else None,
            [next(remaining) for _ in nodes.accessor_operands(accessor)],
        )
        for position, accessor in enumerate(chain.accessors)
    ]

    names = {at: describe(chain, at) for at, accessor in enumerate(chain.accessors) if isinstance(accessor, Method)}

    def follow(frame: Frame) -> Any:
        value = base(frame)
        for position, accessor, key, args in accessors:
            if type(value) is dict and key in value:
                value = value[key]
            elif value is None or value is UNDEFINED:
                return _past_nothing(chain, position, value, tolerance)
            elif isinstance(accessor, Method):
                value = _call_method(frame, value, accessor.name, args, names[position])
            else:
                if isinstance(value, str) and not value.isascii():
                    frame.spend_on_text(len(value))
                holder, value = value, member(value, args[0](frame) if isinstance(accessor, Index) else key)
                if value is UNDEFINED:
                    if nodes.skips_rest(chain, position, tolerance):
                        return UNDEFINED
                    raise _absent(chain, position, holder)
        return value

    return follow


def _past_nothing(chain: Chain, position: int, value: Any, tolerance: Tolerance) -> Any:
    """What a chain gives that meets null or undefined before its end."""
    no_output = position == 1 and value is None and nodes.skips_rest(chain, 0, tolerance)
    if chain.accessors[position].optional or no_output or tolerance is Tolerance.ALL:
        return UNDEFINED
    message = f"{describe(chain, position)} is {kind_of(value)}, so {describe(chain)} cannot be read."
    raise ExpressionError.of("absent-field", message, "Read it with ?. if that is expected.")


def _call_method(frame: Frame, receiver: Any, name: str, parts: list[Code], receiver_name: str) -> Any:
    kind = "number" if name == "toFixed" and is_amount(receiver) else kind_of(receiver)
    builtin = METHODS.get(kind, {}).get(name)
    if builtin is None or (kind == "object" and name in receiver):
        raise type_error(f"{receiver_name} is {a_kind(kind)}, which has no method {name}().")
    args = [part(frame) for part in parts]
    builtin.check(name, args)
    if kind in ("string", "array"):
        frame.spend_on_text(len(receiver))
    return builtin.run(frame, receiver, *args)


def _absent(chain: Chain, position: int, holder: Any) -> AcmError:
    path = describe(chain, position + 1)
    hint = "If it may be absent, read it with ?. or give a default with ??."
    accessor = chain.accessors[position]
    if isinstance(accessor, Field) and isinstance(holder, dict) and path == f"context.{accessor.key}":
        hint = f"Facts are read as context.facts.{accessor.key}."
    return ExpressionError.of("absent-field", f"{path} is absent.", hint)
