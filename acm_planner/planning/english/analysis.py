"""What the stages up to `conditions` find in one goal, worked out once and only when asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from acm_planner.planning.english.catalogue.environment import Environment
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Guard
from acm_planner.planning.english.conditions.inference import Conditions
from acm_planner.planning.english.parsing.names import NameCues
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.selection.evidence import Evidence
from acm_planner.planning.english.selection.literals import Literals
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.proposals import Advice
from acm_schemas.documents import Capability, Context, Goal, JsonSchema


@dataclass(eq=False)
class Analysis:
    goal: Goal
    context: Context
    index: Index
    params: Mapping[str, JsonSchema] = field(default_factory=dict)
    advice: Advice = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._literals: dict[tuple[Request, Profile], Literals] = {}

    @property
    def contracts(self) -> Mapping[str, Capability]:
        return self.index.contracts

    @cached_property
    def parsed(self) -> ParsedGoal:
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
        return ParsedGoal(self.goal.intent, self.index.verbs, cues)

    @property
    def requests(self) -> tuple[Request, ...]:
        return self.parsed.requests

    @cached_property
    def known(self) -> Environment:
        return Environment(self.context.facts, self.params)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.parsed, self.index, self.known, self.advice)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.parsed, self.index, self.evidence, self.known)

    def options(self, request: Request) -> list[Match]:
        return self.evidence.options(request)

    def guard(self, request: Request, profile: Profile) -> Guard:
        return self.conditions.guard(request, profile)

    def literals(self, request: Request, profile: Profile) -> Literals:
        if (request, profile) not in self._literals:
            self._literals[request, profile] = Literals(self.parsed, request, profile, self.index)
        return self._literals[request, profile]
