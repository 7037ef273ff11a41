"""Everything that a strategy needs to know, worked out once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from acm_planner.planning.checks import Guard
from acm_planner.planning.conditions import Conditions
from acm_planner.planning.evidence import Evidence
from acm_planner.planning.index import Index
from acm_planner.planning.known import Known
from acm_planner.planning.language.names import NameCues
from acm_planner.planning.language.reading import Reading
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.words import content_stems
from acm_planner.planning.literals import Literals
from acm_planner.planning.matching import Match
from acm_planner.planning.profiles import Profile
from acm_schemas.documents import Capability, Catalogue, Context, Goal, JsonSchema
from acm_schemas.events import OnEvent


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
        # Where the facts name a customer with capitals, "the angry customer" names no other.
        capitalised = {
            w for s, value in self.known.values.items() if not str(value).islower() for w in s.field.qualifiers
        }
        cues = NameCues(
            self.index.labels - capitalised,
            self.index.naming_verbs,
            self.index.takes_slugs,
            self.index.takes_proper_names,
            self.index.knows,
        )
        return Reading(self.goal.intent, self.index.verbs, cues)

    @property
    def requests(self) -> tuple[Request, ...]:
        return self.reading.requests

    @cached_property
    def known(self) -> Known:
        return Known(self.context.facts, self.params)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.reading, self.index, self.known)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.reading, self.index, self.evidence, self.known)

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
