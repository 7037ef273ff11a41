"""The form of a plan between selection and lowering: operations, and the values that their inputs could take."""

from dataclasses import dataclass, field
from typing import Any

from acm_planner.planning.english.catalogue.environment import Source
from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Guard
from acm_planner.planning.english.parsing.logic import constant, leaves
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.selection.weights import Features
from acm_planner.planning.proposals import Origin
from acm_schemas.documents import Task


@dataclass(slots=True, eq=False)
class Operation:
    """A step: one call of a capability, before its edges are drawn."""

    profile: Profile
    request: Request | None
    reason: str
    id: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    for_each: str | None = None
    needs: "list[Operation]" = field(default_factory=list)
    """The steps whose outputs it reads."""
    guard: Guard = field(default_factory=lambda: constant(True))
    readers: "dict[Source, Operation]" = field(default_factory=dict)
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
    def after_failure_of(self) -> "list[Operation]":
        failures = (part.leaf for part in leaves(self.guard) if part.leaf.operator == "failed" and part.holds)
        return [self.readers[source] for atom in failures for source in atom.sources]

    @property
    def origin(self) -> Origin:
        return Origin(self.request.index if self.request else None, tuple(dict.fromkeys(self.guessed)))

    def to_task(self, *, any_edge: bool = False) -> Task:
        stated: dict[str, Any] = {
            "title": self.request.text if self.request else None,
            "join": "any" if any_edge else None,
            "for_each": self.for_each,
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
    step: Operation | None = None
    source: Field | None = None
    strength: float = 0.0
    """The affinity of `source`."""
    each: str | None = None
    """The list that the step must then run over."""
