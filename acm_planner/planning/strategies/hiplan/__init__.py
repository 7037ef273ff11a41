"""HiPlan: a goal becomes milestones, a milestone becomes steps with hints, and all compile to an ordinary plan."""

from acm_planner.planning.strategies.hiplan.compiling import compile_milestones
from acm_planner.planning.strategies.hiplan.library import KnownMilestone, MilestoneLibrary
from acm_planner.planning.strategies.hiplan.milestones import (
    Briefing,
    Generator,
    Limits,
    Milestone,
    generate_milestones,
)
from acm_planner.planning.strategies.steps import Step

__all__ = [
    "Briefing",
    "Generator",
    "KnownMilestone",
    "Limits",
    "Milestone",
    "MilestoneLibrary",
    "Step",
    "compile_milestones",
    "generate_milestones",
]
