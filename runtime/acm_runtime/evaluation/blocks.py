"""What a block asks: its items, its `while`, its outputs, and what its rounds gave."""

from typing import Any

from acm_runtime.evaluation.scopes import RunData, Scope
from acm_runtime.machine.commands import Collect, EvaluateWhile, ListItems, RenderOutputs
from acm_runtime.machine.events import Collected, Guarded, Listed, Rendered
from acm_runtime.machine.messages import frozen_sentence
from acm_schemas.diagnostics import AcmError, kind_in_words
from acm_schemas.documents import Block
from acm_schemas.expressions import parse, render


def items_of(data: RunData, scope: Scope, template: str) -> list[tuple[Any, Any]] | str:
    """Each item of a `forEach` with its shown form, or the reason why there are none."""
    try:
        items = render(template, scope.real)
        if not isinstance(items, list):
            return f"forEach needs a list, and got {kind_in_words(items)}."
        shown = data.shown_form(scope, template, items)
    except AcmError as error:
        return f"forEach could not be evaluated: {data.explain(error, scope)}"
    return list(zip(items, shown if isinstance(shown, list) else map(data.masker.token, items), strict=True))


def list_items(data: RunData, command: ListItems) -> Listed:
    template = data.program.node(command.plan, command.job).task.for_each or ""
    items = items_of(data, data.scope(command), template)
    if isinstance(items, str):
        return Listed(ticket=command.ticket, fault=items)
    return Listed(ticket=command.ticket, items=[data.values.put(*item, is_read=True) for item in items])


def block_of(data: RunData, command: EvaluateWhile | RenderOutputs) -> Block:
    block = data.program.node(command.plan, command.job).task.block
    assert block is not None
    return block


def evaluate_while(data: RunData, command: EvaluateWhile) -> Guarded:
    scope = data.scope(command)
    try:
        return Guarded(ticket=command.ticket, results=[parse(block_of(data, command).while_ or "").test(scope.real)])
    except AcmError as error:
        return Guarded(ticket=command.ticket, results=[], fault=data.explain(error, scope))


def render_outputs(data: RunData, command: RenderOutputs) -> Rendered:
    templates, scope = block_of(data, command).outputs, data.scope(command)
    try:
        outputs = render(templates, scope.real)
    except AcmError as error:
        return Rendered(ticket=command.ticket, fault=f"outputs could not be evaluated: {data.explain(error, scope)}")
    return Rendered(ticket=command.ticket, output=data.values.put(outputs, data.shown_form(scope, templates, outputs)))


def collect(data: RunData, command: Collect) -> Collected:
    values = data.values
    collected = Collected(ticket=command.ticket, output=values.put_list(command.outputs))
    if command.outcomes is not None:
        outcomes = [
            {"status": item.status, "error": item.error, "message": item.message and frozen_sentence(item.message)}
            for item in command.outcomes
        ]
        collected.outcomes = values.put(outcomes, outcomes)
    return collected
