"""How a tool's contract differs from the one that a plan or a run was made with, and whether that matters.

A change is compatible if every input that fitted still fits, and every output still fits the old schema.
"""

import re
from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from acm_schemas.diagnostics import Diagnostic, Segments, child_path
from acm_schemas.documents import Approval, Capability, Compensation
from acm_schemas.documents.capabilities import Rate
from acm_schemas.json_paths import differences, is_same
from acm_schemas.subschemas import HOLD_DATA, KEYED_BY_NAME, SENSITIVE, subschemas

_DESCRIPTIVE = ("title", "description")
_UNORDERED = ("required", "enum", "type")
_MISSING = object()
_ADDED_LATER = ("format", "decimal")  # The first release wrote a Decimal without it.
_NOTES = ("examples", "deprecated", "$comment")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RESTRICTIONS = (*_LOWER_BOUNDS, *_UPPER_BOUNDS, "enum", "const", "pattern", "multipleOf", "uniqueItems", "type")
# Under these, a part that takes more can make the whole take less.
_NOT_MONOTONIC = ("not", "if", "oneOf", "maxContains")
_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)")


def contract_differences(stated: Capability, actual: Capability, *, whole: bool = False) -> list[Diagnostic]:
    """Where `actual` cannot stand in for `stated`: in a field that is stated, or in any if `stated` is `whole`.

    Paths are relative to the contract.
    """
    found = []
    for field, path, old, new in _changes(stated, actual, whole):
        if not _is_compatible(field, old, new):
            message = f"The contract of {stated.name} differs from the plan file's at {path}."
            hint = "Plan again with the current tools, or use the tools that were planned for."
            found.append(Diagnostic("contract-mismatch", message, hint, path))
    return found


def changed_paths(stated: Capability, actual: Capability) -> list[str]:
    """The first place in each stated field where the two differ, compatibly or not."""
    return [path for _, path, _, _ in _changes(stated, actual, False)]


def _changes(stated: Capability, actual: Capability, whole: bool) -> Iterator[tuple[str, str, Any, Any]]:
    for field in Capability.model_fields:
        if not (whole or field in stated.model_fields_set) or field in (*_DESCRIPTIVE, "metadata"):
            continue
        old, new = (_comparable(getattr(contract, field), field) for contract in (stated, actual))
        if (whole or old is not None) and (segments := next(differences(old, new), None)) is not None:
            yield field, child_path("", to_camel(field), *segments), old, new


def _is_compatible(field: str, old: Any, new: Any) -> bool:
    if field == "version":
        return _is_later_minor(old, new)
    if not field.endswith("_schema"):
        return field in ("latency_sec", "rate", "concurrency")
    if _sensitive_places(old) != _sensitive_places(new):  # A run masks by the schemas that it began with.
        return False
    if any(keyword in part for _, part in subschemas(old) for keyword in _NOT_MONOTONIC):
        return field == "input_schema" and _only_gains_arguments(old, new)
    return _Widening(True).holds(old, new) if field == "input_schema" else _Widening(False).holds(new, old)


def _is_later_minor(old: str | None, new: str | None) -> bool:
    before, after = (_VERSION.fullmatch(version or "") for version in (old, new))
    if not (before and after):
        return False
    first, second = ([int(number) for number in match[1].split(".")] for match in (before, after))
    return first[0] == second[0] and first <= second


def _sensitive_places(schema: Any) -> set[Segments]:
    return {segments for segments, part in subschemas(schema) if part.get(SENSITIVE) is True}


def _only_gains_arguments(old: dict[str, Any], new: dict[str, Any]) -> bool:
    kept = {
        keyword: {name: part for name, part in new[keyword].items() if name in old[keyword]}
        for keyword in ("properties", "$defs")
        if isinstance(old.get(keyword), dict) and isinstance(new.get(keyword), dict)
    }
    return is_same(old, new | kept)


class _Widening:
    """Whether one schema takes all that another does. In doubt it says no."""

    def __init__(self, is_input: bool) -> None:
        self._is_input = is_input

    def holds(self, narrow: Any, wide: Any) -> bool:
        if is_same(narrow, wide):
            return True
        if not (isinstance(narrow, dict) and isinstance(wide, dict)):
            return narrow is False or wide is True
        if "anyOf" in wide and "anyOf" not in narrow:
            beside = {key: narrow[key] for key in ("default", SENSITIVE) if key in narrow}
            narrow = {"anyOf": [{key: narrow[key] for key in narrow.keys() - beside.keys()}], **beside}
        if "const" in narrow and "enum" in wide:
            narrow = {key: narrow[key] for key in narrow.keys() - {"const"}} | {"enum": [narrow["const"]]}
        return all(self._keyword_holds(keyword, narrow, wide) for keyword in narrow.keys() | wide.keys())

    def _keyword_holds(self, keyword: str, narrow: dict[str, Any], wide: dict[str, Any]) -> bool:
        less, more = narrow.get(keyword, _MISSING), wide.get(keyword, _MISSING)
        if is_same(less, more) or keyword in _NOTES or (more is _MISSING and keyword in _RESTRICTIONS):
            return True
        match keyword, less, more:
            case "default", _, _:  # A plan that left the argument out relied on its default.
                return not self._is_input or less is _MISSING
            case "properties", _, _:
                return self._properties_hold(narrow, wide)
            case "$defs" | "definitions", _, _:
                both = less.keys() & more.keys() if isinstance(less, dict) and isinstance(more, dict) else ()
                return all(self.holds(less[name], more[name]) for name in both)
        return self._limit_holds(keyword, narrow, wide)

    def _limit_holds(self, keyword: str, narrow: dict[str, Any], wide: dict[str, Any]) -> bool:
        less, more = narrow.get(keyword, _MISSING), wide.get(keyword, _MISSING)
        match keyword, less, more:
            case "required", _, _:
                return _is_among(wide.get(keyword, []), narrow.get(keyword, []))
            case "enum" | "type", str() | list(), str() | list():
                return _is_among(less, more) or (keyword, less, more) == ("type", "integer", "number")
            case "anyOf", list(), list():
                return all(any(self.holds(branch, other) for other in more) for branch in less)
            case "items" | "additionalProperties", _, _:
                return self.holds(narrow.get(keyword, {}), wide.get(keyword, True))
            case _, int() | float(), int() | float():
                return (keyword in _LOWER_BOUNDS and more < less) or (keyword in _UPPER_BOUNDS and more > less)
        return False

    def _properties_hold(self, narrow: dict[str, Any], wide: dict[str, Any]) -> bool:
        """An input may gain a field and an output too, but neither may lose one, since plans name them."""
        less, more = narrow.get("properties", {}), wide.get("properties", {})
        old, new = (less, more) if self._is_input else (more, less)
        if not (isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys()):
            return False
        others = wide.get("additionalProperties", wide.get("unevaluatedProperties", True))
        return all(self.holds(less[name], more.get(name, others or others == {})) for name in less)


def _is_among(some: Any, others: Any) -> bool:
    some, others = (each if isinstance(each, list) else [each] for each in (some, others))
    return all(any(is_same(one, other) for other in others) for one in some)


def _comparable(value: Any, field: str) -> Any:
    if isinstance(value, Approval | Compensation | Rate):
        return value.model_dump(by_alias=True)
    return _without_prose(value) if field.endswith("_schema") else value


def _without_prose(schema: Any) -> Any:
    """A schema less its titles and descriptions. A property that is named `title` stays."""
    if isinstance(schema, list):
        return [_without_prose(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _UNORDERED and isinstance(value, list):
            kept[keyword] = sorted(value, key=repr)
        elif keyword in KEYED_BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _without_prose(part) for name, part in value.items()}
        elif keyword not in _DESCRIPTIVE and (keyword, value) != _ADDED_LATER:
            kept[keyword] = value if keyword in HOLD_DATA else _without_prose(value)
    return kept
