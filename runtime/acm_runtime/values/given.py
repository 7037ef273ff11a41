"""Values that a caller gives, such as parameters and answers."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import UsageError
from acm_schemas.reading.places import Place
from acm_schemas.reading.plain import plain


def plain_json(value: Any, what: str, *, keep_order: bool = True) -> Any:
    """A caller's value as JSON reads it back: dates become text and tuples lists."""
    try:
        converted = plain(to_jsonable_python(value, by_alias=True), Place(None, (what,)))
        return json.loads(canonical_json(converted, keep_order=keep_order))
    except (PydanticSerializationError, ValueError) as error:
        raise UsageError.of("not-json", f"This cannot be kept as JSON: {error}", path=what) from None
