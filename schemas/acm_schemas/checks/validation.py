"""`validate`: a plan file or a bundle, checked against its context and contracts, with each fault located."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from acm_schemas.checks.contracts import contract_differences
from acm_schemas.checks.plans import PlanChecker
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, child_path, near_matches
from acm_schemas.documents import Capability, Catalogue, Context, PlanSet

_Read = TypeVar("_Read", PlanSet, Context, Catalogue)


@dataclass(frozen=True, slots=True)
class Report:
    """What `validate` found: errors first, then warnings, each in the order of its file."""

    diagnostics: list[Diagnostic]

    @property
    def valid(self) -> bool:
        return not any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    def to_dict(self) -> dict[str, Any]:
        return {"valid": self.valid, "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics]}


def validate(plans: Any, *, context: Any = None, capabilities: Any = None) -> Report:
    """Check every plan in a plan file, a bare plan or a bundle. Each argument is a path, a dict or a model.

    Without `capabilities`, the plan file's own contracts are used. Without `context`, a bundle's own is used, and
    otherwise facts are not checked. Faults are reported, not raised; only an unreadable file raises UsageError.
    """
    from acm_schemas import reading

    found: list[Diagnostic] = []
    plan_set = _read(lambda: reading.as_plan_set(plans), PlanSet, found)
    facts = _read(
        lambda: reading.bundled_context(plans) if context is None else reading.as_context(context), Context, found
    )
    catalogue = _read(lambda: None if capabilities is None else reading.as_catalogue(capabilities), Catalogue, found)
    if plan_set is not None:
        found += _check_set(plan_set, facts, catalogue)
    return Report(sorted(dict.fromkeys(found), key=lambda d: (d.severity != "error", d.file or "", d.line or 0)))


def _read(read: Callable[[], _Read | None], kind: type[_Read], found: list[Diagnostic]) -> _Read | None:
    """The document, or as much of a faulty one as can still be checked."""
    try:
        return read()
    except UsageError:
        raise
    except AcmError as error:
        found += error.diagnostics
        salvaged = getattr(error, "salvaged", None)
        return salvaged if isinstance(salvaged, kind) else None


def _check_set(plan_set: PlanSet, context: Context | None, catalogue: Catalogue | None) -> list[Diagnostic]:
    from acm_schemas.binding import context_ref
    from acm_schemas.reading import as_context, locate

    home = plan_set if catalogue is None else catalogue
    contracts = {contract.name: contract for contract in home.capabilities}
    positions = {contract.name: position for position, contract in enumerate(home.capabilities)}
    at_hand = bool(contracts) or catalogue is not None
    found = [*_check_names(plan_set), *_check_binding(plan_set, context)]
    if context is None and plan_set.context_ref == context_ref(None):
        context = as_context(None)
    if catalogue is not None:
        found += _check_agreement(plan_set.capabilities, contracts)
    elif not at_hand and any(plan.tasks for plan in plan_set.plans):
        message = "No contracts are at hand, so capabilities, arguments, types and `requires` were not checked."
        found.append(Diagnostic("no-contracts", message, "Give --capabilities or --tools.", severity="warning"))
    in_contracts: list[Diagnostic] = []
    for position, plan in enumerate(plan_set.plans):
        checker = PlanChecker(plan, contracts if at_hand else None, context, plan_set.goal)
        found += _under(child_path("plans", position), checker.run())
        for name, (_, faults) in checker.contract_faults.items():
            in_contracts += _under(child_path("capabilities", positions[name]), faults)
    return locate(found, plan_set) + locate(in_contracts, home)


def _under(path: str, faults: list[Diagnostic]) -> list[Diagnostic]:
    return [replace(fault, path=f"{path}.{fault.path}" if fault.path else path) for fault in faults]


def _check_names(plan_set: PlanSet) -> Iterator[Diagnostic]:
    ids = [plan.id for plan in plan_set.plans]
    for position in _repeats(ids):
        message = f"Two plans have the id {ids[position]!r}."
        yield Diagnostic("duplicate-id", message, "Give each plan an id of its own.", f"plans[{position}].id")
    names = [contract.name for contract in plan_set.capabilities]
    for position in _repeats(names):
        message = f"Two capabilities are named {names[position]!r}."
        yield Diagnostic("duplicate-capability", message, "Rename or remove one.", f"capabilities[{position}].name")
    if (chosen := plan_set.selection.chosen_plan_id) not in ids:
        message = f"The selection names the plan {chosen!r}, which the file does not have."
        yield Diagnostic("unknown-plan", message, near_matches(chosen, ids), "selection.chosenPlanId")


def _repeats(names: Sequence[str]) -> list[int]:
    first: dict[str, int] = {}
    return [position for position, name in enumerate(names) if first.setdefault(name, position) != position]


def _check_binding(plan_set: PlanSet, context: Context | None) -> Iterator[Diagnostic]:
    """Each distinct contextRef, where it is first written."""
    if context is None:
        return
    from acm_schemas.binding import check_context_ref

    places = {plan_set.context_ref: "contextRef"}
    for position, plan in reversed(list(enumerate(plan_set.plans))):
        places[plan.context_ref] = f"plans[{position}].contextRef"
    for ref, path in places.items():
        if ref is not None:
            yield from (replace(fault, path=path) for fault in check_context_ref(ref, context))


def _check_agreement(stated: Sequence[Capability], actual: Mapping[str, Capability]) -> Iterator[Diagnostic]:
    for position, contract in enumerate(stated):
        if contract.name in actual:
            yield from _under(f"capabilities[{position}]", contract_differences(contract, actual[contract.name]))
