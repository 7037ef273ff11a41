"""Checks on a capability's contract itself."""

from collections.abc import Mapping
from typing import Any

from acm_schemas.checks.arguments import InputChecker
from acm_schemas.checks.sites import Site
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.plan_types import Lookup, PlanTypes
from acm_schemas.checks.types.shapes import Type
from acm_schemas.diagnostics import Segments
from acm_schemas.documents import BUILTIN_PREFIX, Approval, Capability, Compensation
from acm_schemas.expressions.evaluation import FieldScope


def invariant_scope(input: Any, output: Any) -> Mapping[str, Any]:
    """The scope of a contract's invariants: `input`, `output`, and the output's fields by their bare names."""
    fields = output if isinstance(output, dict) else {}
    return FieldScope({**fields, "input": input, "output": output})


def check_contract(contract: Capability, types: PlanTypes, site: Site) -> None:
    """Paths are relative to the contract. Its expressions are typed against one plan's parameters."""
    takes, gives = types.signature(contract.name)
    takes.report_faults(("inputSchema",), site.findings)
    gives.report_faults(("outputSchema",), site.findings)
    bound = site.seeing(input=takes.type)
    supplied = bound.seeing(outputs=(Lookup(lambda name: types.signature(name).output.type),))
    for position, text in enumerate(contract.requires):
        expression = supplied.condition(text, ("requires", position))
        if expression and any(ref.root == "outputs" and not ref.path for ref in expression.references):
            message = "outputs is read as a whole or by a computed key, so the capabilities meant are unknown."
            site.findings.error("dynamic-read", ("requires", position), message, "Write outputs.<capability name>.")
    for position, text in enumerate(contract.invariants):
        _check_invariant(text, ("invariants", position), takes.type, gives.type, site)
    check_approval(contract.approval, bound, ())
    if contract.compensation and contract.side_effects:
        check_compensation(contract.compensation, types, bound.seeing(output=gives.type), ())


def _check_invariant(text: str, at: Segments, takes: Type, gives: Type, site: Site) -> None:
    if expression := site.parsed(text, at):
        objects = [shape for shape in gives if shape.kind in ("object", "any")]
        names = [reference.root for reference in expression.references] + [n for s in objects for n in s.names]
        fields = {name: type_ for name in names if (type_ := shapes.union(shape.child(name) for shape in objects))}
        roots = fields | {"input": takes, "output": gives}
        Site(site.findings, roots, {}, (), set()).condition(text, at)


def check_approval(approval: bool | Approval, site: Site, at: Segments) -> None:
    if isinstance(approval, Approval) and approval.when is not None:
        site.condition(approval.when, (*at, "approval", "when"))


def check_compensation(compensation: Compensation, types: PlanTypes, site: Site, at: Segments) -> None:
    at = (*at, "compensation")
    check_callee(compensation.capability, compensation.capability_version, types, site, at)
    # A compensation has no ancestors, so any task of the plan may supply its `requires`.
    undo = types.contracts.get(compensation.capability)
    for name in capabilities_read(undo) if undo else ():
        if name not in types.called:
            message = f"{compensation.capability} requires the output of {name}, but no task calls it."
            site.findings.error("missing-supplier", at, message, f"Call {name} before the write.")
    schema = types.signature(compensation.capability).input
    InputChecker(site, compensation.capability, schema, (*at, "input")).check(compensation.input)


def check_callee(name: str, version: str | None, types: PlanTypes, site: Site, at: Segments) -> None:
    if not types.has_contracts and not name.startswith(BUILTIN_PREFIX):
        return
    contract, findings = types.contracts.get(name), site.findings
    if contract is None:
        hint = findings.suggest(name, types.contracts) if types.contracts else "Give its contract or its tool."
        findings.error("unknown-capability", (*at, "capability"), f"There is no capability {name!r}.", hint)
    elif version and contract.version and version.removeprefix("v") != contract.version.removeprefix("v"):
        message = f"Version {version} of {name} is asked for, but its contract is version {contract.version}."
        findings.error("version-mismatch", (*at, "capabilityVersion"), message, "Use that version, or plan again.")
