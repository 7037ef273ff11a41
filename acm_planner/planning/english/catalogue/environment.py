"""What a plan can read before any task has run: the declared parameters and the facts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from acm_planner.planning.english.catalogue.fields import (
    SAME_THING,
    Field,
    accessor,
    affinity,
    schema_fields,
    value_fields,
)
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.words import content_stems
from acm_schemas.documents import JsonSchema
from acm_schemas.expressions import escape

FACTS, PARAMS = "context.facts", "params"
_LONGEST_NAME = 80


@dataclass(frozen=True, slots=True)
class Source:
    """A field of a capability's output, or else of the facts or the parameters."""

    field: Field
    owner: Profile | str
    topic: Mention | None = None
    """The value in the goal that the capability is to be called for, where the goal tells."""


class Environment:
    def __init__(self, facts: Mapping[str, Any], params: Mapping[str, JsonSchema]) -> None:
        self.facts = facts
        stated = [Source(field, FACTS) for field in value_fields(facts) if field.type != "null"]
        self.sources = (*(Source(field, PARAMS) for field in schema_fields(params)), *stated)
        self.values: dict[Source, Any] = {
            source: reduce(getitem, source.field.path, facts) for source in stated if source.field.within is None
        }
        self.meanings: dict[str, tuple[str, ...]] = {
            word: source.field.qualifiers
            for source, value in self.values.items()
            if isinstance(value, str) and len(value) <= _LONGEST_NAME and source.field.sort in ("id", "name")
            for word in content_stems(value)
        }
        """What the words of a fact's value stand for: with `vehicleId: VAN-204`, "the van" is the vehicle."""

    def has(self, wanted: Field | None, owners: Collection[str] = (FACTS, PARAMS)) -> bool:
        """Whether the facts or the parameters, as far as they are among `owners`, give this input."""
        offered = (source.field for source in self.sources if source.owner in owners)
        return wanted is not None and any(affinity(wanted, field) >= SAME_THING for field in offered)

    def template_for(self, given: str | int) -> Any:
        """A reference to the fact that has this very value, or else the value itself."""
        fact = next((s for s, value in self.values.items() if value == given and type(value) is type(given)), None)
        return f"${{{accessor(FACTS, fact.field.path)}}}" if fact else escape(given)

    def holds(self, text: str) -> bool:
        """Whether some fact's value has this text in it."""
        scalars = (value for value in self.values.values() if isinstance(value, str | int | float))
        return any(text.lower() in str(value).lower() for value in scalars)

    def is_value(self, text: str) -> bool:
        """Whether some fact has just this text for its value."""
        return any(isinstance(value, str) and value.lower() == text.lower() for value in self.values.values())
