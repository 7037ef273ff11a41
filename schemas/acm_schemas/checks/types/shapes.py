"""Types. A type is a union of shapes; a shape's members are worked out when asked for, so schemas may be recursive.

A type may allow more than its schema does, never less: what is not understood is `ANY`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from acm_schemas.expressions.quantities import WORDS
from acm_schemas.expressions.semantics import a_kind, kind_of
from acm_schemas.quantities import FORMATS, format_of
from acm_schemas.subschemas import child_schemas, resolve

_MAX_ALTERNATIVES = 256
_MAX_REFERENCES = 32
_KINDS = ("null", "boolean", "number", "string", "array", "object")
_CONDITIONAL = ("if", "dependentSchemas", "dependencies", "patternProperties")

Type = tuple["Shape", ...]
Parts = list[dict[str, Any]]


class Shape:
    """Values of one kind. `values` lists them all when they are few; `declared` tells that a schema listed them."""

    declared = False
    integer = False
    implied = False  # The schema lists properties but states no type.
    closed = False
    format: str | None = None  # Of text that means an amount, a moment or a duration.
    required: Collection[str] = ()

    def __init__(self, kind: str, values: tuple[Any, ...] | None = None) -> None:
        self.kind = kind
        self.values = values

    @property
    def names(self) -> Collection[str]:
        return ()

    def child(self, key: str | int) -> Type:
        """The type of a field or an item. It is empty when there is no such field."""
        return (*self.item(), ABSENT)

    def item(self) -> Type:
        """The type of a member whose key is not known."""
        return ANY


ANY: Type = (Shape("any"),)
ABSENT = Shape("undefined")
OPTIONAL = Shape("undefined")  # Absent, and the schema goes out of its way to say so.
NULL, BOOLEAN, NUMBER, STRING = ((Shape(kind),) for kind in _KINDS[:4])


class Record(Shape):
    """An object whose fields are all known."""

    closed = True

    def __init__(self, keys: Collection[str], type_of: Callable[[str], Type]) -> None:
        super().__init__("object")
        self.required = keys
        self._type_of = type_of

    @property
    def names(self) -> Collection[str]:
        return self.required

    def child(self, key: str | int) -> Type:
        return self._type_of(str(key)) if str(key) in self.required else ()


class ListOf(Shape):
    def __init__(self, items: Type) -> None:
        super().__init__("array")
        self._items = items

    def item(self) -> Type:
        return self._items or ANY


class SchemaShape(Shape):
    """The values of one kind that satisfy all of `parts`."""

    def __init__(self, kind: str, parts: Parts, root: Any) -> None:
        super().__init__(kind)
        self.parts = parts
        self._root = root
        self._children: dict[str | int, Type] = {}
        self._names = list(dict.fromkeys(name for part in parts for name in part.get("properties", ())))
        self._listed_required = [name for part in parts for name in part.get("required", ())]
        self.required = {name for name in self._listed_required if not self._has_default(name)}
        extras = [
            part[key] for part in parts for key in ("additionalProperties", "unevaluatedProperties") if key in part
        ]
        self._conditional = any(key in part for part in parts for key in _CONDITIONAL)
        self.closed = any(extra is False for extra in extras) and not self._conditional
        self._admits_others = not self.closed and bool(extras or self._conditional or not self._names)

    @property
    def names(self) -> Collection[str]:
        return self._names

    def child(self, key: str | int) -> Type:
        if key not in self._children:
            self._children[key] = self._child(key)
        return self._children[key]

    def item(self) -> Type:
        uniform = self.kind == "array" and not any("prefixItems" in part for part in self.parts)
        return present(self.child(2**32)) if uniform else ANY

    def _child(self, key: str | int) -> Type:
        if self.kind == "array":
            return (*self._type_of(key), ABSENT)
        key = str(key)
        if key in self._listed_required:
            return self._type_of(key)
        if key not in self._names and not self._admits_others:
            return ()
        marked = self._listed_required and key in self._names and not self._has_default(key)
        return (*self._type_of(key), OPTIONAL if marked else ABSENT)

    def _type_of(self, key: str | int) -> Type:
        return from_schema({"allOf": child_schemas(self.parts, key)}, self._root)

    def _has_default(self, name: str) -> bool:
        alternatives = _alternatives({"allOf": child_schemas(self.parts, name)}, self._root, _Allowance()) or []
        return any("default" in part for parts in alternatives for part in parts)


def from_schema(schema: Any, root: Any) -> Type:
    """`root` is the whole schema, which must have no faults."""
    alternatives = _alternatives(schema, root, _Allowance()) or []
    return tuple(shape for parts in alternatives for shape in _shapes(parts, root)) or ANY


def from_data(value: Any) -> Type:
    """The type of data of this form. A null stands for a value that is not known."""
    if isinstance(value, dict):
        return (Record(value, lambda key: from_data(value[key])),)
    if isinstance(value, list):
        return (ListOf(union(map(from_data, value)) if len(value) <= _MAX_ALTERNATIVES else ANY),)
    return {"boolean": BOOLEAN, "number": NUMBER, "string": STRING}.get(kind_of(value), ANY)


def from_literal(value: Any) -> Type:
    kind = kind_of(value)
    return (ABSENT,) if kind == "undefined" else (Shape(kind, (value,)),)


@lru_cache(maxsize=256)
def one_of(texts: tuple[str, ...]) -> Type:
    return from_schema({"enum": list(texts)}, {})


def record(fields: Mapping[str, Type]) -> Type:
    return (Record(fields, fields.__getitem__),)


def union(types: Iterable[Type]) -> Type:
    shapes = tuple(dict.fromkeys(shape for one in types for shape in one))
    return shapes if len(shapes) <= _MAX_ALTERNATIVES else (*ANY, ABSENT)


def present(one: Type) -> Type:
    return tuple(shape for shape in one if shape.kind != "undefined")


def kinds_of(one: Type) -> set[str]:
    kinds = {shape.kind for shape in one}
    return {*_KINDS, *kinds} - {"any"} if "any" in kinds else kinds


def in_words(one: Type) -> str:
    return " or ".join(dict.fromkeys(map(_shape_in_words, present(one) or one)))


def _shape_in_words(shape: Shape) -> str:
    if shape.format:
        return f"{WORDS[shape.format]} as text"
    return "an integer" if shape.integer else a_kind(shape.kind)


def formats_of(one: Type) -> set[str]:
    return {shape.format for shape in one if shape.format}


class _Allowance:
    """Bounds the work on one schema, whose references may loop or double at each level."""

    def __init__(self) -> None:
        self.left = _MAX_ALTERNATIVES * _MAX_REFERENCES


def _alternatives(schema: Any, root: Any, allowance: _Allowance, depth: int = 0) -> list[Parts] | None:
    """The schema as a choice among conjunctions, through `$ref` and the combinators. None if that is too large."""
    allowance.left -= 1
    if not isinstance(schema, dict):
        return [] if schema is False else [[]]
    if allowance.left < 0 or depth > _MAX_REFERENCES:
        return None
    factors = [[part] for part in schema.get("allOf", ())] + [schema[k] for k in ("anyOf", "oneOf") if k in schema]
    if "$ref" in schema:
        factors.append([resolve(root, schema["$ref"])])
    found = [[schema]]
    for branches in factors:
        choices: list[Parts] = []
        for branch in branches:
            if (inner := _alternatives(branch, root, allowance, depth + 1)) is None:
                return None
            choices += inner
        if len(found) * len(choices) > _MAX_ALTERNATIVES:
            return None
        found = [parts + choice for parts in found for choice in choices]
    return found


def _shapes(parts: Parts, root: Any) -> Type:
    stated = [{part["type"]} if isinstance(part["type"], str) else {*part["type"]} for part in parts if "type" in part]
    listed = [part["enum"] for part in parts if "enum" in part] + [[p["const"]] for p in parts if "const" in p]
    if not stated and not listed:
        if not any(part.get("properties") or part.get("required") for part in parts):
            return ANY
        shape = SchemaShape("object", parts, root)
        shape.implied = True
        return (shape,)
    shapes = []
    for kind in _KINDS:
        if not all(kind in names or (kind == "number" and "integer" in names) for names in stated):
            continue
        choices = [[value for value in values if kind_of(value) == kind] for values in listed]
        if not all(choices):
            continue
        shape = SchemaShape(kind, parts, root)
        shape.integer = kind == "number" and any("number" not in names for names in stated)
        shape.format = next(filter(None, map(format_of, parts)), None) if kind == "string" else None
        if choices and kind not in ("array", "object"):
            shape.values = tuple(value for value in choices[0] if all(value in others for others in choices[1:]))
            shape.declared = True
        shapes.append(shape)
    return tuple(shapes)


def bounds(shape: Shape, inclusive: str, exclusive: str) -> list[tuple[float, bool]]:
    """A number's limits on one side, each with whether it is exclusive."""
    parts = shape.parts if isinstance(shape, SchemaShape) else []
    stated = [(part[key], key == exclusive) for part in parts for key in (inclusive, exclusive) if key in part]
    return [(limit, strict) for limit, strict in stated if not isinstance(limit, bool)]


COUNT: Type = from_schema({"type": "integer", "minimum": 0}, {})
QUANTITIES = {name: from_schema({"type": "string", "format": name}, {}) for name in sorted(FORMATS)}
