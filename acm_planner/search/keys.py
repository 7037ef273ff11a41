"""Names for states and actions that are the same in every process, unlike `hash()` and the order of a set."""

import dataclasses
import hashlib
from collections.abc import Mapping
from enum import Enum
from typing import Any

_LABEL_LENGTH = 80


def stable_text(value: Any) -> str:
    """Like `repr`, with sets and mappings sorted and no memory addresses."""
    if value is None or isinstance(value, str | int | float | bytes | Enum):
        return repr(value)
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(stable_text, value)) + "]"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(stable_text, value))) + "}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{stable_text(key)}: {stable_text(item)}" for key, item in value.items())) + "}"
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
    elif not _defines(value, "__repr__"):
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    else:
        return repr(value)
    return type(value).__name__ + stable_text({name: getattr(value, name, None) for name in names})


def stable_key(value: Any) -> str:
    return hashlib.blake2b(stable_text(value).encode(errors="backslashreplace"), digest_size=12).hexdigest()


def label(action: Any) -> str:
    """A short text for an action in a tree or an event: its own `__str__` where it has one."""
    text = str(action) if _defines(action, "__str__") else stable_text(action)
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"


def _defines(value: Any, method: str) -> bool:
    return getattr(type(value), method) is not getattr(object, method)
