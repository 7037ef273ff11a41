"""The schema that a template's value comes from, which says what in it is a date, a Decimal or a float."""

from typing import Any

from acm_runtime.machine.program import Graph, Node
from acm_schemas.diagnostics import Segments
from acm_schemas.expressions import Expression, Reference, nodes
from acm_schemas.expressions.templates import split

Origin = tuple[dict[str, Any], Segments]


def plain_read(template: Any) -> Reference | None:
    """What the template reads, if it is nothing but one path."""
    parts = split(template) if isinstance(template, str) and "${" in template else ()
    if len(parts) != 1 or not isinstance(expression := parts[0], Expression) or len(expression.references) != 1:
        return None
    tree, (read,) = expression.tree, expression.references
    is_path = (
        isinstance(tree, nodes.Chain) and isinstance(tree.base, nodes.Name) and len(tree.accessors) == len(read.path)
    )
    return read if is_path or isinstance(tree, nodes.Name) else None


def origin_of(graph: Graph, node: Node, template: Any) -> Origin | None:
    """A schema, and the path in it to the value that the template gives in this task."""
    read = plain_read(template)
    if read is None:
        return None
    match read.root, read.path:
        case "params", (str(name), *path) if name in graph.plan.parameters:
            return graph.plan.parameters[name], tuple(path)
        case "params", ():
            return {"type": "object", "properties": graph.plan.parameters}, ()
        case "outputs", (str(name), *path) if name in graph.nodes:
            return _output_schema(graph.nodes[name]), tuple(path)
        case "item", path:
            return _item_origin(graph, node.loop, tuple(path))
        case "loops", (str(name), "item", *path):
            return _item_origin(graph, graph.nodes.get(name), tuple(path))
    return None


def _output_schema(node: Node) -> dict[str, Any]:
    schema = node.task.output_schema or node.contract.output_schema
    if node.task.for_each is None:
        return schema
    return {"type": "array", "items": schema} | {key: schema[key] for key in ("$defs", "definitions") if key in schema}


def _item_origin(graph: Graph, loop: Node | None, path: Segments) -> Origin | None:
    listed = origin_of(graph, loop, loop.task.for_each) if loop else None
    return listed and (listed[0], (*listed[1], 0, *path))
