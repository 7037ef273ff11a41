"""An operation's parameters and body as the arguments of a tool, under names that a script can write."""

import keyword
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_runtime.tools.openapi.description import Description, Operation, UnservableError
from acm_runtime.tools.openapi.schemas import Converter, required_names
from acm_schemas.documents import JsonSchema
from acm_schemas.subschemas import SENSITIVE

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_NO_PARAMETERS = ("accept", "content-type", "authorization")  # OpenAPI says to ignore these.
_NOT_FLAT = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "if", "patternProperties", SENSITIVE})

Place = Literal["path", "query", "header", "cookie", "field", "body"]


@dataclass(frozen=True, slots=True)
class Argument:
    """Where one argument goes: a `field` into the body, while a `body` is all of it. Style `json` is JSON text."""

    place: Place
    wire_name: str
    style: str = "form"
    explode: bool = True


@dataclass(slots=True)
class Arguments:
    by_name: dict[str, Argument] = field(default_factory=dict)
    properties: dict[str, JsonSchema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    media_type: str | None = None
    needs_body: bool = False
    other_fields: bool | JsonSchema = False  # What the body says of fields that it does not list.

    @property
    def schema(self) -> JsonSchema:
        required = {"required": self.required} if self.required else {}
        return {"type": "object", "properties": self.properties, **required, "additionalProperties": self.other_fields}

    def add(self, argument: Argument, schema: JsonSchema, *, required: bool) -> None:
        name = identifier(argument.wire_name)
        if name in self.by_name:
            name = f"{'body' if argument.place == 'field' else argument.place}_{name}"
        while name in self.by_name:
            name += "_"
        self.by_name[name], self.properties[name] = argument, schema
        self.required += [name] if required else []


def identifier(name: str) -> str:
    """The name itself, if Python can write it. `page[size]` gives `page_size`, and `from` gives `from_`."""
    text = unicodedata.normalize("NFKC", name)  # As Python reads an identifier.
    if not text.isidentifier():
        for sign, word in (("<=", " at_most"), (">=", " at_least"), ("<", " before"), (">", " after")):
            text = text.replace(sign, word)
        text = re.sub(r"\W+", "_", text).strip("_") or "value"
    return f"{text}_" if keyword.iskeyword(text) else text if text.isidentifier() else f"n{text}"


def is_json(media_type: str) -> bool:
    return bare(media_type).endswith(("/json", "+json")) or bare(media_type) in ("*/*", "application/*")


def bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


class ArgumentReader:
    """`supplied` holds the place and name of each parameter that the tool file sets, headers in lower case."""

    def __init__(self, description: Description, supplied: set[tuple[str, str]]) -> None:
        self._follow = description.follow
        self._supplied = supplied | {("header", name) for name in _NO_PARAMETERS}
        self._converter = Converter(description, for_request=True)
        self._arguments = Arguments()

    def read(self, operation: Operation) -> tuple[Arguments, JsonSchema]:
        for (place, name), parameter in self._parameters(operation).items():
            if (place, name) not in self._supplied:
                self._add_parameter(parameter)
        body = self._follow(operation.fields.get("requestBody"))
        if content := self._follow(body.get("content")):
            self._add_body(content, required=body.get("required") is True)
        return self._arguments, self._converter.whole(self._arguments.schema)

    def _parameters(self, operation: Operation) -> dict[tuple[str, str], dict[str, Any]]:
        """An operation's own replace those of its path. A placeholder that nobody declares is text."""
        placeholders = PLACEHOLDER.findall(operation.path)
        found = {("path", name): {"in": "path", "name": name} for name in placeholders}
        for owner in (operation.shared, operation.fields):
            stated = owner.get("parameters") or []
            for parameter in map(self._follow, stated if isinstance(stated, list) else [stated]):
                place, name = str(parameter.get("in")), parameter.get("name")
                if place not in _STYLES or name in (None, ""):
                    raise UnservableError(f"its parameter {name!r} in {place!r} is none that OpenAPI 3 has")
                if place != "path" or name in placeholders:
                    found[place, str(name).lower() if place == "header" else str(name)] = parameter
        return found

    def _add_parameter(self, parameter: dict[str, Any]) -> None:
        place, name = parameter["in"], str(parameter["name"])
        style, stated = parameter.get("style") or _STYLES[place][0], parameter.get("schema")
        if style not in _STYLES[place]:
            raise UnservableError(f"its parameter {name!r} has the style {style!r}")
        for media_type, media in list(self._follow(parameter.get("content")).items())[:1]:
            style, stated = "json" if is_json(media_type) else style, self._follow(media).get("schema")
        schema = self._converter.convert(stated)
        if isinstance(parameter.get("description"), str):
            schema = schema | {"description": parameter["description"]}
        argument = Argument(place, name, style, bool(parameter.get("explode", style == "form")))
        self._arguments.add(argument, schema, required=place == "path" or parameter.get("required") is True)

    def _add_body(self, content: dict[str, Any], *, required: bool) -> None:
        media_type = _served_type(list(content))
        media, arguments = self._follow(content[media_type]), self._arguments
        arguments.media_type = "application/json" if "*" in media_type else media_type
        arguments.needs_body = required
        schema = self._converter.convert(media.get("schema"))
        if not is_json(media_type) and bare(media_type) not in (FORM, MULTIPART):
            schema = schema if schema.get("type") == "string" else {"type": "string"}
        if not (flat := _fields_of(schema)):
            if bare(media_type) in (FORM, MULTIPART):
                schema = {"type": "object"} | schema
            arguments.add(Argument("body", "body"), schema, required=required)
            return
        arguments.other_fields = flat.get("additionalProperties", False)
        needed = required_names(flat)
        fields = flat["properties"] | {name: {} for name in needed if name not in flat["properties"]}
        encodings = self._follow(media.get("encoding"))
        for name, member in fields.items():
            if bare(media_type) == MULTIPART and _is_file(member):
                if name in needed or len(flat["properties"]) == 1:
                    raise UnservableError(f"it uploads a file, as {name!r}")
            elif member.get("readOnly") is not True:
                encoding = self._follow(encodings.get(name))
                style = encoding.get("style") or ("form" if "explode" in encoding else "field")
                argument = Argument("field", name, style, bool(encoding.get("explode", style in ("form", "field"))))
                arguments.add(argument, member, required=required and name in needed)


def _served_type(media_types: list[str]) -> str:
    for accepts in (
        lambda name: bare(name) == "application/json",
        is_json,
        lambda name: bare(name) == FORM,
        lambda name: bare(name) == MULTIPART,
        lambda name: bare(name).startswith("text/"),
    ):
        if found := next(filter(accepts, media_types), None):
            return found
    raise UnservableError(f"its body is {' or '.join(media_types)}, and only JSON, forms and text can be sent")


def _fields_of(schema: JsonSchema) -> JsonSchema | None:
    """The schema of a body that is a plain record, or may also be null."""
    others = [member for member in schema.get("anyOf", ()) if member != {"type": "null"}]
    record = others[0] if len(others) == 1 and not schema.keys() & {"properties", SENSITIVE} else schema
    return record if record.get("properties") and _NOT_FLAT.isdisjoint(record) else None


def _is_file(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    if schema.get("format") == "binary" or schema.get("contentMediaType") == "application/octet-stream":
        return True
    return any(map(_is_file, [schema.get("items"), *schema.get("anyOf", ())]))
