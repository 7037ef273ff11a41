"""What pydantic made of an input, as JSON under the input's own names, to set against what was approved."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

from pydantic import AliasChoices, BaseModel, PydanticUserError, RootModel, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from acm_runtime.tools.secrets import redact_environment
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError
from acm_schemas.quantities import DECIMAL, as_decimal, read_quantity

_ABSENT: Any = object()
_COLLECTIONS = (list, tuple, deque, set, frozenset)
_INERT_TYPES = frozenset(
    {"any", "bool", "int", "float", "decimal", "str", "none", "literal", "date", "datetime", "time", "uuid"}
    | {"list", "dict", "nullable", "default", "typed-dict", "typed-dict-field"}
)
_ACTIVE_KEYS = ("default_factory", "to_lower", "to_upper", "strip_whitespace")


def core_parts(schema: Any) -> Iterator[dict[str, Any]]:
    """Every part of one of pydantic's core schemas."""
    if isinstance(schema, dict):
        is_part = isinstance(schema.get("type"), str)
        if is_part:
            yield schema
        for key, inner in schema.items():
            if not (is_part and key in ("metadata", "default", "expected")):
                yield from core_parts(inner)
    elif isinstance(schema, list | tuple):
        for inner in schema:
            yield from core_parts(inner)


class Conversion:
    """`may_change` is false for most functions, whose arguments are plain and whose defaults are in the schema."""

    def __init__(self, core_schema: Any) -> None:
        parts = list(core_parts(core_schema))
        self.may_change = any(
            part["type"] not in _INERT_TYPES
            or any(part.get(key) or part.get("config", {}).get(f"str_{key}") for key in _ACTIVE_KEYS)
            for part in parts
        )
        self._aliases: dict[str, list[str]] = {}
        self.has_path_alias = False
        for name, field in (field for part in parts for field in _fields_of(part)):
            alias = field.get("validation_alias", [])
            paths = [[alias]] if isinstance(alias, str) else [alias] if alias and isinstance(alias[0], str) else alias
            keys = [path[0] for path in paths if len(path) == 1]
            self.has_path_alias |= bool(paths) and not keys
            self._aliases.setdefault(name, []).extend(keys)

    def as_json(self, value: Any, stated: Any = _ABSENT) -> Any:
        """`value` as JSON. Where it means what was `stated`, it is spelt as that was."""
        value = _unwrapped(value)
        members = self._members(value, stated if isinstance(stated, dict) else {})
        if members is not None and (isinstance(stated, dict) or stated is None or stated is _ABSENT):
            given = stated if isinstance(stated, dict) else {}
            written = {key: self.as_json(item, given.get(key, _ABSENT)) for key, item in members.items()}
            # A model may read keys that are no fields of its own, as in a validator.
            kept = {} if isinstance(value, Mapping) else given
            return kept | {key: item for key, item in written.items() if item is not _ABSENT}
        if isinstance(value, _COLLECTIONS) and (isinstance(stated, list) or stated is None or stated is _ABSENT):
            return self._items(value, stated if isinstance(stated, list) else [])
        if members is not None or isinstance(value, _COLLECTIONS):
            return stated  # It was parsed into another shape, of which the schema says nothing.
        return _scalar(value, stated)

    def unset(self, value: Any, stated: Any) -> None:
        """Make each model's `model_fields_set` hold only what was `stated`."""
        value = _unwrapped(value)
        if isinstance(stated, list) and isinstance(value, list | tuple | deque):
            for item, given in zip(value, stated, strict=False):
                self.unset(item, given)
        elif isinstance(stated, dict):
            if isinstance(value, BaseModel):
                unstated = {name for name in type(value).model_fields if _model_key(value, name, stated) not in stated}
                value.model_fields_set.difference_update(unstated)
            for key, item in (self._members(value, stated) or {}).items():
                self.unset(item, stated.get(key))

    def _members(self, value: Any, stated: dict[str, Any]) -> dict[str, Any] | None:
        if isinstance(value, BaseModel):
            fields = (name for name in type(value).model_fields if name in value.__dict__)
            return {_model_key(value, name, stated): value.__dict__[name] for name in fields} | (
                value.model_extra or {}
            )
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in dataclasses.fields(value) if field.init)
            return {self._key(name, stated): getattr(value, name) for name in names}
        if isinstance(stated, dict) and stated and isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, Mapping):
            return {self._key(_key_text(key), stated): item for key, item in value.items()}
        return None

    def _key(self, name: str, stated: dict[str, Any]) -> str:
        keys = [*self._aliases.get(name, ()), name]
        return name if name in stated else next((key for key in keys if key in stated), keys[0])

    def _items(self, value: Any, stated: list[Any]) -> list[Any]:
        if isinstance(value, set | frozenset):
            written = sorted((item for item in map(self.as_json, value) if item is not _ABSENT), key=canonical_json)
            return stated if set(map(canonical_json, written)) == set(map(canonical_json, stated)) else written
        items = (self.as_json(item, stated[at] if at < len(stated) else _ABSENT) for at, item in enumerate(value))
        return [None if item is _ABSENT else item for item in items]


def pinned(stated: Any, approved: Any, made: Any) -> Any:
    """`stated`, with the approved value of each field that a default factory has now `made` differently."""
    if isinstance(stated, list) and isinstance(approved, list) and isinstance(made, list):
        return list(map(pinned, stated, approved, made)) if len(stated) == len(approved) == len(made) else stated
    if not (isinstance(stated, dict) and isinstance(approved, dict) and isinstance(made, dict)):
        return stated
    differing = (key for key in approved if approved[key] != made.get(key, _ABSENT))
    return stated | {
        key: pinned(stated[key], approved[key], made.get(key)) if key in stated else approved[key] for key in differing
    }


def _fields_of(part: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    fields = {} if part["type"] == "dataclass" else part.get("fields", {})
    return list(fields.items()) if isinstance(fields, dict) else [(field["name"], field) for field in fields]


def _model_key(model: BaseModel, name: str, stated: dict[str, Any]) -> str:
    alias = type(model).model_fields[name].validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    by_alias = model.model_config.get("validate_by_alias", True)
    keys = [*(choice for choice in choices if by_alias and isinstance(choice, str)), name]
    return next((key for key in keys if key in stated), keys[0])


def _key_text(key: Any) -> str:
    return key if type(key) is str else str(next(iter(to_jsonable_python({key: None}, fallback=str))))


def _unwrapped(value: Any) -> Any:
    if isinstance(value, RootModel):
        return _unwrapped(value.root)
    if hasattr(type(value), "get_secret_value"):
        return _unwrapped(value.get_secret_value())
    return value.value if isinstance(value, Enum) else value


def _scalar(value: Any, stated: Any) -> Any:
    if stated is not _ABSENT and (isinstance(value, bytes) or _means(stated, value)):
        return stated
    try:
        text = canonical_json(written := to_jsonable_python(value)).decode()
    except (ValueError, AcmError):  # A sentinel, a client or an infinity. If it replaced a number, say so in words.
        return str(value) if isinstance(value, float) and stated is not _ABSENT else stated
    if stated is _ABSENT and redact_environment(text) != text:
        return _ABSENT
    return written


def _means(stated: Any, value: Any) -> bool:
    if isinstance(value, Decimal | int | float) and isinstance(stated, str | int | float):
        amount = read_quantity(stated, DECIMAL) if isinstance(stated, str) else as_decimal(stated)
        return isinstance(stated, bool) == isinstance(value, bool) and amount == as_decimal(value)
    if value is None or type(value) is str:
        return bool(value == stated)
    kind: Any = type(value)
    try:
        return bool(_adapter(kind).validate_json(to_json(stated)) == value)
    except (ValueError, TypeError, PydanticUserError):
        return False


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
