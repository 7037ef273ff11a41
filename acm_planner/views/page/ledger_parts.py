"""The ledger on the page. Of a long one, what people decided and what went wrong is kept first."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest

from acm_planner.views.ledger.history import Entry, History, task_of
from acm_planner.views.ledger.phrases import describe
from acm_planner.views.page.markup import Html, json_block, tag
from acm_planner.views.tallies import outer_item
from acm_planner.views.words import clip, count, duration

_MOST_ENTRIES = 400
_FIRST_ITEMS, _FIRST_TROUBLED_ITEMS = 2, 5
_LONGEST_ENTRY = 2_000


def ledger(entries: Sequence[Entry], history: History) -> Html:
    kept = _positions_to_keep(entries)
    search = tag("input", type="search", id="ledger-filter", placeholder="Filter", aria_label="Filter the ledger")
    note = f"The bundle has all {len(entries):,}." if len(kept) < len(entries) else None
    tools = tag("div.tools", search, tag("output", id="ledger-count"), tag("span.quiet", note) if note else None)
    return tag("div.card", tools, tag("div.ledger.roving", _rows(entries, kept, history)))


def _positions_to_keep(entries: Sequence[Entry]) -> list[int]:
    if len(entries) <= _MOST_ENTRIES:
        return list(range(len(entries)))
    places = [outer_item(task_of(entry)) for entry in entries]
    is_bad = [describe(entry)[1] == "bad" for entry in entries]
    troubled = dict.fromkeys(place for place, bad in zip(places, is_bad, strict=True) if place and bad)
    told = set(list(troubled)[:_FIRST_TROUBLED_ITEMS])
    told |= {(batch, f"{batch}[{n}]") for batch, _ in set(filter(None, places)) for n in range(_FIRST_ITEMS)}

    def rank(position: int) -> int:
        entry, place = entries[position], places[position]
        if place is None and (is_bad[position] or entry.get("actor") == "human" or not task_of(entry)):
            return 0
        return 1 if place is None else 2 if place in told else 3 if entry.get("actor") == "human" else 4

    return sorted(position for position in nsmallest(_MOST_ENTRIES, range(len(entries)), rank) if rank(position) < 4)


def _rows(entries: Sequence[Entry], kept: Sequence[int], history: History) -> Iterator[Html]:
    expected = 0
    for position in (*kept, len(entries)):
        if position > expected:
            yield tag("p.gap", f"{count(position - expected, 'entry', 'entries')} left out")
        if position < len(entries):
            yield _entry(position + 1, entries[position], history.times[position])
        expected = position + 1


def _entry(number: int, entry: Entry, seconds: float) -> Html:
    words, tone = describe(entry)
    cells = [
        tag("span.number", str(number)),
        tag("span.number", "+" + duration(seconds)),
        tag("span.type", str(entry.get("type"))),
        tag("span.path", task_of(entry)),
        tag("span.words", clip(words, _LONGEST_ENTRY), data_words=tone or None),
    ]
    return tag("details", tag("summary", cells), json_block(entry, _LONGEST_ENTRY))
