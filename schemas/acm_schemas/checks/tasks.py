"""Every place in a task that holds an expression or names a capability."""

import re
from collections.abc import Hashable

from acm_schemas.checks.arguments import InputChecker
from acm_schemas.checks.blocks import check_output_schema
from acm_schemas.checks.contracts import check_approval, check_callee, check_compensation
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.reads import ReadChecker
from acm_schemas.checks.sites import Site
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.checks.types.shapes import ANY, Type
from acm_schemas.diagnostics import Segments
from acm_schemas.documents import Approval, Capability, Task

_PLAIN_READ = re.compile(r"\$\{outputs\.([A-Za-z_]\w*)(\.[\w.]+)\}", re.ASCII)
_PLAIN_FIELDS = {"id", "capability", "input", "title", "rationale", "join", "retry", "timeout_sec", "metadata"}


def sameness_key(task: Task, reader: ReadChecker) -> Hashable:
    """A key that is equal for plain tasks in which `check_task` finds the same, and None for other tasks.

    Long plans repeat a few calls that differ only in which task they read, so one check serves them all.
    """
    if not task.model_fields_set <= _PLAIN_FIELDS:
        return None
    key: list[Hashable] = [task.capability]
    for name, template in task.input.items():
        if isinstance(template, str) and "${" in template:
            read = _PLAIN_READ.fullmatch(template)
            if not (read and (source := reader.sure_source(read[1])) and source.capability):
                return None
            if source.for_each is not None or source.output_schema is not None:
                return None
            key.append((name, source.capability, read[2]))
        elif isinstance(template, str | int | float):
            key.append((name, type(template).__name__, template))
        else:
            return None
    return tuple(key)


def check_task(task: Task, types: PlanTypes, site: Site, at: Segments) -> None:
    check_callee(task.capability, task.capability_version, types, site, at)
    takes = types.signature(task.capability).input
    check_output_schema(task, at, site.findings)
    if items := check_items(task, types, site, at):
        site = site.seeing(item=items, index=shapes.COUNT)
    InputChecker(site, task.capability, takes, (*at, "input")).check(task.input)
    if not (task.idem_key or task.policy_input or task.approval or task.verification or task.compensation):
        return
    site = site.seeing(input=takes.type)
    if task.idem_key is not None:
        site.text(task.idem_key, (*at, "idemKey"))
    site.template(task.policy_input, (*at, "policyInput"))
    check_approval(task.approval, site, at)
    site = site.seeing(output=types.result_of(task))
    for position, text in enumerate(task.verification):
        site.condition(text, (*at, "verification", position))
    if task.compensation:
        check_compensation(task.compensation, types, site, at)
        if (contract := types.contracts.get(task.capability)) and not contract.side_effects:
            message = f"{task.capability} has no side effects, so it is never compensated."
            site.findings.warn("no-effect", (*at, "compensation"), message, "Remove the compensation.")


def check_roles(task: Task, contract: Capability | None, wanted: list[str], findings: Findings, at: Segments) -> None:
    """`wanted` are the roles that the goal names for the approval of every write."""
    if not wanted or (contract and not contract.side_effects):
        return
    for rule, key in ((task.approval, "approval"), (contract and contract.approval, "capability")):
        if isinstance(rule, Approval) and rule.roles and set(rule.roles).isdisjoint(wanted):
            message = f"{task.capability} is to be approved by {' or '.join(rule.roles)}, but the goal asks for "
            hint = "Name one of the goal's approvalsRequired among the roles, or change the goal."
            findings.error("role-contradicts-goal", (*at, key), f"{message}{' or '.join(wanted)}.", hint)


def check_items(task: Task, types: PlanTypes, site: Site, at: Segments) -> Type:
    """The type of the items of a call or a block. It is empty with no `forEach`."""
    if task.for_each is not None:
        listed = site.text(task.for_each, (*at, "forEach"))
        if task.block and isinstance(listed.value, list):
            types.rounds[task.id] = len(listed.value)
        return _item_type(task.for_each, listed.type, site, (*at, "forEach"))
    if task.concurrency is not None or task.on_item_error != "fail":
        key = "onItemError" if task.concurrency is None else "concurrency"
        site.findings.warn("no-effect", (*at, key), f"{key} applies only to forEach.", "Remove it, or add forEach.")
    return ()


def _item_type(template: str, listed: Type, site: Site, at: Segments) -> Type:
    items = shapes.union(shape.item() for shape in listed if shape.kind in ("array", "any"))
    if not items:
        hint = "Bind it to a list." if "${" in template else f"It is a template: write ${{{template}}}."
        site.findings.error("type-mismatch", at, f"forEach needs an array, not {shapes.in_words(listed)}.", hint)
    return items or ANY
