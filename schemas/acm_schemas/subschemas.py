"""Finding one's way around a JSON Schema, which may be faulty."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from acm_schemas.diagnostics import Segments

SENSITIVE = "x-sensitive"

# The keywords whose values are data, and those whose values are schemas by name.
HOLD_DATA = frozenset({"const", "default", "enum", "examples"})
KEYED_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_DIRECT = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"}
    | {"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"}
)
_DIALECT = re.compile(r"https?://json-schema\.org/(draft-0[467]|draft/20(19-09|20-12))/schema#?")
_ESCAPE = re.compile(r"(\\[wds])-(?=[^\]]+\])|\\(.)", re.DOTALL)


def subschemas(schema: Any) -> Iterator[tuple[Segments, dict[str, Any]]]:
    """Every schema object within `schema`, itself first, with its place."""
    pending: list[tuple[Segments, Any]] = [((), schema)]
    seen = set()
    for segments, part in pending:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield segments, part
        for keyword, inner in part.items():
            if keyword in KEYED_BY_NAME and isinstance(inner, dict):
                pending += (((*segments, keyword, name), child) for name, child in inner.items())
            elif keyword in _DIRECT and isinstance(inner, list):
                pending += (((*segments, keyword, index), child) for index, child in enumerate(inner))
            elif keyword in _DIRECT:
                pending.append(((*segments, keyword), inner))
            elif keyword == "$ref" and isinstance(inner, str) and inner.startswith("#/"):
                # Its target may lie under any key, such as OpenAPI's `components`.
                pending.append((_tokens(inner[1:]), resolve(schema, inner)))


def resolve(root: Any, reference: str) -> Any:
    """The target of a `$ref` within `root`, or None."""
    base, _, fragment = reference.partition("#")
    node = _having(root, "$id", base) if base else root
    if fragment and not fragment.startswith("/"):
        return _having(node, "$anchor", fragment)
    for token in _tokens(fragment):
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(token) if isinstance(node, dict) else None
    return node


def _tokens(pointer: str) -> tuple[str, ...]:
    return tuple(token.replace("~1", "/").replace("~0", "~") for token in unquote(pointer).split("/")[1:])


def child_schemas(parts: list[dict[str, Any]], segment: str | int) -> list[Any]:
    """What `parts`, which speak of one object or list, say of one of its fields or items."""
    found = []
    for part in parts:
        if isinstance(segment, int):
            leading, rest = part.get("prefixItems", []), part.get("items", part.get("unevaluatedItems"))
            if isinstance(rest, list):
                leading, rest = rest, part.get("additionalItems")
            found.append(leading[segment] if segment < len(leading) else rest)
            continue
        named = [child for pattern, child in part.get("patternProperties", {}).items() if _matches(pattern, segment)]
        if segment in part.get("properties", ()):
            named.append(part["properties"][segment])
        found += named or [part.get("additionalProperties", part.get("unevaluatedProperties"))]
    return [child for child in found if isinstance(child, dict)]


def portable(schema: Any) -> Any:
    """`schema` with the habits of older drafts and of other regex engines put as the validator expects them."""
    if not any(_rewrites(part, "$schema" in schema) for _, part in subschemas(schema)):
        return schema
    schema = deepcopy(schema)
    has_dialect = "$schema" in schema
    for _, part in subschemas(schema):
        for keyword, value in _rewrites(part, has_dialect).items():
            if value is None:
                part.pop(keyword, None)
            else:
                part[keyword] = value
    return schema


def _rewrites(part: dict[str, Any], has_dialect: bool) -> dict[str, Any]:
    """The keywords of one schema object to set, or with None to remove."""
    changes: dict[str, Any] = {}
    if "$schema" in part and not _DIALECT.fullmatch(str(part["$schema"])):
        changes["$schema"] = None
    pattern = part.get("pattern")
    if isinstance(pattern, str) and (plain := _ESCAPE.sub(_portable_escape, pattern)) != pattern:
        changes["pattern"] = plain
    if part.get("nullable") is True and isinstance(part.get("type"), str) and part["type"] != "null":
        changes["type"] = [part["type"], "null"]
    if has_dialect:
        return changes
    if isinstance(part.get("items"), list):
        changes |= {"prefixItems": part["items"], "items": part.get("additionalItems")}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(exclusive), bool):
            changes[exclusive] = part.get(bound) if part[exclusive] else None
    return changes


def _portable_escape(match: re.Match[str]) -> str:
    if match[1]:
        return match[1] + r"\x2d"
    escaped = match[2]
    if escaped in "_'\"@#%=:;,!<>~` ":
        return escaped
    return {"A": "^", "Z": "$"}.get(escaped, match[0])


def _having(root: Any, keyword: str, value: str) -> Any:
    return next((part for _, part in subschemas(root) if part.get(keyword) == value), None)


def _matches(pattern: str, name: str) -> bool:
    return jsonschema_rs.is_valid({"pattern": pattern}, name)
