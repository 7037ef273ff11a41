"""Which arguments name a thing, a recipient or an amount, and whether anyone stated a value for them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

from acm_schemas.names import words_in
from acm_schemas.quantities import format_of

Role = Literal["id", "address", "amount"]
Scalar = str | int | float

_LAST_WORDS: dict[Role, str] = {
    "id": "id uuid guid key sku ref reference number no code iban account slug handle token",
    "address": "to cc bcc email mail address recipient attendee participant invitee assignee channel phone mobile "
    "url uri endpoint webhook host path destination payee beneficiary username",
    "amount": "amount total price cost fee sum balance quantity qty cent usd eur gbp dollar euro credit refund "
    "discount salary budget",
}
_ROLES = {word: role for role, words in _LAST_WORDS.items() for word in words.split()}
_FORMATS: dict[str, Role] = {"uuid": "id", "email": "address", "uri": "address", "decimal": "amount"}
_FREE_TEXT = frozenset({"subject", "body", "text", "title", "message", "note", "reason", "description", "comment"})
_DESCRIBED = re.compile(r"(?:\S+ ){0,3}?(id|address|amount)(?:e?s)?\b", re.IGNORECASE)
_LOOKS_LIKE: dict[Role, re.Pattern[str]] = {
    "address": re.compile(r"[^@\s]+@[^@\s]+\.\w+|\w+://\S+|\+\d[\d -]{6,}"),
    "id": re.compile(r"[A-Za-z]{1,8}[-_]\w*\d[\w-]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
}
_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)\d+(?:,\d{3})*(?:\.\d+)?(?!\d|-\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]*)?")


def role_of(name: str, schema: Mapping[str, Any], value: Scalar) -> Role | None:
    """By the argument's name, else by its schema, else by the look of the value."""
    words = words_in(name) or [""]
    if isinstance(value, str) and _DATE.fullmatch(value):
        return None
    last = words[-1]
    if role := _ROLES.get(last) or _ROLES.get(last.removesuffix("s")) or _ROLES.get(last.removesuffix("es")):
        return role
    if role := _FORMATS.get(format_of(dict(schema)) or schema.get("format", "")):
        return role
    if last in _FREE_TEXT:
        return None
    if described := _DESCRIBED.match(str(schema.get("description", ""))):
        return _ROLES[described[1].lower()]
    return next((role for role, shape in _LOOKS_LIKE.items() if shape.fullmatch(str(value))), None)


class Stated:
    """The texts and numbers in some JSON documents."""

    def __init__(self, *documents: Any) -> None:
        self._text = "\n".join(_scalars(list(documents))).casefold()
        self._numbers = {Decimal(0), *(Decimal(found.replace(",", "")) for found in _NUMBER.findall(self._text))}

    def has_number(self, value: Scalar) -> bool:
        with suppress(InvalidOperation):
            return abs(Decimal(str(value))) in self._numbers
        return False

    def has(self, value: Scalar, role: Role, name: str = "") -> bool:
        """Whole: `C-1` is not in `C-10`, and the amount 71 is not in `O-71`."""
        if role == "amount" and re.fullmatch(r"-?[\d.]+", str(value)):
            in_cents = "cent" in name.lower() and isinstance(value, int) and self.has_number(str(Decimal(value) / 100))
            return in_cents or self.has_number(value)
        parts = [part.strip().lstrip("#@") for part in re.split("[,;]", str(value).casefold())]
        return all(re.search(rf"(?<!\w)(?<!\w[.@]){re.escape(p)}(?![\w@]|[.-]\w)", self._text) for p in parts if p)


def _scalars(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, Scalar) and not isinstance(item, bool):
            yield str(item)
