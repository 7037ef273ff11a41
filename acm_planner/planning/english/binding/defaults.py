"""The parameter or fact that an input takes, unless the goal plainly means another value."""

from dataclasses import replace
from functools import cache
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.links import reference
from acm_planner.planning.english.binding.operations import Option
from acm_planner.planning.english.catalogue.conversions import conversion
from acm_planner.planning.english.catalogue.environment import PARAMS, Source
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any, stems_of, tokenize, word_at
from acm_planner.planning.english.parsing.words import Bag


class Defaults:
    def __init__(self, analysis: Analysis, request: Request, profile: Profile) -> None:
        self._analysis, self._request, self._profile = analysis, request, profile
        self.of = cache(self._find)

    def read(self, field: Field, source: Source) -> Option | None:
        return reference(field, source.field, str(source.owner), plural=self._request.is_plural)

    def _find(self, field: Field) -> Option | None:
        """The parameter or fact that is the same thing as this input."""
        found = [
            (round(option.strength + 0.2 * (source.owner == PARAMS), 3), option)
            for source in self._analysis.known.sources
            if (option := self.read(field, source)) and option.strength >= SAME_THING
            if option.chance == 1 and conversion(source.field, field) != "dump"
        ]
        found.sort(key=lambda pair: -pair[0])
        if len(found) > 1 and found[0][0] == found[1][0]:
            said = Bag(stems_of(self._request.tokens))
            named = [o for _, o in found if o.source and said.share(o.source.gist + o.source.owner) > 0.5]
            return named[0] if len(named) == 1 else replace(found[0][1], chance=0.5)
        return found[0][1] if found else None

    def settle(self, field: Field, option: Option | None) -> Option | None:
        """The input's parameter or fact, unless `option` outranks it; or else the fact that `option` spells out."""
        known, spelled = self.of(field), self.spelled_by(option)
        if known and option and self.is_outranked(known, option):
            return option
        if option is None or spelled is None or (known and spelled.field is not known.source):
            return known
        named = known or self.read(field, spelled)
        return replace(named, mention=option.mention) if named and named.strength > 0.3 else None

    def is_outranked(self, known: Option, option: Option) -> bool:
        """Whether the goal plainly means another value than the fact of that name. A parameter is never outranked."""
        if known.source is None or is_parameter(known) or known.each or self.spelled_by(option):
            return False
        # "It" is what the goal last named, and "this one" what the facts are about.
        points_back = self._request.points_back and not has_any(self._request.tokens, {"this"})
        if option.step:
            is_last = points_back and option.field.sort == "id" and bool(option.step.sources_in_goal)
            return (option.features["link mentioned"] == 1 or is_last) and option.strength >= known.strength
        mention = option.mention
        if mention and "used alike" in option.features and points_back and mention.is_distinct:
            return True
        if option.features.get("choice nearby") and mention:
            return not option.features.get("side differs")
        facts = self._analysis.known.values.items()
        fact = next((value for source, value in facts if source.field is known.source), "")
        own = self._analysis.parsed.mentions_in(self._request)
        if mention is None or not mention.is_distinct or mention not in own:
            return False
        is_named = _is_labelled(option, mention) or self._is_named(option.field, mention, fact)
        return is_named or _has_form_of(mention, fact, option.field)

    def _is_named(self, field: Field, name: Mention, fact: Any) -> bool:
        """Whether it names the thing that is acted on, and is spelt as the fact is."""
        tokens = self._analysis.parsed.tokens
        is_aimed_at = tokens[name.last] in self._request.object or word_at(tokens, name.first - 1) == "of"
        is_a_name = (name.shape == "name" or name.is_slug) and str(fact).islower() == name.text.islower()
        return is_a_name and field in self._profile.named_inputs and (field.names_its_owner or is_aimed_at)

    def spelled_by(self, option: Option | None) -> Source | None:
        """The fact whose value a literal repeats."""
        if option is None or option.mention is None or isinstance(option.template, bool):
            return None
        facts = self._analysis.known.values.items()
        said = option.mention.text.lower()
        return next((source for source, fact in facts if fact == option.template or str(fact).lower() == said), None)


def is_parameter(known: Option | None) -> bool:
    return known is not None and str(known.template).startswith(f"${{{PARAMS}")


def _is_labelled(option: Option, mention: Mention) -> bool:
    labels = (f"{style} label {side}" for style in ("value", "number") for side in ("left", "right"))
    is_no_id = option.field.sort == "id" and mention.shape in ("name", "email")
    return any(map(option.features.get, labels)) and not is_no_id


def _has_form_of(mention: Mention, fact: Any, field: Field) -> bool:
    if not isinstance(fact, str):
        return field.is_numeric and mention.shape == "number"
    kinds = [token.kind for token in tokenize(fact)]
    if all(kind == "word" for kind in kinds):
        return mention.shape in ("name", "quote") and (field.sort == "place" or bool(field.choices))
    return kinds == [mention.shape] and mention.text[0].isdigit() == fact[0].isdigit()
