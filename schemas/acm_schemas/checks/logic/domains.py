"""All JSON values laid along one line, so that any test against constants picks out spans of it.

A cut is a place between values: the rank of a kind, then a value, then whether the cut is before or after it.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from acm_schemas.checks.types.quantities import on_number_line
from acm_schemas.checks.types.shapes import Shape, Type, bounds, formats_of
from acm_schemas.expressions.semantics import UNDEFINED, kind_of, to_units
from acm_schemas.quantities import DECIMAL

Cut = tuple[Any, ...]
Span = tuple[Cut, Cut]

KINDS = ("undefined", "null", "boolean", "number", "string", "array", "object")
START: Cut = (0,)
END: Cut = (len(KINDS),)
_RANK = {kind: rank for rank, kind in enumerate(KINDS)}
_BEFORE, _AFTER = 0, 1
_MAX_LISTED_INTEGERS = 64


def whole(kind: str) -> Span:
    return (_RANK[kind],), (_RANK[kind] + 1,)


def point(value: Any) -> Span:
    """The span of one value that is no array or object."""
    kind = kind_of(value)
    if kind in ("undefined", "null"):
        return whole(kind)
    key = to_units(value) if kind == "string" else value
    return (_RANK[kind], key, _BEFORE), (_RANK[kind], key, _AFTER)


def ordered(op: str, value: Any) -> Span:
    """The values of the same kind that are `op` this one."""
    (before, after), (first, last) = point(value), whole(kind_of(value))
    return {"<": (first, before), "<=": (first, after), ">": (after, last), ">=": (before, last)}[op]


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for low, high in sorted(span for span in spans if span[0] < span[1]):
        if result and low <= result[-1][1]:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return result


NULLISH = [whole("undefined"), whole("null")]
FALSY = [*NULLISH, point(False), point(0), point("")]


class Domain:
    """The values that a variable can have. `values` lists them when they are few and plain.

    Amounts, moments and durations lie among the numbers, and `quantities` is then the type that they really have.
    """

    def __init__(self, type_: Type) -> None:
        self.quantities = type_ if formats_of(type_) else ()
        type_ = tuple(map(on_number_line, type_)) if self.quantities else type_
        numbers = [shape for shape in type_ if shape.kind in ("number", "any") or shape.implied]
        self._whole_numbers = all(shape.integer for shape in numbers)
        spans = (span for shape in type_ for span in _spans(shape))
        self._spans = merged((self._round(low), self._round(high)) for low, high in spans)
        self._ends = [high for _, high in self._spans]
        self.is_enum = any(shape.declared for shape in type_)
        self.values = self._listed()

    def snap(self, cut: Cut) -> Cut:
        """Move a cut up to the next value of the domain, so that cuts with no value between them are equal."""
        cut = self._round(cut)
        position = bisect_right(self._ends, cut)
        return max(cut, self._spans[position][0]) if position < len(self._spans) else END

    def sample(self, span: Span) -> str:
        """What a value in a snapped span is like, for a message."""
        low, high = span
        kind = KINDS[low[0]]
        if kind == "number" and formats_of(self.quantities) - {DECIMAL}:
            return "some other time"
        if len(low) == 3 and low[2] == _BEFORE and (low[1] != "" or self.snap(point("")[1]) == high):
            return str(low[1]).lower() if kind == "boolean" else repr(low[1])
        if kind == "number" and (len(low) == 3 or len(high) == 3):
            return f"above {low[1]}" if len(low) == 3 else f"below {high[1]}" if high[0] == low[0] else "a number"
        return {"undefined": "absent", "null": "null"}.get(kind, f"some other {kind}")

    def _round(self, cut: Cut) -> Cut:
        if not self._whole_numbers or len(cut) < 3 or cut[0] != _RANK["number"]:
            return cut
        return cut[0], math.floor(cut[1]) + 1 if cut[2] == _AFTER else math.ceil(cut[1]), _BEFORE

    def _listed(self) -> list[Any] | None:
        values: list[Any] = []
        for low, high in self._spans:
            if high <= whole("null")[1]:
                values += [UNDEFINED, None][low[0] : high[0]]
            elif len(low) < 3 or len(high) < 3 or low[0] != high[0]:
                return None
            elif low[1] == high[1]:
                values.append(low[1])
            elif self._whole_numbers and low[0] == _RANK["number"] and high[1] - low[1] <= _MAX_LISTED_INTEGERS:
                values += range(low[1], high[1])
            else:
                return None
        return values


def _spans(shape: Shape) -> list[Span]:
    if shape.kind == "any" or shape.implied:
        return [span for kind in KINDS[1:] for span in _spans(Shape(kind))]
    if shape.values is not None:
        return [point(value) for value in shape.values]
    if shape.kind == "boolean":
        return [point(False), point(True)]
    low, high = whole(shape.kind)
    if shape.kind == "string":
        low = point("")[0]
    elif shape.kind == "number":
        low = max([low, *(point(at)[strict] for at, strict in bounds(shape, "minimum", "exclusiveMinimum"))])
        high = min([high, *(point(at)[not strict] for at, strict in bounds(shape, "maximum", "exclusiveMaximum"))])
    return [(low, high)]
