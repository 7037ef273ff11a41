"""Compiles a goal or a script into a plan file."""

from typing import TYPE_CHECKING

from acm_schemas.lazy import lazy_exports

if TYPE_CHECKING:
    from acm_planner.examples.projects import init
    from acm_planner.examples.tour import demo
    from acm_planner.solving.bridge import reason, reason_async
    from acm_planner.solving.entry import plan, plan_async
    from acm_planner.solving.milestones import HiPlan
    from acm_planner.solving.outcome import Solution
    from acm_planner.solving.scripts import compile_script
    from acm_planner.solving.solver import solve, solve_async
    from acm_planner.views.differences import diff
    from acm_planner.views.formats import show

__all__ = [
    "HiPlan",
    "Solution",
    "compile_script",
    "demo",
    "diff",
    "init",
    "plan",
    "plan_async",
    "reason",
    "reason_async",
    "show",
    "solve",
    "solve_async",
]

if not TYPE_CHECKING:  # A type checker that saw __getattr__ would accept any misspelt name.
    __getattr__ = lazy_exports(
        __name__,
        {
            "examples.projects": ["init"],
            "examples.tour": ["demo"],
            "solving.bridge": ["reason", "reason_async"],
            "solving.entry": ["plan", "plan_async"],
            "solving.milestones": ["HiPlan"],
            "solving.outcome": ["Solution"],
            "solving.scripts": ["compile_script"],
            "solving.solver": ["solve", "solve_async"],
            "views.differences": ["diff"],
            "views.formats": ["show"],
        },
    )


def __dir__() -> list[str]:
    return __all__
