"""Sharing out the likeliest values among the inputs of one step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from acm_planner.planning.english.binding.links import absence_features
from acm_planner.planning.english.binding.operations import Option
from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.selection.weights import weigh
from acm_schemas.values import SchemaValidator, schema_faults

_CONSTRAINTS = frozenset(
    {"pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems"}
    | {"maxItems", "items", "required", "multipleOf", "uniqueItems", "prefixItems"}
)


def choose(options: Mapping[Field, Sequence[Option]], profile: Profile) -> dict[Field, Option]:
    """The likeliest value first. No stretch of the goal and no output is given to two inputs."""
    odds = {field: [(weigh("inputs", one.features), one) for one in found] for field, found in options.items()}
    chosen: dict[Field, Option] = {}
    while best := [option for field, scored in odds.items() if (option := _likeliest(field, scored, profile))]:
        option = max(best, key=lambda option: option.chance)
        del odds[option.field]
        if not _is_valid(option):
            continue
        chosen[option.field] = option
        odds = {field: [pair for pair in scored if not _clash(pair[1], option)] for field, scored in odds.items()}
    return chosen


def _likeliest(field: Field, scored: Sequence[tuple[float, Option]], profile: Profile) -> Option | None:
    if not scored:
        return None
    top, best = max(scored, key=lambda pair: pair[0])
    absent = math.exp(min(50, weigh("inputs", absence_features(field, profile)) - top))
    total = sum(math.exp(score - top) for score, _ in scored) + absent
    alike = sum(math.exp(score - top) for score, option in scored if option.template == best.template)
    return replace(best, chance=min(best.chance, alike / total))


def _clash(one: Option, other: Option) -> bool:
    if one.mention and other.mention:
        return one.mention.overlaps(other.mention)
    return is_same_output(one, other)


def is_same_output(one: Option, other: Option) -> bool:
    is_one_value = one.step is not None or (one.source is not None and one.field.sort == "id")
    return is_one_value and (one.step, one.source) == (other.step, other.source)


def _is_valid(option: Option) -> bool:
    schema = option.field.schema
    if option.step or _CONSTRAINTS.isdisjoint(schema):
        return True
    is_unusable = "$ref" in str(schema) or bool(schema_faults(dict(schema)))
    return is_unusable or not SchemaValidator(dict(schema)).faults(option.template)
