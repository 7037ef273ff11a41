"""Which thing a condition is about, in a goal that names several: "refund A-1 if it is late, and A-2 if it is lost"."""

from dataclasses import replace

from acm_planner.planning.english.catalogue.environment import FACTS, PARAMS, Environment, Source
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, affinity
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.lookups import accepts, takes
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Guard, sources_of, unknown, with_sources
from acm_planner.planning.english.parsing.logic import atoms_of
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.predicates import has_finite_verb
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import Tokens, has_any, text_of
from acm_planner.planning.english.parsing.words import FUNCTION_WORDS, PRONOUNS
from acm_planner.planning.english.selection.evidence import Evidence

_SHAPES = ("code", "name", "email", "phone")
_POINTING = PRONOUNS | {"its", "their", "his", "her"}


class Topics:
    def __init__(self, parsed: ParsedGoal, index: Index, evidence: Evidence, known: Environment) -> None:
        self._parsed, self._index, self._evidence, self._known = parsed, index, evidence, known
        tokens = parsed.tokens
        values = [m for m in parsed.mentions if m.shape in _SHAPES and not index.is_term(m.text)]
        values = [m for m in values if tokens[m.first].kind != "number" or self._is_labelled(m)]
        self._values = sorted(values, key=lambda value: value.first)
        self._of_conditions: dict[Profile, list[Mention]] = {}
        # One mention stands for all that have its text, so that equal topics compare equal.
        self._first = {value.text: value for value in reversed(self._values)}

    def _is_labelled(self, number: Mention) -> bool:
        return number.first > 0 and not self._index.subjects.isdisjoint(self._parsed.tokens[number.first - 1].stems)

    def less_topic(self, words: Tokens) -> tuple[Tokens, Mention] | None:
        """A condition without the one value that it names before its verb: "order [A-1] is late"."""
        found = self._within(words)
        if len(found) != 1:
            return None
        first, last = (words.index(self._parsed.tokens[at]) for at in (found[0].first, found[0].last))
        return None if has_finite_verb(words[:first]) else ((*words[:first], *words[last + 1 :]), found[0])

    def fits(self, guard: Guard, value: Mention) -> bool:
        """Whether everything that the guard reads can be read of `value`."""
        owners = [source.owner for source in sources_of(guard)]
        return all(self._opens(o, value) if isinstance(o, Profile) else self._known.holds(value.text) for o in owners)

    def apply(self, guard: Guard, words: Tokens, request: Request) -> Guard:
        """The guard with each output tied to its topic. It is unknown if there could be two."""
        compared = {str(atom.value) for atom in atoms_of(guard)}
        topics: dict[Source, Source] = {}
        for source in (source for atom in atoms_of(guard) if atom.operator != "failed" for source in atom.sources):
            if words and isinstance(source.owner, Profile) and not self._known.has(source.owner.key, [PARAMS]):
                found = {value.text for value in self._candidates(source.owner, words, request, compared)}
                if len(found) > 1 or (found and self._acts_on_a_fact(request, source.owner, min(found), words)):
                    return unknown(text_of(words))
                if found:
                    topics[source] = replace(source, topic=self._first[found.pop()])
        return with_sources(guard, lambda source: topics.get(source, source))

    def _candidates(self, reader: Profile, words: Tokens, request: Request, compared: set[str]) -> list[Mention]:
        inside = [v for v in self._within(words) if v.text not in compared and self._opens(reader, v)]
        if inside := [v for v in inside if self._parsed.owner(v) is None or self._is_subject(v, reader)]:
            self._of_conditions.setdefault(reader, []).extend(inside)
            return inside[:1] if self._parsed.owner(inside[0]) else inside
        subjects = [value for value in self._values if self._is_subject(value, reader)]
        spoken_of = sorted([*subjects, *self._of_conditions.get(reader, ())], key=lambda value: value.first)
        earlier = [value for value in spoken_of if self._parsed.tokens[value.first].start < words[0].start]
        own = [value for value in subjects if self._parsed.owner(value) is request]
        if own and (own[0] in earlier or not earlier):
            return own[:1]
        return earlier[-1:] + ([] if has_any(words, _POINTING) else own[:1])

    def _within(self, words: Tokens) -> list[Mention]:
        tokens = self._parsed.tokens
        found = [value for value in self._values if tokens[value.first] in words and tokens[value.last] in words]
        return [v for v in found if not any(o.overlaps(v) and o.last - o.first > v.last - v.first for o in found)]

    def _opens(self, reader: Profile, value: Mention) -> bool:
        key = reader.key
        if key is None or (value.shape == "name" and reader.bag.share(value.stems)):
            return False
        if value.shape == "name" and (not self._is_like_the_facts(key, value) or value.text.lower() in FUNCTION_WORDS):
            return False
        return accepts(key, value) or bool(self._index.lookups.of(key, value.shape))

    def _is_like_the_facts(self, key: Field, name: Mention) -> bool:
        """Where the facts' service is cart-api, "Datadog" is not the name of another."""
        facts = (value for source, value in self._known.values.items() if affinity(key, source.field) >= SAME_THING)
        return key.sort == "id" or all(str(fact).islower() == name.text.islower() for fact in facts)

    def _is_subject(self, value: Mention, reader: Profile) -> bool:
        """Whether its own request acts on the kind of thing that `reader` reads."""
        owner, key = self._parsed.owner(value), reader.key
        if owner is None or owner.negated or key is None or not self._opens(reader, value):
            return False
        for match in self._evidence.options(owner)[:1]:
            needed = [field for field in match.profile.inputs if field.is_needed]
            lookups = self._index.lookups
            alike = [f for f in needed if affinity(f, key) >= SAME_THING or reader in lookups.of(f, value.shape)]
            rivals = [f for f in needed if f not in alike and takes(f, value.shape)]
            label = self._parsed.neighbours(value)[0][:1]
            is_labelled = any(word in key.qualifiers for word in label)
            is_another = any(word in self._index.subjects and word not in reader.bag for word in label)
            return match.profile is reader or is_labelled or (bool(alike) and not rivals and not is_another)
        return False

    def _acts_on_a_fact(self, request: Request, reader: Profile, topic: str, words: Tokens) -> bool:
        """Whether "refund the order" would take the facts' order, while its condition is read of one named earlier."""
        if self._known.holds(topic) or self._within(words) or self._within(request.tokens) or request.points_back:
            return False
        needs = (field for match in self._evidence.options(request)[:1] for field in match.profile.inputs)
        key = reader.key
        return self._known.has(key, [FACTS]) and any(key and affinity(field, key) >= SAME_THING for field in needs)
