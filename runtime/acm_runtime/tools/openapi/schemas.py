"""OpenAPI's schemas as self-contained JSON Schemas, for a request or for a response.

References are written in place, so that the checker and a script's author see plain fields. One that leads back into
itself, or lies too deep in a very large schema, goes to `$defs`. Once those are many, a deep one is left unchecked.
"""

import re
from typing import Any

from acm_runtime.tools.openapi.description import Description
from acm_schemas.canonical import is_plain
from acm_schemas.documents import JsonSchema
from acm_schemas.subschemas import SENSITIVE

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_SEVERAL = ("allOf", "anyOf", "oneOf", "prefixItems")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_ANNOTATIONS = ("title", "description", "default", "deprecated", "readOnly", "writeOnly", SENSITIVE)
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_AS_THEY_ARE = (
    *(*_ANNOTATIONS, *_BOUNDS, "type", "format", "enum", "const", "required", "dependentRequired", "pattern"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
    "contentMediaType",
)
_DEPTHS = (8, 4, 2, 1)
_MOST_PARTS = 2000
_MOST_DEFINITIONS = 20


class _TooLargeError(Exception):
    pass


class Converter:
    """For the schemas of one contract's input, or of its output, which share their `$defs`."""

    def __init__(self, description: Description, *, for_request: bool) -> None:
        self._description = description
        self._for_request = for_request
        self._names: dict[str, str] = {}
        self._depth = self._parts = 0

    def convert(self, schema: Any) -> JsonSchema:
        for depth in _DEPTHS[:-1]:
            self._depth, self._parts, names = depth, 0, dict(self._names)
            try:
                return self._converted(schema, ())
            except _TooLargeError:
                self._names = names
        self._depth = _DEPTHS[-1]
        return self._converted(schema, ())

    def whole(self, schema: JsonSchema) -> JsonSchema:
        """A schema made of converted ones, with the definitions that they refer to."""
        definitions: dict[str, JsonSchema] = {}
        self._depth = _DEPTHS[-1]
        while pending := [(reference, name) for reference, name in self._names.items() if name not in definitions]:
            for reference, name in pending:
                definitions[name] = self._converted(self._description.target(reference), (reference,), named=True)
        return schema | {"$defs": definitions} if definitions else schema

    def _converted(self, node: Any, inside: tuple[str, ...], *, named: bool = False) -> JsonSchema:
        """What a `named` schema inherits is always written in place, as its `required` may name inherited fields."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        self._parts += 1
        if self._parts > _MOST_PARTS and self._depth != _DEPTHS[-1]:
            raise _TooLargeError
        schema = {key: value for key, value in node.items() if key in _AS_THEY_ARE and _is_sayable(key, value)}
        schema |= self._children(node, inside, named)
        if isinstance(node.get("$ref"), str):
            schema["allOf"] = [self._referred(node["$ref"], inside, named), *schema.get("allOf", ())]
        if node.get("format") == "password":
            schema[SENSITIVE] = True
        if "oneOf" in schema and "anyOf" not in schema:  # Its members often overlap, told apart by a discriminator.
            schema["anyOf"] = schema.pop("oneOf")
        schema = _merged(schema)
        self._drop_other_direction(schema)
        return _or_null(schema) if node.get("nullable") is True else schema

    def _children(self, node: dict[str, Any], inside: tuple[str, ...], named: bool) -> JsonSchema:
        children: JsonSchema = {}
        for key, value in node.items():
            if key in _ONE and isinstance(value, bool | dict):
                children[key] = value if isinstance(value, bool) else self._converted(value, inside)
            elif key in _SEVERAL and isinstance(value, list) and value:
                children[key] = [self._converted(member, inside, named=named and key == "allOf") for member in value]
            elif key in _BY_NAME and isinstance(value, dict):
                children[key] = {name: self._converted(member, inside) for name, member in value.items()}
        return children

    def _referred(self, reference: str, inside: tuple[str, ...], inherited: bool) -> JsonSchema:
        target = self._description.target(reference)
        if reference not in inside and (inherited or len(inside) < self._depth):
            return self._converted(target, (*inside, reference), named=True)
        if reference not in (*inside, *self._names) and self._is_cut_short():
            return {}
        if reference not in self._names:
            name = re.sub(r"\W", "_", reference.rstrip("#").rpartition("/")[2])
            self._names[reference] = f"{name}_{len(self._names)}" if name in self._names.values() else name
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _is_cut_short(self) -> bool:
        """In a large API every record leads to every other, and each contract would hold them all."""
        return len(self._names) >= _MOST_DEFINITIONS and not self._description.may_hold_secrets

    def _drop_other_direction(self, schema: JsonSchema) -> None:
        """A read-only field is not sent, and a write-only one need not come back, even if it is `required`."""
        mark = "readOnly" if self._for_request else "writeOnly"
        absent = [name for name, member in schema.get("properties", {}).items() if member.get(mark) is True]
        if absent and isinstance(schema.get("required"), list):
            schema["required"] = [name for name in schema["required"] if name not in absent]


def required_names(schema: JsonSchema) -> list[str]:
    return list(map(str, schema["required"])) if isinstance(schema.get("required"), list) else []


def _is_sayable(key: str, value: Any) -> bool:
    return key not in ("default", "enum", "const") or is_plain(value)


def _merged(schema: JsonSchema) -> JsonSchema:
    """`allOf` as one schema, where that says the same."""
    if "allOf" not in schema:
        return schema
    members, own = schema["allOf"], {key: value for key, value in schema.items() if key != "allOf"}
    whole: JsonSchema = {}
    for part in (*members, own):
        clashing = {key for key in part.keys() & whole.keys() if part[key] != whole[key]}
        if clashing - {"properties", "required", *_ANNOTATIONS}:
            return schema
        properties = dict(whole.get("properties", {}))
        for name, member in part.get("properties", {}).items():
            properties[name] = _merged({"allOf": [properties[name], member]}) if name in properties else member
        required = [*required_names(whole), *required_names(part)]
        whole |= part | ({"properties": properties} if properties else {})
        whole |= {"required": list(dict.fromkeys(required))} if required else {}
    return whole


def _or_null(schema: JsonSchema) -> JsonSchema:
    if not isinstance(schema.get("type"), str) or schema.keys() & {"$ref", "const", *_SEVERAL}:
        notes = {key: value for key, value in schema.items() if key in _ANNOTATIONS}
        rest = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
        return {"anyOf": [rest, {"type": "null"}], **notes} if rest else notes
    nullable = schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        nullable["enum"] = [*schema["enum"], None]
    return nullable
