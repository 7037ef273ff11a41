"""The syntax tree. Nodes are shared through the parse cache, so nothing changes one after parsing."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from acm_schemas.expressions.semantics import UNDEFINED

CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}


@dataclass(slots=True)
class Literal:
    value: Any


@dataclass(slots=True)
class Name:
    id: str


@dataclass(slots=True)
class Field:
    """`.key`, or `[key]` with a literal key. `optional` means that `?.` comes before it."""

    key: str | int
    optional: bool = False


@dataclass(slots=True)
class Index:
    key: "Node"
    optional: bool = False


@dataclass(slots=True)
class Method:
    name: str
    args: Sequence["Node"]
    optional: bool = False


Accessor = Field | Index | Method


@dataclass(slots=True)
class Chain:
    base: "Node"
    accessors: Sequence[Accessor]


@dataclass(slots=True)
class FunctionCall:
    function: str
    args: Sequence["Node"]


@dataclass(slots=True)
class Unary:
    op: str
    operand: "Node"


@dataclass(slots=True)
class Binary:
    op: str
    left: "Node"
    right: "Node"


@dataclass(slots=True)
class Logical:
    """A run of one of `&&`, `||` and `??`."""

    op: str
    operands: Sequence["Node"]


@dataclass(slots=True)
class Conditional:
    test: "Node"
    then: "Node"
    otherwise: "Node"


@dataclass(slots=True)
class Array:
    items: Sequence["Node"]


@dataclass(slots=True)
class Object:
    keys: Sequence[str]
    items: Sequence["Node"]


@dataclass(slots=True)
class Arrow:
    params: Sequence[str]
    body: "Node"


Node = Literal | Name | Chain | FunctionCall | Unary | Binary | Logical | Conditional | Array | Object | Arrow

EQUALITIES = frozenset({"===", "!==", "==", "!="})
ORDERINGS = frozenset({"<", "<=", ">", ">="})
TASK_ROOTS = frozenset({"outputs", "policy"})


class Tolerance(IntEnum):
    """How much of a path may be absent where it is read."""

    NONE = 0
    LAST = 1  # Under typeof, Array.isArray() or a comparison with null.
    TASK = 2  # Left of `??`: also a task that did not run.
    ALL = 3  # Under exists().


def is_nullish(node: Node) -> bool:
    return type(node) is Literal and (node.value is None or node.value is UNDEFINED)


def operands(node: Node, tolerance: Tolerance = Tolerance.NONE) -> list[tuple[Node, Tolerance]]:
    """A node's children in order of evaluation, each with the absence that its place tolerates."""
    none = Tolerance.NONE
    match node:
        case Chain(base, accessors):
            inner = [(part, none) for accessor in accessors for part in accessor_operands(accessor)]
            tolerant = tolerance is Tolerance.ALL or accessors[0].optional
            return [(base, max(tolerance, Tolerance.LAST) if tolerant else none), *inner]
        case Binary(op, left, right):
            with_null = op in EQUALITIES and (is_nullish(left) or is_nullish(right))
            return [(side, Tolerance.LAST if with_null else none) for side in (left, right)]
        case Logical(op, parts):
            before = max(tolerance, Tolerance.TASK) if op == "??" else none
            return [*((part, before) for part in parts[:-1]), (parts[-1], tolerance)]
        case Unary(op, operand):
            return [(operand, Tolerance.LAST if op == "typeof" else none)]
        case FunctionCall(function, args):
            granted = {"exists": Tolerance.ALL, "Array.isArray": Tolerance.LAST}.get(function, none)
            return [(arg, granted) for arg in args]
        case Conditional(test, then, otherwise):
            return [(test, none), (then, tolerance), (otherwise, tolerance)]
        case Array(items) | Object(_, items):
            return [(item, none) for item in items]
        case Arrow(_, body):
            return [(body, none)]
    return []


def accessor_operands(accessor: Accessor) -> Sequence[Node]:
    return () if isinstance(accessor, Field) else (accessor.key,) if isinstance(accessor, Index) else accessor.args


def conjuncts(node: Node) -> Sequence[Node]:
    """The parts of `a && b`, or else the node alone."""
    return node.operands if isinstance(node, Logical) and node.op == "&&" else [node]


def descendants(node: Node) -> Iterator[tuple[Node, int]]:
    """The node and all below it, with their depths."""
    pending = [(node, 1)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending.extend((child, depth + 1) for child, _ in operands(node))


def static_path(chain: Chain) -> tuple[str | int, ...]:
    """The keys up to the first computed one or call."""
    keys = []
    for accessor in chain.accessors:
        if not isinstance(accessor, Field):
            break
        keys.append(accessor.key)
    return tuple(keys)


def skips_rest(chain: Chain, position: int, tolerance: Tolerance) -> bool:
    """Whether an absent value at this accessor makes the whole chain undefined instead of an error."""
    if tolerance is Tolerance.ALL:
        return True
    if position + 1 == len(chain.accessors):
        return tolerance > Tolerance.NONE or any(accessor.optional for accessor in chain.accessors)
    if chain.accessors[position + 1].optional:
        return True
    names_task = position == 0 and isinstance(chain.base, Name) and chain.base.id in TASK_ROOTS
    return names_task and tolerance is Tolerance.TASK


def describe(node: Node, accessors: int | None = None) -> str:
    """A node as text, in one spelling and without `?.`. `accessors` cuts a chain."""
    match node:
        case Name(name):
            return name
        case Literal(value):
            return "undefined" if value is UNDEFINED else json.dumps(value, ensure_ascii=False)
        case Chain(base, all_accessors):
            return _grouped(base) + "".join(map(_describe_accessor, all_accessors[:accessors]))
        case FunctionCall(function, args):
            return f"{function}({_listed(args)})"
        case Unary() | Binary() | Logical() | Conditional():
            return _describe_operation(node)
        case Array(items):
            return f"[{_listed(items)}]"
        case Object(keys, items):
            return "{" + ", ".join(f"{key!r}: {describe(item)}" for key, item in zip(keys, items, strict=True)) + "}"
        case Arrow(params, body):
            return f"({', '.join(params)}) => {describe(body)}"


def _describe_operation(node: Unary | Binary | Logical | Conditional) -> str:
    match node:
        case Unary(op, operand):
            return op + " " * op.isalpha() + _grouped(operand)
        case Binary(op, left, right):
            return f"{_grouped(left)} {op} {_grouped(right)}"
        case Logical(op, parts):
            return f" {op} ".join(map(_grouped, parts))
        case Conditional(test, then, otherwise):
            return f"{_grouped(test)} ? {_grouped(then)} : {_grouped(otherwise)}"


def _grouped(node: Node) -> str:
    return f"({describe(node)})" if isinstance(node, Unary | Binary | Logical | Conditional) else describe(node)


def _listed(parts: Sequence[Node]) -> str:
    return ", ".join(map(describe, parts))


def _describe_accessor(accessor: Accessor) -> str:
    if isinstance(accessor, Method):
        return f".{accessor.name}({_listed(accessor.args)})"
    if isinstance(accessor, Index):
        return f"[{describe(accessor.key)}]"
    return (
        f".{accessor.key}" if isinstance(accessor.key, str) and accessor.key.isidentifier() else f"[{accessor.key!r}]"
    )


def build_chain(base: Node, accessors: list[Accessor]) -> Node:
    """Join a base and its accessors, spelling `$t1` and `tasks.t1.output` as `outputs.t1`."""
    if isinstance(base, Name) and base.id.startswith("$") and len(base.id) > 1:
        base, accessors = Name("outputs"), [Field(base.id[1:]), *accessors]
    elif (
        base == Name("tasks")
        and len(accessors) > 1
        and isinstance(accessors[1], Field)
        and accessors[1].key == "output"
    ):
        base, task, output, rest = Name("outputs"), accessors[0], accessors[1], accessors[2:]
        (rest[0] if rest else task).optional |= output.optional
        accessors = [task, *rest]
    return Chain(base, accessors) if accessors else base
