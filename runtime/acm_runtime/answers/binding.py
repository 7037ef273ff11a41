"""Binding a task: its inputs with their defaults, their schema, `requires`, and whether a person must agree."""

from dataclasses import dataclass
from typing import Any

from acm_runtime.answers.blocks import items_of
from acm_runtime.answers.evaluation import schema_fault
from acm_runtime.answers.preconditions import suppliers_for, unmet_requirement
from acm_runtime.answers.scopes import RunData, Scope
from acm_runtime.answers.suppliers import Suppliers
from acm_runtime.machine.commands import Bind
from acm_runtime.machine.events import Bound, BoundCall
from acm_runtime.machine.program import Node
from acm_schemas.builtin_calls import SLEEP
from acm_schemas.canonical import canonical_json, digest
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse, render


@dataclass(slots=True)
class _Binding:
    call: BoundCall
    real: Any = None
    shown: Any = None
    approval: str | None = None


def bind(data: RunData, command: Bind) -> Bound:
    node = data.program.node(command.plan, command.job)
    scope = data.scope(command.reads, command.undoes)
    suppliers = suppliers_for(data, command) if command.suppliers else {}
    if node.task.for_each is None:
        only = _bind_call(data, command, node, scope, suppliers)
        return Bound(ticket=command.ticket, calls=[only.call], input=only.call.input, approval=only.approval)
    if isinstance(items := items_of(data, scope, node.task.for_each), str):
        return Bound(ticket=command.ticket, fault=items)
    scopes = (scope.extend("item", *item).extend("index", at, at) for at, item in enumerate(items))
    bindings = [_bind_call(data, command, node, item_scope, suppliers) for item_scope in scopes]
    _separate_keys(data, [binding.call for binding in bindings])
    return Bound(
        ticket=command.ticket,
        calls=[binding.call for binding in bindings],
        input=data.values.put([binding.real for binding in bindings], [binding.shown for binding in bindings]),
        approval=next((binding.approval for binding in bindings if binding.approval), None),
    )


def _bind_call(
    data: RunData, command: Bind, node: Node, scope: Scope, suppliers: dict[str, list[Suppliers]]
) -> _Binding:
    binding = _Binding(BoundCall())
    try:
        _fill(data, node, scope, suppliers, binding)
        if data.program.spec.earlier_writes and command.undoes is None and not binding.call.error:
            binding.call.same_as_earlier = data.earlier_writes.get((node.contract.name, digest(binding.real)), [])
    except AcmError as error:
        binding.call.error = "FATAL_ERROR"
        binding.call.fault = f"It could not be bound: {data.explain(error, scope)}"
    return binding


def _fill(data: RunData, node: Node, scope: Scope, suppliers: dict[str, list[Suppliers]], binding: _Binding) -> None:
    task, call, validator = node.task, binding.call, data.validators[node.contract.name].input
    real = validator.with_defaults(render(task.input, scope.real))
    shown = data.shown_form(scope, task.input, real, validator.sensitive_paths(real))
    call.input = data.values.put(real, shown)
    binding.real, binding.shown = real, shown
    if fault := schema_fault("input", validator, real):
        call.error, call.fault = "FATAL_ERROR", data.scrub(fault, call.input)
        return
    if node.contract.name == SLEEP:
        call.wait_ms = round(real["seconds"] * 1000)
    scope = scope.extend("input", real, shown)
    if node.contract.requires and (fault := unmet_requirement(data, node.contract.requires, suppliers, scope)):
        call.error, call.fault = "REFUSED", fault
        return
    if task.for_each and _reads_item_later(node):
        call.item = data.values.put(scope.real["item"], (scope.shown or scope.real)["item"])
    if task.idem_key:
        call.key = _keep_key(data, scope, task.idem_key)
    if task.policy_input:
        extra = render(task.policy_input, scope.real)
        call.policy_input = data.values.put(extra, data.shown_form(scope, task.policy_input, extra))
    if task.approval or node.contract.approval:
        binding.approval = _approval_needed(node, scope)


def _reads_item_later(node: Node) -> bool:
    later = [*map(parse, node.task.verification), *(node.undo.expressions if node.undo else ())]
    return any(reference.root == "item" for expression in later for reference in expression.references)


def _keep_key(data: RunData, scope: Scope, template: str) -> str:
    """The key as it may be shown. Where that is a mask, `real_key` leads from it to the key itself."""
    value = render(template, scope.real)
    if value in (None, ""):
        raise AcmError.of("empty-key", "The idemKey is empty.", "Bind it from a value that is always there.")
    key = value if isinstance(value, str) else canonical_json(value).decode()
    if data.shown_form(scope, template, key) == key:
        return key
    data.values.put(key, data.masker.token(key))
    return data.masker.token(key)


def real_key(data: RunData, shown: str) -> str:
    return str(data.values.unmask(shown))


def _separate_keys(data: RunData, calls: list[BoundCall]) -> None:
    """Items that shared a key would be taken for repeats of one another, and all but the first dropped."""
    keys = [call.key for call in calls if call.key]
    if len(set(keys)) == len(keys):
        return
    for index, call in enumerate(calls):
        if call.key:
            real, call.key = f"{real_key(data, call.key)}[{index}]", f"{call.key}[{index}]"
            data.values.put(real, call.key)


def _approval_needed(node: Node, scope: Scope) -> str | None:
    for rule in node.approvals:
        if rule.when is None:
            return f"{node.contract.name} needs approval."
        if parse(rule.when).test(scope.real):
            return f"{node.contract.name} needs approval when {rule.when}"
    return None
