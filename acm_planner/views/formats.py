"""`show`: one subject, four formats."""

from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import acm_runtime
from acm_planner.solving.scripts import compiled
from acm_planner.views.diagrams import dot, mermaid
from acm_planner.views.page.document import page
from acm_planner.views.page.preview_parts import preview_page
from acm_planner.views.plan_text import plan_sheet
from acm_planner.views.preview_text import preview_sheet
from acm_planner.views.reports import run_sheet
from acm_planner.views.sheet import Sheet
from acm_planner.views.subjects import FilePath, Source, Subject, find_preview, find_subject
from acm_schemas.diagnostics import UsageError, near_matches
from acm_schemas.documents.previews import Preview
from acm_schemas.reading import ContextSource

if TYPE_CHECKING:
    from acm_runtime.tools import ToolSource

Format = Literal["text", "mermaid", "dot", "html"]


def show(
    subject: Source | Preview,
    *,
    format: Format = "text",
    plan: str | None = None,
    context: ContextSource = None,
    public_key: FilePath | None = None,
    store: FilePath = ".acm",
    color: bool = False,
    tools: "ToolSource | None" = None,
    capabilities: Any = None,
) -> str:
    """Draw a plan file, a script, a preview, a bundle, or the run of that id in `store`.

    `plan` picks a plan other than the chosen one. The view says so when `context` is not the planned one. A run's
    bundle is replayed for its verdict, against `public_key` when given. `color` adds terminal colours to text.
    A script is compiled against `tools` or `capabilities`.
    """
    if format not in get_args(Format):
        raise UsageError.of("wrong-call", f"There is no format {format!r}.", near_matches(format, get_args(Format)))
    if preview := find_preview(subject):
        return render_preview(preview, format, color=color)
    source = compiled(cast(Source, subject), tools, capabilities, context)
    flags = [] if store == ".acm" or "://" in str(store) else ["--store", str(store)]  # A URL may hold a password.
    runtime = acm_runtime.Runtime(store=store)
    found = find_subject(source, runtime, plan=plan, context=context, public_key=public_key, flags=flags)
    return render(found, format, color=color)


def render_preview(preview: Preview, format: Format, *, color: bool = False) -> str:
    if format not in ("text", "html"):
        raise UsageError.of("wrong-call", f"A preview has no graph to draw as {format}.", "Choose text or html.")
    return preview_page(preview) if format == "html" else preview_sheet(preview).render(color=color)


def render(subject: Subject, format: Format, *, color: bool = False) -> str:
    if format == "text":
        return text_sheet(subject).render(color=color)
    return {"mermaid": mermaid, "dot": dot, "html": page}[format](subject)


def text_sheet(subject: Subject) -> Sheet:
    return run_sheet(subject, subject.record) if subject.record else plan_sheet(subject)
