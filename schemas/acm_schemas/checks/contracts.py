"""Checks on a capability's contract itself, and on two contracts that should agree."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from acm_schemas.checks.arguments import Call
from acm_schemas.checks.sites import Site
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.plan_types import Lookup, PlanTypes
from acm_schemas.checks.types.shapes import Type
from acm_schemas.diagnostics import Diagnostic, Steps, child_path
from acm_schemas.documents import BUILTIN_PREFIX, Approval, Capability, Compensation
from acm_schemas.expressions.evaluation import FieldScope

_DESCRIPTIVE = ("title", "description")
_KEYED_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "default", "enum", "examples")
_UNORDERED = ("required", "enum", "type")
_MISSING = object()
_ADDED_LATER = ("format", "decimal")  # The first release wrote a Decimal without it.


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


def _check_invariant(text: str, at: Steps, takes: Type, gives: Type, site: Site) -> None:
    if expression := site.parsed(text, at):
        objects = [shape for shape in gives if shape.kind in ("object", "any")]
        names = [reference.root for reference in expression.references] + [n for s in objects for n in s.names]
        fields = {name: type_ for name in names if (type_ := shapes.union(shape.child(name) for shape in objects))}
        roots = fields | {"input": takes, "output": gives}
        Site(site.findings, roots, {}, (), set()).condition(text, at)


def check_approval(approval: bool | Approval, site: Site, at: Steps) -> None:
    if isinstance(approval, Approval) and approval.when is not None:
        site.condition(approval.when, (*at, "approval", "when"))


def check_compensation(compensation: Compensation, types: PlanTypes, site: Site, at: Steps) -> None:
    at = (*at, "compensation")
    check_callee(compensation.capability, compensation.capability_version, types, site, at)
    # A compensation has no ancestors, so any task of the plan may supply its `requires`.
    undo = types.contracts.get(compensation.capability)
    for name in capabilities_read(undo) if undo else ():
        if name not in types.called:
            message = f"{compensation.capability} requires the output of {name}, but no task calls it."
            site.findings.error("missing-supplier", at, message, f"Call {name} before the write.")
    schema = types.signature(compensation.capability).input
    Call(site, compensation.capability, schema, (*at, "input")).check(compensation.input)


def check_callee(name: str, version: str | None, types: PlanTypes, site: Site, at: Steps) -> None:
    if not types.has_contracts and not name.startswith(BUILTIN_PREFIX):
        return
    contract, findings = types.contracts.get(name), site.findings
    if contract is None:
        hint = findings.suggest(name, types.contracts) if types.contracts else "Give its contract or its tool."
        findings.error("unknown-capability", (*at, "capability"), f"There is no capability {name!r}.", hint)
    elif version and contract.version and version.removeprefix("v") != contract.version.removeprefix("v"):
        message = f"Version {version} of {name} is asked for, but its contract is version {contract.version}."
        findings.error("version-mismatch", (*at, "capabilityVersion"), message, "Use that version, or plan again.")


def contract_differences(stated: Capability, actual: Capability) -> list[Diagnostic]:
    """Where `actual` differs in a field that `stated` states, titles and descriptions aside.

    Paths are relative to the contract.
    """
    found = []
    for field in Capability.model_fields:
        if field not in stated.model_fields_set or field in (*_DESCRIPTIVE, "metadata"):
            continue
        planned, current = (_comparable(getattr(contract, field), field) for contract in (stated, actual))
        if planned is not None and (steps := next(_differences(planned, current), None)) is not None:
            path = child_path("", to_camel(field), *steps)
            message = f"The contract of {stated.name} differs from the plan file's at {path}."
            hint = "Plan again with the current tools, or use the tools that were planned for."
            found.append(Diagnostic("contract-mismatch", message, hint, path))
    return found


def _comparable(value: Any, field: str) -> Any:
    if isinstance(value, Approval | Compensation):
        return value.model_dump(by_alias=True)
    return _without_prose(value) if field.endswith("_schema") else value


def _without_prose(schema: Any) -> Any:
    """A schema less its titles and descriptions. A property that is named `title` stays."""
    if isinstance(schema, list):
        return [_without_prose(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _UNORDERED and isinstance(value, list):
            kept[keyword] = sorted(value, key=repr)
        elif keyword in _KEYED_BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _without_prose(part) for name, part in value.items()}
        elif keyword not in _DESCRIPTIVE and (keyword, value) != _ADDED_LATER:
            kept[keyword] = value if keyword in _DATA else _without_prose(value)
    return kept


def _differences(first: Any, second: Any) -> Iterator[Steps]:
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first | second:
            yield from ((key, *steps) for steps in _differences(first.get(key, _MISSING), second.get(key, _MISSING)))
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        if any(next(_differences(*pair), None) is not None for pair in zip(first, second, strict=True)):
            yield ()
    elif first != second or isinstance(first, bool) != isinstance(second, bool):
        yield ()
