"""What the `hiplan` strategy takes: a generator of your own, a library of milestones, and limits."""

from acm_planner.planning.strategies.hiplan import (
    Briefing,
    Generator,
    KnownMilestone,
    Limits,
    Milestone,
    MilestoneLibrary,
    Step,
)

__all__ = ["Briefing", "Generator", "KnownMilestone", "Limits", "Milestone", "MilestoneLibrary", "Step"]
