"""The guard that the goal's words put on a capability serving a request."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from acm_planner.planning.english.catalogue.environment import Environment, Source
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.grounding import Grounder, unknown_parts
from acm_planner.planning.english.conditions.guards import (
    Atom,
    Guard,
    at_most,
    implies,
    simplify,
    to_expression,
    unknown,
)
from acm_planner.planning.english.conditions.topics import Topics
from acm_planner.planning.english.parsing.comparisons import compares
from acm_planner.planning.english.parsing.logic import (
    Is,
    all_of,
    atoms_of,
    constant,
    is_constant,
    leaves,
    negate,
    rewrite,
)
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import ALWAYS, Condition, Request
from acm_planner.planning.english.parsing.tokens import Tokens, has_any
from acm_planner.planning.english.parsing.verbs import tells
from acm_planner.planning.english.parsing.words import Bag
from acm_planner.planning.english.selection.evidence import Evidence
from acm_schemas.expressions import parse

_TRUE: Guard = constant(True)
_NEWS = frozenset({"that", "about", "it", "its", "their", "saying", "know", "we", "is", "was", "has", "of", ":"})


class Conditions:
    def __init__(self, parsed: ParsedGoal, index: Index, evidence: Evidence, known: Environment) -> None:
        self._requests, self._index, self._evidence, self._known = parsed.requests, index, evidence, known
        self._grounded: dict[Condition, Guard | None] = {}
        self._topics = Topics(parsed, index, evidence, known)
        self.guard = cache(self._guard)
        self.bans = cache(self._bans)
        self._stated = cache(self._stated_for)

    def _guard(self, request: Request, profile: Profile) -> Guard:
        stated = self._stated(request, profile)
        bans = (self.premise(ban) for ban in self.bans(profile) if ban.premise != ALWAYS)
        excluded = [*bans, *self._taken_cases(request, profile, stated)]
        return simplify(all_of(stated, *map(negate, excluded)))

    def _bans(self, profile: Profile) -> list[Request]:
        """The negated requests that speak of this capability."""
        return [request for request in self._requests if request.negated and profile in self.ruled_out(request)]

    def ruled_out(self, request: Request) -> list[Profile]:
        options = self._evidence.options(request)
        plain = [m.profile for m in options if m.profile.writes and (m.sure or m.profile.surely_writes)]
        return plain or [match.profile for match in options[:1] if match.score > 0]

    def is_ruled_out(self, guard: Guard) -> bool:
        """Whether the facts alone, to which a plan is bound, make it false."""
        return is_constant(rewrite(at_most(guard), self._by_facts), False)

    def _by_facts(self, part: Is[Atom]) -> Guard:
        if not all(source in self._known.values for source in part.leaf.sources):
            return part
        scope: Mapping[str, Any] = {"facts": self._known.facts}
        return constant(parse(to_expression(part, lambda _: "facts")).test(scope))

    def _before(self, request: Request) -> Iterator[tuple[Request, Profile]]:
        """The last few requests, nearest first, each with the capability likeliest to serve it."""
        for earlier in reversed(self._requests[max(0, request.index - 6) : request.index]):
            if not earlier.negated:
                yield from ((earlier, best.profile) for best in self._evidence.options(earlier)[:1] if best.score > 0)

    def _taken_cases(self, request: Request, profile: Profile, stated: Guard) -> Iterator[Guard]:
        """Earlier cases that have had their action: the same write, or a higher rung of one ladder of thresholds."""
        if stated == _TRUE or not profile.writes or unknown_parts(stated):
            return
        again = has_any(request.tokens, {"again"})
        for earlier, other in self._before(request):
            case = self._stated(earlier, other)
            if not other.writes or case in (_TRUE, stated) or unknown_parts(case):
                continue
            spells_facts = all(map(self._known.holds, request.values ^ earlier.values))
            is_same = other is profile and not again and (request.values <= earlier.values or spells_facts)
            is_rung = all(atom.operator in (">", ">=") for atom in (*atoms_of(case), *atoms_of(stated)))
            if is_same or (is_rung and implies(case, stated) and not request.adds and not earlier.adds):
                yield case

    def _stated_for(self, request: Request, profile: Profile) -> Guard:
        if profile.seems_to_read:
            return self.premise(request)
        return all_of(self.premise(request), self._own(request, profile))

    def guard_in_words(self, request: Request, profile: Profile) -> Guard:
        """The part of its guard that comes of the request's own words, with no "if"."""
        parts = (part for part in leaves(request.premise) if part.leaf.embedded and part.holds)
        embedded = (self.meaning(part.leaf, request) for part in parts)
        return all_of(*filter(None, embedded), _TRUE if profile.seems_to_read else self._own(request, profile))

    def meaning(self, condition: Condition, request: Request) -> Guard | None:
        """None for an implied condition that no data speaks of."""
        if condition not in self._grounded:
            self._grounded[condition] = self._ground(condition, request)
        return self._grounded[condition]

    def premise(self, request: Request) -> Guard:
        def ground(part: Is[Condition]) -> Guard:
            guard = self.meaning(part.leaf, request)
            return _TRUE if guard is None else guard if part.holds else negate(guard)

        return rewrite(request.premise, ground)

    def _ground(self, condition: Condition, request: Request) -> Guard | None:
        grounder = self._grounder(request, condition.tokens[0].start if condition.tokens else 0)
        if not condition.embedded:
            carried = self._carried(request)
            guard = grounder.ground(condition.tokens, carried)
            if unknown_parts(guard) and (shorter := self._topics.less_topic(condition.tokens)):
                second = grounder.ground(shorter[0], carried)
                guard = second if not unknown_parts(second) and self._topics.fits(second, shorter[1]) else guard
            if condition.implied and unknown_parts(guard):
                return None
            guard = self._topics.apply(guard, condition.tokens, request)
            is_stale = condition.is_of_a_change and self._was_acted_on(guard, condition.tokens, request)
            return unknown(condition.text) if is_stale else guard
        hosts = (host for host in self._requests if host.tokens[0] in condition.tokens)
        actions = (best.profile for host in hosts for best in self._evidence.options(host)[:1])
        ignored = Bag(word for profile in actions if profile.writes for word in profile.name_bag.stems)
        guard = grounder.ground_within(condition.tokens, ignored, None) or unknown(condition.text)
        return self._topics.apply(guard, condition.tokens, request)

    def _was_acted_on(self, guard: Guard, words: Tokens, request: Request) -> bool:
        """In "restart it if it is down, and page us if it is still down", one read cannot answer both."""
        cases = (
            self._stated(earlier, profile)
            for earlier, profile in self._before(request)
            if profile.surely_writes
            if all(one.tokens[0].start < words[0].start for one in atoms_of(earlier.premise) if one.tokens)
            if earlier.tokens[0].start < words[0].start
        )
        is_still = has_any(words, {"still", "again"})
        return any(case != _TRUE and implies(guard if is_still else negate(guard), case) for case in cases)

    def _carried(self, request: Request) -> Source | None:
        """What the last condition before it is about."""
        found = (atoms_of(self._stated(earlier, profile)) for earlier, profile in self._before(request))
        source = next((atoms[-1].source for atoms in found if atoms), None)
        return source and replace(source, topic=None)

    def _grounder(self, request: Request, before: int) -> Grounder:
        recent = [profile for earlier, profile in self._before(request) if earlier.tokens[0].start <= before]
        return Grounder(self._index, self._known, recent[::-1], of_items=request.is_plural)

    def _own(self, request: Request, profile: Profile) -> Guard:
        """A write's words may narrow it with no "if": "refund orders under $50"."""
        if any(part.leaf.embedded and part.holds for part in leaves(request.premise)):
            return _TRUE
        tokens = tuple(token for token in request.tokens[bool(request.verb) :] if token.kind != "quote")
        if tells(profile.verb) and request.verb:
            # In "tell them that it has shipped", the shipping is news, not a condition.
            tokens = tokens[: next((at for at, token in enumerate(tokens) if at and token.low in _NEWS), len(tokens))]
        has_threshold = compares(tokens) and not any(field.is_numeric for field in profile.inputs)
        if not profile.surely_writes and not has_threshold:
            return _TRUE
        ignored = Bag(profile.purpose_bag.stems | profile.input_bag.stems)
        guard = self._grounder(request, request.tokens[0].start).ground_within(tokens, ignored, self._carried(request))
        return self._topics.apply(guard or _TRUE, tokens, request)
