"""What a request may take over from the rest of the goal, from earlier steps and from the facts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, affinity
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any


@dataclass(frozen=True, slots=True)
class Scope:
    parsed: ParsedGoal
    request: Request
    profile: Profile

    def is_displaced(self, field: Field, value: Mention) -> bool:
        """In "look up order A-1 and refund order A-2", the refund has no use for the other request's value."""
        own = self.parsed.mentions_in(self.request)
        if not value.is_distinct or value in own:
            return False
        rivals = [one for one in self._rivals(value) if self.parsed.owner(one) is self.request]
        peers = [f for f in self.profile.inputs if f.type == field.type and f.sort in (field.sort, "other")]
        return len(rivals) >= len(peers) > 0

    def is_doubtful(self, value: Mention, *, is_id: bool) -> bool:
        """Whether a value from outside the request is another action's amount, or one of several that "it" could be."""
        owner = self.parsed.owner(value)
        if any(one.text == value.text and self.parsed.owner(one) is self.request for one in self.parsed.mentions):
            return False
        if value.shape == "number" and not is_id:
            return owner is not None and owner.mood == "command" and not self._refers_back
        start = self.request.tokens[0].start
        earlier = (one for one in self.parsed.mentions if self.parsed.tokens[one.first].start < start)
        return value.is_distinct and any(
            one.text not in value.text and not one.overlaps(value)
            for one in earlier
            if self.parsed.are_alike(one, value) or (is_id and {one.shape, value.shape} <= {"name", "email"})
        )

    def is_about_another(self, earlier: Operation, values: Mapping[Field, Any]) -> bool:
        """Whether an earlier read was of another thing than this step's: its amount is then not the one to pay."""
        key = earlier.profile.key
        own = shared_input(earlier.profile, values)
        if key is None or own is None or key.name not in earlier.input or self._refers_back:
            return False
        return bool(earlier.input[key.name] != values[own]) and "${outputs" not in str(earlier.input[key.name])

    @property
    def _refers_back(self) -> bool:
        return self.request.points_back or has_any(self.request.tokens, {"same"})

    def _rivals(self, value: Mention) -> list[Mention]:
        return [one for one in self.parsed.mentions if one.text != value.text and self.parsed.are_alike(one, value)]


def shared_input(read: Profile, values: Mapping[Field, Any]) -> Field | None:
    """The one input among `values` that names the thing which `read` is called for."""
    key = read.key
    if key is None or not key.qualifiers or (key.sort != "id" and key not in read.named_inputs):
        return None
    same = [field for field in values if field.type == key.type and affinity(field, key) >= SAME_THING]
    return same[0] if len(same) == 1 and set(same[0].qualifiers) <= set(key.gist) else None
