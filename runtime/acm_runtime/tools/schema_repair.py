"""Schemas that others wrote, with their harmless slips put right. A sound schema is left exactly as it is."""

from copy import deepcopy
from typing import Any

from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import JsonSchema
from acm_schemas.reading.places import Place
from acm_schemas.reading.plain import plain
from acm_schemas.subschemas import subschemas
from acm_schemas.values import schema_faults

_ANNOTATIONS = {
    **dict.fromkeys(("title", "description", "$comment", "format"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
}
_MAY_BE_NULL = ("const", "default")
_TYPES = {"int": "integer", "float": "number", "double": "number", "bool": "boolean", "str": "string"}
_TYPES |= {"list": "array", "dict": "object", "none": "null"}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minimum", "maximum")


class UnusableSchemaError(Exception):
    """The schema has a fault that leaves its meaning in doubt."""


def mended(schema: Any) -> JsonSchema:
    if schema is None or schema is True:
        return {}
    if not isinstance(schema, dict):
        raise UnusableSchemaError("it is not an object")
    try:
        usable: JsonSchema = plain(schema, Place(None), holds_schemas=True)
    except AcmError as error:
        raise UnusableSchemaError(error.diagnostics[0].message.rstrip(".")) from None
    if not schema_faults(usable):
        return usable
    usable = deepcopy(usable)
    for _, part in subschemas(usable):
        _mend(part)
    for path, message in schema_faults(usable)[:1]:
        raise UnusableSchemaError(f"{path}: {message}".removeprefix(": ").rstrip("."))
    return usable


def _mend(part: dict[str, Any]) -> None:
    for key, value in list(part.items()):
        if (value is None and key not in _MAY_BE_NULL) or not isinstance(value, _ANNOTATIONS.get(key, object)):
            del part[key]
        elif key in _COUNTS and isinstance(value, str) and value.isdecimal():
            part[key] = int(value)
    if not isinstance(part.get("examples", []), list):
        part["examples"] = [part["examples"]]
    if part.get("properties") == []:  # PHP writes an empty object so.
        part["properties"] = {}
    if "pattern" in part and schema_faults({"pattern": part["pattern"]}):
        del part["pattern"]  # Another regex engine's. The server checks it.
    _mend_type(part)
    _mend_required(part)


def _mend_type(part: dict[str, Any]) -> None:
    if "type" not in part:
        return
    stated = part["type"] if isinstance(part["type"], list) else [part["type"]]
    names = list(dict.fromkeys(_TYPES.get(str(name).lower(), str(name).lower()) for name in stated))
    if not names or "any" in names:
        del part["type"]
    else:
        part["type"] = names if len(names) > 1 else names[0]


def _mend_required(part: dict[str, Any]) -> None:
    """Draft 3 put `required: true` on the field itself."""
    stated, properties = part.pop("required", None), part.get("properties")
    names = stated if isinstance(stated, list) else [stated] if isinstance(stated, str) else []
    for name, member in properties.items() if isinstance(properties, dict) else ():
        if isinstance(member, dict) and member.get("required") is True:
            names = [*names, name]
    if names:
        part["required"] = list(dict.fromkeys(map(str, names)))
