"""One request that is several calls: "the weather in Oslo and Lima", "pay $10 on A-1 and $25 on A-2"."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.catalogue.environment import Source
from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.selection.literals import Literal
from acm_schemas.expressions import escape


@dataclass(frozen=True, slots=True)
class Repeat:
    """The `first` step again, with other values for some of its inputs."""

    first: Operation
    values: dict[str, Literal]

    def start(self, step: Operation) -> dict[str, Mention]:
        """Give `step` its values. Returns those that must be looked up, as the first step's were."""
        step.mentions = {name: one.mention for name, one in self.values.items() if one.mention}
        looked_up = {name: m for name, m in step.mentions.items() if "${outputs" in str(self.first.input[name])}
        step.input = {name: escape(one.value) for name, one in self.values.items() if name not in looked_up}
        return looked_up

    def source(self, source: Source) -> Source:
        """A condition on the first step's value is one on this step's."""
        for name, literal in self.values.items():
            if source.topic and source.topic.text == self.first.mentions[name].text:
                return replace(source, topic=literal.mention)
        return source


def repeats_of(step: Operation, request: Request, analysis: Analysis) -> list[Repeat]:
    fields = {field.name: field for field in step.profile.inputs if field.type != "array"}
    taken = {fields[name]: mention for name, mention in step.mentions.items() if name in fields}
    found = list(_parallels(step, request, taken, analysis)) or _list_items(step, request, taken, analysis)
    return [Repeat(step, values) for values in found]


def _parallels(
    step: Operation, request: Request, taken: dict[Field, Mention], analysis: Analysis
) -> Iterator[dict[str, Literal]]:
    """Each stretch after an "and" that gives two or more of the same inputs their values again."""
    tokens = analysis.parsed.tokens
    own = sorted((f for f, m in taken.items() if tokens[m.first] in request.tokens), key=lambda f: taken[f].first)
    if len(own) < 2 or not step.profile.is_declared:
        return
    start, end = taken[own[-1]].last, tokens.index(request.tokens[-1]) + 1
    joints = [at for at in range(start, end) if tokens[at].low in ("and", ",")]
    for low, high in pairwise([*joints, end]):
        values: dict[str, Literal] = {}
        for field in own:
            for literal in analysis.literals(request, step.profile).of(field):
                mention = literal.mention
                if mention and mention.shape == taken[field].shape and low < mention.first and mention.last < high:
                    is_free = not any(one.mention and one.mention.overlaps(mention) for one in values.values())
                    if is_free and (mention.is_distinct or field.choices):
                        values.setdefault(field.name, literal)
        if len(values) > 1:
            step.guessed = [name for name in step.guessed if name not in values]
            yield values


def _list_items(
    step: Operation, request: Request, taken: dict[Field, Mention], analysis: Analysis
) -> list[dict[str, Literal]]:
    """The rest of a list whose first item an input took."""
    parsed, profile = analysis.parsed, step.profile
    lists = [row for row in parsed.mentions_in(request) if row.items and parsed.owner(row) is request]
    for field, first in taken.items():
        # With other inputs like it, the rest of the list may be meant for those.
        alike = sum(f.is_numeric == field.is_numeric and f.is_needed for f in profile.inputs)
        is_unclear = not profile.is_declared and (alike > 1 or field.is_numeric or first.shape == "quote")
        for row in lists if (first.is_distinct or (field.choices and profile.is_declared)) and not is_unclear else ():
            rest = _rest_of(row, first, parsed)
            if rest and not any(one.overlaps(used) for one in rest for used in step.mentions.values()):
                if first.shape != "name" or not analysis.index.lookups.of(field, first.shape):
                    step.guessed = [other for other in step.guessed if other != field.name]
                literals = analysis.literals(request, profile).of(field)
                return [{field.name: literal} for literal in literals if literal.mention in rest]
    return []


def _rest_of(row: Mention, first: Mention, parsed: ParsedGoal) -> list[Mention]:
    alike = [m for m in parsed.mentions if m.shape == first.shape and m.overlaps(row)]
    values = [next((m for m in reversed(alike) if m.last == item.last), None) for item in row.items]
    joint = parsed.tokens[row.items[-1].first - 1].low
    is_one_place = joint == "," and len(values) == 2 and first.shape == "name"  # "Portland, Maine"
    if first not in values or None in values or joint == "or" or is_one_place:
        return []
    return [value for value in values if value is not None and value is not first]
