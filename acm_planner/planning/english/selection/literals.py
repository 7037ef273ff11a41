"""The values in a goal's words that an input could take, each with the evidence for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from typing import Any

from acm_planner.planning.english.catalogue.fields import Field, is_prefix_of
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any, stems_of, word_at
from acm_planner.planning.english.parsing.verbs import VERBS, tells
from acm_planner.planning.english.parsing.words import ARTICLES, Bag, content_stems, pieces, stem_set, word_set
from acm_planner.planning.english.selection.values import scalar_of, values_of
from acm_planner.planning.english.selection.weights import Features, weigh

_TELLING_WORDS = word_set("in at from to for with of by on as is : = about between and using named titled called ( ,")
_DENIALS = word_set("no not without exclude excluding disable non")
_STARTS, _ENDS = stem_set("start from source origin begin first minimum old"), stem_set("end to target destination new")
_MONEY = stem_set("amount price cost budget fee salary income revenue expense total balance value payment sum")
_EXAMPLES = re.compile(r"(?:e\.g\.?|such as|for example|like|one of|including|:|\()(.*)", re.IGNORECASE | re.DOTALL)
_FILE_NAME = re.compile(r"[\w./-]+\.[a-z]\w{0,3}")
_VERSION = re.compile(r"v\d+(?:\.\d+)*[\w.+-]*|\d+(?:\.\d+){2}")
_NO_ADDRESS = ("id", "date", "time", "phone", "kind")
_FORMS = ("email", "url", "phone", "path")
_REACH = 5
_KEPT = 8
_FARTHEST = 400
"""How many tokens away a value may stand from its request."""


@dataclass(frozen=True, slots=True)
class Literal:
    value: Any
    features: Features
    mention: Mention | None = None


@dataclass(frozen=True)
class _Slot:
    """An input, with what is worked out once for all its candidates."""

    field: Field
    rank: int
    """Its place among the inputs like it."""

    @cached_property
    def examples(self) -> frozenset[str]:
        found = _EXAMPLES.search(self.field.description)
        listed = re.split(r",|\bor\b|\band\b|e\.g\.|[/()]", found[1]) if found else []
        stated = [*listed, *map(str, self.field.schema.get("examples", ()))]
        return frozenset(text for part in stated if (text := part.strip(" .:'\"").lower()))

    @cached_property
    def side(self) -> str:
        stems = {*self.field.stems, *pieces(self.field.name)}
        return "start" if not _STARTS.isdisjoint(stems) else "end" if not _ENDS.isdisjoint(stems) else ""

    @cached_property
    def kind(self) -> str:
        field = self.field
        return "number" if field.is_numeric else field.sort if field.type in ("string", "any") else field.type


class Literals:
    """The candidates for the inputs of one capability serving one request."""

    def __init__(self, parsed: ParsedGoal, request: Request, profile: Profile, index: Index) -> None:
        self._parsed, self._tokens, self._request, self._profile = parsed, parsed.tokens, request, profile
        self._index = index
        self._own = dict.fromkeys(parsed.mentions_in(request))
        place = next(at for at, token in enumerate(self._tokens) if token is request.tokens[0])
        near = (
            m
            for m in parsed.mentions
            if abs(m.first - place) < _FARTHEST and not parsed.is_excluded(m, strictly=profile.is_declared)
        )
        self._mentions = [
            m
            for m in near
            if m in self._own or m.is_distinct or (m.closes and m.shape != "passage") or (m.opens and m.first == m.last)
        ]
        if any(mention.is_distinct for mention in self._own):
            self._mentions = [m for m in self._mentions if not _is_for_a_twin(parsed.owner(m), request)]
        self._labels = Bag(word for field in profile.inputs for word in field.stems)
        self._found: dict[Field, list[Literal]] = {}
        self._likeliest: dict[Field, list[Literal]] = {}
        self._general: dict[Mention, Features] = {}

    def of(self, field: Field) -> list[Literal]:
        if field not in self._found:
            form = (field.is_numeric, field.type == "array")
            peers = [f for f in self._profile.inputs if (f.is_numeric, f.type == "array") == form]
            peers = [f for f in peers if field.is_numeric or f.sort == field.sort]
            self._found[field] = list(self._candidates(_Slot(field, peers.index(field) if field in peers else -1)))
        return self._found[field]

    def likeliest(self, field: Field) -> list[Literal]:
        if field not in self._likeliest:
            self._likeliest[field] = nlargest(_KEPT, self.of(field), key=lambda one: weigh("inputs", one.features))
        return self._likeliest[field]

    def _candidates(self, slot: _Slot) -> Iterator[Literal]:
        field = slot.field
        if field.type == "boolean":
            yield from self._flags(field)
        elif field.choices:
            yield from self._choices(slot, field.choices)
        elif field.item and field.item.choices:
            chosen = [one for one in self._choices(slot, field.item.choices) if one.mention in self._own]
            yield from [Literal([one.value for one in chosen], chosen[0].features)] if chosen else ()
        else:
            for mention in self._mentions:
                if field.sort == "id" and mention.shape == "code" and self._index.is_term(mention.text):
                    continue
                if field in self._profile.named_inputs and self._index.is_choice(mention.text):
                    continue
                for value, form in values_of(mention, field, self._parsed, self._own):
                    yield Literal(value, self._features(slot, mention) | form, mention)

    def _flags(self, field: Field) -> Iterator[Literal]:
        scope = self._parsed.scope(self._request)
        wanted = [word for word in field.stems if word not in VERBS] or field.stems
        place = next((at for at, token in enumerate(scope) if wanted and wanted[-1] in token.stems), None)
        if place is not None:
            denied = has_any(scope[max(0, place - 3) : place], _DENIALS)
            denied |= word_at(scope, place + 1) in ("off", "disabled", "false") or word_at(scope, place + 2) == "false"
            yield Literal(
                not denied, {"flag": 1, "flag named": Bag(w for t in scope for w in t.stems).share(field.stems)}
            )

    def _choices(self, slot: _Slot, choices: tuple[Any, ...]) -> Iterator[Literal]:
        for choice in choices:
            text, stems = str(choice).lower(), content_stems(str(choice))
            by_stems = stems and text.isascii() and not any(map(str.isdigit, text))
            spelled = [m for m in self._mentions if m.text.lower() == text or (by_stems and m.stems == stems)]
            if spelled and choice is not None:
                mention = next((m for m in spelled if m in self._own), spelled[0])
                is_left = self._word_before(mention) == "from" and slot.side != "start" and self._has_target(mention)
                features = {"choice": 1.0, "choice nearby": mention in self._own, "side differs": is_left}
                yield Literal(choice, features | self._cues(slot, mention), mention)
        if len(choices) == 1 and slot.field.required:
            yield Literal(choices[0], {"choice": 2, "choice nearby": 1})

    def _has_target(self, mention: Mention) -> bool:
        """In "from basic to pro", the first is only what is left behind."""
        return (
            word_at(self._tokens, mention.last + 1) == "to" and sum(bool(f.choices) for f in self._profile.inputs) == 1
        )

    def _features(self, slot: _Slot, mention: Mention) -> Features:
        field, kind, shape = slot.field, slot.kind, mention.shape
        group = "number" if field.is_numeric else "list" if field.type == "array" else "text"
        loose = not mention.is_distinct
        features = {f"{kind} from {shape}": 1.0} | self._about(mention) | self._cues(slot, mention)
        before = self._word_before(mention)
        if before in _TELLING_WORDS:
            features[f"{kind} after {before}"] = 1
            features[f"{slot.side} after {before}"] = bool(slot.side)
        features |= self._form_features(slot, mention, before)
        if mention in self._own:
            features[f"{group} nearby"] = 1
            alike = [m for m in self._own if m.shape == shape and m.first < mention.first]
            features[f"{group} in order"] = not loose and len(alike) == slot.rank
        if group == "number":
            return features | self._unit_features(field, mention)
        if mention.stems:
            features["holds its label"] = field.name_bag.share(mention.stems)
            features["holds its description"] = field.bag.share(mention.stems) * loose
            features["ends in its label"] = mention.stems[-1] in field.name_bag and len(mention.stems) > 1
        if slot.examples:
            features["an example" if mention.text.lower() in slot.examples else "no example"] = 1
            features["cased like examples"] = any(map(str.isdigit, mention.text)) == any(
                c.isdigit() for e in slot.examples for c in e
            )
        return features

    def _form_features(self, slot: _Slot, mention: Mention, before: str) -> Features:
        """Whether an address goes to an input for addresses, and what follows "to" to one that says where to."""
        field = slot.field.item or slot.field
        shape = "path" if mention.shape == "code" and _FILE_NAME.fullmatch(mention.text) else mention.shape
        shapes = {item.shape for item in mention.items}
        shape = shapes.pop() if len(shapes) == 1 and slot.field.item else shape
        fit = self._declared_fit(field, mention)
        is_object = self._tokens[mention.last] in self._request.object[-1:]
        side = {"from": "start", "to": "end", "into": "end"}.get(
            before, "start" if is_object and shape == "path" else ""
        )
        own_side, agrees = slot.side, shape in _FORMS and shape == field.sort
        if tells(self._profile.verb) and not own_side and field.type == "string":
            # What is told is the object, and who is told follows "to".
            own_side = "start" if field.sort == "text" else "end" if side == "end" else ""
            side = side or ("start" if is_object and shape == "quote" else "")
            side = "" if before == "from" else side
        if field.sort == "id" and shape == "quote" and " " in mention.text and tells(self._profile.verb):
            fit = False  # A quoted sentence is what is told.
        sided = bool(side and own_side) and mention.is_distinct and mention in self._own
        return {
            "form agrees": (agrees or fit is True) and mention in self._own,
            "form differs": fit is False or (shape in ("email", "url") and field.sort in _NO_ADDRESS),
            "side agrees": sided and side == own_side,
            "side differs": sided and side != own_side,
        }

    def _declared_fit(self, field: Field, mention: Mention) -> bool | None:
        """Whether a value's spelling shows it to be for this input or for another: v1.2, cart-api, INV-7."""
        profile = self._profile
        is_named = field in profile.named_inputs
        if mention.shape == "code" and _VERSION.fullmatch(mention.text):
            return True if "version" in field.stems else False if is_named else None
        ids = (f for f in profile.inputs if f.sort == "id" and mention.shape == "code" and profile.is_declared)
        if meant := [f for f in ids if is_prefix_of(mention.text, f)]:
            return field in meant
        return True if is_named and mention.is_slug else None

    def _about(self, mention: Mention) -> Features:
        """What is true of a mention whichever input it is tried for."""
        if mention not in self._general:
            profile, tokens, shape = self._profile, self._tokens, mention.shape
            owner = self._parsed.owner(mention)
            features: Features = {
                "in a later request": owner is not None
                and mention not in self._own
                and owner.index > self._request.index,
                "in a statement": owner is not None and owner.mood == "statement",
                f"{shape} elsewhere": mention not in self._own,
            }
            if shape in ("phrase", "name", "code", "passage", "list"):
                first, last = tokens[mention.first], tokens[mention.last]
                after = tokens[mention.last + 1].stems if not mention.closes else ()
                before = tokens[mention.first - 1].stems if not mention.opens else ()
                features |= {
                    f"{shape} opens": mention.opens,
                    f"{shape} closes": mention.closes,
                    f"{shape} length": min(mention.last - mention.first, 6) / 2,
                    f"{shape} of its purpose": profile.purpose_bag.share(mention.stems),
                    f"{shape} of its labels": self._labels.share(mention.stems),
                    f"{shape} of its outputs": profile.output_bag.share(mention.stems),
                    "cut before a known word": profile.bag.share(after),
                    "cut after a known word": profile.bag.share(before),
                    "starts with a verb": first.text.islower()
                    and (first.low.endswith(("ing", "ed")) or not VERBS.isdisjoint(first.stems)),
                    "ends with a participle": last.low.endswith(("ing", "ed", "ly")),
                    "starts with a number": first.kind == "number",
                    "mixes cases": shape == "phrase" and first.text.islower() != last.text.islower(),
                    "before of": word_at(tokens, mention.last + 1) in ("of", "named", "titled", "called"),
                    "after the": word_at(tokens, mention.first - 1) == "the" and shape == "phrase",
                    "is the object": bool(self._request.object)
                    and first.start <= self._request.object[-1].start
                    and last.start >= self._request.object[0].start,
                }
            self._general[mention] = {name: value for name, value in features.items() if value}
        return self._general[mention]

    def _word_before(self, mention: Mention) -> str:
        word = word_at(self._tokens, mention.first - 1)
        return word_at(self._tokens, mention.first - 2) if word in ARTICLES else word

    def _cues(self, slot: _Slot, mention: Mention) -> Features:
        """Whether the input's own words stand beside the mention, as in "a budget of 500" or "500 users"."""
        field = slot.field
        left, right = self._parsed.neighbours(mention)
        style = "number" if mention.shape == "number" else "value" if mention.is_distinct else "words"
        features: Features = {}
        for side, words in (("left", left), ("right", right)):
            if words:
                features[f"{style} label {side}"] = field.name_bag.match(words[0])
                features[f"{style} label near {side}"] = Bag(words[:3]).share(field.qualifiers or field.stems)
                features[f"{style} description {side}"] = max(
                    field.bag.match(word) / (1 + at) for at, word in enumerate(words[:_REACH])
                )
                features[f"{style} other label {side}"] = words[0] in self._labels and words[0] not in field.bag
        return features

    def _unit_features(self, field: Field, mention: Mention) -> Features:
        unit = mention.quantity.unit if mention.quantity else None
        value = scalar_of(mention, field)
        is_year = isinstance(value, int) and 1800 < value < 2100 and mention.text.isdigit()
        features: Features = {
            "a year": is_year and "year" in field.bag,
            "not a year": is_year != ("year" in field.stems),
            "spelled out": not any(map(str.isdigit, mention.text)),
        }
        if unit and field.unit:
            features["unit agrees" if unit.dimension == field.unit.dimension else "unit differs"] = 1
        elif unit and unit.dimension == "money":
            features["money for money" if not _MONEY.isdisjoint(field.gist) else "money for other"] = 1
        elif unit or field.unit:
            features["unit unasked" if unit else "unit missing"] = 1
        return features


def _is_for_a_twin(owner: Request | None, request: Request) -> bool:
    """Whether a value belongs to another request for the same thing, which has values of its own."""
    if owner is None or owner is request or owner.verb != request.verb:
        return False
    has_same_object = bool(request.object) and stems_of(owner.object) == stems_of(request.object)
    return has_same_object and len(owner.values) == len(request.values)
