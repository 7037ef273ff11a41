"""RFC 8785 bytes and SHA-256 digests of JSON values."""

import hashlib
import math
import re
from itertools import repeat
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from acm_schemas.diagnostics import AcmError, child_path
from acm_schemas.limits import MAX_NESTING

_SAFE_INTEGER = 2**53
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Unusual(Exception):
    """The value holds something that only a full RFC 8785 encoder writes, or refuses, correctly."""


def canonical_json(value: Any) -> bytes:
    """The RFC 8785 form. What that form would change or cannot hold is refused with its path."""
    try:
        try:
            return to_json(_in_key_order(value))
        except (_Unusual, PydanticSerializationError):
            import rfc8785

            return rfc8785.dumps(_checked(value, ""))
    except RecursionError:
        raise AcmError.of("not-json", "The value contains itself or is nested too deeply.", "Flatten it.") from None


def digest(value: Any) -> str:
    return digest_bytes(canonical_json(value))


def digest_bytes(data: bytes) -> str:
    return "sha256-" + hashlib.sha256(data).hexdigest()


def _in_key_order(value: Any) -> Any:
    """A copy for which a plain encoder, which is many times faster, gives the RFC's bytes."""
    kind = type(value)
    if kind is dict:
        for key in value:
            if type(key) is not str or not key.isascii():
                raise _Unusual
        ordered = {}
        for key in sorted(value):
            item = value[key]
            ordered[key] = item if type(item) is str else _in_key_order(item)
        return ordered
    if kind is str or kind is bool or value is None or (kind is int and -_SAFE_INTEGER < value < _SAFE_INTEGER):
        return value
    if kind is list:
        return list(map(_in_key_order, value))
    if kind is float and 1e-4 <= abs(value) < 1e15:
        return int(value) if value.is_integer() else value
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
        return bool(value.isascii()) or not _SURROGATE.search(value)
    if kind is int:
        return bool(-_SAFE_INTEGER < value < _SAFE_INTEGER)
    return math.isfinite(value) if kind is float else kind is bool or value is None


def scalar_fault(value: Any) -> tuple[str, str] | None:
    """Why RFC 8785 cannot hold a value that is no list or object, and the remedy."""
    if isinstance(value, str):
        if _SURROGATE.search(value):
            return "The text holds half of a surrogate pair.", "Remove or complete it."
    elif isinstance(value, float):
        if not math.isfinite(value):
            return f"{'NaN' if math.isnan(value) else 'Infinity'} is not a JSON number.", "Use null or text for it."
    elif isinstance(value, int):
        if abs(value) >= _SAFE_INTEGER and not _keeps_its_digits(value):
            return "The integer is too large for JSON to keep exactly.", "Write it as text, in quotes."
    elif value is not None:
        return f"A {type(value).__name__} is not a JSON value.", "Use text, a number, a list or a dict."
    return None


def _keeps_its_digits(value: int) -> bool:
    import rfc8785

    return abs(value) < 10**21 and rfc8785.dumps(float(value)) == str(value).encode()


def _checked(value: Any, path: str) -> Any:
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise AcmError.of("not-json", f"The key {key!r} is not text.", "Quote it.", path=path)
        return {_checked(key, path): _checked(item, child_path(path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_checked(item, child_path(path, index)) for index, item in enumerate(value)]
    if fault := scalar_fault(value):
        raise AcmError.of("not-json", *fault, path=path)
    return float(value) if isinstance(value, int) and abs(value) >= _SAFE_INTEGER else value
