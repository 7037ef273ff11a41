"""Which questions may take too long to be answered on an event loop."""

from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine.commands import Bind, CheckOutput, Collect, Command, ListItems, Question
from acm_runtime.values.sizes import holds_more_than

_MANY_ITEMS = 200
_LONG_LIST_BYTES = 2000
_LARGE_BYTES = 200_000


def is_long(data: RunData, command: Command) -> bool:
    """Whether it goes through many items, or reads a large value."""
    if isinstance(command, Collect):
        return len(command.outputs) > _MANY_ITEMS
    if not isinstance(command, Question):
        return False
    graph, values = data.program.graphs[command.plan], data.values.public
    if not (graph.has_batches or values.has_large):
        return False
    reads, size = command.reads, _LARGE_BYTES
    digests: list[str | None] = [*reads.outputs.values(), *(reads.outcomes or {}).values()]
    if isinstance(command, CheckOutput):
        digests.append(command.call.output)
    elif isinstance(command, Bind | ListItems) and (node := graph.node(command.job)).task.for_each:
        roots = {reference.root for expression in node.expressions for reference in expression.references}
        if holds_more_than([data.base.real.get(root) for root in roots], _MANY_ITEMS):
            return True
        digests, size = [*digests, reads.previous, *(at.item for at in (reads.loops or {}).values())], _LONG_LIST_BYTES
    return any(digest and values.is_larger(digest, size) for digest in digests)
