"""Writes the published JSON Schemas from the models: `python -m acm_schemas.publish [--check] FOLDER`."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from acm_schemas.documents import Catalogue, Context, Document, Goal, Plan, PlanSet
from acm_schemas.documents.previews import Preview
from acm_schemas.policy_sheets import PolicySheet
from acm_schemas.reading.contexts import CONTEXT_KEYS
from acm_schemas.subschemas import subschemas
from acm_schemas.tool_files import ToolFile

MODELS: dict[str, type[Document]] = {
    "plan-set": PlanSet,
    "plan": Plan,
    "goal": Goal,
    "context": Context,
    "capabilities": Catalogue,
    "tool-file": ToolFile,
    "policy-sheet": PolicySheet,
    "preview": Preview,
}
_SHORT_FORMS: dict[type[Document], dict[str, Any]] = {
    Goal: {"description": "The intent alone.", "type": "string", "minLength": 1},
    Catalogue: {"description": "The contracts alone.", "type": "array", "items": {"$ref": "#/$defs/Capability"}},
}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(model: type[Document]) -> dict[str, Any]:
    """The schema of a document in our own spelling. The reader accepts other spellings as well."""
    schema = model.model_json_schema(schema_generator=_Generator)
    for _, part in subschemas(schema):
        if part.get("default", "") is None:
            del part["default"]
    schema["properties"]["$schema"] = {"description": "For editors. It is not part of any digest.", "type": "string"}
    if model is Context:
        schema["anyOf"] = [{"required": ["facts"]}, {"propertyNames": {"enum": [*CONTEXT_KEYS, "$schema"]}}]
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    heading: dict[str, Any] = {key: schema.pop(key) for key in ("title", "description") if key in schema}
    if model in _SHORT_FORMS:
        schema = {"anyOf": [schema, _SHORT_FORMS[model]]}
    return {"$schema": _Generator.schema_dialect, **heading, **schema, **definitions}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m acm_schemas.publish", description="Write the JSON Schemas.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the files are out of date")
    options = parser.parse_args(arguments)
    texts = {
        options.folder / f"{name}.schema.json": json.dumps(json_schema(model), indent=2, ensure_ascii=False) + "\n"
        for name, model in MODELS.items()
    }
    if not options.check:
        options.folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text, encoding="utf-8", newline="\n")
        return 0
    found = {path: path.read_text(encoding="utf-8") for path in options.folder.glob("*.schema.json")}
    stale = sorted(path for path in texts.keys() | found.keys() if texts.get(path) != found.get(path))
    for path in stale:
        remedy = "Run: make schemas" if path in texts else "No model has that name: remove it."
        print(f"{path} does not match the models. {remedy}", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
