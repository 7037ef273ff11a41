"""Faults in the form of blocks and jumps, and fields that a task's kind has no use for."""

from pydantic.alias_generators import to_camel

from acm_schemas.checks.computes import catches
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.outline import Nest, Scope
from acm_schemas.compute import EXCEPTIONS
from acm_schemas.diagnostics import Segments
from acm_schemas.documents import BUILTIN_PREFIX, Task

_OF_CALLS = ("capability_version", "retry", "timeout_sec", "idem_key", "verification", "compensation", "policy_input")
_OF_LOOPS = ("for_each", "concurrency", "on_item_error")
_UNUSED = {
    "compute": (*_OF_CALLS, "approval", *_OF_LOOPS),
    "block": (*_OF_CALLS, "approval", "input", "output_schema"),
    "break": (*_OF_CALLS, "approval", *_OF_LOOPS, "input", "output_schema"),
}
_UNUSED["continue"] = _UNUSED["break"]
# To pass over these would let through what they were meant to hold back, or run once what was meant for each item.
_RELIED_ON = ("approval", "verification", "compensation", "for_each")


def check_kinds(graph: Graph, findings: Findings) -> None:
    outline = graph.outline
    for node, task in outline.stated():
        at = ("tasks", node)
        _check_fields(task, at, findings)
        if task.block:
            _check_block(outline.nests[node], at, findings)
        elif task.break_ or task.continue_:
            _check_jump(task, outline.scopes[node], (*at, task.kind), findings)
            _check_edges_from_jump(graph, node, findings)


def check_output_schema(task: Task, at: Segments, findings: Findings) -> None:
    if task.output_schema is not None and not task.capability.startswith(BUILTIN_PREFIX):
        message = f"outputSchema has no effect on a call of {task.capability}, whose contract states its output."
        findings.warn("no-effect", (*at, "outputSchema"), message, "Remove it, or state it in the contract.")


def _check_fields(task: Task, at: Segments, findings: Findings) -> None:
    for name in _UNUSED.get(task.kind, ()):
        if name in task.model_fields_set and getattr(task, name) not in (None, False, {}, [], "fail"):
            key = to_camel(name)
            hint = "Put the task in a block that has it." if name == "for_each" else "Move it to a call, or remove it."
            message = f"{key} has no effect on a {task.kind} task."
            if name in _RELIED_ON:
                findings.error("misplaced-field", (*at, key), message, hint)
            else:
                findings.warn("no-effect", (*at, key), message, hint)


def _check_block(nest: Nest, at: Segments, findings: Findings) -> None:
    task, block, at = nest.task, nest.block, (*at, "block")

    def refuse(key: str, message: str, hint: str) -> None:
        findings.error("bad-block", (*at, key), message, hint)

    if task.for_each is not None and block.while_ is not None:
        refuse("while", f"{task.id} has both forEach and while.", "Keep one. A break ends a forEach loop early.")
    if block.test is not None and block.while_ is None:
        refuse("test", f"{task.id} has a test but no while.", "Add the while that reads it, or move its tasks.")
    for key, stated in (("handlers", block.handlers), ("finally", block.finally_)):
        if stated and task.is_loop:
            refuse(key, f"{task.id} is a loop, which cannot have {key}.", "Use a block in the loop, or one around it.")
    if "rounds" in block.model_fields_set and not task.is_loop:
        findings.warn("no-effect", (*at, "rounds"), "rounds applies only to a loop.", "Add forEach or while.")
    _check_handlers(nest, at, findings)


def _check_handlers(nest: Nest, at: Segments, findings: Findings) -> None:
    earlier: set[str] = set()
    for position, handler in enumerate(nest.block.handlers):
        for number, name in enumerate(handler.catch):
            place = (*at, "handlers", position, "catch", number)
            if name not in EXCEPTIONS:
                message = f"There is no exception type {name!r}."
                findings.error("unknown-exception", place, message, findings.suggest(name, EXCEPTIONS))
            elif catches(earlier, name):
                message = f"{name} never reaches this handler, as an earlier one takes it."
                findings.warn("no-effect", place, message, "Put the narrower type first.")
        earlier.update(handler.catch)


def _check_jump(task: Task, scope: Scope, at: Segments, findings: Findings) -> None:
    name = task.break_ or task.continue_
    allowed = {nest.task.id: nest for nest in (scope.blocks if task.break_ else scope.loops)}
    if name not in allowed:
        what = "block that holds it" if task.break_ else "loop in whose rounds it runs"
        hint = findings.suggest(name, allowed) if allowed else f"Move it into a {'block' if task.break_ else 'loop'}."
        findings.error("bad-jump", at, f"{task.id} names {name!r}, which is no {what}.", hint)
        return
    left = scope.blocks[scope.blocks.index(allowed[name]) + bool(task.continue_) :]
    if crossed := [nest.task.id for nest in left if nest.task.has_independent_rounds and nest in scope.loops]:
        message = f"{task.id} would end the loop {crossed[-1]}, whose rounds are independent of each other."
        hint = f"End only the round, with continue: {crossed[-1]}, or remove the loop's concurrency and onItemError."
        findings.error("bad-jump", at, message, hint)


def _check_edges_from_jump(graph: Graph, node: int, findings: Findings) -> None:
    """With `join: any` and another way in, such an edge is of use: it makes its target wait for the decision."""
    for link in graph.outgoing[node]:
        if graph.outline.is_inner_marker(link.target):
            continue
        if node in graph.needs_all(link.target) or len(graph.incoming[link.target]) == 1:
            target, kind = link.edge.target, graph.tasks[node].kind
            message = f"{target} can never run: it waits for an edge out of a {kind}, which is never taken."
            hint = f"Lead to {target} from the task before the {kind}, with the opposite guard."
            findings.error("never-runs", ("edges", link.number), message, hint)
