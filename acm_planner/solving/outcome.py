"""What `solve` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from acm_planner.solving.lessons import bypassed_capabilities, failures_of, plan_of, standing_capabilities
from acm_runtime.results import RunRecord, RunResult
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import FALLBACK_PLAN_ID, Plan, PlanSet

StopReason = Literal["finished", "waiting", "cancelled", "refused", "limit_reached", "max_replans", "no_alternative"]

_EXPLANATIONS: dict[StopReason, tuple[str, str]] = {
    "refused": ("A refusal is not planned around.", "Remove its cause, then solve with --again."),
    "limit_reached": ("The goal's time or budget is spent.", "Raise it in the goal's constraints."),
    "max_replans": ("No replan is left.", "Solve the same goal with a higher --max-replans to go on from here."),
    "no_alternative": (
        "Nothing new can be tried.",
        "Add a tool that can stand in, or mend this one and raise its version. Then solve again: no write is repeated.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Solution(RunResult):
    """The last run's result, with the cost of them all. `attempts` has every run, oldest first."""

    attempts: list[RunRecord] = field(repr=False)
    stop_reason: StopReason

    @property
    def result(self) -> RunResult:
        """The last run alone."""
        return self.attempts[-1].result

    @property
    def plans(self) -> PlanSet:
        return self.attempts[-1].plans

    def to_dict(self) -> dict[str, Any]:
        attempts = [record.result.to_dict() | {"contextRef": record.plans.context_ref} for record in self.attempts]
        return super().to_dict() | {"stopReason": self.stop_reason, "attempts": attempts}


def result_fields(result: RunResult) -> dict[str, Any]:
    return {each.name: getattr(result, each.name) for each in fields(RunResult)}


def solution_of(attempts: Sequence[RunRecord], stop_reason: StopReason, objections: Sequence[str] = ()) -> Solution:
    *earlier, last = attempts
    result, standing = last.result, {name for record in attempts for name in standing_capabilities(record)}
    lacks = [*shortfalls(last.plans, plan_of(last)), *map(_abandoned, sorted(standing & bypassed_capabilities(last)))]
    own = [_without_again(fault) for fault in result.diagnostics] if standing else result.diagnostics
    diagnostics = [*map(_replanned, earlier), *own, *lacks]
    if stop_reason in _EXPLANATIONS:
        message, hint = _EXPLANATIONS[stop_reason]
        diagnostics.append(Diagnostic("not-replanned", " ".join([message, *objections]), hint, severity="warning"))
    result = replace(result, cost=round(sum(record.result.cost for record in attempts), 9), diagnostics=diagnostics)
    if lacks:
        result = replace(result, goal_met=False, degraded=True)
    return Solution(**result_fields(result), attempts=list(attempts), stop_reason=stop_reason)


def shortfalls(plans: PlanSet, plan: Plan) -> list[Diagnostic]:
    """Warnings that `plan` does less than the goal asks."""
    hint = "Reword that part, or add a capability that serves it."
    if "source" not in plan.metadata:
        hint += " Or have a model plan it with --strategy direct, or write a script."
    warnings = [
        Diagnostic("goal-not-covered", f"No task serves this part of the goal: {part}", hint, severity="warning")
        for part in plan.uncovered
    ]
    if plan.id == FALLBACK_PLAN_ID:
        message = f"The read-only fallback was chosen. {plans.selection.rationale}"
        warnings.append(
            Diagnostic(
                "fallback-chosen",
                message,
                "Remove the cause and plan again, have a model plan it with --strategy direct, or write a script.",
                severity="warning",
            )
        )
    return warnings


def _replanned(record: RunRecord) -> Diagnostic:
    causes = " ".join(map(str, failures_of(record)))
    standing = ", ".join(sorted(standing_capabilities(record)))
    run = f"{record.result.run_id}, which had carried out {standing}" if standing else record.result.run_id
    return Diagnostic("replanned", f"The goal was planned again after {run}. {causes}", severity="warning")


def _abandoned(capability: str) -> Diagnostic:
    """A write can change what its own guard reads, and so lead the next run past the rest of its branch."""
    message = f"An earlier run carried out {capability}, and the last run skipped that branch. It may be half done."
    return Diagnostic("branch-abandoned", message, "Check the skipped tasks, and finish by hand.", severity="warning")


def _without_again(fault: Diagnostic) -> Diagnostic:
    """The runtime's remedy for a failure is a new run, which would repeat the writes that stand."""
    return replace(fault, hint="") if fault.code == "task-failed" else fault
