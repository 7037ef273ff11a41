"""A preview that is given to a run: is it whole, and is it this run's?"""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from acm_runtime.redaction.sensitivity import compiled
from acm_runtime.spec import RunSpec, digest_document
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents.previews import Preview
from acm_schemas.quantities import DECIMAL, QuantityText
from acm_schemas.reading import as_document, read_data

PreviewSource = Preview | Mapping[str, Any] | str | os.PathLike[str]

_AGAIN = "Make a new preview, with the plan, context and parameters of this run, and approve that."


def as_preview(source: PreviewSource) -> Preview:
    file = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    data = source if file is None else read_data(file)
    if not isinstance(data, Preview) and not (isinstance(data, Mapping) and data.get("kind") == "Preview"):
        hint = "Give the file that `acm preview -o` wrote, or what `preview` returned."
        raise UsageError.of("wrong-document", "This is not a preview.", hint, file=file)
    return as_document(Preview, source)


def preview_faults(preview: Preview, shown: RunSpec) -> Iterator[Diagnostic]:
    """`shown` is the run's spec, masked with the preview's salt."""
    if preview.digest != preview.content_digest():
        yield Diagnostic("preview-edited", "The preview has been changed since it was made.", _AGAIN)
        return
    for what, is_same in (
        ("another plan", (preview.plan_id, preview.plan_digest) == (shown.plan_id, digest_document(shown.plans))),
        ("another context", preview.context_ref == shown.context_ref),
        ("other parameters", _by_meaning(preview.params, shown) == _by_meaning(shown.params, shown)),
    ):
        if not is_same:
            yield Diagnostic("foreign-preview", f"The preview was made for {what}.", _AGAIN)


def _by_meaning(params: Mapping[str, Any], spec: RunSpec) -> dict[str, Any]:
    """A Decimal may be given as text or as a number, so `"5.10"` and `5.1` are one value."""
    schemas = next(plan for plan in spec.plans["plans"] if plan["id"] == spec.plan_id).get("parameters", {})

    def meaning(name: str, value: Any) -> Any:
        marked = (
            compiled(schemas.get(name, {})).with_quantities(str(value)) if type(value) in (str, int, float) else None
        )
        amount = marked.quantity if isinstance(marked, QuantityText) and marked.format_name == DECIMAL else None
        return digest(value) if amount is None else amount

    return {name: meaning(name, value) for name, value in params.items()}
