"""What the name, description and schemas of a capability say about it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from acm_planner.planning.english.catalogue.fields import Field, affirmed, input_fields, output_fields
from acm_planner.planning.english.parsing.predicates import Verbs, verb_at
from acm_planner.planning.english.parsing.tokens import tokenize
from acm_planner.planning.english.parsing.verbs import BASE_FORMS, LIGHT_VERBS, OPPOSITE_PARTICLES, only_reads
from acm_planner.planning.english.parsing.words import Bag, content_stems, pieces, stem
from acm_schemas.documents import Capability

_NAMESPACE_SIZE = 3
_KEYS = ("text", "name", "id")


@dataclass(frozen=True, eq=False)
class Profile:
    """The words and fields of one capability."""

    contract: Capability
    namespace: str = ""
    """The first words of its name, if it shares them with others, as tools from one server do."""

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
        return pieces(self.name)[len(self.namespace.split()) :]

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
        pattern = r"(?:^Starts?|^Begins?|\w,) (\w{3,}ing) (?:an?|the|its)\b"
        means = map(stem, re.findall(pattern, self.contract.description[:200]))
        return tuple(dict.fromkeys(filter(None, (self.verb, *means))))

    @cached_property
    def particle(self) -> str | None:
        """The "in" of check_in."""
        return next((word for word in self._words[1:2] if word in OPPOSITE_PARTICLES), None)

    @cached_property
    def nouns(self) -> tuple[str, ...]:
        """Its name less the verb."""
        phrasal = self._name_verb is not None and self._name_verb not in self.stems
        nouns = tuple(word for word in self.stems[phrasal:] if word != self._name_verb)
        return nouns or (() if self._name_verb else self.stems)

    @cached_property
    def told(self) -> tuple[str, ...]:
        text = f"{self.namespace} {self.contract.title or ''}. {self.contract.description[:400]}"
        return tuple(word for word in content_stems(affirmed(text)) if word != self._told_verb)

    @cached_property
    def summary(self) -> tuple[str, ...]:
        """The words of its name, its title and its description's first sentence."""
        first = re.split(r"[.;]\s|\n\n", self.contract.description, maxsplit=1)[0]
        told = content_stems(affirmed(f"{self.contract.title or ''}. {first}"))
        return *content_stems(self.name), *self.verbs, *told

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        return input_fields(self.contract.input_schema, self.nouns)

    @cached_property
    def outputs(self) -> tuple[Field, ...]:
        words = [word for word in pieces(self.name) if stem(word) in self.nouns] or pieces(self.name)
        return output_fields(self.contract.output_schema, self.nouns, "_".join(words))

    @property
    def first_outputs(self) -> tuple[Field, ...]:
        """Those that are weighed as values, which keeps a very wide schema cheap."""
        return self.outputs[:60]

    @cached_property
    def key(self) -> Field | None:
        """The one input by which a read finds things: the required one, or with none required, a first that could."""
        first = [f for f in self.inputs[:1] if f.sort in _KEYS and f.schema.get("default") in (None, "")]
        keys = [field for field in self.inputs if field.is_needed] or first
        return keys[0] if len(keys) == 1 and self.seems_to_read else None

    @cached_property
    def named_inputs(self) -> tuple[Field, ...]:
        """The inputs that take the name of what it acts on, as `service` does in restart_service."""
        return tuple(field for field in self.inputs if self.is_declared and field.is_needed and field.names_a_thing)

    @cached_property
    def subjects(self) -> tuple[str, ...]:
        """The things that its inputs identify, which a request may leave to a pronoun."""
        keys = [f for f in self.inputs if f.sort in ("id", "name", "email", "phone") or f.stems == self.nouns]
        return tuple(dict.fromkeys(word for field in keys for word in field.gist if word not in ("id", "name")))

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The words of its name that tell it from other actions on the same thing."""
        verb = () if self._name_verb is None or self._name_verb in LIGHT_VERBS else (self._name_verb,)
        return (*verb, *(noun for noun in self.nouns if noun not in self.subjects))

    @cached_property
    def states(self) -> set[str]:
        """The words of its outputs that a condition could test: choices, and the names of flags."""
        flags = {field.stems[-1] for field in self.outputs if field.type == "boolean" and field.stems}
        return flags.union(*map(_choice_stems, self.outputs))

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


def namespaces(contracts: Sequence[Capability]) -> dict[str, str]:
    """By name, the words that several capabilities put before their verbs. Two suffice if there are several words."""
    groups: dict[str, list[Capability]] = {}
    for contract in contracts:
        first, *rest = pieces(contract.name) or [""]
        if rest and first not in BASE_FORMS and not contract.description.lower().startswith(first):
            groups.setdefault(first, []).append(contract)
    found: dict[str, str] = {}
    for group in groups.values():
        names = [pieces(contract.name) for contract in group]
        columns = list(zip(*names, strict=False))[:-1]
        shared = [words[0] for words in takewhile(lambda w: len(set(w)) == 1 and w[0] not in BASE_FORMS, columns)]
        while shared and not any(name[len(shared)] in BASE_FORMS for name in names):
            shared.pop()
        if len(group) > 1 and len(group) * len(shared) >= _NAMESPACE_SIZE:
            found |= {contract.name: " ".join(shared) for contract in group}
    return found
