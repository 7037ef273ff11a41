"""The inputs and outputs of a contract, and the facts of a context, as fields that can be compared."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from acm_planner.planning.english.parsing.quantities import Unit, unit_of_field
from acm_planner.planning.english.parsing.words import Bag, content_stems, pieces, stem_set
from acm_planner.planning.plain_schemas import plain_schema
from acm_schemas.quantities import DECIMAL, format_of

Path = tuple[str, ...]

SAME_THING = 0.68
"""The affinity from which two fields are taken to mean the same."""
_SORTS = {
    "id": stem_set("id reference code key sku uuid"),
    "email": stem_set("email"),
    "url": stem_set("url link uri website endpoint"),
    "phone": stem_set("phone telephone mobile"),
    "path": stem_set("path file filename directory dir folder"),
    "date": stem_set("date deadline birthdate day"),
    "time": stem_set("time timestamp"),
    "place": stem_set("location city country region address destination origin place area venue"),
    "text": stem_set("text message description content body comment note reason query summary sentence details"),
    "name": stem_set("name title username author"),
    "kind": stem_set("type category method mode style level format status"),
}
_PARTS_OF_A_MESSAGE = stem_set("subject body text content message template")
_FORMATS = {"email": "email", "uri": "url", "date": "date", "date-time": "date", "time": "time", "uuid": "id"}
_GENERIC = stem_set("id name number value data information details result list reference code type status")
_HEAD_PHRASE = re.compile(r"[.,:;(]|\b(?:who|which|that|to|for|in|on|at|by|from|with|when|where|as)\b")
_NEGATED = re.compile(r"\b(?:not|no|never|nothing|without)\b[^.;,]*|n't\b[^.;,]*", re.IGNORECASE)
_FRACTION = re.compile(r"decimal|fraction|\b0(?:\.0)? ?(?:to|and|-) ?1(?:\.0)?\b(?!\d)|\b0\.\d")
_PREFIX = re.compile(r"([a-z]+)[-_]?\d")
_TYPE_OF = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_DEEPEST = 3


def affirmed(description: str) -> str:
    """A description less what it denies: "Does not pay it" is no evidence for "pay"."""
    return _NEGATED.sub("", description)


@dataclass(frozen=True, eq=False)
class Field:
    path: Path
    schema: Mapping[str, Any]
    type: str
    """A JSON Schema type, or "any"."""
    name: str
    required: bool = False
    owner: tuple[str, ...] = ()
    """The stems of what it belongs to, which say whose "id" it is."""
    within: Path | None = None
    """For a part of a list's items, the list's path; `path` then starts at the item."""
    children: "tuple[Field, ...]" = ()
    item: "Field | None" = None

    @cached_property
    def description(self) -> str:
        return str(self.schema.get("description") or "")

    @cached_property
    def stems(self) -> tuple[str, ...]:
        if self.name.lower() in ("to", "recipient", "cc") and "email" in self.owner:
            return ("email",)
        return content_stems(self.name) or tuple(pieces(self.name))

    @cached_property
    def told(self) -> tuple[str, ...]:
        return content_stems(affirmed(self.description))

    @cached_property
    def spelled(self) -> tuple[str, ...]:
        """Every word of its name, description and choices, small ones included."""
        return tuple(pieces(" ".join([self.name, self.description, *map(str, self.choices)])))

    @cached_property
    def gist(self) -> tuple[str, ...]:
        """What it is: its name and the first phrase of its description."""
        head = content_stems(_HEAD_PHRASE.split(self.description, 1)[0])
        return tuple(dict.fromkeys((*self.stems, *head, *(self.owner if not self.qualifiers else ()))))

    @cached_property
    def qualifiers(self) -> tuple[str, ...]:
        return tuple(stem for stem in self.stems if stem not in _GENERIC)

    @cached_property
    def name_bag(self) -> Bag:
        return Bag(self.stems)

    @cached_property
    def owned_bag(self) -> Bag:
        return Bag((*self.stems, *self.owner))

    @cached_property
    def gist_bag(self) -> Bag:
        return Bag(self.gist)

    @cached_property
    def bag(self) -> Bag:
        return Bag((*self.gist, *self.told))

    @cached_property
    def choices(self) -> tuple[Any, ...]:
        return tuple(self.schema.get("enum") or ([self.schema["const"]] if "const" in self.schema else ()))

    @cached_property
    def sort(self) -> str:
        """What kind of text it holds, going by its format, its name and then its description."""
        if sort := _FORMATS.get(str(self.schema.get("format"))):
            return sort
        if "email" in self.stems[:-1] and self.stems[-1] in _PARTS_OF_A_MESSAGE:
            return "text"
        names = ("phone",) if "phone" in self.stems else ("email",) if "email" in self.stems[-2:] else self.stems[::-1]
        numbers_its_owner = self.type == "integer" and bool(self.qualifiers) and self.gist_bag.share(self.owner) == 1
        if names[:1] == ("number",) and (self.type == "string" or numbers_its_owner):
            return "id"
        described = sorted(self.gist[len(self.stems) :], key=lambda stem: stem != "email")
        return next((sort for stem in (*names, *described) for sort, words in _SORTS.items() if stem in words), "other")

    @cached_property
    def unit(self) -> Unit | None:
        return unit_of_field(self.name, self.description)

    @cached_property
    def is_fraction(self) -> bool:
        return self.schema.get("maximum") == 1 or bool(_FRACTION.search(self.description.lower()))

    @property
    def is_numeric(self) -> bool:
        return self.type in ("integer", "number") or self.is_decimal_text

    @property
    def is_decimal_text(self) -> bool:
        return self.type == "string" and format_of(self.schema) == DECIMAL

    @property
    def names_its_owner(self) -> bool:
        is_text = self.type == "string" and not self.choices and self.sort in ("name", "other")
        return is_text and bool(self.qualifiers) and self.qualifiers[-1] in self.owner

    @property
    def names_a_thing(self) -> bool:
        """Whether it takes a name, though its own does not say so: `host`, "Hostname of the server"."""
        is_described = "name" not in self.stems and any(word.endswith(("name", "nam")) for word in self.gist)
        is_open_text = self.type == "string" and not self.choices and self.sort != "text"
        return self.names_its_owner or (is_open_text and is_described)

    @property
    def is_needed(self) -> bool:
        return self.required and "default" not in self.schema


def input_fields(schema: Mapping[str, Any], owner: tuple[str, ...]) -> tuple[Field, ...]:
    return _field(schema, schema, (), "", owner, True, 0).children


def output_fields(schema: Mapping[str, Any], owner: tuple[str, ...], name: str) -> tuple[Field, ...]:
    """All that can be read from an output. One with no named parts is a single field, called `name`."""
    root = _field(schema, schema, (), name, owner, True, 0)
    return tuple(part for child in root.children or (root,) for part in _flatten(child))


def value_fields(values: Mapping[str, Any]) -> tuple[Field, ...]:
    return schema_fields({name: _schema_of(value, 0) for name, value in values.items()})


def schema_fields(schemas: Mapping[str, Mapping[str, Any]]) -> tuple[Field, ...]:
    roots = (_field(schema, schema, (name,), name, (), True, 1) for name, schema in sorted(schemas.items()))
    return tuple(part for root in roots for part in _flatten(root))


def _schema_of(value: Any, depth: int) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPE_OF.get(type(value), "null")}
    if isinstance(value, dict) and depth < _DEEPEST:
        schema["properties"] = {key: _schema_of(value[key], depth + 1) for key in sorted(value)}
    elif isinstance(value, list) and value and depth < _DEEPEST:
        schema["items"] = _schema_of(value[0], depth + 1)
    return schema


def _flatten(field: Field) -> Iterator[Field]:
    yield field
    for child in field.children:
        yield from _flatten(child)
    if field.item and field.within is None:
        for part in _flatten(field.item):
            yield replace(part, within=field.path)


def _field(root: Any, given: Any, path: Path, name: str, owner: tuple[str, ...], required: bool, depth: int) -> Field:
    schema = plain_schema(root, given)
    kind = _type(schema)
    children: tuple[Field, ...] = ()
    item = None
    if depth <= _DEEPEST and kind in ("object", "any"):
        needed = [key for key in schema.get("required", ()) if isinstance(key, str)]
        properties = {**schema.get("properties", {})}
        properties |= {key: {} for key in needed if key not in properties}
        inner = content_stems(name) or owner
        children = tuple(
            _field(root, part, (*path, key), key, inner, key in needed, depth + 1) for key, part in properties.items()
        )
    elif depth <= _DEEPEST and kind == "array":
        items = {"description": schema.get("description", ""), **plain_schema(root, schema.get("items"))}
        item = _field(root, items, (), name, owner, True, depth + 1)
    return Field(path, schema, kind, name, required, owner, children=children, item=item)


def _type(schema: Mapping[str, Any]) -> str:
    stated = schema.get("type")
    types = [kind for kind in stated if kind != "null"] if isinstance(stated, list) else [stated] if stated else []
    if not types:
        values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
        types = sorted({_TYPE_OF.get(type(value), "any") for value in values if value is not None})
    return str(types[0]) if len(types) == 1 else "object" if "properties" in schema else "any"


def affinity(wanted: Field, offered: Field) -> float:
    """From 0 to 1, how surely two fields mean the same thing."""
    if wanted.stems == offered.stems and wanted.stems:
        vague = not wanted.qualifiers and wanted.owner and offered.owner
        return 0.65 if vague and not wanted.gist_bag.share(offered.owner) and wanted.sort == "id" else 1.0
    if wanted.bag.roots.isdisjoint(offered.bag.roots) and wanted.bag.roots.isdisjoint(offered.owned_bag.roots):
        return 0.0
    theirs, ours = (field.stems if field.qualifiers else field.gist for field in (offered, wanted))
    forward = max(wanted.gist_bag.share(theirs), 0.85 * wanted.bag.share(theirs))
    backward = max(offered.gist_bag.share(ours), offered.owned_bag.share(ours) * 0.9)
    described = (wanted.bag.share(offered.told) + offered.bag.share(wanted.told)) / 2
    score = max(0.75 * max(forward, backward) ** 2 + 0.2 * min(forward, backward), 0.9 * described**2)
    if len(offered.qualifiers) > 1 and wanted.bag.share(offered.stems) == 1:
        score = max(score, 0.75)
    if wanted.stems and wanted.stems == offered.qualifiers and offered.sort in ("id", "name"):
        score = max(score, 0.8)
    return score * (0.3 if identify_different_things(wanted, offered) else 1.0)


def identify_different_things(wanted: Field, offered: Field) -> bool:
    exact = ("id", "email", "url", "phone", "date")
    if wanted.sort != offered.sort:
        return wanted.sort in exact and offered.sort in exact
    named = wanted.sort == "id" and bool(wanted.qualifiers) and bool(offered.qualifiers)
    return named and not wanted.gist_bag.share(offered.qualifiers) and not offered.gist_bag.share(wanted.qualifiers)


def is_prefix_of(code: str, field: Field) -> bool:
    """Whether a code's letters stand for what the field identifies: INV-7 for an invoice, WO-7 for a work order."""
    found = _PREFIX.match(code.lower())
    initials = "".join(word[0] for word in field.qualifiers)
    return found is not None and (found[1] == initials or any(word.startswith(found[1]) for word in field.qualifiers))


def accessor(root: str, path: tuple[str | int, ...]) -> str:
    """The expression that reads `path` under `root`."""
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII).fullmatch
    return root + "".join(f".{segment}" if plain(str(segment)) else f"[{json.dumps(segment)}]" for segment in path)
