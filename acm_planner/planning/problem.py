"""Everything that a strategy needs to know, worked out once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from acm_planner.planning.checks import Guard, Source
from acm_planner.planning.conditions import Conditions
from acm_planner.planning.evidence import Evidence
from acm_planner.planning.fields import schema_fields, value_fields
from acm_planner.planning.index import Index, Profile
from acm_planner.planning.language.reading import Reading
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.words import content_stems
from acm_planner.planning.literals import Literals
from acm_planner.planning.matching import Match
from acm_schemas.documents import Capability, Catalogue, Context, Goal, JsonSchema
from acm_schemas.events import OnEvent

FACTS, PARAMS = "context.facts", "params"


@dataclass(eq=False)
class Problem:
    goal: Goal
    context: Context
    index: Index
    params: Mapping[str, JsonSchema] = field(default_factory=dict)
    seed: int = 0
    iterations: int = 200
    on_event: OnEvent | None = None
    notes: list[str] = field(default_factory=list)
    """Remarks for the plan file."""
    search: dict[str, Any] = field(default_factory=dict)
    """A summary of the search, for the plan file."""

    def __post_init__(self) -> None:
        self._literals: dict[tuple[Request, Profile], Literals] = {}

    @property
    def catalogue(self) -> Catalogue:
        return self.index.catalogue

    @property
    def contracts(self) -> Mapping[str, Capability]:
        return self.index.contracts

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.goal.intent, self.index.verbs)

    @property
    def requests(self) -> tuple[Request, ...]:
        return self.reading.requests

    @cached_property
    def known(self) -> tuple[Source, ...]:
        """What a plan can read before any task has run: the parameters, then the facts."""
        facts = (part for part in value_fields(self.context.facts) if part.type != "null")
        return (
            *(Source(part, PARAMS) for part in schema_fields(self.params)),
            *(Source(part, FACTS) for part in facts),
        )

    @cached_property
    def fact_values(self) -> dict[Source, Any]:
        values = {}
        for source in self.known:
            if source.owner == FACTS and source.field.within is None:
                value: Any = self.context.facts
                for key in source.field.path:
                    value = value[key]
                values[source] = value
        return values

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.reading, self.index, [source.field for source in self.known])

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.reading, self.index, self.evidence, self.known, self.fact_values, self.context.facts)

    def options(self, request: Request) -> list[Match]:
        return self.evidence.options(request)

    def guard(self, request: Request, profile: Profile) -> Guard:
        return self.conditions.guard(request, profile)

    def literals(self, request: Request, profile: Profile) -> Literals:
        if (request, profile) not in self._literals:
            self._literals[request, profile] = Literals(self.reading, request, profile, self.index)
        return self._literals[request, profile]

    def shortlist(self, text: str, count: int) -> list[Capability]:
        """The capabilities that share most words with `text`, best first."""
        return [profile.contract for profile in self.index.nearest(content_stems(text), count)]

    def about(self, text: str) -> "Problem":
        """The same facts and capabilities, for other words."""
        return replace(self, goal=Goal(intent=text), on_event=None, notes=[], search={})
