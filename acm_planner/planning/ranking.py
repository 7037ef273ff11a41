"""Scoring candidates in the same terms whoever proposed them, and saying why one beat another."""

from dataclasses import dataclass
from typing import Any

from acm_planner.planning.graphs import longest_path
from acm_planner.planning.problem import Problem
from acm_schemas.documents import Plan, all_tasks

_COVERAGE = 0.5
_OVER_A_LIMIT = 20.0
_EXPENSE = 0.6
"""The most that cost, or latency, can take from a plan that is within the goal's limits."""
_UNASKED_WRITE = 3.0
_UNMET_RESULT = 3.0
_OPEN_INPUT = 0.1


@dataclass(frozen=True, slots=True)
class Score:
    coverage: float
    """The share of the goal's requests and acceptance that it serves."""
    evidence: float
    cost: float
    latency: float
    """Seconds along its slowest path."""
    risk: float
    open_inputs: int
    exceeds: tuple[str, ...]
    total: float

    def to_dict(self) -> dict[str, Any]:
        figures = {"total": self.total, "coverage": self.coverage, "evidence": self.evidence, "cost": self.cost}
        figures |= {"latency": self.latency, "risk": self.risk}
        rounded = {name: round(float(value), 3) for name, value in figures.items()}
        return rounded | {"openInputs": self.open_inputs} | ({"exceeds": list(self.exceeds)} if self.exceeds else {})


@dataclass(frozen=True, slots=True)
class Candidate:
    """A finished plan."""

    plan: Plan
    score: Score
    advantage: str = ""
    """Why its strategy put it before the next, where the scores do not tell: it "agrees with more of the others"."""


def score(
    plan: Plan, problem: Problem, *, evidence: float = 0.0, parts: int = 1, unasked: int = 0, unmet: int = 0
) -> Score:
    """What the contracts tell of a plan, added to its strategy's own `evidence` for it.

    The goal has so many `parts`. The plan has `unasked` writes, and leaves `unmet` results of the goal's acceptance.
    """
    calls = [(task, problem.contracts[task.capability]) for task in plan.calls if task.capability in problem.contracts]
    coverage = max(0.0, 1 - len(plan.uncovered) / parts) if parts else 1.0
    cost = sum(contract.cost or 0 for _, contract in calls)
    seconds = {task.id: contract.latency_sec or 0 for task, contract in calls}
    latency = longest_path(plan, {t.id: sum(seconds.get(one.id, 0) for one in all_tasks([t])) for t in plan.tasks})
    risk = _UNASKED_WRITE * unasked + sum(
        (0.05 if contract.idempotent or contract.compensation else 0.1) + 0.1 * bool(task.approval)
        for task, contract in calls
        if contract.side_effects
    )
    open_inputs = len(plan.parameters.keys() - problem.params.keys())
    exceeds = _exceeded(cost, latency, problem)
    expense = _EXPENSE * (cost / (1 + cost) + latency / (1 + latency))
    total = evidence + _COVERAGE * coverage * parts - _UNMET_RESULT * unmet - risk - expense - _OPEN_INPUT * open_inputs
    return Score(
        coverage, evidence, cost, latency, risk, open_inputs, exceeds, round(total - _OVER_A_LIMIT * len(exceeds), 6)
    )


def _exceeded(cost: float, latency: float, problem: Problem) -> tuple[str, ...]:
    limits = problem.goal.constraints
    stated = (("maxCost", cost, limits.max_cost), ("maxTimeSeconds", latency, limits.max_time_seconds))
    return tuple(
        f"{name} ({value:g} > {limit:g})" for name, value, limit in stated if limit is not None and value > limit
    )


def why_better(best: Score, other: Score) -> str:
    reasons = [
        (
            bool(other.exceeds) and len(best.exceeds) < len(other.exceeds),
            f"keeps within {', '.join(other.exceeds)}, which plan-b exceeds",
        ),
        (best.coverage > other.coverage, f"covers more of the goal ({best.coverage:.0%} against {other.coverage:.0%})"),
        (
            best.evidence > other.evidence + 0.005,
            f"fits the goal's words better (evidence {best.evidence:.2f} against {other.evidence:.2f})",
        ),
        (
            best.open_inputs < other.open_inputs,
            f"leaves fewer inputs open ({best.open_inputs} against {other.open_inputs})",
        ),
        (best.cost < other.cost, f"costs less ({best.cost:g} against {other.cost:g})"),
        (best.latency < other.latency, f"is faster ({best.latency:g} s against {other.latency:g} s)"),
        (best.risk < other.risk, f"risks less in side effects ({best.risk:.2f} against {other.risk:.2f})"),
    ]
    return " and ".join(text for applies, text in reasons if applies) or "scores the same, and was proposed first"
