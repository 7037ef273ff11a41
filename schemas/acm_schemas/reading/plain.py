"""Making sure that data is JSON and nothing more, before anything hashes it."""

from collections.abc import Mapping
from typing import Any

from acm_schemas.canonical import is_plain, scalar_fault
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
from acm_schemas.documents import Document
from acm_schemas.limits import MAX_NESTING
from acm_schemas.reading.places import Place

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_WIDEST_BOUND = 2**128


def plain(value: Any, place: Place, *, holds_schemas: bool = False) -> Any:
    """`value` as plain JSON: tuples become lists and documents dicts. What JSON would change is refused."""
    if is_plain(value):
        return value
    faults: list[Diagnostic] = []
    value = _converted(value, place, faults, holds_schemas)
    if faults:
        raise AcmError(faults)
    return value


def _converted(value: Any, place: Place, faults: list[Diagnostic], holds_schemas: bool) -> Any:
    if isinstance(document := getattr(value, "contract", value), Document):
        value = document.to_dict()
    if not isinstance(value, Mapping | list | tuple):
        if fault := scalar_fault(value):
            faults.append(place.fault("not-json", *fault))
        return str.__str__(value) if isinstance(value, str) else value
    if len(place.segments) >= MAX_NESTING:
        message = f"The nesting is deeper than the limit of {MAX_NESTING} levels, or a value contains itself."
        fault_at_top = Place(place.source, place.segments[:4]).fault("too-deep", message, "Flatten the document.")
        raise (UsageError if place.source else AcmError)([fault_at_top])
    if not isinstance(value, Mapping):
        return [_converted(item, place.child(index), faults, holds_schemas) for index, item in enumerate(value)]
    converted = {}
    for key, item in (_with_float_bounds(value) if holds_schemas else value).items():
        if not isinstance(key, str):
            faults.append(place.fault("not-json", f"The key {key!r} is not text.", "Quote it."))
        else:
            name = _converted(key, place, faults, holds_schemas)
            converted[name] = _converted(item, place.child(name), faults, holds_schemas)
    return converted


def _with_float_bounds(schema: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Generated schemas often state the range of a 64-bit integer. It is a bound, not data, so it may be a float."""
    types = schema.get("type")
    if not any(name in ("integer", "number") for name in (types if isinstance(types, list) else [types])):
        return schema
    wide = (key for key in _BOUNDS if isinstance(schema.get(key), int) and 2**53 <= abs(schema[key]) <= _WIDEST_BOUND)
    return {**schema, **{key: float(schema[key]) for key in wide}}
