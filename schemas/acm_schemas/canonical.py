"""RFC 8785 bytes and SHA-256 digests of JSON values.

We depart from the RFC in one point: an integer that it would round keeps all its digits.
"""

import hashlib
import math
import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from acm_schemas.diagnostics import AcmError, Segments, child_path
from acm_schemas.limits import MAX_NESTING
from acm_schemas.quantities import QuantityText

SAFE_INTEGER = 2**53
_MOST_DIGITS = 4000  # Python and pydantic read no more than 4,300 digits.
LARGEST_INTEGER = 10**_MOST_DIGITS
_SCALARS, _TEXT = frozenset({str, int, bool, type(None)}), frozenset({str})
SURROGATE = re.compile("[\ud800-\udfff]")


class _Unusual(Exception):
    """The value holds something that only a full RFC 8785 encoder writes, or refuses, correctly."""


def canonical_json(value: Any, *, keep_order: bool = False) -> bytes:
    """What this form cannot hold is refused with its path. Hash no text that was made with `keep_order`."""
    try:
        try:
            # Most values are one small record. These tests of it run no Python for each field.
            if type(value) is dict and _SCALARS.issuperset(map(type, value.values())) and _has_ascii_keys(value):
                data = to_json(value if keep_order else dict(sorted(value.items())))
                if len(data) <= _MOST_DIGITS:
                    return data
            return to_json(_in_key_order(value, keep_order))
        except (_Unusual, PydanticSerializationError):
            return _encoded(value, "", keep_order)
    except RecursionError:
        raise AcmError.of("not-json", "The value contains itself or is nested too deeply.", "Flatten it.") from None


def digest(value: Any) -> str:
    return digest_bytes(canonical_json(value))


def digest_bytes(data: bytes) -> str:
    return "sha256-" + hashlib.sha256(data).hexdigest()


def _has_ascii_keys(value: dict[Any, Any]) -> bool:
    return _TEXT.issuperset(map(type, value)) and "".join(value).isascii()


def _in_key_order(value: Any, keep_order: bool) -> Any:
    """A copy for which a plain encoder, which is many times faster, gives the RFC's bytes."""
    kind = type(value)
    if kind is dict:
        if not _has_ascii_keys(value):
            raise _Unusual
        ordered = {}
        for key in value if keep_order else sorted(value):
            item = value[key]
            ordered[key] = item if type(item) is str else _in_key_order(item, keep_order)
        return ordered
    if kind is str or kind is bool or value is None or (kind is int and abs(value) <= LARGEST_INTEGER):
        return value
    if kind is list:
        return list(map(_in_key_order, value, repeat(keep_order)))
    if kind is float and 1e-4 <= abs(value) < 1e15:
        return int(value) if value.is_integer() else value
    if kind is QuantityText:
        return str(value)
    raise _Unusual


def is_plain(value: Any, depth: int = MAX_NESTING) -> bool:
    """A quick test for JSON that needs no closer look. It says no to some that `scalar_fault` would let pass."""
    kind = type(value)
    if kind is dict:
        for key, item in value.items():
            if type(key) is not str or not (key.isascii() or is_plain(key)):
                return False
            if not (depth and ((type(item) is str and item.isascii()) or is_plain(item, depth - 1))):
                return False
        return depth > 0
    if kind is list:
        return depth > 0 and all(map(is_plain, value, repeat(depth - 1)))
    if kind is str:
        return bool(value.isascii()) or not SURROGATE.search(value)
    if kind is int:
        return bool(-SAFE_INTEGER < value < SAFE_INTEGER)
    return math.isfinite(value) if kind is float else kind is bool or value is None


def scalar_fault(value: Any) -> tuple[str, str] | None:
    """Why the canonical form cannot hold a value that is no list or object, and the remedy."""
    if isinstance(value, str):
        if SURROGATE.search(value):
            return "The text holds half of a surrogate pair.", "Remove or complete it."
    elif isinstance(value, float):
        if not math.isfinite(value):
            return f"{'NaN' if math.isnan(value) else 'Infinity'} is not a JSON number.", "Use null or text for it."
    elif isinstance(value, int):
        if abs(value) > LARGEST_INTEGER:
            return "The integer has more than 4,000 digits.", "Write it as text, in quotes."
    elif value is not None:
        return f"A {type(value).__name__} is not a JSON value.", "Use text, a number, a list or a dict."
    return None


def rounded_integers(value: Any, segments: Segments = ()) -> Iterator[Segments]:
    """The places of the integers that RFC 8785 itself, or any reader in JavaScript, would change."""
    if isinstance(value, dict | list | tuple):
        for segment, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from rounded_integers(item, (*segments, segment))
    elif isinstance(value, int) and abs(value) >= SAFE_INTEGER and not _keeps_its_digits(value):
        yield segments


def _keeps_its_digits(value: int) -> bool:
    return abs(value) < 10**21 and _encoded(float(value), "") == b"%d" % value


def _encoded(value: Any, path: str, keep_order: bool = False) -> bytes:
    import rfc8785

    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise AcmError.of("not-json", f"The key {key!r} is not text.", "Quote it.", path=path)
        keys = value if keep_order else sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
        pairs = (_encoded(key, path) + b":" + _encoded(value[key], child_path(path, key), keep_order) for key in keys)
        return b"{" + b",".join(pairs) + b"}"
    if isinstance(value, list | tuple):
        items = (_encoded(item, child_path(path, index), keep_order) for index, item in enumerate(value))
        return b"[" + b",".join(items) + b"]"
    if fault := scalar_fault(value):
        raise AcmError.of("not-json", *fault, path=path)
    return b"%d" % value if isinstance(value, int) and not isinstance(value, bool) else rfc8785.dumps(value)
