"""The types that a script sees, read from JSON Schemas and from facts; and annotations as JSON Schemas."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from acm_planner.compiler.source import Faults
from acm_schemas.diagnostics import near_matches
from acm_schemas.quantities import format_of
from acm_schemas.subschemas import resolve

Kind = Literal[
    "any", "None", "bool", "int", "float", "str", "Decimal", "date", "datetime", "time", "timedelta",
    "list", "dict", "record", "union",
]  # fmt: skip

_MAX_DEPTH = 24
_PLAIN: dict[str, Kind] = {"null": "None", "boolean": "bool", "integer": "int", "number": "float", "string": "str"}
_OF_VALUE: dict[type, Kind] = {type(None): "None", bool: "bool", int: "int", float: "float", str: "str"}
_FORMATS: dict[str, Kind] = {
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "duration": "timedelta",
    "decimal": "Decimal",
}
_NAMED: dict[str, dict[str, Any]] = {
    **{kind: {"type": name} for name, kind in _PLAIN.items()},
    **{kind: {"type": "string", "format": name} for name, kind in _FORMATS.items()},
    "Decimal": {"type": ["string", "number"], "format": "decimal"},
    "list": {"type": "array"},
    "dict": {"type": "object"},
    "Any": {},
    "object": {},
}


@dataclass(frozen=True, eq=False)
class Type:
    kind: Kind
    item: "Type | None" = None  # A list's items, a dict's values, or the further fields of a record that allows any.
    fields: Mapping[str, "Field"] = field(default_factory=dict)
    options: tuple["Type", ...] = ()  # A union's members, none of which is a union.
    choices: tuple[Any, ...] = ()  # An enum's values.
    title: str = ""
    is_closed: bool = False  # Whether a record's schema forbids other fields, rather than not naming any.

    @property
    def members(self) -> tuple["Type", ...]:
        return self.options or (self,)

    def __str__(self) -> str:
        if self.choices:
            return f"Literal[{', '.join(map(repr, self.choices))}]"
        if self.kind in ("list", "dict"):
            return f"list[{self.item}]" if self.kind == "list" else f"dict[str, {self.item}]"
        if self.kind == "record":
            return self.title or "dict"
        return " | ".join(dict.fromkeys(map(str, self.options))) or ("Any" if self.kind == "any" else self.kind)


@dataclass(frozen=True)
class Field:
    type: Type
    is_required: bool = True
    schema: Mapping[str, Any] = field(default_factory=dict)


ANY = Type("any")


def union(types: Iterable[Type]) -> Type:
    members: dict[object, Type] = {}
    for member in (member for one in types for member in one.members):
        key = member if member.item or member.fields else member.kind
        if (twin := members.get(key)) and twin is not member:
            choices = dict.fromkeys(twin.choices + member.choices) if twin.choices and member.choices else ()
            member = replace(member, choices=tuple(choices))
        members[key] = member
    if "any" in members or not members:
        return ANY
    options = tuple(sorted(members.values(), key=lambda member: member.kind == "None"))
    return options[0] if len(options) == 1 else Type("union", options=options)


def type_of_schema(schema: Any) -> Type:
    """What is not understood, such as a schema's reference to itself, is `ANY`."""
    return _Reader(schema).read(schema, 0)


def type_of_value(value: Any, depth: int = 0) -> Type:
    """The type of a fact. Text stays text, whatever it looks like."""
    if depth > _MAX_DEPTH:
        return ANY
    if isinstance(value, dict):
        return Type("record", fields={key: Field(type_of_value(item, depth + 1)) for key, item in value.items()})
    if not isinstance(value, list):
        return Type(_OF_VALUE.get(type(value), "any"))
    return Type("list", _common([type_of_value(item, depth + 1) for item in value]))


def _common(types: list[Type]) -> Type:
    """A union in which all records are one and all lists are one, so that a long list has a short type."""
    members = [member for one in types for member in one.members]
    merged = [member for member in members if member.kind not in ("record", "list")]
    if records := [member for member in members if member.kind == "record"]:
        found: dict[str, list[Type]] = {}
        for name, one in (entry for record in records for entry in record.fields.items()):
            found.setdefault(name, []).append(one.type)
        fields = {name: Field(_common(each), len(each) == len(records)) for name, each in found.items()}
        merged.append(Type("record", fields=fields))
    if items := [member.item or ANY for member in members if member.kind == "list"]:
        merged.append(Type("list", _common(items)))
    return union(merged)


class _Reader:
    def __init__(self, root: Any) -> None:
        self.root = root
        self.references: dict[str, Type] = {}

    def read(self, schema: Any, depth: int) -> Type:
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return ANY
        parts = [self._own(schema, depth + 1)]
        if isinstance(reference := schema.get("$ref"), str):
            parts.append(self._referred(reference, depth + 1))
        parts += (self.read(part, depth + 1) for part in _listed(schema.get("allOf")))
        for keyword in ("anyOf", "oneOf"):
            parts.append(union(self.read(part, depth + 1) for part in _listed(schema.get(keyword))))
        whole = _all_of(parts)
        if _is_decimal(schema) and any(member.kind in ("str", "float") for member in whole.members):
            whole = union(Type("Decimal") if one.kind in ("str", "float") else one for one in whole.members)
        return union([whole, Type("None")]) if schema.get("nullable") is True else whole

    def _referred(self, reference: str, depth: int) -> Type:
        if reference not in self.references:
            self.references[reference] = ANY
            found = self.read(resolve(self.root, reference), depth)
            is_unnamed = found.kind == "record" and not found.title
            self.references[reference] = replace(found, title=reference.rpartition("/")[2]) if is_unnamed else found
        return self.references[reference]

    def _own(self, schema: dict[str, Any], depth: int) -> Type:
        values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
        if values and all(type(value) in _OF_VALUE for value in values) and "format" not in schema:
            return union(Type(_OF_VALUE[type(value)], choices=() if value is None else (value,)) for value in values)
        implied = "object" if "properties" in schema else "array" if "items" in schema else None
        stated = schema.get("type", implied)
        return union(self._named(str(name), schema, depth) for name in _listed(stated) or [stated])

    def _named(self, name: str, schema: dict[str, Any], depth: int) -> Type:
        if name == "array":
            return Type("list", ANY if "prefixItems" in schema else self.read(schema.get("items"), depth))
        if name == "object":
            return self._object(schema, depth)
        return Type(_FORMATS.get(str(schema.get("format")), "str") if name == "string" else _PLAIN.get(name, "any"))

    def _object(self, schema: dict[str, Any], depth: int) -> Type:
        further = schema.get("additionalProperties", schema.get("unevaluatedProperties", False))
        rest = None if further is False else self.read(further, depth)
        if any(keyword in schema for keyword in ("patternProperties", "then", "else", "dependentSchemas")):
            rest = ANY
        properties, is_closed = schema.get("properties"), schema.get("additionalProperties") is False
        required = [name for name in _listed(schema.get("required")) if isinstance(name, str)]
        if not isinstance(properties, dict) or not properties:
            properties, rest = {}, rest or (None if is_closed else ANY)
        fields = {
            name: Field(self.read(part, depth), name in required, part if isinstance(part, dict) else {})
            for name, part in properties.items()
        }
        fields |= {name: Field(rest or ANY) for name in required if name not in fields}
        if rest and not fields:
            return Type("dict", rest)
        return Type("record", rest, fields, title=str(schema.get("title", "")), is_closed=is_closed)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_decimal(schema: dict[str, Any]) -> bool:
    parts = [schema, *(part for part in _listed(schema.get("anyOf")) if isinstance(part, dict))]
    return any(format_of(part) == "decimal" for part in parts)


def _all_of(parts: list[Type]) -> Type:
    """Records add up their fields. Of other types the last, which is the most exact, stands for all."""
    known = [part for part in parts if part.kind != "any"]
    shaped = [part for part in known if any(member.kind == "record" for member in part.members)]
    if len(shaped) < 2:
        return (shaped or known or [ANY])[-1]
    fields: dict[str, Field] = {}
    for part in shaped:
        for name, one in (entry for member in part.members for entry in member.fields.items()):
            before = fields.get(name, Field(ANY, False))
            kind = union([before.type, one.type]) if name in fields else one.type
            fields[name] = Field(kind, before.is_required or (one.is_required and not part.options), one.schema)
    is_open = any(member.item for part in shaped for member in part.members)
    return Type("record", ANY if is_open else None, fields, title=shaped[0].title)


def schema_of_annotation(node: ast.expr, faults: Faults) -> dict[str, Any]:
    """The JSON Schema of a type as a script writes it. A fault is reported, and gives the schema that takes all."""

    def of(part: ast.expr) -> dict[str, Any]:
        return schema_of_annotation(part, faults)

    match node:
        case ast.Constant(None):
            return {"type": "null"}
        case ast.Name(name) | ast.Attribute(ast.Name("datetime" | "decimal" | "typing"), name) if name in _NAMED:
            return dict(_NAMED[name])
        case ast.BinOp(left, ast.BitOr(), right):
            return _any_of([of(left), of(right)])
        case ast.List([item]):
            return {"type": "array", "items": of(item)}
        case ast.Dict(keys, values) if all(isinstance(getattr(key, "value", None), str) for key in keys):
            named = {
                str(key.value): of(value) for key, value in zip(keys, values, strict=True) if type(key) is ast.Constant
            }
            return {"type": "object", "properties": named, "required": list(named), "additionalProperties": False}
        case ast.Subscript(ast.Name(name) | ast.Attribute(ast.Name("typing"), name), inner):
            if (schema := _generic(name, inner.elts if isinstance(inner, ast.Tuple) else [inner], of)) is not None:
                return schema
    _refuse_annotation(node, faults)
    return {}


def _refuse_annotation(node: ast.expr, faults: Faults) -> None:
    hint = 'Write a type such as str, int, Decimal, date, list[str], str | None, Literal["a", "b"] or {"id": str}.'
    if isinstance(node, ast.Name) and (near := near_matches(node.id, _NAMED)).startswith("Did"):
        hint = near
    faults.error(node, "bad-annotation", f"`{ast.unparse(node)}` is not a type that a plan can carry.", hint)


def _generic(name: str, arguments: list[ast.expr], of: Callable[[ast.expr], dict[str, Any]]) -> dict[str, Any] | None:
    match name, arguments:
        case "list" | "List", [item]:
            return {"type": "array", "items": of(item)}
        case "dict" | "Dict", [ast.Name("str"), item]:
            return {"type": "object", "additionalProperties": of(item)}
        case "Optional", [item]:
            return _any_of([of(item), {"type": "null"}])
        case "Union", [_, *_] as items:
            return _any_of([of(item) for item in items])
        case "Literal", items if schema := _enum(items):
            return schema
    return None


def _any_of(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {"anyOf": [one for part in parts for one in part.get("anyOf", [part])]}


def _enum(items: list[ast.expr]) -> dict[str, Any] | None:
    try:
        values = [ast.literal_eval(item) for item in items]
    except (ValueError, TypeError):
        return None
    if not values or any(type(value) not in _OF_VALUE for value in values):
        return None
    kinds = {_OF_VALUE[type(value)] for value in values}
    return (_NAMED[kinds.pop()] if len(kinds) == 1 else {}) | {"enum": values}
