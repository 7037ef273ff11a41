"""A parsed expression: what it reads and what it gives."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from acm_schemas.expressions import nodes
from acm_schemas.expressions.evaluation import Code, Frame, compile_node
from acm_schemas.expressions.nodes import Chain, Name, Node, Tolerance
from acm_schemas.expressions.semantics import UNDEFINED, Budget, ExpressionError, truthy
from acm_schemas.expressions.syntax import parse_tree

_BRACKETS = frozenset("([{")


class Reference(NamedTuple):
    """Something an expression reads. `path` stops at the first computed key or call, so it may be empty.

    `optional` tells that the expression allows for the value being absent, and `first_optional` that it allows for
    the path's first key being absent too: under `outputs`, for a task that did not run.
    """

    root: str
    path: tuple[str | int, ...] = ()
    optional: bool = False
    first_optional: bool = False


class Expression:
    """Made by `parse`. A scope maps each root name, such as `outputs`, to plain JSON."""

    __slots__ = ("_builds", "_code", "_references", "text", "tree")

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree = parse_tree(text)
        self._code: Code | None = None
        self._builds = False
        self._references: tuple[Reference, ...] | None = None

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    @property
    def references(self) -> tuple[Reference, ...]:
        if self._references is None:
            self._references = references_of(self.tree)
        return self._references

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        """The value, as JSON: undefined comes out as None."""
        value = self.run(Frame(scope))
        return None if value is UNDEFINED else value

    def test(self, scope: Mapping[str, Any]) -> bool:
        return truthy(self.run(Frame(scope)))

    def run(self, frame: Frame) -> Any:
        """The value, which may be UNDEFINED but holds none."""
        if self._code is None:
            may_build = not _BRACKETS.isdisjoint(self.text)
            self._builds = may_build and any(_builds_container(node) for node, _ in nodes.descendants(self.tree))
            self._code = compile_node(self.tree)
        try:
            value = self._code(frame)
            return _without_undefined(value, frame) if self._builds else value
        except RecursionError:
            raise ExpressionError.of("expression-limit", "A value is nested too deeply.", "Flatten it.") from None


@lru_cache(maxsize=65_536)
def parse(text: str) -> Expression:
    """Read an expression. Raises ExpressionError."""
    return Expression(text)


def outputs_named(references: Iterable[Reference]) -> list[str]:
    """The names read under `outputs`, each once: ids of tasks in a plan, and capabilities in a contract."""
    return list(dict.fromkeys(str(read.path[0]) for read in references if read.root == "outputs" and read.path))


def _builds_container(node: Node) -> bool:
    if isinstance(node, Chain):
        return any(
            isinstance(accessor, nodes.Method) and accessor.name in ("concat", "map", "reduce")
            for accessor in node.accessors
        )
    return isinstance(node, nodes.Array | nodes.Object)


def _without_undefined(value: Any, budget: Budget) -> Any:
    """As JSON.stringify treats undefined. The walk also charges for parts that a value shares many times over."""
    budget.spend(1)
    if isinstance(value, list):
        return [None if item is UNDEFINED else _without_undefined(item, budget) for item in value]
    if isinstance(value, dict):
        return {key: _without_undefined(item, budget) for key, item in value.items() if item is not UNDEFINED}
    if isinstance(value, str):
        budget.spend_on_text(len(value))
    return value


def references_of(node: Node, tolerance: Tolerance = Tolerance.NONE) -> tuple[Reference, ...]:
    found: list[Reference] = []
    _collect(node, tolerance, frozenset(), found)
    return tuple(dict.fromkeys(found) if len(found) > 1 else found)


def _collect(node: Node, tolerance: Tolerance, bound: frozenset[str], found: list[Reference]) -> None:
    if isinstance(node, Chain) and isinstance(node.base, Name) and node.base.id not in bound:
        optional = bool(tolerance) or any(accessor.optional for accessor in node.accessors)
        path = nodes.static_path(node)
        found.append(Reference(node.base.id, path, optional, optional and nodes.skips_rest(node, 0, tolerance)))
        parts = nodes.operands(node)[1:] if len(path) < len(node.accessors) else []
    else:
        parts = nodes.operands(node, tolerance)
        if isinstance(node, Name) and node.id not in bound:
            found.append(Reference(node.id, (), bool(tolerance)))
        elif isinstance(node, nodes.Arrow):
            bound = bound.union(node.params)
    for part, granted in parts:
        _collect(part, granted, bound, found)
