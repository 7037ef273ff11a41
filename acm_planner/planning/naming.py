"""Which value in a request an input is to be found by, as the account to be frozen is by "Maria Lopez"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from acm_planner.planning.fields import SAME_THING, Field
from acm_planner.planning.language.mentions import Mention
from acm_planner.planning.language.requests import Request
from acm_planner.planning.problem import Problem
from acm_planner.planning.profiles import Profile
from acm_planner.planning.steps import Option
from acm_planner.planning.weights import weigh

_LIKELY = 0.5


@dataclass(frozen=True, slots=True)
class Naming:
    """`chosen` has each input's likeliest value, taken on its own."""

    problem: Problem
    request: Request
    profile: Profile
    chosen: Mapping[Field, Option]

    def assign(self, fields: Sequence[Field], settled: Mapping[str, Mention]) -> dict[Field, Mention]:
        """The value to look up for those of `fields` that have one. No value stands for two things."""
        names = {field: settled[field.name] for field in fields if field.name in settled}
        stated = {field: o for field, o in self.chosen.items() if o.mention and o.mention.is_distinct}
        offers = {field: o for field, o in stated.items() if field in fields and self._leads_to(field, o.mention)}
        final = {field: o.mention for field, o in stated.items() if field not in offers and o.chance >= _LIKELY}
        for field in dict.fromkeys([*sorted(offers, key=lambda field: -offers[field].chance), *fields]):
            if field in names or field in final:
                continue
            used = [*filter(None, final.values()), *names.values()]
            candidates = (
                *(name for other, name in names.items() if self._are_of_one_thing(field, other, name)),
                *([offers[field].mention] if field in offers else []),
                *(name for name in self._own_values(field) if not any(map(name.overlaps, used))),
            )
            if name := next(filter(None, candidates), None):
                names[field] = name
        return names

    def _are_of_one_thing(self, field: Field, other: Field, name: Mention) -> bool:
        return self.problem.index.lookups.are_of_one_thing(field, other, name.shape)

    def _leads_to(self, field: Field, value: Mention | None) -> bool:
        """A code or a quoted word may be the id itself, unless it is labelled as another's: "the buyer of order 7"."""
        lookups = self.problem.index.lookups.of(field, value.shape) if value else {}
        if value is None or not lookups or value.shape not in ("code", "quote"):
            return bool(lookups)
        if value.shape == "quote":
            return " " in value.text
        label = self.problem.reading.neighbours(value)[0][:1]
        is_own = field.sort == "id" and field.name_bag.share(tuple(label))
        return not is_own and any(p.key and word in p.key.qualifiers for p in lookups for word in label)

    def _own_values(self, field: Field) -> list[Mention]:
        literals = self.problem.literals(self.request, self.profile).of(field)
        return [
            value
            for literal in sorted(literals, key=lambda literal: -weigh("inputs", literal.features))
            if (value := literal.mention) and self.problem.reading.owner(value) is self.request
            if not literal.features.get("side differs") and self._leads_to(field, value)
            if not (value.shape == "name" and self.profile.bag.share(value.stems)) and self._outranks_link(field, value)
        ]

    def _outranks_link(self, field: Field, value: Mention) -> bool:
        """What an earlier step found from other values is another thing's, unless the request points back to it."""
        link = self.chosen.get(field)
        if link is None or link.step is None or link.strength < SAME_THING:
            return True
        earlier = [mention.text for mention in link.step.sources_in_goal]
        is_keyed = bool(earlier) or link.step.profile in self.problem.index.lookups.of(field, value.shape)
        return is_keyed and value.text not in earlier and not self.request.points_back
