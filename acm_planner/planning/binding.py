"""Choosing a value for each input of one step: a parameter, a fact, an earlier output or the goal's own words."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from acm_planner.planning.checks import Source, implies
from acm_planner.planning.fields import Field, accessor, affinity
from acm_planner.planning.known import PARAMS
from acm_planner.planning.language.mentions import Mention
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.tokens import stems_of
from acm_planner.planning.language.words import Bag
from acm_planner.planning.links import absence_features, conversion, link_features
from acm_planner.planning.problem import Problem
from acm_planner.planning.steps import Step
from acm_planner.planning.weights import Features, weigh
from acm_schemas.expressions import escape
from acm_schemas.values import SchemaValidator

SAME_THING = 0.68
"""The affinity from which two fields are taken to mean the same."""
_SURE = 0.6
_WORTH_A_GUESS = 0.14
_WORTH_A_GUESS_IN_A_WRITE = 0.35
_WORTH_AN_OPTIONAL = 0.35
_CONSTRAINTS = frozenset(
    {"pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems"}
    | {"maxItems", "items", "required", "multipleOf", "uniqueItems", "prefixItems"}
)


@dataclass(frozen=True, slots=True)
class Option:
    field: Field
    template: Any
    features: Features
    chance: float = 1.0
    mention: Mention | None = None
    step: Step | None = None
    source: Field | None = None
    strength: float = 0.0
    """The affinity of `source`."""
    each: str | None = None
    """The list that the step must then run over."""


Supplier = Callable[[Field], Option | None]
"""Adds a step that gives an input's value, if the catalogue has one."""


class Binder:
    def __init__(self, problem: Problem, step: Step, request: Request, earlier: Sequence[Step]) -> None:
        self._problem, self._step, self._request, self._earlier = problem, step, request, earlier
        self._literals = problem.literals(request, step.profile)
        self._over_each = request.is_plural

    def bind(self, supply: Supplier) -> None:
        step = self._step
        fields = [field for field in step.profile.inputs if field.name not in step.input]
        leaves = [leaf for field in fields for leaf in self._parts(field)]
        chosen = self._choose(leaves)
        for leaf in leaves:
            option = self._settle(leaf, chosen.get(leaf), supply)
            if option and (option.each is None or step.for_each in (None, option.each)):
                self._take(option)
        for field in fields:
            needed = (child for child in field.children if child.is_needed)
            if not field.is_needed and field.name in step.input and self._parts(field) != [field]:
                if any(child.name not in step.input[field.name] for child in needed):
                    del step.input[field.name]
        step.input = {field.name: step.input[field.name] for field in step.profile.inputs if field.name in step.input}

    def _parts(self, field: Field) -> list[Field]:
        """An object is filled part by part, unless something gives it whole."""
        if (
            not field.children
            or self._known(field)
            or any(o.strength >= SAME_THING or o.mention for o in self.options(field))
        ):
            return [field]
        return list(field.children)

    def _take(self, option: Option) -> None:
        step, (*parents, name) = self._step, option.field.path
        target = step.input.setdefault(parents[0], {}) if parents else step.input
        target[name] = option.template
        step.for_each = option.each or step.for_each
        if option.step and option.step not in step.needs:
            step.needs.append(option.step)
        if option.mention:
            step.mentions[option.field.name] = option.mention
        if option.chance < _SURE:
            step.guessed.append(option.field.path[0])

    def options(self, field: Field) -> Iterator[Option]:
        """Every link and literal that an input could take."""
        taken = [(name, m) for step in self._earlier for name, m in step.mentions.items()]
        for literal in self._literals.of(field):
            features = literal.features
            if uses := [name for name, mention in taken if mention is literal.mention]:
                features = features | {"used alike" if field.name in uses else "used before": 1}
            elif literal.mention and any(literal.mention.overlaps(mention) for _, mention in taken):
                features = features | {"overlaps one used": 1}
            yield Option(field, escape(literal.value), features, mention=literal.mention)
        served = [step for step in self._earlier if step.request]
        for step in self._earlier[-12:]:
            distance = len(served) - 1 - served.index(step) if step in served else 1
            for offered in step.profile.outputs[:60]:
                if link := self.link(field, step, offered):
                    features = link_features(field, offered, step.profile, self._step.profile, self._request, distance)
                    yield replace(link, features=features)

    def link(self, field: Field, step: Step, offered: Field) -> Option | None:
        option = self._reference(field, offered, f"outputs.{step.id}", repeated=step.for_each is not None)
        return option and replace(option, step=step)

    def _reference(self, field: Field, offered: Field, root: str, *, repeated: bool = False) -> Option | None:
        form = conversion(offered, field)
        if form is None or (repeated and offered.within is not None):
            return None
        listed = root if repeated else accessor(root, offered.within) if offered.within is not None else None
        each, chance = None, 1.0
        if listed is None:
            expression = accessor(root, offered.path)
        elif form == "listed":
            if not offered.path and not repeated:
                return None
            expression, form = f"{listed}.map(item => {accessor('item', offered.path)})", "same"
        elif self._over_each or repeated:
            expression, each = accessor("item", offered.path), f"${{{listed}}}"
        else:
            expression, chance = accessor(listed, (0, *offered.path)), 0.5
        # A template that is not the whole string renders as text.
        template = {"text": f"${{{expression}}}${{''}}", "dump": f"${{{expression}}}${{''}}"}.get(
            form, f"${{{expression}}}"
        )
        value = [template] if form == "listed" else template
        return Option(field, value, {}, chance, source=offered, strength=affinity(field, offered), each=each)

    def _choose(self, fields: Sequence[Field]) -> dict[Field, Option]:
        """The likeliest value first. No stretch of the goal and no output is given to two inputs."""
        odds = {
            field: [(weigh("inputs", o.features), o) for o in self.options(field) if self._is_usable(o)]
            for field in fields
        }
        chosen: dict[Field, Option] = {}
        while best := [option for field, scored in odds.items() if (option := _likeliest(field, scored))]:
            option = max(best, key=lambda option: option.chance)
            del odds[option.field]
            if not _is_valid(option):
                continue
            chosen[option.field] = option
            odds = {field: [pair for pair in scored if not _clash(pair[1], option)] for field, scored in odds.items()}
        return chosen

    def _is_usable(self, option: Option) -> bool:
        """An output may be read only where its step is sure to have run, and never from an unasked one on a whim."""
        if option.step is None:
            return True
        plain = option.strength >= SAME_THING
        in_reach = implies(self._step.guard, option.step.guard)
        is_key = option.field.sort == "id" and self._step.profile.is_declared and not option.features["link mentioned"]
        if self._step.request is None or option.step.request is None or (is_key and not plain):
            return plain and in_reach
        failed = option.step in self._step.after_failure_of
        return not failed and (in_reach or (plain and option.field.is_needed and not self._known(option.field)))

    def _known(self, field: Field) -> Option | None:
        """The parameter or fact that is the same thing as this input."""
        found = [
            (round(option.strength + 0.2 * (source.owner == PARAMS), 3), option)
            for source in self._problem.known.sources
            if (option := self._reference(field, source.field, str(source.owner))) and option.strength >= SAME_THING
            if option.chance == 1 and conversion(source.field, field) != "dump"
        ]
        found.sort(key=lambda pair: -pair[0])
        if len(found) > 1 and found[0][0] == found[1][0]:
            said = Bag(stems_of(self._request.tokens))
            named = [
                option
                for _, option in found
                if option.source and said.share(option.source.gist + option.source.owner) > 0.5
            ]
            return named[0] if len(named) == 1 else replace(found[0][1], chance=0.5)
        return found[0][1] if found else None

    def _settle(self, field: Field, option: Option | None, supply: Supplier) -> Option | None:
        """Weigh the likeliest link or literal against what is known beforehand and what another step could give."""
        known = self._known(field)
        fact = self._fact_spelled(option)
        stated = option is not None and option.mention is not None and option.mention.is_distinct
        in_request = (
            stated and option is not None and option.mention in self._problem.reading.mentions_in(self._request)
        )
        if option and known and not str(known.template).startswith(f"${{{PARAMS}"):
            overrides = in_request and fact is None and option.chance >= _SURE and self._is_like(option, known)
            fresher = (
                option.step is not None and option.features["link mentioned"] == 1 and option.strength >= SAME_THING
            )
            if overrides or (fresher and option.strength >= known.strength):
                return option
        if known:
            return replace(known, mention=option.mention if option and in_request else None)
        if option and fact:
            named = self._reference(field, fact.field, str(fact.owner))
            if named and named.strength > 0.3:
                return replace(named, mention=option.mention)
        if option and option.strength >= SAME_THING and (field.is_needed or option.chance >= _WORTH_AN_OPTIONAL):
            return replace(option, chance=max(option.chance, _SURE)) if "[0]" not in str(option.template) else option
        trusted = option is not None and not fact and option.chance >= (0.5 if stated else 0.75)
        if field.is_needed and not trusted and (supplied := supply(field)):
            return supplied
        least = _WORTH_A_GUESS_IN_A_WRITE if self._step.profile.surely_writes else _WORTH_A_GUESS
        if option is None or option.chance < (least if field.is_needed else _WORTH_AN_OPTIONAL):
            return None
        vague = (
            option.mention is not None
            and not stated
            and field.sort in ("id", "email", "url", "phone")
            and not field.choices
        )
        return None if vague else option

    def _fact_spelled(self, option: Option | None) -> Source | None:
        """The fact whose value a literal repeats."""
        if option is None or option.mention is None or isinstance(option.template, bool):
            return None
        facts = self._problem.known.values.items()
        return next(
            (s for s, v in facts if v == option.template or str(v).lower() == option.mention.text.lower()), None
        )

    @staticmethod
    def _is_like(option: Option, known: Option) -> bool:
        """Whether the goal's value is plainly one for this input, so that it outranks a fact."""
        shape = option.mention.shape if option.mention else ""
        labelled = any(" label " in name and " other " not in name and value for name, value in option.features.items())
        is_count = shape == "code" and str(option.template).isdigit()
        return labelled or (shape not in ("name", "number") and not is_count) or option.field.sort == "place"


def _likeliest(field: Field, scored: Sequence[tuple[float, Option]]) -> Option | None:
    if not scored:
        return None
    top, best = max(scored, key=lambda pair: pair[0])
    total = sum(math.exp(score - top) for score, _ in scored) + math.exp(
        min(50, weigh("inputs", absence_features(field)) - top)
    )
    alike = sum(math.exp(score - top) for score, option in scored if option.template == best.template)
    return replace(best, chance=min(best.chance, alike / total))


def _clash(one: Option, other: Option) -> bool:
    if one.mention and other.mention:
        return one.mention.overlaps(other.mention)
    return one.step is not None and (one.step, one.source) == (other.step, other.source)


def _is_valid(option: Option) -> bool:
    schema = option.field.schema
    if option.step or _CONSTRAINTS.isdisjoint(schema):
        return True
    return "$ref" in str(schema) or not SchemaValidator(dict(schema)).faults(option.template)
