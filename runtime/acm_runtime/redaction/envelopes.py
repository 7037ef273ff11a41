"""A value from outside on its way into a run: an event's data, an answer, or an edited input.

Which of its parts are sensitive depends on the task that takes it, and that may not be known yet. So in a run with
anything sensitive it travels as one masked text. Its parts are masked as usual once a task has opened it.
"""

from typing import Any

from pydantic_core import from_json

from acm_runtime.redaction.masks import Masker
from acm_runtime.values.blobs import Values
from acm_schemas.canonical import canonical_json


def seal(values: Values, value: Any, masker: Masker | None) -> str:
    """`masker` is None in a run with nothing sensitive. Returns the envelope's digest."""
    if masker is None:
        return values.put({"sent": value}, {"sent": value})
    text = canonical_json({"sent": value}, keep_order=True).decode()
    return values.put(text, masker.token(text))


def unseal(values: Values, digest: str) -> Any:
    envelope = values.real(digest)
    return (from_json(envelope) if isinstance(envelope, str) else envelope)["sent"]
