"""A run's totals by tool, for policy: how many calls count, and the sum of each amount in their inputs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from acm_schemas.checks.types import shapes
from acm_schemas.documents import Capability
from acm_schemas.quantities import DECIMAL, QuantityText

Path = tuple[str, ...]

_DEEPEST = 6
# Amounts within these bounds add up with no rounding, and so can be taken out again.
_MOST_DIGITS = 400
_EXACT = Context(prec=3 * _MOST_DIGITS)


@dataclass(slots=True)
class _Sum:
    """`others` counts the values that are no amounts, such as masks. While there is one, it stands for the sum."""

    is_text: bool = False
    total: Decimal = Decimal(0)
    others: Counter[str] = field(default_factory=Counter)

    def add(self, value: Any, sign: int) -> None:
        if (amount := _amount(value)) is not None:
            self.total = _EXACT.fma(amount, sign, self.total)
            return
        text = value if isinstance(value, str) else "not an amount"
        self.others[text] += sign
        if not self.others[text]:
            del self.others[text]

    @property
    def value(self) -> Any:
        if self.others:
            return next(reversed(self.others))
        if not self.is_text and self.total == self.total.to_integral_value():
            return int(self.total)
        is_exact = not self.is_text and Decimal(repr(float(self.total))) == self.total
        return float(self.total) if is_exact else QuantityText(f"{self.total:f}", DECIMAL)


class ToolTotals:
    """A field that the schema does not list is summed too, if it is a number at the top of the input."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.count = 0
        self._sums = {path: _Sum(is_text) for path, is_text in amount_paths(schema).items()}

    def add(self, given: Any, sign: int) -> None:
        self.count += sign
        for name, value in given.items() if isinstance(given, dict) else ():
            if type(value) in (int, float) and (name,) not in self._sums:
                self._sums[name,] = _Sum()
        for path, total in self._sums.items():
            for value in _values_at(given, path):
                total.add(value, sign)

    def to_dict(self) -> dict[str, Any]:
        sums: dict[str, Any] = {}
        for (*above, name), total in self._sums.items():
            holder = sums
            for segment in above:
                holder = holder.setdefault(segment, {}) if isinstance(holder, dict) else None
            if isinstance(holder, dict):
                holder.setdefault(name, total.value)
        return {"count": self.count, "sum": sums}


class Totals:
    def __init__(self, contracts: Mapping[str, Capability]) -> None:
        self.tools: dict[str, ToolTotals] = defaultdict(lambda: ToolTotals({}))
        self.tools.update({name: ToolTotals(contract.input_schema) for name, contract in contracts.items()})

    def to_dict(self) -> dict[str, Any]:
        return {name: tool.to_dict() for name, tool in self.tools.items()}


def amount_paths(schema: Mapping[str, Any]) -> dict[Path, bool]:
    """Each field that may hold an amount, and whether as a decimal's text. A path passes through lists."""
    found: dict[Path, bool] = {}

    def visit(type_: shapes.Type, path: Path, depth: int) -> None:
        for shape in type_ if depth < _DEEPEST else ():
            if path and (shape.kind == "number" or shape.format == DECIMAL):
                found[path] = found.get(path, False) or shape.format == DECIMAL
            elif shape.kind == "array":
                visit(shape.item(), path, depth + 1)
            for name in shape.names if shape.kind == "object" else ():
                visit(shape.child(name), (*path, name), depth + 1)

    visit(shapes.from_schema(schema, schema), (), 0)
    return found


def _values_at(value: Any, path: Path) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _values_at(item, path)
    elif path and isinstance(value, dict):
        yield from _values_at(value.get(path[0]), path[1:])
    elif value is not None:
        yield value


def _amount(value: Any) -> Decimal | None:
    try:
        amount = Decimal(str(value)) if type(value) in (int, float, str) else None
    except InvalidOperation:
        return None
    if amount is None or not amount.is_finite():
        return None
    return amount if amount.adjusted() < _MOST_DIGITS and int(amount.as_tuple().exponent) > -_MOST_DIGITS else None
