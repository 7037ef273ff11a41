"""JSON Schemas made ready for checking, once for all the plans that use them."""

import json
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.types.shapes import ANY, from_schema
from acm_schemas.diagnostics import Segments, path_segments
from acm_schemas.subschemas import portable, subschemas

if TYPE_CHECKING:
    from acm_schemas.values import SchemaValidator

_DEPENDS_ON_VALUES = {"if", "not", "contains", "dependentSchemas", "dependencies", "unevaluatedProperties"}


class Schema:
    """A faulty schema is reported, and then counts as one that says nothing."""

    def __init__(self, stated: dict[str, Any]) -> None:
        self.faults: list[tuple[str, str]] = []
        if stated:
            from acm_schemas.values import schema_faults

            self.faults = schema_faults(stated)
        self.body: dict[str, Any] = {} if self.faults else portable(stated)
        self.type = from_schema(self.body, self.body) if self.body else ANY

    @cached_property
    def validator(self) -> "SchemaValidator":
        from acm_schemas.values import SchemaValidator

        return SchemaValidator(self.body)

    @cached_property
    def is_conditional(self) -> bool:
        """Whether one field's value can change what is demanded of another."""
        return any(not _DEPENDS_ON_VALUES.isdisjoint(part) for _, part in subschemas(self.body))

    def report_faults(self, at: Segments, findings: Findings) -> None:
        for path, message in self.faults:
            findings.error("bad-schema", (*at, *path_segments(path)), message, "Correct the schema.")


SILENT = Schema({})


def prepared(schema: dict[str, Any]) -> Schema:
    if not schema:
        return SILENT
    try:
        text = json.dumps(schema, allow_nan=False)
    except (TypeError, ValueError):
        return Schema(schema)  # Not JSON, which its faults will say.
    return _prepared(text)


@lru_cache(maxsize=2048)
def _prepared(text: str) -> Schema:
    return Schema(json.loads(text))
