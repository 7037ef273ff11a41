"""Which value in a request an input is to be found by, as the account to be frozen is by "Maria Lopez"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.operations import Option
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, is_prefix_of
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import word_at
from acm_planner.planning.english.selection.weights import weigh

_LIKELY = 0.5


@dataclass(frozen=True, slots=True)
class NameResolver:
    """`chosen` has each input's likeliest value, taken on its own. The facts have a value for those in `given`."""

    analysis: Analysis
    request: Request
    profile: Profile
    chosen: Mapping[Field, Option]
    given: Sequence[Field]

    def assign(self, fields: Sequence[Field], settled: Mapping[str, Mention]) -> dict[Field, Mention]:
        """The value to look up for those of `fields` that have one. No value stands for two things."""
        lookups = self.analysis.index.lookups
        names = {field: settled[field.name] for field in fields if field.name in settled}
        own = {field: self._own_values(field) for field in fields if field not in names}
        for field, values in own.items():
            if marked := [v for v in values if self._role(field, v) > 0 and v not in names.values()]:
                names[field] = min(marked, key=lambda value: value.first)
        stated = {field: o for field, o in self.chosen.items() if o.mention and o.mention.is_distinct}
        offers = {field: o for field, o in stated.items() if field in fields and self._leads_to(field, o.mention)}
        final = {field: o.mention for field, o in stated.items() if field not in offers and o.chance >= _LIKELY}
        for field in dict.fromkeys([*sorted(offers, key=lambda field: -offers[field].chance), *fields]):
            if field in names or field in final:
                continue
            used = [*filter(None, final.values()), *names.values()]
            offered = offers[field].mention if field in offers else None
            candidates = (
                *(name for other, name in names.items() if lookups.are_of_one_thing(field, other, name.shape)),
                *([offered] if offered and not any(map(offered.overlaps, names.values())) else []),
                *(name for name in own[field] if not any(map(name.overlaps, used))),
            )
            owner = self.analysis.parsed.owner
            if name := min(candidates, key=lambda name: owner(name) is not self.request, default=None):
                names[field] = name
        return names

    def are_in_doubt(self, names: Mapping[Field, Mention]) -> bool:
        """Whether two parties could as well be the other way round."""
        lookups = self.analysis.index.lookups
        return not any(self._role(field, name) for field, name in names.items()) and any(
            name is not theirs and lookups.of(field, name.shape).keys() & lookups.of(other, theirs.shape).keys()
            for (field, name), (other, theirs) in combinations(names.items(), 2)
        )

    def _role(self, field: Field, value: Mention) -> int:
        """1 if a value has this input's role, as in "to Ana" or "Ana as the manager", and -1 if it has the opposite."""
        literals = self.analysis.literals(self.request, self.profile).of(field)
        features = next((literal.features for literal in literals if literal.mention is value), {})
        own = set(field.qualifiers).difference(*(f.qualifiers for f in self.profile.inputs if f is not field))
        parsed = self.analysis.parsed
        if word_at(parsed.tokens, value.last + 1) == "as" and own & set(parsed.neighbours(value)[1][:2]):
            return 1
        return 1 if features.get("side agrees") else -1 if features.get("side differs") else 0

    def _leads_to(self, field: Field, value: Mention | None) -> bool:
        """A code or a quoted word may be the id itself, unless it is labelled as another's: "the buyer of order 7"."""
        lookups = self.analysis.index.lookups.of(field, value.shape) if value else {}
        if value is None or not lookups or value.shape not in ("code", "quote"):
            return bool(lookups)
        if value.shape == "quote":
            return " " in value.text
        label = self.analysis.parsed.neighbours(value)[0][:1]
        keys = [profile.key for profile in lookups if profile.key]
        if is_prefix_of(value.text, field):
            return False
        if any(is_prefix_of(value.text, key) for key in keys):
            return True
        is_own = field.sort == "id" and field.name_bag.share(tuple(label))
        return not is_own and any(word in key.qualifiers for key in keys for word in label)

    def _own_values(self, field: Field) -> list[Mention]:
        """The request's values that could be looked up for this input, the likeliest first."""
        found = [
            (value, literal.features)
            for literal in self.analysis.literals(self.request, self.profile).of(field)
            if (value := literal.mention) and self._is_own(field, value)
            if not literal.features.get("side differs") and self._leads_to(field, value)
            if not (value.shape == "name" and self.profile.bag.share(value.stems)) and self._outranks_link(field, value)
            if field not in self.given or self._outranks_fact(value)
        ]
        return [value for value, _ in sorted(found, key=lambda pair: -weigh("inputs", pair[1]))]

    def _is_own(self, field: Field, value: Mention) -> bool:
        """In "Ana is leaving. Notify her", the name is the request's own, as against a fact."""
        parsed = self.analysis.parsed
        is_antecedent = field in self.given and self.request.points_back and value in parsed.mentions_in(self.request)
        return parsed.owner(value) is self.request or is_antecedent

    def _outranks_fact(self, value: Mention) -> bool:
        """Whether the request is aimed at someone of whom the facts say nothing."""
        tokens = self.analysis.parsed.tokens
        is_aimed = tokens[value.last] in self.request.object or word_at(tokens, value.last + 1) == "'s"
        is_aimed = is_aimed or word_at(tokens, value.first - 1) in ("to", "from", "for", "of") or value.shape != "name"
        is_aimed = is_aimed or self.analysis.parsed.owner(value) is not self.request
        return is_aimed and not self.analysis.known.holds(value.text)

    def _outranks_link(self, field: Field, value: Mention) -> bool:
        """What an earlier step found from other values is another thing's, unless the request points back to it."""
        link = self.chosen.get(field)
        if link is None or link.step is None or link.strength < SAME_THING:
            return True
        earlier = [mention.text for mention in link.step.sources_in_goal]
        is_keyed = bool(earlier) or link.step.profile in self.analysis.index.lookups.of(field, value.shape)
        return is_keyed and (field in self.given or value.text not in earlier) and not self.request.points_back
