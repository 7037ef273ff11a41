"""Replay beside masked values: which answers cannot be worked out again, and what of them can still be checked."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from acm_runtime.evaluation import RunData, policy_request
from acm_runtime.evaluation.blocks import block_of
from acm_runtime.evaluation.computing import differences
from acm_runtime.evaluation.scopes import Scope
from acm_runtime.evaluation.variables import evaluate, evaluate_masked, has_met_masked
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.machine.program import Node
from acm_runtime.policy import Policy
from acm_runtime.policy.sheets import SheetPolicy
from acm_runtime.redaction.masks import MARK, hides
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse, render, template_expressions
from acm_schemas.json_paths import reach

_BARE_PATH = re.compile(r"\$\{\s*[\w$.]+\s*\}")


def reads_masked(policy: Policy, request: dict[str, Any]) -> bool:
    """A sheet says what it reads. Any other policy may read anything."""
    if isinstance(policy, SheetPolicy):
        return Scope(request, request).hides(policy.conditions_for(request))
    return hides(request)


def is_masked(data: RunData, command: cmd.Command, event: ev.Event, sheet: Policy | None) -> bool:
    if not data.sensitivity.any or isinstance(command, cmd.Collect | cmd.ReadClock):
        return False
    if isinstance(command, cmd.AskPolicy):
        return sheet is not None and reads_masked(sheet, policy_request(data, command))
    if isinstance(command, cmd.Receive) or (isinstance(command, cmd.Bind) and command.edit):
        return True  # Its envelope is masked whole.
    assert isinstance(command, cmd.Question)
    return _is_question_masked(data, command, event)


def _is_question_masked(data: RunData, command: cmd.Question, event: ev.Event) -> bool:
    graph = data.program.graphs[command.plan]
    if isinstance(event, ev.Concluded):
        return data.scope(command).hides(graph.conclusion) or _any_masked(data, [event.outputs])
    node = graph.node(command.job)
    if isinstance(command, cmd.EvaluateGuards):
        return data.scope(command).hides(parse(node.incoming[at].guard or "") for at in command.edges)
    if isinstance(command, cmd.Compute) and isinstance(event, ev.Computed):
        return has_met_masked(data, command) or _any_masked(data, [event.output])
    if isinstance(event, ev.Listed):
        return data.scope(command).hides(node.expressions) or _any_masked(data, event.items)
    if isinstance(command, cmd.EvaluateWhile):
        return data.scope(command).hides([parse(block_of(data, command).while_ or "")])
    if isinstance(command, cmd.RenderOutputs) and isinstance(event, ev.Rendered):
        read = template_expressions(block_of(data, command).outputs)
        return data.scope(command).hides(read) or _any_masked(data, [event.output])
    if isinstance(command, cmd.CheckOutput):
        checks = map(parse, [*node.task.verification, *node.contract.invariants])
        return _any_masked(data, [command.call.output]) or data.scope(command, command.call).hides(checks)
    assert isinstance(command, cmd.Bind) and isinstance(event, ev.Bound)
    return _is_binding_masked(data, command, event)


def _is_binding_masked(data: RunData, command: cmd.Bind, event: ev.Bound) -> bool:
    node = data.program.graphs[command.plan].node(command.job)
    supplied = [part for calls in command.suppliers.values() for c in calls for part in (c.input, c.output)]
    if command.supplied_in_loops:  # Searching them all for each round would be quadratic.
        return True
    earlier = [
        write["input"] for write in data.program.spec.earlier_writes if write["capability"] == node.contract.name
    ]
    made = [event.input, *(part for call in event.calls for part in (call.policy_input, call.item, call.stated))]
    return (
        hides([(call.key or call.event) for call in event.calls])
        or _any_masked(data, [*made, *supplied, *earlier])
        or data.scope(command, command.undoes).hides([*node.expressions, *map(parse, node.contract.requires)])
    )


def _any_masked(data: RunData, digests: Iterable[str | None]) -> bool:
    return any(hides(data.values.shown(digest)) for digest in digests)


def visible_part_holds(data: RunData, command: cmd.Command, event: ev.Event) -> bool:
    """The guards, arguments, approvals and checks that touch no masked value can still be compared."""
    try:
        return _answer_holds(data, command, event)
    except AcmError:
        return False


def _answer_holds(data: RunData, command: cmd.Command, event: ev.Event) -> bool:
    match command, event:
        case cmd.EvaluateGuards() as asked, ev.Guarded() as guarded:
            return _guards_hold(data, asked, guarded)
        case cmd.Bind(edit=None) as binding, ev.Bound() as bound:
            return _binding_holds(data, binding, bound)
        case cmd.Bind() as binding, ev.Bound(fault=None) as bound:
            return _edit_holds(data, binding, bound)
        case cmd.CheckOutput() as check, ev.Checked(fault=None):
            conditions = data.program.node(check.plan, check.job).task.verification
            return all(_may_be(data.scope(check, check.call), text, True) for text in conditions)
        case cmd.Compute() as code, ev.Computed() as computed:
            return _code_holds(data, code, computed)
        case cmd.ListItems() as listing, ev.Listed(fault=None) as listed:
            return _items_hold(data, listing, listed)
        case cmd.RenderOutputs() as block, ev.Rendered(fault=None) as rendered:
            shown = data.values.shown(rendered.output)
            return _arguments_hold(data.scope(block), block_of(data, block).outputs, shown)
        case cmd.Conclude() as end, ev.Concluded(fault=None) as concluded:
            plan, scope = data.program.graphs[end.plan].plan, data.scope(end)
            goal_holds = not plan.success_when or _may_be(scope, plan.success_when, concluded.goal_met)
            return goal_holds and _arguments_hold(scope, plan.outputs, data.values.shown(concluded.outputs))
    return True


def _code_holds(data: RunData, command: cmd.Compute, event: ev.Computed) -> bool:
    """All that a compute showed is what its code gives for the masked inputs."""
    if event.fault is not None:
        return True
    if not has_met_masked(data, command):
        again = evaluate(data, command)
        outcome = None if isinstance(again, AcmError) else again.real
    else:
        outcome = evaluate_masked(data, command)
    if outcome and outcome.limit:
        return True
    shown, gives = data.values.shown(event.output), (outcome and outcome.gives) or {}
    return all(_shows_only(value, gives.get(name)) for name, value in shown.items())


def _shows_only(shown: Any, value: Any) -> bool:
    return all(hides(shown, path) for path in differences(shown, value))


def _items_hold(data: RunData, command: cmd.ListItems, event: ev.Listed) -> bool:
    template, scope = data.program.node(command.plan, command.job).task.for_each or "", data.scope(command)
    items = [own.real["item"] for own in _item_scopes(scope, template, len(event.items))]
    pairs = zip(map(data.values.shown, event.items), items, strict=False)
    return len(items) == len(event.items) and all(item == MARK or _shows_only(shown, item) for shown, item in pairs)


def _may_be(scope: Scope, condition: str, recorded: bool | None) -> bool:
    expression = parse(condition)
    return scope.hides([expression]) or expression.test(scope.real) == recorded


def _guards_hold(data: RunData, command: cmd.EvaluateGuards, event: ev.Guarded) -> bool:
    incoming, scope = data.program.node(command.plan, command.job).incoming, data.scope(command)
    if event.fault is None and len(event.results) != len(command.edges):
        return False
    results = zip(command.edges, event.results, strict=False)
    return all(_may_be(scope, incoming[at].guard or "", result) for at, result in results)


def _binding_holds(data: RunData, command: cmd.Bind, event: ev.Bound) -> bool:
    node, scope = data.program.node(command.plan, command.job), data.scope(command, command.undoes)
    inputs = [data.values.shown(call.input) for call in event.calls]
    if node.task.for_each is None:
        scopes, covered = [scope], [data.values.shown(event.input)]
    elif event.fault:
        return not event.calls
    else:
        scopes, covered = list(_item_scopes(scope, node.task.for_each, len(inputs))), data.values.shown(event.input)
    if covered != inputs or len(scopes) != len(inputs):
        return False
    for call, shown in zip(event.calls, inputs, strict=True):
        if call.previewed and call.previewed != data.program.previewed.matching(node.contract.name, shown):
            return False
    calls = zip(event.calls, scopes, inputs, strict=True)
    stated = [data.values.shown(call.stated or call.input) for call in event.calls]
    return all(
        call.error
        or (
            _arguments_hold(own, node.task.input, as_stated)
            and _approval_holds(node, own, data.quantities[command.plan].input(node, given), event)
        )
        for (call, own, given), as_stated in zip(calls, stated, strict=True)
    )


def _item_scopes(scope: Scope, template: str, count: int) -> Iterator[Scope]:
    """A list that was computed from masked values is not known, and each of its items counts as masked."""
    expressions = template_expressions(template)
    if not scope.hides(expressions):
        items = render(template, scope.real)
    elif _BARE_PATH.fullmatch(template):
        (read,) = expressions[0].references
        items = reach(scope.real, (read.root, *read.path))[0]
    else:
        items = None
    for index, item in enumerate(items if isinstance(items, list) else [MARK] * count):
        yield scope.extend("item", item, item).extend("index", index, index)


def _edit_holds(data: RunData, command: cmd.Bind, event: ev.Bound) -> bool:
    """The input is the approver's word, but the roles that it calls for follow from it."""
    assert command.edit is not None
    node, scope = data.program.node(command.plan, command.job), data.scope(command, command.undoes)
    scopes = _item_scopes(scope, node.task.for_each, len(event.calls)) if node.task.for_each else [scope]
    return all(
        call.error
        or call.input == earlier
        or _approval_holds(node, own, data.quantities[command.plan].input(node, data.values.shown(call.input)), event)
        for call, earlier, own in zip(event.calls, command.edit.earlier, scopes, strict=True)
    )


def _approval_holds(node: Node, scope: Scope, given: Any, event: ev.Bound) -> bool:
    scope, met = scope.extend("input", given, given), event.rules_met or ()
    if not event.approval:
        return all(rule.when and _may_be(scope, rule.when, False) for rule in node.approvals)
    unmet = (rule.when for at, rule in enumerate(node.approvals) if rule.roles and at not in met)
    return all(_may_be(scope, when, False) for when in unmet if when)


def _arguments_hold(scope: Scope, templates: dict[str, Any], recorded: Any) -> bool:
    """Nested objects are passed over, since defaults may have been added to them."""
    for name, template in templates.items():
        if not (hides(recorded, (name,)) or scope.hides(template_expressions(template))):
            value = render(template, scope.real)
            if not isinstance(value, dict | list | None) and value != recorded.get(name):
                return False
    return True
