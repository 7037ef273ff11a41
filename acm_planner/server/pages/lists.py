"""The inbox and the list of runs."""

from collections.abc import Sequence
from urllib.parse import urlencode

from acm_planner.server.inbox import Item
from acm_planner.server.pages.cards import card
from acm_planner.server.pages.frame import time_tag, title_of
from acm_planner.server.users import User
from acm_planner.views.page.markup import Content, Html, pill, tag
from acm_runtime.results import RunSummary
from acm_runtime.stores import RunEntry
from acm_runtime.stores.housekeeping import STATUSES

_AWAITED = {
    "approval": "approval",
    "question": "an answer",
    "unknown": "a check",
    "compensation": "a check",
    "event": "an event",
    "timer": "its time",
}


def inbox(
    items: Sequence[Item], user: User, following: int | None, run: str | None, decided: RunEntry | None
) -> Content:
    here = _address("/inbox", run=run)
    empty = tag("p.empty", "Nothing waits for a person.", id="empty", hidden=bool(items))
    later = tag("a.further", "Later ones", href=_address("/inbox", run=run, after=following)) if following else None
    return [
        tag("h1", "Inbox"),
        tag("p.lead", "Only what waits in ", tag("a", run, href=f"/runs/{run}"), ".") if run else None,
        _receipt(decided) if decided else None,
        tag("div", (card(item, user, here) for item in items), id="cards"),
        tag("div", empty, later, id="rest"),
    ]


def runs(found: Sequence[RunSummary], status: str | None, following: str | None) -> Content:
    filters = (
        tag("a", each or "all", href=_address("/runs", status=each), aria_current=each == status and "true")
        for each in dict.fromkeys([None, "waiting", "running", "failed", *STATUSES])
    )
    rows = (
        tag("ul.card.runs", map(_row, found))
        if found
        else tag("p.empty", "No such runs." if status else "No runs yet.")
    )
    older = (
        tag("a.further", "Older runs", href=_address("/runs", status=status, after=following)) if following else None
    )
    return [tag("h1", "Runs"), tag("nav.filters", filters, aria_label="Status"), tag("div", rows, older, id="rest")]


def _row(run: RunSummary) -> Html:
    awaited = " and ".join(dict.fromkeys(_AWAITED.get(reason, reason) for reason in run.waiting))
    key = run.key if run.key and not run.key.startswith("sha256-") else run.run_id
    about = [tag("code", key), time_tag(run.started), tag("span", f"waits for {awaited}") if awaited else None]
    title = tag("span.title", title_of(run.intent, run.plan_id), dir="auto")
    return tag(
        "li", tag("a", title, pill(run.status, run.status), tag("span.about", about), href=f"/runs/{run.run_id}")
    )


def _receipt(run: RunEntry) -> Html:
    link = tag("a", title_of(run.intent, run.run_id), href=f"/runs/{run.run_id}", dir="auto")
    lead = tag("span.pills", tag("strong", "Your decision is recorded."), pill(run.status, run.status))
    return tag("p.callout.receipt", lead, link, data_tone="accent", role="status")


def _address(path: str, **query: str | int | None) -> str:
    stated = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{stated}" if stated else path
