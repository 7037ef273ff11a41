"""Values as text."""

from typing import Any


def field(value: Any, conversion: str, spec: str) -> str:
    if conversion:
        value = str(value) if conversion == "s" else repr(value)
    return format(value, spec)


def builtin_print(*values: Any, **options: Any) -> None:
    return None
