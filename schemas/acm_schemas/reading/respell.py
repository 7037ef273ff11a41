"""Putting data into our spelling, led by the models' annotations.

Letter case and separators of keys and enum values are settled here for any model. What is peculiar to one kind of
document is its `Spelling`. What cannot be mended is left as it is, for the model to refuse.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, FailFast, TypeAdapter, ValidationError

from acm_schemas.diagnostics import Diagnostic, kind_in_words
from acm_schemas.documents import Name
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries, members
from acm_schemas.reading.sources import fold

REMARKS = frozenset({"$schema", "$comment", "_comment", "//"})
# Left blank by a slip, these would let a call through that was meant to be held back.
_SAFEGUARDS = ("guard", "approval", "while")


@dataclass(frozen=True, eq=False)
class Spelling:
    """The other ways to write one model."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    # Keys that only describe, and so move into `metadata`.
    descriptive: tuple[str, ...] = ()
    # Keys that `rewrite` turns into ours, or refuses.
    foreign: tuple[str, ...] = ()
    rewrite: "Callable[[Fields, Respeller], None] | None" = None
    # Whether a model that validated as it was written needs no rewriting. Long lists depend on this for their speed.
    as_written: Callable[[Any], bool] | None = None


_NO_OTHER = Spelling()


class Respeller:
    """One pass over one document. `faults` gathers what it refuses, and `altered` the objects that it was in."""

    def __init__(self, spellings: Mapping[type[BaseModel], Spelling]) -> None:
        self._spellings = spellings
        self.faults: list[Diagnostic] = []
        self.altered: set[Place] = set()

    def respell(self, annotation: Any, value: Any, place: Place) -> Any:
        origin, arguments = _shape(annotation, type(value))
        if origin is BaseModel and isinstance(value, dict):
            return self._document(arguments[0], value, place)
        if origin is list and (isinstance(value, list) or (isinstance(value, str) and arguments[0] in (str, Name))):
            return self._list(arguments[0], value, place)
        if origin is dict and isinstance(value, dict) and arguments[1] is not Any:
            named = Fields(place)
            for key, item, at in members(value, place):
                named.put(key, self.respell(arguments[1], item, at), at)
            return named
        if origin is Literal and isinstance(value, str) and value not in arguments:
            return next((option for option in arguments if fold(str(option)) == fold(value.strip())), value)
        if origin is int and isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        return value

    def fields_for(self, model: type[BaseModel], value: dict[str, Any], place: Place) -> Fields:
        names = _names(model, self._spellings.get(model, _NO_OTHER))
        return self._renamed(value, Fields(place, _annotations(model)), names)

    def fields(self, value: Any, place: Place, *names: str, closed: bool = False) -> Fields:
        """An object that no model describes, with `names` in their proper spelling. Null counts as empty."""
        fields = Fields(place, names)
        if isinstance(value, dict):
            self._renamed(value, fields, {fold(name): name for name in names})
        elif value is not None:
            self.faults.append(
                place.fault("schema", f"Expected an object, found {kind_in_words(value)}.", fields_hint(names))
            )
        for key in [key for key in fields if closed and key not in names]:
            self.unsupported(fields.take(key).place, "is not a field that we know here", fields_hint(names))
        return fields

    def unsupported(self, place: Place, why: str, hint: str) -> None:
        name = next((segment for segment in reversed(place.segments) if isinstance(segment, str)), "")
        self.faults.append(place.fault("unsupported-field", f"{name!r} {why}.", hint, of_key=True))

    def merge(self, fields: Fields, key: str, value: Any, place: Place) -> None:
        """State a field that may already be stated in another spelling. The two must agree."""
        if value is None or fields.get(key) is None:
            fields.offer(key, value, place)
        elif fields[key] != value:
            message = f"{key!r} is stated twice, with different values: see {_spelt(fields.at(key))}."
            self.faults.append(place.fault("conflicting-fields", message, "Keep one of them.", of_key=True))

    def _renamed(self, value: dict[str, Any], fields: Fields, names: Mapping[str, str]) -> Fields:
        for key, item, at in members(value, fields.place):
            name = names.get(key) or names.get(fold(key), key)
            if name in fields:
                self.merge(fields, name, item, at)
            else:
                fields.put(name, item, at)
        return fields

    def _list(self, annotation: Any, value: Any, place: Place) -> list[Any]:
        as_written = self._spellings.get(annotation, _NO_OTHER).as_written if isinstance(annotation, type) else None
        if as_written and type(value) is list:
            with suppress(ValidationError):
                finished = _list_adapter(annotation).validate_python(value)
                if all(map(as_written, finished)):
                    return finished
        return Items(Placed(self.respell(annotation, item, at), at) for item, at in entries(value, place))

    def _document(self, model: type[BaseModel], value: dict[str, Any], place: Place) -> Any:
        spelling = self._spellings.get(model, _NO_OTHER)
        fields = self.fields_for(model, value, place)
        if spelling.rewrite:
            before = len(self.faults)
            spelling.rewrite(fields, self)
            if len(self.faults) > before:
                self.altered.add(place)
        annotations = _annotations(model)
        for key in [key for key in fields if key not in annotations]:
            if key in REMARKS or (fields[key] is None and key in spelling.foreign):
                del fields[key]
            elif key in spelling.descriptive or (key.startswith("x-") and "metadata" in annotations):
                keep_in_metadata(fields, key, fields.pop(key))
        for key in [key for key in fields if key in annotations]:
            annotation, required = annotations[key]
            if fields[key] is None and not required:  # As YAML's `edges:` with nothing under it.
                self._drop_null(fields, key)
            else:
                fields[key] = self.respell(annotation, fields[key], fields.at(key))
        return fields

    def _drop_null(self, fields: Fields, key: str) -> None:
        place = fields.take(key).place
        if key in _SAFEGUARDS and place.source and place.source.is_left_blank(place.segments):
            self.faults.append(place.fault("schema", f"{key!r} is left blank.", "Give it a value, or remove the key."))
            self.altered.add(fields.place)


def keep_in_metadata(fields: Fields, key: str, value: Any) -> None:
    """Keep a descriptive value in `metadata`."""
    metadata = fields.get("metadata") or {}
    if value is None or not isinstance(metadata, dict):
        return
    if not isinstance(metadata, Fields):  # The caller's own dict is not ours to change.
        fields["metadata"] = Fields(fields.at("metadata"))
        fields["metadata"].update(metadata)
    fields["metadata"][key] = value


def fields_hint(names: Iterable[str]) -> str:
    return f"Its fields are {', '.join(names)}." if names else "Write it as names and values."


def _spelt(place: Place) -> str:
    fault = place.fault("", "", "", of_key=True)
    return fault.path if fault.line is None else f"{fault.path} ({fault.file}:{fault.line})"


@cache
def _list_adapter(model: type) -> TypeAdapter[list[Any]]:
    listed: Any = GenericAlias(list, model)
    return TypeAdapter(Annotated[listed, FailFast()])


@cache
def _annotations(model: type[BaseModel]) -> dict[str, tuple[Any, bool]]:
    """Each key of a model's file form, with its type and whether it is required."""
    # Until it is built, a model knows later ones only by name, and under pydantic 2.11 it has no aliases.
    model.model_rebuild()
    return {info.alias or name: (info.annotation, info.is_required()) for name, info in model.model_fields.items()}


@cache
def _names(model: type[BaseModel], spelling: Spelling) -> dict[str, str]:
    names = dict(zip(model.model_fields, _annotations(model), strict=True))
    names |= {key: key for key in (*_annotations(model), *spelling.descriptive, *spelling.foreign)}
    names |= spelling.aliases
    return names | {fold(key): name for key, name in names.items()}


def _shape(annotation: Any, given: type) -> tuple[Any, tuple[Any, ...]]:
    """An annotation's origin and arguments. Of a union, those of the one member that a value of type `given` fits."""
    if type(annotation) is type:
        return annotation, (Any, Any)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(arguments[0], given)
    if origin in (Union, UnionType):
        shapes = [_shape(member, given) for member in arguments if member is not NoneType]
        origins = (BaseModel, dict) if issubclass(given, dict) else (list,) if issubclass(given, list) else ()
        fitting = shapes if len(shapes) == 1 else [shape for shape in shapes if shape[0] in origins]
        return fitting[0] if len(fitting) == 1 else (Any, ())
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return BaseModel, (annotation,)
    return origin, arguments
