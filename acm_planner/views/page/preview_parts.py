"""A preview as HTML: what it comes to, what is in doubt, and then each write with its values."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from acm_planner.views.outline import Fact
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag, value_list
from acm_planner.views.page.panels import fact_list
from acm_planner.views.page.shell import html_page
from acm_planner.views.preview_text import MOST_IN_FULL, place_of, staleness
from acm_planner.views.words import binding, count, moment, prose
from acm_planner.views.write_groups import WriteGroup, group_writes, verdict_of
from acm_schemas.documents.previews import FailingItem, Gap, PossibleWrite, Preview, PreviewedWrite, StaleRead

_MOST_OF_A_GROUP = 100
_MOST_DOUBTS = 20
_TONES = {"bad": "failed", "warn": "waiting"}


def preview_page(preview: Preview, *, in_full: bool = False) -> str:
    title = prose(preview.intent or "") or preview.plan_id
    identity = [
        *(Fact("parameter", f"{name} = {binding(value)}") for name, value in preview.params.items()),
        Fact("read at", moment(preview.made)),
        Fact("context", preview.context_ref),
        Fact("digest", preview.digest),
    ]
    body = tag(
        "main.sheet",
        tag("p.eyebrow", f"Preview · {preview.plan_id} · nothing has been changed"),
        tag("h1", title, dir="auto"),
        tag("div.card.padded", preview_body(preview, in_full=in_full)),
        [tag("h4", "Outputs, as far as they are known"), json_block(preview.outputs)] if preview.outputs else None,
        fact_list(identity),
    )
    return html_page(f"Preview: {title}", body)


def preview_body(preview: Preview, *, in_full: bool = False) -> Html:
    """A fragment for any page of `shell`. Unless it is `in_full`, many writes are grouped, and a long group is cut."""
    groups = group_writes(preview.writes)
    summed = {g.capability for g in groups if len(preview.writes) > 1 and len({w.undo for w in g.writes}) == 1}
    if in_full or len(preview.writes) <= MOST_IN_FULL:
        writes: Content = tag("ol.writes", (_write(write, write.capability not in summed) for write in preview.writes))
    else:
        writes = [_group(group) for group in groups]
    return tag(
        "div.preview",
        tag("p.pills", _headline(preview)),
        _doubts(preview),
        tag("ul.totals", map(_total, groups)) if len(preview.writes) > 1 else None,
        writes if preview.writes else None,
    )


def _headline(preview: Preview) -> Iterator[Content]:
    yield tag("strong.count", count(len(preview.writes), "write") if preview.writes else "No writes")
    yield tag("span.quiet", f"after {count(preview.reads, 'read')}")
    if final := sum(write.undo is None for write in preview.writes):
        yield pill(f"{final:,} cannot be undone", "write")
    effects: Counter[str] = Counter(write.policy.effect for write in preview.writes if write.policy)
    for effect, words, tone in (("deny", "denies", "failed"), ("require-approval", "holds", "waiting")):
        if effects[effect]:
            yield pill(f"policy {words} {effects[effect]:,}", tone)
    yield pill("complete", "succeeded") if preview.complete else pill("not complete", "waiting")


def _doubts(preview: Preview) -> Iterator[Html]:
    if preview.digest != preview.content_digest():
        yield _doubt("This preview has been changed since it was made, so no run will take it.", [], "failed")
    if not preview.complete:
        gaps = [(gap, prose(gap.message)) for gap in preview.gaps]
        yield _doubt("This preview is not complete. A write that it does not list waits for approval.", gaps, "waiting")
    if preview.failing_items:
        items = [(item, prose(item.message)) for item in preview.failing_items]
        yield _doubt(f"{count(len(items), 'item')} would fail, and the others go on:", items, "failed")
    if preview.may_run:
        yield _doubt("These may also run:", [(write, write.capability) for write in preview.may_run], "waiting")
    if preview.stale_reads:
        reads = [(read, f"{read.capability}: {staleness(read)}") for read in preview.stale_reads]
        yield _doubt("These reads came after a write that was skipped, which might have changed them:", reads, "plain")


def _doubt(words: str, parts: Sequence[tuple[Gap | FailingItem | PossibleWrite | StaleRead, str]], tone: str) -> Html:
    items = [tag("li", text, " ", tag("span.quiet", place_of(part))) for part, text in parts[:_MOST_DOUBTS]]
    more = tag("li", f"and {len(parts) - _MOST_DOUBTS:,} more") if parts[_MOST_DOUBTS:] else None
    return tag("div.callout", tag("p", words), tag("ul", items, more) if items else None, data_tone=tone)


def _total(group: WriteGroup) -> Html:
    return tag(
        "li",
        tag("span.times", f"{len(group.writes):,} ×"),
        tag("code", group.capability),
        (tag("strong", str(total)) for total in group.totals),
        _reversal(group.writes),
    )


def _reversal(writes: Sequence[PreviewedWrite]) -> Html:
    undos = {write.undo for write in writes}
    if None in undos:
        return tag("span.final", "cannot be undone")
    return tag("span.quiet", "can be undone by ", ", ".join(sorted(filter(None, undos))))


def _write(write: PreviewedWrite, with_reversal: bool) -> Html:
    reversal = _reversal([write]) if with_reversal else None
    head = tag("p.call", tag("code", write.capability), tag("span.quiet", place_of(write)), reversal)
    return tag("li", head, _values(write), _verdict(write))


def _group(group: WriteGroup) -> Html:
    shared, ranked = group.shared_input, group.stopped_first
    rows = [
        tag("li", _values(write, without=shared), tag("span.place", place_of(write)), _verdict(write))
        for write in ranked[:_MOST_OF_A_GROUP]
    ]
    more = f"And {len(ranked) - len(rows):,} more. The preview's file has each, and `acm preview --all` lists them."
    same = [tag("h4", "The same in each"), value_list(shared, group.writes[0].known_later)] if shared else None
    return tag(
        "details.group",
        tag("summary", tag("code", group.capability), f" {count(len(group.writes), 'call')}"),
        same,
        tag("ol.writes.calls", rows, tabindex=0),
        tag("p.about", more) if len(rows) < len(ranked) else None,
        open=True,
    )


def _values(write: PreviewedWrite, without: Collection[str] = ()) -> Html:
    return value_list({name: value for name, value in write.input.items() if name not in without}, write.known_later)


def _verdict(write: PreviewedWrite) -> Html | None:
    verdict = verdict_of(write)
    return tag("p.callout", verdict[0], data_tone=_TONES[verdict[1]]) if verdict else None
