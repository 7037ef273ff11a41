"""A preview's writes, summed up for a person: by tool, with counts and with totals of amounts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from acm_runtime.machine.program import UNDO
from acm_schemas.documents.previews import PreviewedWrite
from acm_schemas.names import words_in

_AMOUNT_WORDS = frozenset({"amount", "total", "sum", "price", "cost", "fee", "credit", "cents", "quantity", "delta"})
_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?")


@dataclass(frozen=True, slots=True)
class Total:
    """`left_out` counts the writes in which the amount is masked or known later."""

    name: str
    amount: Decimal
    currency: str | None
    left_out: int

    def __str__(self) -> str:
        text = " ".join(filter(None, (f"{self.name} {self.amount:,f}", self.currency)))
        return f"{text} (without {self.left_out:,} not known)" if self.left_out else text


@dataclass(frozen=True, slots=True)
class WriteGroup:
    """The writes of one tool, in order."""

    capability: str
    writes: list[PreviewedWrite]

    @property
    def shared_input(self) -> dict[str, Any]:
        first, *rest = (write.input for write in self.writes)
        return {name: value for name, value in first.items() if all(other.get(name, ...) == value for other in rest)}

    @property
    def stopped_first(self) -> list[PreviewedWrite]:
        """Writes that policy would stop come first, since those are what an approver must not miss."""
        return sorted(self.writes, key=lambda write: not write.policy or write.policy.effect == "allow")

    @property
    def totals(self) -> list[Total]:
        by_currency: dict[tuple[str, str | None], list[Decimal | None]] = {}
        for write in self.writes:
            for name, value, currency in _amounts(write.input):
                by_currency.setdefault((name, currency), []).append(_as_number(value))
        return [
            Total(name, sum((one for one in found if one is not None), Decimal()), currency, found.count(None))
            for (name, currency), found in by_currency.items()
            if found.count(None) < len(found)
        ]


def group_writes(writes: Sequence[PreviewedWrite]) -> list[WriteGroup]:
    groups: dict[str, WriteGroup] = {}
    for write in writes:
        groups.setdefault(write.capability, WriteGroup(write.capability, [])).writes.append(write)
    return list(groups.values())


def verdict_of(write: PreviewedWrite) -> tuple[str, str] | None:
    """What stands in the write's way or is odd about it, in words, and their tone."""
    policy = write.policy
    if policy and policy.effect != "allow":
        words = {
            "deny": "policy denies it",
            "require-approval": "policy holds it",
            "known-later": "policy decides later",
        }
        grounds = (f" (rule {policy.rule})" if policy.rule else "") + (f": {policy.reason}" if policy.reason else "")
        return words[policy.effect] + grounds, "bad" if policy.effect == "deny" else "warn"
    if write.task.endswith(UNDO) and not write.approval:
        return "undoes a write of an item that would fail", "warn"
    return (write.approval, "warn") if write.approval else None


def _amounts(arguments: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, str | None]]:
    currency = arguments.get("currency")
    for name, value in arguments.items():
        if isinstance(value, dict):
            yield from _amounts(value, f"{prefix}{name}.")
        elif value is not None and not _AMOUNT_WORDS.isdisjoint(words_in(name)):
            yield prefix + name, value, currency if isinstance(currency, str) else None


def _as_number(value: Any) -> Decimal | None:
    is_number = not isinstance(value, bool) and isinstance(value, int | float | str) and _NUMBER.fullmatch(str(value))
    return Decimal(str(value)) if is_number else None
