"""A contract's conditions restated in the terms of a plan, so that they can be set beside its guards."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from acm_schemas.checks.outline import Scope
from acm_schemas.expressions import Expression, nodes, parse
from acm_schemas.expressions.nodes import Accessor, Chain, Field, Index, Literal, Method, Name, Node, describe
from acm_schemas.expressions.templates import split

# Given a root name and the accessors read from it, the node to put in their place, or None to leave them.
Substitute = Callable[[str, list[Accessor]], Node | None]


def rewrite(node: Node, substitute: Substitute, bound: frozenset[str] = frozenset()) -> Node:
    def inner(part: Node) -> Node:
        return rewrite(part, substitute, bound)

    def inner_accessor(accessor: Accessor) -> Accessor:
        if isinstance(accessor, Method):
            return replace(accessor, args=[inner(arg) for arg in accessor.args])
        return replace(accessor, key=inner(accessor.key)) if isinstance(accessor, Index) else accessor

    match node:
        case Name(name) if name not in bound:
            return substitute(name, []) or node
        case Chain(base, accessors):
            accessors = [inner_accessor(accessor) for accessor in accessors]
            if isinstance(base, Name):
                return (None if base.id in bound else substitute(base.id, accessors)) or Chain(base, accessors)
            return Chain(inner(base), accessors)
        case nodes.Arrow(params, body):
            return nodes.Arrow(params, rewrite(body, substitute, bound.union(params)))
    return _with_operands(node, inner)


def _with_operands(node: Node, inner: Callable[[Node], Node]) -> Node:
    match node:
        case nodes.FunctionCall(_, args):
            return replace(node, args=[inner(arg) for arg in args])
        case nodes.Unary(op, operand):
            return nodes.Unary(op, inner(operand))
        case nodes.Binary(op, left, right):
            return nodes.Binary(op, inner(left), inner(right))
        case nodes.Logical(op, parts):
            return nodes.Logical(op, [inner(part) for part in parts])
        case nodes.Conditional(test, then, otherwise):
            return nodes.Conditional(inner(test), inner(then), inner(otherwise))
        case nodes.Array(items) | nodes.Object(_, items):
            return replace(node, items=[inner(item) for item in items])
    return node


def with_loop_ids(node: Node, scope: Scope, *, own_items: bool = False) -> Node:
    """With `item` written as `loops.<id>.item`, and its like too, so that a name means one thing in the whole plan.

    A call with `own_items` keeps its `item` and `index`.
    """
    owners = scope.owners()
    if not owners:
        return node

    def substitute(root: str, accessors: list[Accessor]) -> Node | None:
        if root not in owners or (own_items and root in ("item", "index")):
            return None
        return Chain(Name("loops"), [Field(owners[root].task.id), Field(root), *accessors])

    return rewrite(node, substitute)


def parsed_with_loop_ids(expression: Expression, scope: Scope) -> Expression:
    if not scope.blocks or scope.owners().keys().isdisjoint(ref.root for ref in expression.references):
        return expression
    return parse(describe(with_loop_ids(expression.tree, scope)))


def output_of(task_id: str, accessors: Sequence[Accessor]) -> Node:
    return Chain(Name("outputs"), [Field(task_id), *accessors])


def follow(node: Node, accessors: Sequence[Accessor]) -> Node:
    """`node` with accessors after it. The fields of an object literal are looked up at once."""
    while (
        accessors
        and isinstance(node, nodes.Object)
        and isinstance(accessors[0], Field)
        and accessors[0].key in node.keys
    ):
        node, accessors = node.items[node.keys.index(accessors[0].key)], accessors[1:]
    if not accessors:
        return node
    return Chain(node.base, [*node.accessors, *accessors]) if isinstance(node, Chain) else Chain(node, accessors)


def template_tree(template: Any) -> Node:
    """The expression that gives what a template renders to. Raises ExpressionError if the template is faulty."""
    if isinstance(template, dict):
        keys = sorted(template)
        return nodes.Object(keys, [template_tree(template[key]) for key in keys])
    if isinstance(template, list):
        return nodes.Array([template_tree(item) for item in template])
    if not isinstance(template, str):
        return Literal(template)
    parts = split(template) if "${" in template else (template,)
    if not any(isinstance(part, Expression) for part in parts):
        return Literal("".join(map(str, parts)))
    trees = [part.tree if isinstance(part, Expression) else Literal(part) for part in parts]
    return trees[0] if len(trees) == 1 else Chain(nodes.Array(trees), [Method("join", [Literal("")])])
