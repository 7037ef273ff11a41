"""A plan while it is being put together."""

from dataclasses import dataclass, field
from typing import Any

from acm_planner.planning.checks import Guard, Source
from acm_planner.planning.fields import Field
from acm_planner.planning.language.logic import constant, leaves
from acm_planner.planning.language.mentions import Mention
from acm_planner.planning.language.requests import Request
from acm_planner.planning.profiles import Profile
from acm_planner.planning.weights import Features
from acm_schemas.documents import Task

GUESSED = "guessed"
"""The key of a task's metadata that lists the inputs whose values are weak guesses, until the plan is reviewed."""


@dataclass(slots=True, eq=False)
class Step:
    profile: Profile
    request: Request | None
    reason: str
    id: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    for_each: str | None = None
    needs: "list[Step]" = field(default_factory=list)
    """The steps whose outputs it reads."""
    guard: Guard = field(default_factory=lambda: constant(True))
    readers: "dict[Source, Step]" = field(default_factory=dict)
    """The step behind each output that its guard reads."""
    guessed: list[str] = field(default_factory=list)
    mentions: dict[str, Mention] = field(default_factory=dict)
    """Where in the goal each input's value stands."""

    def locate(self, source: Source) -> str:
        return source.owner if isinstance(source.owner, str) else f"outputs.{self.readers[source].id}"

    @property
    def sources_in_goal(self) -> list[Mention]:
        """The values in the goal that it, or a step that feeds it, starts from."""
        own = [mention for mention in self.mentions.values() if mention.is_distinct]
        return [*own, *(mention for need in self.needs for mention in need.sources_in_goal)]

    @property
    def after_failure_of(self) -> "list[Step]":
        failures = (part.leaf for part in leaves(self.guard) if part.leaf.operator == "failed" and part.holds)
        return [self.readers[source] for check in failures for source in check.sources]

    def to_task(self, *, any_edge: bool = False) -> Task:
        stated: dict[str, Any] = {
            "title": self.request.text if self.request else None,
            "join": "any" if any_edge else None,
            "for_each": self.for_each,
            "metadata": {GUESSED: list(dict.fromkeys(self.guessed))} if self.guessed else None,
        }
        given = {key: value for key, value in stated.items() if value is not None}
        return Task(id=self.id, capability=self.profile.name, rationale=self.reason, input=self.input, **given)


@dataclass(frozen=True, slots=True)
class Option:
    """A value that an input could take."""

    field: Field
    template: Any
    features: Features
    chance: float = 1.0
    mention: Mention | None = None
    step: Step | None = None
    source: Field | None = None
    strength: float = 0.0
    """The affinity of `source`."""
    each: str | None = None
    """The list that the step must then run over."""
