"""What a tool returned or raised, as JSON. The call has had its effect, so one odd part may not cost the rest."""

import dataclasses
import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from acm_schemas.canonical import LARGEST_INTEGER, is_plain
from acm_schemas.diagnostics import Segments, child_path
from acm_schemas.limits import MAX_NESTING


def output_as_json(result: Any) -> tuple[Any, str | None]:
    """The output, and a fault if part of it has no JSON form. That part is null.

    NaN and the infinities become null too, and a stray byte or half a surrogate pair its escape, with no fault.
    """
    if is_plain(result):
        return result, None
    writer = _Writer()
    return writer.write(result, ()), writer.fault


def error_text(error: BaseException) -> str:
    """`str(error)`, which runs the tool's own code, and so may fail in its turn."""
    try:
        return str(error)
    except Exception:
        return " ".join(part for part in error.args if type(part) is str)


class _Writer:
    def __init__(self) -> None:
        self.fault: str | None = None
        self._enclosing: set[int] = set()

    def write(self, value: Any, segments: Segments) -> Any:
        if value is None or type(value) is bool:
            return value
        if type(value) is float:
            return value if math.isfinite(value) else None
        if type(value) is int:
            return value if abs(value) <= LARGEST_INTEGER else self._lose(segments, "It has too many digits.")
        if type(value) in (str, bytes, bytearray):
            return _text(value)
        if id(value) in self._enclosing:
            return self._lose(segments, "It contains itself.")
        if len(segments) >= MAX_NESTING:
            return self._lose(segments[:4], f"It is nested more than {MAX_NESTING} deep.")
        self._enclosing.add(id(value))
        try:
            return self._write_whole(value, segments)
        except Exception as error:  # Converting runs the tool's own serialisers and generators.
            return self._lose(segments, error_text(error))
        finally:
            self._enclosing.discard(id(value))

    def _write_whole(self, value: Any, segments: Segments) -> Any:
        if isinstance(value, Mapping):
            return {_key(key): self.write(item, (*segments, _key(key))) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset | deque | Iterator):
            return [self.write(item, (*segments, index)) for index, item in enumerate(value)]
        try:
            converted = to_jsonable_python(value, by_alias=True)
        except Exception:
            if (converted := _taken_apart(value)) is None:
                raise
        return converted if is_plain(converted, MAX_NESTING - len(segments)) else self.write(converted, segments)

    def _lose(self, segments: Segments, why: str) -> None:
        place = f" at {child_path('', *segments)}" if segments else ""
        self.fault = self.fault or f"The tool returned something that cannot be stored as JSON{place}: {why}"


def _taken_apart(value: Any) -> Any:
    """The members of what pydantic could not write whole. None if it has none."""
    if isinstance(value, BaseModel):
        try:
            return value.model_dump(by_alias=True, warnings=False)
        except Exception:
            fields = type(value).model_fields.items()
            return {f.serialization_alias or name: getattr(value, name, None) for name, f in fields if not f.exclude}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _text(value) if isinstance(value, str | bytes) else None


def _text(value: str | bytes | bytearray) -> str:
    if isinstance(value, str):
        return value if type(value) is str and value.isascii() else value.encode(errors="backslashreplace").decode()
    return value.decode(errors="backslashreplace")


def _key(key: Any) -> str:
    if type(key) in (str, bytes):
        return _text(key)
    return str(next(iter(to_jsonable_python({key: None}, fallback=repr))))
