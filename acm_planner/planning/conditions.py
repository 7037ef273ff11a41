"""The guard that the goal's words put on a capability serving a request."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from acm_planner.planning.checks import Check, Guard, Source, at_most, to_expression, unknown
from acm_planner.planning.evidence import Evidence
from acm_planner.planning.grounding import Grounder, unknown_parts
from acm_planner.planning.index import Index, Profile
from acm_planner.planning.language.comparisons import compares
from acm_planner.planning.language.logic import Is, all_of, constant, is_constant, leaves, negate, rewrite
from acm_planner.planning.language.reading import Reading
from acm_planner.planning.language.requests import ALWAYS, Condition, Premise, Request
from acm_planner.planning.language.tokens import Tokens, text_of
from acm_planner.planning.language.verbs import tells
from acm_planner.planning.language.words import Bag, content_stems
from acm_schemas.expressions import parse


class Conditions:
    def __init__(
        self,
        reading: Reading,
        index: Index,
        evidence: Evidence,
        known: Sequence[Source],
        facts: Mapping[Source, Any],
        context: Mapping[str, Any],
    ) -> None:
        self._reading, self._index, self._evidence = reading, index, evidence
        self._facts, self._context = facts, context
        self._known = [source for source in known if source.field.within is None]
        self._named = Bag(
            word for value in facts.values() if isinstance(value, str) for word in content_stems(value[:80])
        )
        self._grounded: dict[Condition, Guard | None] = {}
        self._own = cache(self._own_condition)
        self._guards: dict[tuple[Request, Profile], Guard] = {}

    def guard(self, request: Request, profile: Profile) -> Guard:
        if (request, profile) not in self._guards:
            bans = (negate(self._of(ban.premise, ban)) for ban in self.bans(profile) if ban.premise != ALWAYS)
            self._guards[request, profile] = all_of(
                self._of(request.premise, request), self._own(request, profile), *bans
            )
        return self._guards[request, profile]

    def is_ruled_out(self, guard: Guard) -> bool:
        """Whether the facts alone, to which a plan is bound, make it false."""
        guard = rewrite(at_most(guard), self._by_facts)
        return is_constant(guard, False)

    def _by_facts(self, part: Is[Check]) -> Guard:
        if not all(source in self._facts for source in part.leaf.sources):
            return part
        scope = {"facts": self._context}
        return constant(parse(to_expression(part, lambda _: "facts")).test(scope))

    def bans(self, profile: Profile) -> list[Request]:
        """The negated requests that speak of this capability."""
        return [request for request in self._reading.requests if request.negated and profile in self.ruled_out(request)]

    def ruled_out(self, request: Request) -> list[Profile]:
        options = self._evidence.options(request)
        plain = [
            match.profile for match in options if match.profile.writes and (match.sure or match.profile.surely_writes)
        ]
        return plain or [match.profile for match in options[:1] if match.score > 0]

    def _of(self, premise: Premise, request: Request) -> Guard:
        def ground(part: Is[Condition]) -> Guard:
            guard = self._ground(part.leaf, request)
            return constant(True) if guard is None else guard if part.holds else negate(guard)

        return rewrite(premise, ground)

    def _ground(self, condition: Condition, request: Request) -> Guard | None:
        if condition not in self._grounded:
            start = condition.tokens[0].start if condition.tokens else 0
            grounder = self._grounder(request, start)
            if condition.embedded:
                hosts = (r for r in self._reading.requests if r.tokens[0] in condition.tokens)
                actions = (best.profile for host in hosts for best in self._evidence.options(host)[:1])
                ignored = Bag(word for profile in actions if profile.writes for word in profile.name_bag.stems)
                guard = grounder.ground_within(condition.tokens, ignored, None) or unknown(condition.text)
            else:
                guard = grounder.ground(condition.tokens, self._carried(request))
            self._grounded[condition] = None if condition.implied and unknown_parts(guard) else guard
        return self._grounded[condition]

    def _carried(self, request: Request) -> Source | None:
        """What the condition on the request before is about."""
        for earlier in reversed(self._reading.requests[max(0, request.index - 3) : request.index]):
            own = (self._own(earlier, best.profile) for best in self._evidence.options(earlier)[:1])
            if found := [part.leaf.source for part in leaves(all_of(self._of(earlier.premise, earlier), *own))]:
                return found[-1]
        return None

    def _grounder(self, request: Request, before: int) -> Grounder:
        earlier = (r for r in self._reading.requests[: request.index] if r.tokens[0].start <= before and not r.negated)
        recent = [best.profile for r in earlier for best in self._evidence.options(r)[:1] if best.score > 0]
        return Grounder(self._index, self._known, recent, self._named)

    def _own_condition(self, request: Request, profile: Profile) -> Guard:
        """A write's words may narrow it with no "if": "refund orders under $50"."""
        tokens = request.tokens[bool(request.verb) :]
        if profile.seems_to_read or any(part.leaf.embedded and part.holds for part in leaves(request.premise)):
            return constant(True)
        if tells(profile.verb):
            tokens = _before_message(tokens)
        takes_numbers = any(field.is_numeric for field in profile.inputs)
        if not profile.surely_writes and (takes_numbers or not compares(tokens)):
            return constant(True)
        ignored = Bag(profile.purpose_bag.stems | profile.input_bag.stems)
        guard = self._grounder(request, request.tokens[0].start).ground_within(tokens, ignored, self._carried(request))
        if guard is None and compares(tokens) and not takes_numbers:
            return unknown(text_of(tokens))
        return guard or constant(True)


def _before_message(tokens: Tokens) -> Tokens:
    """In "tell the customer that it has shipped", the shipping is news, not a condition."""
    opens = ("that", "about", "it", "its", "their", "saying", "know", "we", "is", "was", "has", "of", ":")
    return tokens[: next((at for at, token in enumerate(tokens) if at and token.low in opens), len(tokens))]
