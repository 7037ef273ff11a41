"""Contexts. They are hashed as parsed, so nothing is moved or dropped: only the letter case of known keys is mended."""

from functools import reduce
from typing import Any

from acm_schemas.canonical import rounded_integers
from acm_schemas.diagnostics import AcmError, kind_in_words
from acm_schemas.documents import Context
from acm_schemas.reading.kinds import expect
from acm_schemas.reading.origins import remember
from acm_schemas.reading.places import Fields, Place, Placed
from acm_schemas.reading.respell import REMARKS, Respeller
from acm_schemas.reading.spellings.common import ENVELOPE, unwrap

CONTEXT_KEYS = (
    *("id", "version", "facts", "metadata", *ENVELOPE),
    *("sources", "assumptions", "constraints_inherited", "augmentations", "provenance"),
)


def context_data(data: Placed) -> Fields:
    value, place = data
    if not isinstance(value, dict):
        message = f"A context is an object, not {kind_in_words(value)}."
        raise AcmError([place.fault("schema", message, 'Write it as {"id": "...", "facts": {...}}.')])
    reader = Respeller({})
    fields = reader.fields(value, place, *CONTEXT_KEYS)
    # A context's digest is plain RFC 8785, so that any other program can compute it.
    for segments in rounded_integers(value):
        message = "The integer is too large for a context to keep exactly."
        fault = reduce(Place.child, segments, place).fault("not-json", message, "Put it in quotes, or use a parameter.")
        reader.faults.append(fault)
    if reader.faults:
        raise AcmError(reader.faults)
    return fields


def context_from(data: Placed) -> Context:
    fields = context_data(data)
    expect(Context, data)
    reader = Respeller({})
    if "apiVersion" in fields:
        unwrap(reader.fields(fields, data.place), reader, "ContextPacket", "Context")
    strays = [key for key in fields if key not in CONTEXT_KEYS and key not in REMARKS]
    if strays and "facts" not in fields:
        message = f"The context has no 'facts', so {strays[0]!r} would not be one."
        hint = 'Put the facts under that key: {"id": "...", "facts": {...}}.'
        reader.faults.append(fields.at(strays[0]).fault("unknown-field", message, hint, of_key=True))
    _expect_type(fields, "id", str | None, "Put it in quotes.", reader)
    _expect_type(fields, "facts", dict, "Write it as names and values, or as {} if there are none.", reader)
    if reader.faults:
        raise AcmError(reader.faults)
    context = Context.model_validate(fields)
    remember(context, Placed(fields, data.place))
    return context


def _expect_type(fields: Fields, key: str, kind: Any, hint: str, reader: Respeller) -> None:
    if key in fields and not isinstance(fields[key], kind):
        message = f"Expected {'an object' if kind is dict else 'text'}, found {kind_in_words(fields[key])}."
        reader.faults.append(fields.at(key).fault("schema", message, hint))
