"""Milestones, the generator that proposes them, and the order in which it is asked."""

import inspect
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, Field, ValidationError

from acm_planner.planning.strategies.hiplan.library import KnownMilestone, MilestoneLibrary
from acm_planner.planning.strategies.steps import Step
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, child_path, near_matches
from acm_schemas.documents import Capability, Context, Document, Goal, Name

T = TypeVar("T")
Shape = TypeVar("Shape", bound=BaseModel)
Answer = Sequence[T] | Awaitable[Sequence[T]]


class Milestone(Document):
    id: Name
    description: str
    after: list[str] = Field(default_factory=list, description="The milestones that it depends on.")
    steps: list[Step] = Field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`steps` is for each milestone. `retries` and `step_timeout_sec` go to the steps that state none."""

    milestones: int = 20
    steps: int = 50
    retries: int = 3
    step_timeout_sec: float = 300

    def __post_init__(self) -> None:
        if min(self.milestones, self.steps, self.retries + 1) < 1 or not self.step_timeout_sec > 0:
            hint = "Retries may be 0; the other limits must be positive."
            raise UsageError.of("bad-limit", f"{self} allows no plan.", hint)


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What a generator is told. `similar` is the library's nearest to the goal, or to the milestone in hand."""

    goal: Goal
    context: Context
    capabilities: Mapping[str, Capability]
    planned: Sequence[Milestone] = ()
    similar: Sequence[KnownMilestone] = ()


class Generator(Protocol):
    """Each method may be sync or async, and may give dicts in place of documents."""

    def milestones(self, briefing: Briefing) -> Answer[Milestone | dict[str, Any]]: ...

    def steps(self, milestone: Milestone, briefing: Briefing) -> Answer[Step | dict[str, Any]]: ...

    def hints(self, step: Step, milestone: Milestone, briefing: Briefing) -> Answer[str]: ...


async def generate_milestones(
    generator: Generator, briefing: Briefing, *, library: MilestoneLibrary | None = None, limits: Limits | None = None
) -> list[Milestone]:
    """The milestones with their steps and hints, each planned after those that it depends on."""
    limits = limits or Limits()

    def about(text: str, planned: Sequence[Milestone]) -> Briefing:
        return replace(briefing, planned=tuple(planned), similar=tuple(library.similar(text)) if library else ())

    proposed = await _listed(generator.milestones(about(briefing.goal.intent, ())), "milestones")
    planned: list[Milestone] = []
    for milestone in in_order([read_as(Milestone, item) for item in proposed], limits):
        told = about(milestone.description, planned)
        drafted = milestone.steps or await _listed(generator.steps(milestone, told), "steps")
        milestone = milestone.model_copy(update={"steps": [read_as(Step, item) for item in drafted]})
        require_steps(milestone, limits)
        hinted = [await _with_hints(generator, step, milestone, told) for step in milestone.steps]
        planned.append(milestone.model_copy(update={"steps": hinted}))
    return planned


def in_order(milestones: Sequence[Milestone], limits: Limits) -> list[Milestone]:
    """Each after those that it depends on, and otherwise as given."""
    if faults := _faults(milestones, limits):
        raise AcmError(faults)
    try:
        TopologicalSorter({milestone.id: milestone.after for milestone in milestones}).prepare()
    except CycleError as error:
        message = f"These milestones depend on each other: {' > '.join(error.args[1])}."
        raise AcmError.of("milestone-cycle", message, "Remove one dependency.", path="milestones") from None
    ordered: dict[str, Milestone] = {}
    while len(ordered) < len(milestones):
        ready = next(one for one in milestones if one.id not in ordered and ordered.keys() >= set(one.after))
        ordered[ready.id] = ready
    return list(ordered.values())


def require_steps(milestone: Milestone, limits: Limits) -> None:
    if not milestone.steps:
        raise AcmError.of("empty-milestone", f"Milestone {milestone.id!r} has no steps.", "Give it one, or remove it.")
    if len(milestone.steps) > limits.steps:
        message = f"Milestone {milestone.id!r} has {len(milestone.steps)} steps, over the limit of {limits.steps}."
        raise AcmError.of("too-many-steps", message, "Split it, or raise the limit.")


def read_as(shape: type[Shape], value: Any) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        faults = error.errors()
        raise AcmError(Diagnostic("schema", f"{f['msg']}.", path=child_path("", *f["loc"])) for f in faults) from None


def _faults(milestones: Sequence[Milestone], limits: Limits) -> list[Diagnostic]:
    if not milestones:
        return [Diagnostic("no-milestones", "There are no milestones.", "Give at least one.")]
    if len(milestones) > limits.milestones:
        message = f"There are {len(milestones)} milestones, over the limit of {limits.milestones}."
        return [Diagnostic("too-many-milestones", message, "Merge some, or raise the limit.")]
    ids = [milestone.id for milestone in milestones]
    faults = []
    for index, milestone in enumerate(milestones):
        path = child_path("milestones", index)
        if milestone.id in ids[:index]:
            faults.append(Diagnostic("duplicate-milestone", f"{milestone.id!r} is used twice.", "Rename one.", path))
        faults += [
            Diagnostic("unknown-milestone", f"There is no milestone {name!r}.", near_matches(name, ids), path)
            for name in milestone.after
            if name not in ids
        ]
    return faults


async def _with_hints(generator: Generator, step: Step, milestone: Milestone, briefing: Briefing) -> Step:
    hints = await _listed(generator.hints(step, milestone, briefing), "hints")
    return step.model_copy(update={"hints": list(dict.fromkeys([*step.hints, *map(str, hints)]))})


async def _listed(answer: Answer[T], method: str) -> Sequence[T]:
    found = await answer if inspect.isawaitable(answer) else answer
    if not isinstance(found, list | tuple):
        message = f"The generator's {method}() gave {type(found).__name__}."
        raise UsageError.of("bad-generator", message, "Return a list.")
    return found
