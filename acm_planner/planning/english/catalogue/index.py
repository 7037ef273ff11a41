"""A catalogue made ready for planning. Building one is the only work that grows with the catalogue's size."""

import marshal
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import nsmallest
from pathlib import Path
from threading import Lock
from typing import Any

from acm_planner.planning.english.catalogue.lookups import Lookups
from acm_planner.planning.english.catalogue.profiles import Profile, namespaces
from acm_planner.planning.english.parsing.predicates import Verbs
from acm_planner.planning.english.parsing.words import stem, stem_set
from acm_schemas.documents import Capability, Catalogue
from acm_schemas.reading import as_catalogue

_KEPT_INDEXES = 8
_VAGUE = stem_set("based specific specified given provided various different particular certain details information")
_RELATED = 24
_COMMON = 150
"""How many capabilities make a catalogue large, or a word common."""


class Index:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.contracts = {contract.name: contract for contract in catalogue.capabilities}
        # By name, so that the order of a catalogue does not decide a tie.
        spaces = namespaces(catalogue.capabilities)
        self.profiles = {name: Profile(self.contracts[name], spaces.get(name, "")) for name in sorted(self.contracts)}
        self.verbs = Verbs(frozenset(verb for profile in self.profiles.values() for verb in profile.own_verbs))
        self.subjects = frozenset(word for profile in self.profiles.values() for word in profile.subjects)
        named = [(profile, field) for profile in self.profiles.values() for field in profile.named_inputs]
        self.takes_slugs = bool(named)
        self.labels = frozenset(field.qualifiers[-1] for _, field in named if field.names_its_owner)
        self.naming_verbs = frozenset(verb for p, field in named if field.names_its_owner for verb in p.own_verbs)
        self.has_reads = not all(profile.writes for profile in self.profiles.values())
        self.requirements = [text for profile in self.profiles.values() for text in profile.contract.requires]
        spread = Counter(word for profile in self.profiles.values() for word in profile.purpose_bag.stems)
        size = len(self.profiles) + 2
        self._rarities = {word: math.log(size / count) / math.log(size) for word, count in spread.items()}
        self._rarities |= dict.fromkeys(_VAGUE, 0.2)
        self._users: dict[str, list[tuple[Profile, float]]] = {}
        self._producers: dict[str, set[Profile]] = {}
        self._terms: set[str] = set()
        self._choices: set[str] = set()
        self._states: set[str] = set()
        self._aliases: dict[str, list[str]] = {}
        self.lookups = Lookups(self.producers)
        for profile in self.profiles.values():
            self._add(profile)

    def _add(self, profile: Profile) -> None:
        for word in profile.bag.stems:
            weight = 3.0 if word in profile.name_bag else 1.5 if word in profile.purpose_bag else 0.7
            self._users.setdefault(word, []).append((profile, weight))
        if not profile.surely_writes:
            for word in profile.output_bag.stems | {word for field in profile.outputs for word in field.gist}:
                self._producers.setdefault(word, set()).add(profile)
        self._states |= profile.states if profile.seems_to_read else set()
        for field in profile.outputs:
            self._choices.update(str(choice).lower() for choice in field.choices)
            self._terms.update(field.description.lower().split()[:1])
        for field in profile.inputs:
            # An input `supplier` that is the "Identifier of the vendor" shows that the two words are one thing here.
            things = [word for word in field.gist[len(field.stems) :] if word not in ("id", "name", "uniqu")]
            if len(field.qualifiers) == len(things) == 1 and field.sort in ("id", "name"):
                self._aliases.setdefault(field.qualifiers[0], []).append(things[0])
                self._aliases.setdefault(things[0], []).append(field.qualifiers[0])

    @cached_property
    def takes_proper_names(self) -> bool:
        """Whether a declared contract needs a place, or an id that can be found by name."""
        needed = (f for profile in self.profiles.values() if profile.is_declared for f in profile.inputs if f.is_needed)
        return any((field.sort == "place" and not field.choices) or self.lookups.of(field, "name") for field in needed)

    def rarity(self, word: str) -> float:
        """From 1 for a word that names one capability at most, down towards 0."""
        return self._rarities.get(word, 1.0)

    def aliases_of(self, word: str) -> list[str]:
        """In a large catalogue one contract's wording says nothing of another's."""
        return self._aliases.get(word, []) if len(self.profiles) <= _COMMON else []

    def is_term(self, text: str) -> bool:
        """Whether it is one of the catalogue's own words, such as a value of an enum, and so identifies nothing."""
        return text.lower() in self._terms or self.is_choice(text)

    def is_choice(self, text: str) -> bool:
        """Whether an output's enum has it, so that it tells a state and names nothing."""
        return text.lower() in self._choices

    def is_state(self, word: str) -> bool:
        """Whether a condition could test it: it is in an output's enum, or names a flag."""
        return stem(word) in self._states

    def related_subjects(self, profile: Profile) -> set[str]:
        """The things whose ids a read of its own subject gives, as an order has a customer."""
        reads = (read for read in self.nearest(profile.subjects, _RELATED) if read.seems_to_read)
        about = (read for read in reads if not set(read.subjects).isdisjoint(profile.subjects))
        return {word for read in about for field in read.outputs if field.sort == "id" for word in field.qualifiers}

    def knows(self, word: str) -> bool:
        return word in self._users

    def nearest(self, stems: Iterable[str], count: int) -> list[Profile]:
        """The capabilities that share most with `stems`; all of them, if there are no more than `count`."""
        scores = dict.fromkeys(self.profiles.values(), 0.0) if len(self.profiles) <= count else {}
        for word in stems:
            rarity = self.rarity(word)
            for profile, weight in self._users.get(word, ()):
                scores[profile] = scores.get(profile, 0.0) + weight * rarity
        return nsmallest(count, scores, key=lambda profile: (-scores[profile], profile.name))

    def producers(self, stems: Iterable[str], count: int = 12) -> list[Profile]:
        """The capabilities, other than declared writes, whose outputs have most of these words."""
        found = sorted((self._producers[word] for word in stems if word in self._producers), key=len)
        # A word that most outputs have, such as "id", tells candidates apart but brings in none of its own.
        candidates = set[Profile]().union(*found[:1], *(profiles for profiles in found if len(profiles) <= _COMMON))
        return nsmallest(count, candidates, key=lambda one: (-sum(one in profiles for profiles in found), one.name))


_indexes: list[tuple[object, Index]] = []
_lock = Lock()


def index_for(capabilities: Any) -> Index:
    """The index of a catalogue in any form. The last few are kept, and found again by their content."""
    if isinstance(capabilities, Iterator):
        capabilities = list(capabilities)
    key = _content(capabilities)
    with _lock:
        index = next((index for known, index in _indexes if key is not None and known == key), None)
    if index is None:
        index = Index(as_catalogue(capabilities))
        with _lock:
            _indexes[:] = [(key, index), *_indexes[: _KEPT_INDEXES - 1]]
    return index


def _content(source: Any) -> object:
    """Something equal only for equal catalogues, and far cheaper than reading one. None if there is no such thing."""
    source = getattr(source, "contract", source)
    if isinstance(source, Catalogue):
        return source.version, _content(source.capabilities)
    if isinstance(source, Capability):
        return source, "side_effects" in source.model_fields_set
    if isinstance(source, str | os.PathLike):
        return (os.fspath(source), Path(source).read_bytes()) if os.path.isfile(source) else None  # noqa: PTH113
    try:
        return marshal.dumps(source, 2)  # Only ever compared. Version 2 does not depend on reference counts.
    except ValueError:
        parts = list(map(_content, source)) if isinstance(source, list | tuple) else [None]
        return None if None in parts else parts
