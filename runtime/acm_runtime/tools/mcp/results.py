"""What an MCP tool's result says: its output, or the words of its error."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from acm_runtime.tools.templates import as_text
from acm_schemas.documents import JsonSchema
from acm_schemas.values import SchemaValidator, schema_faults


def error_parts(result: dict[str, Any]) -> list[str]:
    """The text and the structured part, which many servers also repeat as the text."""
    text, structured = "\n".join(_texts(result)), result.get("structuredContent")
    repeated = structured is None or structured in list(_parsed([text]))
    return [part for part in (text, "" if repeated else json.dumps(structured, ensure_ascii=False)) if part]


class OutputReader:
    """Many servers answer with JSON as text. It is parsed for a tool that has an output schema."""

    def __init__(self, schema: JsonSchema) -> None:
        self._schema = schema
        self._validator: SchemaValidator | None = None

    def read(self, result: dict[str, Any]) -> Any:
        texts, structured = _texts(result), result.get("structuredContent")
        unparsed = {"text": "\n".join(texts), "content": _blocks(result)}
        if not self._schema:
            return unparsed if structured is None else structured
        candidates = [] if structured is None else [structured]
        if candidates and self._fits(structured):
            return structured
        fields = self._schema.get("properties")
        if fields and set(fields) <= unparsed.keys() and self._fits(unparsed):
            return unparsed
        whole, each = list(_parsed(["\n".join(texts)])), list(_parsed(texts))
        if self._schema.get("type") == "array" and len(each) == len(texts):
            whole.append(each)  # A list comes as one block for each item.
        candidates += [*whole, *each, unparsed]
        return next(filter(self._fits, [*candidates, unparsed["text"]]), candidates[0])

    def _fits(self, value: Any) -> bool:
        if self._validator is None:
            self._validator = SchemaValidator({} if schema_faults(self._schema) else self._schema)
        return not self._validator.faults(value)


def _blocks(result: dict[str, Any]) -> list[Any]:
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    return [
        {key: value for key, value in block.items() if value is not None}
        if isinstance(block, dict)
        else {"type": "text", "text": as_text(block)}
        for block in blocks
    ]


def _texts(result: dict[str, Any]) -> list[str]:
    return [as_text(block["text"]) for block in _blocks(result) if block.get("type") == "text" and "text" in block]


def _parsed(texts: list[str]) -> Iterator[Any]:
    for text in texts:
        with suppress(ValueError, RecursionError):
            yield json.loads(text.strip().removeprefix("```json").strip("`"))
