"""A catalogue made ready for planning. Building one is the only work that grows with the catalogue's size."""

import marshal
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from acm_planner.planning.fields import Field, affirmed, input_fields, output_fields
from acm_planner.planning.language.predicates import Verbs, verb_at
from acm_planner.planning.language.tokens import tokenize
from acm_planner.planning.language.verbs import BASE_FORMS, LIGHT_VERBS, OPPOSITE_PARTICLES, only_reads
from acm_planner.planning.language.words import Bag, content_stems, pieces, stem, stem_set
from acm_schemas.documents import Capability, Catalogue
from acm_schemas.reading import as_catalogue

_KEPT_INDEXES = 8
_NAMESPACE_SIZE = 3
_VAGUE = stem_set("based specific specified given provided various different particular certain details information")
_COMMON = 150
"""A word that more capabilities than this share is too weak to look them up by."""


@dataclass(frozen=True, eq=False)
class Profile:
    """The words and fields of one capability."""

    contract: Capability
    namespace: str = ""
    """A first word that it shares with many others, as tools from one server do."""

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def writes(self) -> bool:
        return self.contract.side_effects

    @cached_property
    def surely_writes(self) -> bool:
        """A contract that is silent on side effects counts as a write, but it may well be a read."""
        return self.writes and self.is_declared

    @cached_property
    def is_declared(self) -> bool:
        return "side_effects" in self.contract.model_fields_set

    @cached_property
    def seems_to_read(self) -> bool:
        return not self.writes or (not self.surely_writes and (self.verb is None or only_reads(self.verb)))

    @cached_property
    def stems(self) -> tuple[str, ...]:
        return content_stems(" ".join(self._words))

    @cached_property
    def _words(self) -> list[str]:
        return pieces(self.name)[bool(self.namespace) :]

    @cached_property
    def _name_verb(self) -> str | None:
        words = self._words
        place = next((at for at, word in enumerate(words) if word in BASE_FORMS), None)
        if (len(words) == 1 and self.is_declared) or (place is None and words and self.surely_writes):
            is_verb = self.writes or stem(words[0]) == self._told_verb
            return stem(words[0]) if is_verb else None
        if place is None or (place > 0 and self._told_verb == stem(words[0])):
            return stem(words[0]) if words and self._told_verb in (stem(words[0]), None) and len(words) > 1 else None
        return verb_at(tokenize(" ".join(words)), place, Verbs())

    @cached_property
    def _told_verb(self) -> str | None:
        first, _, rest = (self.contract.description or self.contract.title or "").strip().partition(" ")
        if first.lower().endswith("s") and first.lower() not in BASE_FORMS:
            first = next((base for base in (first[:-1], first[:-2]) if base.lower() in BASE_FORMS), first[:-1])
        return verb_at(tokenize(f"{first} {rest[:80]}"), 0, Verbs(frozenset(self.stems[:1])))

    @property
    def verb(self) -> str | None:
        return self._name_verb or self._told_verb

    @cached_property
    def verbs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (*self.own_verbs, self._told_verb))))

    @cached_property
    def own_verbs(self) -> tuple[str, ...]:
        """Its verb, and any that "Start watering a bed" or "Renew it, extending the term" adds."""
        means = map(
            stem,
            re.findall(r"(?:^Starts?|^Begins?|\w,) (\w{3,}ing) (?:an?|the|its)\b", self.contract.description[:200]),
        )
        return tuple(dict.fromkeys(filter(None, (self.verb, *means))))

    @cached_property
    def particle(self) -> str | None:
        """The "in" of check_in."""
        return next((word for word in self._words[1:2] if word in OPPOSITE_PARTICLES), None)

    @cached_property
    def nouns(self) -> tuple[str, ...]:
        """Its name less the verb."""
        phrasal = self._name_verb is not None and self._name_verb not in self.stems
        return tuple(word for word in self.stems[phrasal:] if word != self._name_verb) or (
            () if self._name_verb else self.stems
        )

    @cached_property
    def told(self) -> tuple[str, ...]:
        text = f"{self.namespace} {self.contract.title or ''}. {self.contract.description[:400]}"
        return tuple(word for word in content_stems(affirmed(text)) if word != self._told_verb)

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        return input_fields(self.contract.input_schema, self.nouns)

    @cached_property
    def outputs(self) -> tuple[Field, ...]:
        words = [word for word in pieces(self.name) if stem(word) in self.nouns] or pieces(self.name)
        return output_fields(self.contract.output_schema, self.nouns, "_".join(words))

    @cached_property
    def subjects(self) -> tuple[str, ...]:
        """The things that its inputs identify, which a request may leave to a pronoun."""
        keys = [
            field
            for field in self.inputs
            if field.sort in ("id", "name", "email", "phone") or field.stems == self.nouns
        ]
        return tuple(dict.fromkeys(word for field in keys for word in field.gist if word not in ("id", "name")))

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The words of its name that tell it from other actions on the same thing."""
        verb = () if self._name_verb is None or self._name_verb in LIGHT_VERBS else (self._name_verb,)
        return (*verb, *(noun for noun in self.nouns if noun not in self.subjects))

    @cached_property
    def name_bag(self) -> Bag:
        return Bag((*self.stems, *self.verbs[:1]))

    @cached_property
    def purpose_bag(self) -> Bag:
        return Bag((*self.stems, *self.verbs, *self.told))

    @cached_property
    def input_bag(self) -> Bag:
        return Bag(word for field in self.inputs for word in (*field.stems, *field.told, *_choice_stems(field)))

    @cached_property
    def output_bag(self) -> Bag:
        return Bag(word for field in self.outputs for word in (*field.stems, *field.told, *_choice_stems(field)))

    @cached_property
    def bag(self) -> Bag:
        return Bag(self.purpose_bag.stems | self.input_bag.stems | self.output_bag.stems)


def _choice_stems(field: Field) -> Iterator[str]:
    return (word for choice in field.choices[:50] for word in content_stems(str(choice)))


def _namespaces(contracts: Sequence[Capability]) -> dict[str, str]:
    """By name, a first word that is no verb and that several capabilities put before different words."""
    groups: dict[str, list[Capability]] = {}
    for contract in contracts:
        first, *rest = pieces(contract.name) or [""]
        if rest and first not in BASE_FORMS and not contract.description.lower().startswith(first):
            groups.setdefault(first, []).append(contract)
    shared = {first: group for first, group in groups.items() if len(group) >= _NAMESPACE_SIZE}
    return {
        c.name: first
        for first, group in shared.items()
        if any(pieces(c.name)[1] in BASE_FORMS for c in group)
        for c in group
    }


class Index:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.contracts = {contract.name: contract for contract in catalogue.capabilities}
        # By name, so that the order of a catalogue does not decide a tie.
        spaces = _namespaces(catalogue.capabilities)
        self.profiles = {name: Profile(self.contracts[name], spaces.get(name, "")) for name in sorted(self.contracts)}
        self.verbs = Verbs(frozenset(verb for profile in self.profiles.values() for verb in profile.own_verbs))
        self.subjects = frozenset(word for profile in self.profiles.values() for word in profile.subjects)
        self.has_reads = not all(profile.writes for profile in self.profiles.values())
        self.requirements = [text for profile in self.profiles.values() for text in profile.contract.requires]
        spread = Counter(word for profile in self.profiles.values() for word in profile.purpose_bag.stems)
        size = len(self.profiles) + 2
        self._rarities = {word: math.log(size / count) / math.log(size) for word, count in spread.items()}
        self._rarities |= dict.fromkeys(_VAGUE, 0.2)
        self._users: dict[str, list[tuple[Profile, float]]] = {}
        self._producers: dict[str, list[Profile]] = {}
        self._terms: set[str] = set()
        self._aliases: dict[str, list[str]] = {}
        for profile in self.profiles.values():
            self._add(profile)

    def _add(self, profile: Profile) -> None:
        for word in profile.bag.stems:
            weight = 3.0 if word in profile.name_bag else 1.5 if word in profile.purpose_bag else 0.7
            self._users.setdefault(word, []).append((profile, weight))
        if not profile.surely_writes:
            for word in profile.output_bag.stems | {word for field in profile.outputs for word in field.gist}:
                self._producers.setdefault(word, []).append(profile)
        for field in profile.outputs:
            self._terms.update(str(choice).lower() for choice in field.choices)
            self._terms.update(field.description.lower().split()[:1])
        for field in profile.inputs:
            # An input `supplier` that is the "Identifier of the vendor" shows that the two words are one thing here.
            things = [word for word in field.gist[len(field.stems) :] if word not in ("id", "name", "uniqu")]
            if len(field.qualifiers) == len(things) == 1 and field.sort in ("id", "name"):
                self._aliases.setdefault(field.qualifiers[0], []).append(things[0])
                self._aliases.setdefault(things[0], []).append(field.qualifiers[0])

    def rarity(self, word: str) -> float:
        """From 1 for a word that names one capability at most, down towards 0."""
        return self._rarities.get(word, 1.0)

    def aliases_of(self, word: str) -> list[str]:
        """In a large catalogue one contract's wording says nothing of another's."""
        return self._aliases.get(word, []) if len(self.profiles) <= _COMMON else []

    def is_term(self, text: str) -> bool:
        """Whether it is one of the catalogue's own words, such as a value of an enum, and so identifies nothing."""
        return text.lower() in self._terms

    def knows(self, word: str) -> bool:
        return word in self._users

    def nearest(self, stems: Iterable[str], count: int) -> list[Profile]:
        """The capabilities that share most with `stems`; all of them, if there are no more than `count`."""
        scores = dict.fromkeys(self.profiles.values(), 0.0) if len(self.profiles) <= count else {}
        words = list(stems)
        rare = [word for word in words if len(self._users.get(word, ())) <= _COMMON]
        for word in rare if any(map(self.knows, rare)) else words:
            rarity = self.rarity(word)
            for profile, weight in self._users.get(word, ()):
                scores[profile] = scores.get(profile, 0.0) + weight * rarity
        return sorted(scores, key=lambda profile: (-scores[profile], profile.name))[:count]

    def producers(self, stems: Iterable[str], count: int = 12) -> list[Profile]:
        """The capabilities, other than declared writes, whose outputs have most of these words."""
        found = (self._producers.get(word, ()) for word in stems)
        hits = Counter(profile for profiles in found if len(profiles) <= _COMMON for profile in profiles)
        return sorted(hits, key=lambda profile: (-hits[profile], profile.name))[:count]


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
