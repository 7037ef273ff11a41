"""Parts of a JSON Schema that can be read without the whole: references followed, and alternatives merged."""

from collections.abc import Mapping
from typing import Any

from acm_schemas.documents import JsonSchema
from acm_schemas.subschemas import resolve

# A faulty schema is reported if a plan comes to use it. Until then its faulty keywords are passed over.
_KEYWORD_TYPES: dict[str, type] = {"properties": dict} | dict.fromkeys(
    ("required", "enum", "examples", "allOf", "anyOf", "oneOf"), list
)
_DEEPEST_REFERENCE = 4


def plain_schema(root: Any, schema: Any, depth: int = 0) -> dict[str, Any]:
    """One schema object with its `$ref` and `allOf` merged in, and "or null" taken off."""
    if not isinstance(schema, Mapping) or depth > 8:
        return {}
    schema = {key: value for key, value in schema.items() if isinstance(value, _KEYWORD_TYPES.get(key, object))}
    parts = [
        *([resolve(root, schema["$ref"])] if isinstance(schema.get("$ref"), str) else []),
        *schema.get("allOf", ()),
    ]
    merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    for keyword in ("anyOf", "oneOf"):
        branches = [plain_schema(root, branch, depth + 1) for branch in schema.get(keyword, ())]
        branches = [branch for branch in branches if branch.get("type") != "null"]
        if len(branches) == 1:
            parts.append(branches[0])
            del merged[keyword]
        elif branches and all("const" in branch for branch in branches):
            merged["enum"] = [branch["const"] for branch in branches]
    for part in parts:
        inner = plain_schema(root, part, depth + 1)
        if "properties" in inner and "properties" in merged:
            merged["properties"] = {**inner["properties"], **merged["properties"]}
            merged["required"] = [*inner.get("required", ()), *merged.get("required", ())]
        merged = inner | merged
    return merged


def self_contained(root: JsonSchema, schema: Any, depth: int = 0) -> Any:
    """A part of a schema with its references written out, as far as they do not loop."""
    if isinstance(schema, list):
        return [self_contained(root, item, depth) for item in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {key: self_contained(root, value, depth) for key, value in schema.items() if key != "$ref"}
    if isinstance(schema.get("$ref"), str) and depth < _DEEPEST_REFERENCE:
        target = self_contained(root, resolve(root, schema["$ref"]), depth + 1)
        return (target if isinstance(target, dict) else {}) | plain
    return plain
