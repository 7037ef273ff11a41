"""A preview as terminal text: each write with its values, or a summary where there are many."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from acm_planner.views.sheet import Sheet, Span
from acm_planner.views.words import at_line, compact, count, prose
from acm_planner.views.write_groups import WriteGroup, group_writes, verdict_of
from acm_schemas.documents.previews import (
    KNOWN_LATER,
    FailingItem,
    Gap,
    PossibleWrite,
    Preview,
    PreviewedWrite,
    StaleRead,
)

MOST_IN_FULL = 20
_EXAMPLES = 5


def preview_sheet(preview: Preview, *, in_full: bool = False) -> Sheet:
    sheet, groups = Sheet(), group_writes(preview.writes)
    if preview.intent:
        sheet.field(("Goal  ", "quiet"), prose(preview.intent)).gap()
    if in_full or len(preview.writes) <= MOST_IN_FULL:
        for write in preview.writes:
            _add_write(sheet, write)
    else:
        for group in groups:
            _add_group(sheet, group)
    _add_summary(sheet.gap(), preview, groups)
    _add_doubts(sheet, preview, in_full=in_full)
    return sheet


def _add_write(sheet: Sheet, write: PreviewedWrite) -> None:
    sheet.line(("  + ", "write"), (write.capability, "strong"), ("  " + place_of(write), "quiet"))
    sheet.table(([name, _value(write, name)] for name in write.input), indent=" " * 6)
    if verdict := verdict_of(write):
        sheet.field(("      ! ", verdict[1]), verdict)


def _value(write: PreviewedWrite, name: str) -> Span:
    return (KNOWN_LATER, "param") if name in write.known_later else compact(write.input[name])


def _add_group(sheet: Sheet, group: WriteGroup) -> None:
    first, shared = group.writes[0], group.shared_input
    sheet.line(("  + ", "write"), (group.capability, "strong"), f"  {count(len(group.writes), 'call')}")
    sheet.table(([name, _value(first, name)] for name in shared), indent=" " * 6)
    examples = group.stopped_first[:_EXAMPLES]
    for write in examples if len(shared) < max(len(write.input) for write in group.writes) else ():
        sheet.field((f"      {write.task}  ", "quiet"), _varying(write.input, shared))
    if len(group.writes) > _EXAMPLES:
        sheet.line((f"      and {len(group.writes) - _EXAMPLES:,} more; --all lists each", "quiet"))
    for (words, tone), times in Counter(filter(None, map(verdict_of, group.writes))).most_common(_EXAMPLES):
        sheet.field(("      ! ", tone), (f"{count(times, 'call')}: {words}", tone))


def _varying(arguments: dict[str, Any], shared: Collection[str]) -> str:
    return ", ".join(f"{name}={compact(value)}" for name, value in arguments.items() if name not in shared)


def _add_summary(sheet: Sheet, preview: Preview, groups: list[WriteGroup]) -> None:
    made = count(len(preview.writes), "write") if preview.writes else "No writes"
    sheet.line((made, "strong"), f", after {count(preview.reads, 'read')}. Nothing has been changed.")
    rows: list[list[Span]] = []
    for group in groups:
        undo = {write.undo for write in group.writes}
        reversible: Span = ("cannot be undone", "bad") if None in undo else (f"undone by {undo.pop()}", "quiet")
        rows.append([f"{len(group.writes):,}", group.capability, reversible, "; ".join(map(str, group.totals))])
    sheet.table(rows, indent="  ")
    effects: Counter[str] = Counter(write.policy.effect for write in preview.writes if write.policy)
    for effect, words, tone in (("deny", "deny", "bad"), ("require-approval", "hold", "warn")):
        if effects[effect]:
            sheet.line((f"Policy would {words} {count(effects[effect], 'write')}.", tone))


def _add_doubts(sheet: Sheet, preview: Preview, *, in_full: bool) -> None:
    if failing := preview.failing_items:
        shown = failing if in_full else failing[:MOST_IN_FULL]
        sheet.gap().line((f"{count(len(failing), 'item')} would fail, and the others go on:", "warn"))
        sheet.table(([place_of(item), prose(item.message)] for item in shown), indent="  ")
        if len(shown) < len(failing):
            sheet.line((f"  and {len(failing) - len(shown):,} more; --all lists each", "quiet"))
    if preview.stale_reads:
        sheet.gap().line("These reads came after a write that was skipped, which might have changed them:")
        sheet.table(([place_of(read), read.capability, staleness(read)] for read in preview.stale_reads), indent="  ")
    if not preview.complete:
        sheet.gap().line(
            ("This preview is not complete.", "warn"), " A write that it does not list waits for approval."
        )
        sheet.table(([place_of(gap), gap.message] for gap in preview.gaps), indent="  ")
    if preview.may_run:
        sheet.line("These may also run:")
        sheet.table(([place_of(write), (write.capability, "write")] for write in preview.may_run), indent="  ")


def staleness(read: StaleRead) -> str:
    likely = f", likely changed by {', '.join(read.likely_changed_by)}" if read.likely_changed_by else ""
    return count(read.count, "call") + likely


def place_of(part: PreviewedWrite | PossibleWrite | StaleRead | Gap | FailingItem) -> str:
    return ", ".join(filter(None, (at_line(part.line), part.task)))
