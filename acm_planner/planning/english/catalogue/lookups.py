"""The reads that lead from a value in the goal, such as a name, to the id or address that a capability needs."""

import re
from collections.abc import Callable, Iterable

from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, affinity
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.verbs import senses

_HOPS = 2
_WHOLE_NUMBER = re.compile(r"#?[0-9]{1,15}")
_FOUND_BY_LOOKUP = ("id", "email", "phone")


class Lookups:
    def __init__(self, producers: Callable[[Iterable[str]], list[Profile]]) -> None:
        self._producers = producers
        self._found: dict[tuple[Field, str, int], dict[Profile, Field]] = {}

    def of(self, wanted: Field, shape: str, hops: int = _HOPS) -> dict[Profile, Field]:
        """Each read that starts from a mention of this shape, or is fed by one that does, with its output to use."""
        if wanted.sort not in _FOUND_BY_LOOKUP or wanted.sort == shape or not hops:
            return {}
        if (wanted, shape, hops) not in self._found:
            self._found[wanted, shape, hops] = {
                profile: offered
                for profile in self._producers(wanted.gist)
                if (key := profile.key) and "look" in senses(profile.verb) and affinity(wanted, key) < 1
                if (offered := _best_offer(wanted, profile)) and (takes(key, shape) or self.of(key, shape, hops - 1))
            }
        return self._found[wanted, shape, hops]

    def are_of_one_thing(self, one: Field, other: Field, shape: str) -> bool:
        """Whether one lookup gives both, as it does originStationId and originZoneId, but not destinationStationId."""
        ours, theirs = self.of(one, shape), self.of(other, shape)
        return any(
            ours[profile] is not theirs[profile] and _role(one, ours[profile]) == _role(other, theirs[profile])
            for profile in ours.keys() & theirs.keys()
        )


def takes(key: Field, shape: str) -> bool:
    """Whether a mention of this shape can be given to a read's key as it stands."""
    if key.type != "string" or key.choices:
        return key.type == "integer" and key.sort == "id" and shape == "code"
    if shape in ("name", "quote"):
        return key.sort in ("text", "name", "place", "other")
    if shape == "code":
        return key.sort == "id" or key.names_its_owner
    return shape in ("email", "phone") and key.sort in (shape, "text")


def accepts(key: Field, value: Mention) -> bool:
    if key.is_numeric and not _WHOLE_NUMBER.fullmatch(value.text):
        return False
    return takes(key, value.shape) or (value.is_slug and takes(key, "name"))


def _best_offer(wanted: Field, profile: Profile) -> Field | None:
    alike = (offered for offered in profile.first_outputs if offered.sort == wanted.sort)
    best = max(alike, key=lambda offered: affinity(wanted, offered), default=None)
    return best if best and affinity(wanted, best) >= SAME_THING else None


def _role(wanted: Field, offered: Field) -> set[str]:
    return set(wanted.stems) - set(offered.gist)
