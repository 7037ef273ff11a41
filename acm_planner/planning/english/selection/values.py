"""A mention as a value of an input's type: a number in its unit, a date, a list."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.quantities import clock_time, iso_date
from acm_planner.planning.english.selection.weights import Features

_Values = Iterator[tuple[Any, Features]]


def values_of(mention: Mention, field: Field, parsed: ParsedGoal, own: Iterable[Mention]) -> _Values:
    """What a mention comes to as a value of this field. `own` are the mentions of the request."""
    if field.type == "array":
        yield from _lists(mention, field, parsed, own)
    elif mention.shape == "data":
        if field.type in ("any", "object" if isinstance(mention.data, dict) else "") and mention.data is not None:
            yield mention.data, {}
    elif (value := scalar_of(mention, field)) is not None:
        yield value, {}


def _lists(mention: Mention, field: Field, parsed: ParsedGoal, own: Iterable[Mention]) -> _Values:
    if mention.shape == "data":
        yield from [(mention.data, {})] if isinstance(mention.data, list) else ()
        return
    if mention.shape == "passage" or (field.item and field.item.type in ("object", "array")):
        return
    rows = (row for row in own if row.items and all(item.shape == mention.shape for item in row.items))
    if mention.is_distinct and any(row.overlaps(mention) for row in rows):
        return
    items = [_trimmed(item, field, parsed) for item in mention.items] or [mention]
    values = [scalar_of(item, field.item or field) for item in items]
    if None not in values:
        shapes = {item.shape for item in items}
        yield values, {"items alike": len(shapes) == 1 and len(items) > 1, "items": min(len(items), 4) / 4}


def _trimmed(item: Mention, field: Field, parsed: ParsedGoal) -> Mention:
    """A list's item less the words that say what the list is, as in "the colors blue"."""
    inner = [m for m in parsed.mentions if item.first <= m.first and m.last <= item.last and not m.items]
    named = [m for m in inner if m.shape in ("name", "code", "number") and (m.opens or m.closes)]
    plain = [m for m in inner if m.shape != "passage" and not any(word in field.bag for word in m.stems)]
    numeric = field.item is not None and field.item.is_numeric
    return max((named if numeric else []) or plain or [item], key=lambda m: (m.last - m.first, m.shape == "number"))


def scalar_of(mention: Mention, field: Field) -> Any:
    if mention.shape == "number":
        if field.type == "string" or mention.quantity is None:
            return None
        number = mention.quantity.expressed_in(field.unit, as_fraction=field.is_fraction)
        return None if field.type == "object" or (field.type == "integer" and isinstance(number, float)) else number
    if field.is_numeric:
        digits = mention.shape in ("quote", "code") and re.fullmatch(r"#?[1-9]\d{0,14}", mention.text, re.ASCII)
        is_marked = digits and (not mention.text[0].isdigit() or mention.shape == "quote")
        return int(mention.text.lstrip("#")) if is_marked else None
    if field.type == "object" or mention.shape == "data":
        return None
    if field.sort in ("id", "name") and mention.shape == "phrase" and mention.text[0] in "$€£¥":
        return None
    if mention.shape == "date":
        return iso_date(mention.text) or mention.text
    if mention.shape == "time" and re.search(r"(?i)hh:mm(?! ?\(?[ap]m)|24", field.description):
        return clock_time(mention.text)
    return mention.text
