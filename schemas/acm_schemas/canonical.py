"""RFC 8785 bytes and SHA-256 digests of JSON values."""

import hashlib
import json
import math
from typing import Any

from acm_schemas.diagnostics import AcmError, child_path

_SAFE_INTEGER = 2**53
_sorted_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False).encode


def canonical_json(value: Any) -> bytes:
    """The RFC 8785 form. What that form would change or cannot hold is refused with its path."""
    try:
        if _stdlib_agrees(value):
            return _sorted_json(value).encode()
    except UnicodeEncodeError:
        pass  # The slow path names the place.
    except RecursionError:
        raise AcmError.of("not-json", "The value contains itself or is nested too deeply.", "Flatten it.") from None
    import rfc8785

    return rfc8785.dumps(_checked(value, ""))


def digest(value: Any) -> str:
    return digest_bytes(canonical_json(value))


def digest_bytes(data: bytes) -> str:
    return "sha256-" + hashlib.sha256(data).hexdigest()


def _stdlib_agrees(value: Any) -> bool:
    """Whether sorted stdlib JSON, which is several times faster, gives the RFC's bytes."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return True
    if kind is dict:
        for key, item in value.items():
            if type(key) is not str or not key.isascii() or not (type(item) is str or _stdlib_agrees(item)):
                return False
        return True
    if kind is list:
        return all(map(_stdlib_agrees, value))
    if kind is float:
        return bool(1e-4 <= abs(value) < 1e15 and not value.is_integer())
    return kind is int and -_SAFE_INTEGER < value < _SAFE_INTEGER


def _checked(value: Any, path: str) -> Any:
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise _refusal(f"The key {key!r} is not text.", "Quote it.", path)
        return {_checked(key, path): _checked(item, child_path(path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_checked(item, child_path(path, index)) for index, item in enumerate(value)]
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise _refusal("The text holds half of a surrogate pair.", "Remove or complete it.", path) from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise _refusal(f"{value} is not a JSON number.", "Use null or text for it.", path)
    elif isinstance(value, int):
        if abs(value) >= _SAFE_INTEGER:
            return _as_double(value, path)
    elif value is not None:
        raise _refusal(f"A {type(value).__name__} is not a JSON value.", "Use text, a number, a list or a dict.", path)
    return value


def _as_double(value: int, path: str) -> float:
    """A large integer is accepted only when its canonical form spells the same digits."""
    import rfc8785

    if abs(value) < 10**21 and rfc8785.dumps(float(value)) == str(value).encode():
        return float(value)
    raise _refusal("The integer is too large for JSON to keep exactly.", "Write it as text, in quotes.", path)


def _refusal(message: str, hint: str, path: str) -> AcmError:
    return AcmError.of("not-json", message, hint, path=path)
