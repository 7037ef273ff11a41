"""Binding a task: its inputs with their defaults, their schema, `requires`, and whether a person must agree."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from acm_runtime.calls import FatalError
from acm_runtime.evaluation.blocks import items_of
from acm_runtime.evaluation.checks import schema_fault
from acm_runtime.evaluation.inputs import is_vetted
from acm_runtime.evaluation.preconditions import suppliers_for, unmet_requirement
from acm_runtime.evaluation.previewed import as_previewed, matching_groups
from acm_runtime.evaluation.receiving import data_fault, describe_wait, with_secrets_restored
from acm_runtime.evaluation.scopes import RunData, Scope
from acm_runtime.evaluation.suppliers import Suppliers
from acm_runtime.machine.commands import Bind
from acm_runtime.machine.events import Bound, BoundCall
from acm_runtime.machine.program import Node
from acm_runtime.redaction.envelopes import unseal
from acm_schemas.canonical import canonical_json, digest
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse, render
from acm_schemas.quantities import unmarked


@dataclass(slots=True)
class _Binding:
    call: BoundCall
    index: int
    planned: Any = None
    real: Any = None
    shown: Any = None
    approval: str | None = None
    rules_met: list[int] = field(default_factory=list)
    edited: Any = ...


def bind(data: RunData, command: Bind) -> Bound:
    node = data.program.node(command.plan, command.job)
    scope = data.scope(command, command.undoes)
    suppliers = suppliers_for(data, command) if command.suppliers else {}
    edited: Any = unseal(data.values, command.edit.envelope) if command.edit else ...
    if node.task.for_each is None:
        only = _bind_call(data, command, node, scope, suppliers, 0, edited)
        call, rules_met = only.call, only.rules_met or None
        return Bound(ticket=command.ticket, calls=[call], input=call.input, approval=only.approval, rules_met=rules_met)
    if isinstance(items := items_of(data, scope, node.task.for_each), str):
        return Bound(ticket=command.ticket, fault=items)
    if command.edit and not (isinstance(edited, list) and len(edited) == len(items)):
        return Bound(ticket=command.ticket, fault=f"It must be a list of {len(items):,} inputs, one for each item.")
    scopes = (scope.extend("item", *item).extend("index", at, at) for at, item in enumerate(items))
    bindings = (
        _bind_call(data, command, node, item_scope, suppliers, at, edited[at] if command.edit else ...)
        for at, item_scope in enumerate(scopes)
    )
    bound = _bound(command, bindings)
    _separate_keys(data, bound.calls)
    bound.input = data.values.put_list([call.input for call in bound.calls])
    return bound


def _bound(command: Bind, bindings: Iterable[_Binding]) -> Bound:
    bound, rules_met = Bound(ticket=command.ticket), set[int]()
    for binding in bindings:
        bound.calls.append(binding.call)
        bound.approval = bound.approval or binding.approval
        rules_met.update(binding.rules_met)
    bound.rules_met = sorted(rules_met) or None
    return bound


def _bind_call(
    data: RunData,
    command: Bind,
    node: Node,
    scope: Scope,
    suppliers: dict[str, list[Suppliers]],
    index: int,
    edited: Any,
) -> _Binding:
    binding = _Binding(BoundCall(), index)
    try:
        if command.edit:
            earlier = command.edit.earlier[index]
            binding.edited = with_secrets_restored(data, edited, earlier)
            if canonical_json(binding.edited) == canonical_json(real := data.values.real(earlier)):
                # It has been through the validators once, and a second time might change it.
                return _Binding(BoundCall(input=earlier), index, real, real, data.values.shown(earlier))
        _fill(data, command, node, scope, suppliers, binding)
        if data.program.spec.earlier_writes and command.undoes is None and not binding.call.error:
            binding.call.same_as_earlier = data.earlier_writes.get((node.contract.name, digest(binding.planned)), [])
        if data.program.previewed.entries and command.undoes is None and not binding.call.error:
            groups = matching_groups(data.program.previewed, node.contract.name, binding.planned, binding.shown)
            binding.call.previewed = groups or None
    except AcmError as error:
        binding.call.error = "FATAL_ERROR"
        binding.call.fault = f"It could not be bound: {data.explain(error, scope)}"
    return binding


def _keep_input(data: RunData, command: Bind, node: Node, scope: Scope, binding: _Binding) -> str | None:
    """Work out the effective input, and keep the stated one where that differs. Returns the schema's complaint."""
    call, validator, rules = binding.call, data.validators[node.contract.name].input, data.program.rules

    def shown_form(value: Any) -> Any:
        misshapen = validator.misshapen_paths(value) if fault and rules.stated_inputs else []
        shown = data.shown_form(scope, node.task.input, value, [*validator.sensitive_paths(value), *misshapen])
        return shown if binding.edited is ... else data.scrub_all(shown)

    stated = render(node.task.input, scope.real) if binding.edited is ... else binding.edited
    stated = unmarked(stated) if data.quantities[command.plan].any else stated
    real = binding.planned = validator.with_defaults(stated)
    fault = (schema_fault if binding.edited is ... else data_fault)("input", validator, real)
    if not fault and is_vetted(data, node):
        try:
            # The tool will get it as it reads back from the store.
            converted = data.convert(node.contract.name, from_json(canonical_json(stated)), binding.index)
            if converted is not None and canonical_json(converted) != canonical_json(real):
                name = command.job if node.task.for_each is None else f"{command.job}[{binding.index}]"
                real, call.converted = as_previewed(data.program.previewed, name, real, converted, shown_form), True
        except FatalError as refusal:  # The call reports that of a plan's input, but an approver can try again.
            if binding.edited is not ...:
                fault, call.converted = str(refusal), False
    binding.real, binding.shown = real, shown_form(real) if data.sensitivity.any else real
    call.input = data.values.put(real, binding.shown)
    if rules.stated_inputs and not fault and (call.converted or stated != real):
        call.stated = data.values.put(stated, shown_form(stated))
    return fault


def _fill(
    data: RunData, command: Bind, node: Node, scope: Scope, suppliers: dict[str, list[Suppliers]], binding: _Binding
) -> None:
    task, call, quantities = node.task, binding.call, data.quantities[command.plan]
    if fault := _keep_input(data, command, node, scope, binding):
        call.error, call.fault = "FATAL_ERROR", data.scrub(fault, call.input)
        return
    if node.is_builtin:
        describe_wait(data, node.contract.name, binding.real, call)
    scope = scope.extend("input", quantities.input(node, binding.real), binding.shown)
    if node.contract.requires and (
        fault := unmet_requirement(data, command.plan, node.contract.requires, suppliers, scope, binding.planned)
    ):
        call.error, call.fault = "REFUSED", fault
        return
    if task.for_each and _reads_item_later(node):
        call.item = data.values.put(scope.real["item"], (scope.shown or scope.real)["item"])
    if task.idem_key:
        planned = scope.extend("input", quantities.input(node, binding.planned), binding.shown)
        call.key = _keep_key(data, planned, task.idem_key)
    if task.policy_input:
        extra = render(task.policy_input, scope.real)
        call.policy_input = data.values.put(extra, data.shown_form(scope, task.policy_input, extra))
    if task.approval or node.contract.approval:
        binding.approval = _approval_needed(node, scope)
        rules = enumerate(node.approvals)
        binding.rules_met = [at for at, rule in rules if rule.roles and rule.when and parse(rule.when).test(scope.real)]


def _reads_item_later(node: Node) -> bool:
    later = [*map(parse, node.task.verification), *(node.undo.expressions if node.undo else ())]
    return any(reference.root == "item" for expression in later for reference in expression.references)


def _keep_key(data: RunData, scope: Scope, template: str) -> str:
    """The key as it may be shown. Where that is a mask, `real_key` leads from it to the key itself."""
    value = render(template, scope.real)
    if value in (None, ""):
        raise AcmError.of("empty-key", "The idemKey is empty.", "Bind it from a value that is always there.")
    key = str(value) if isinstance(value, str) else canonical_json(value).decode()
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
