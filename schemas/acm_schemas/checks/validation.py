"""`validate`: a plan file or a bundle, checked against its context and contracts, with each fault located."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.checks.compatibility import contract_differences
from acm_schemas.checks.plans import PlanChecker
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, child_path, near_matches, under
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
    The path of a script is compiled against `capabilities` and `context`.
    """
    from acm_schemas import reading
    from acm_schemas.reading.scripts import compile_file, is_script

    if is_script(plans):
        try:
            return Report(compile_file(plans, capabilities, context)[1])
        except UsageError:
            raise
        except AcmError as error:
            return Report(sorted(error.diagnostics, key=_in_order))
    plan_set, plan_error = _read(lambda: reading.as_plan_set(plans), PlanSet)
    facts, context_error = _read(
        lambda: reading.bundled_context(plans) if context is None else reading.as_context(context), Context
    )
    catalogue, catalogue_error = _read(
        lambda: None if capabilities is None else reading.as_catalogue(capabilities), Catalogue
    )
    found = [fault for error in (plan_error, context_error, catalogue_error) if error for fault in error.diagnostics]
    if plan_set is not None:
        in_plans, in_contracts = _check_set(plan_set, facts, catalogue)
        if catalogue_error:  # What it lacks now says nothing of what it was meant to hold.
            in_plans = [fault for fault in in_plans if fault.code not in ("no-contracts", "contract-mismatch")]
        if isinstance(plan_error, reading.FaultyDocument):
            in_plans = plan_error.independent(in_plans)
        found += reading.locate(in_plans, plan_set) + reading.locate(in_contracts, catalogue or plan_set)
    return Report(sorted(dict.fromkeys(found), key=_in_order))


def _in_order(fault: Diagnostic) -> tuple[bool, str, int, int]:
    return fault.severity != "error", fault.file or "", fault.line or 0, fault.column or 0


def _read(read: Callable[[], _Read | None], kind: type[_Read]) -> tuple[_Read | None, AcmError | None]:
    """The document, or as much of a faulty one as can still be checked."""
    try:
        return read(), None
    except UsageError:
        raise
    except AcmError as error:
        salvaged = getattr(error, "salvaged", None)
        return salvaged if isinstance(salvaged, kind) else None, error


def _check_set(
    plan_set: PlanSet, context: Context | None, catalogue: Catalogue | None
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The faults in the plan file, and those in the contracts that it uses."""
    from acm_schemas.binding import context_ref
    from acm_schemas.reading import as_context

    home = plan_set if catalogue is None else catalogue
    contracts = {contract.name: contract for contract in home.capabilities}
    positions = {contract.name: position for position, contract in enumerate(home.capabilities)}
    at_hand = bool(contracts) or catalogue is not None
    found = [*_check_names(plan_set), *_check_binding(plan_set, context)]
    if context is None and plan_set.context_ref == context_ref(None):
        context = as_context(None)
    if catalogue is not None:
        found += _check_agreement(plan_set.capabilities, contracts)
    elif not at_hand and any(t.capability not in BUILTIN_CALLS for plan in plan_set.plans for t in plan.calls):
        message = "No contracts are at hand, so capabilities, arguments, types and `requires` were not checked."
        found.append(Diagnostic("no-contracts", message, "Give --capabilities or --tools.", severity="warning"))
    in_contracts: list[Diagnostic] = []
    for position, plan in enumerate(plan_set.plans):
        checker = PlanChecker(plan, contracts if at_hand else None, context, plan_set.goal)
        found += under(child_path("plans", position), checker.run())
        for name, (_, faults) in checker.contract_faults.items():
            in_contracts += under(child_path("capabilities", positions[name]), faults)
    # A bare plan may be on its way into a plan file, so only a run refuses it for want of a goal.
    return [replace(f, severity="warning") if f.code == "no-goal" else f for f in found], in_contracts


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
            yield from under(f"capabilities[{position}]", contract_differences(contract, actual[contract.name]))
