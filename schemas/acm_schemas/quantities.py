"""Amounts, moments and durations, which JSON carries as text. A schema's `format` tells them from plain text."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self

from pydantic_core import SchemaValidator, core_schema

Quantity = Decimal | date | time | timedelta

DECIMAL = "decimal"
DURATION = "duration"
MOMENTS = ("date", "date-time")
FORMATS = frozenset({DECIMAL, DURATION, *MOMENTS, "time"})

# Some releases of pydantic, and so many MCP servers, mark a Decimal only by a pattern that begins like this.
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)[+-]?0*"
_NUMERAL = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,6})?|Infinity)")
_DAY = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")
_DURATIONS = SchemaValidator(core_schema.timedelta_schema())


class QuantityText(str):
    """Text that a schema gave one of `FORMATS`. It is written to JSON, and is equal in Python, as any other text."""

    format_name: str

    def __new__(cls, text: str, format_name: str = DECIMAL) -> Self:
        marked = super().__new__(cls, text)
        marked.format_name = format_name
        return marked

    @property
    def quantity(self) -> Quantity | None:
        return read_quantity(str(self), self.format_name)


def format_of(schema: Mapping[str, Any]) -> str | None:
    """Which of `FORMATS` one schema object gives to text, if any."""
    if isinstance(name := schema.get("format"), str) and name in FORMATS:
        return name
    return DECIMAL if str(schema.get("pattern", "")).startswith(_PYDANTIC_DECIMAL) else None


def marked_text(text: str, formats: list[str], *, may_be_plain: bool) -> str:
    """Where plain text is allowed too, as in `date | str`, only what reads as a quantity is one."""
    text = str(text)
    if fitting := next((name for name in formats if read_quantity(text, name) is not None), None):
        return QuantityText(text, fitting)
    return text if may_be_plain or not formats else QuantityText(text, formats[0])


def unmarked(value: Any) -> Any:
    """A copy with plain text throughout."""
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(unmarked, value))
    return str(value) if isinstance(value, QuantityText) else value


@lru_cache(maxsize=1024)
def read_quantity(text: str, format_name: str) -> Quantity | None:
    """None if the text is not of that format. A year or a month stands for its first day."""
    text = text.strip()
    try:
        if format_name == DECIMAL:
            return Decimal(text) if _NUMERAL.fullmatch(text) else None
        if format_name == DURATION:
            duration: timedelta = _DURATIONS.validate_python(text)
            return duration
        if format_name == "time":
            return time.fromisoformat(text.upper())
        if day := _DAY.fullmatch(text):
            return date(*(int(part or 1) for part in day.groups()))
        return datetime.fromisoformat(text.upper())
    except (ValueError, OverflowError):
        return None


def as_decimal(number: float | Decimal) -> Decimal:
    """A number as JSON writes it, so that 0.1 is one tenth."""
    return Decimal(repr(number)) if isinstance(number, float) else Decimal(number)


def seconds_in(duration: timedelta) -> Decimal:
    return Decimal(duration // timedelta(microseconds=1)) / 1_000_000
