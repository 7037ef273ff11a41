"""A wait as a card: who asks for what, the exact call, and the forms that decide on it."""

from typing import Any

from acm_planner.server.inbox import Item
from acm_planner.server.pages.forms import Form, address_of, forms_for
from acm_planner.server.pages.frame import time_tag, title_of
from acm_planner.server.users import User
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag, value_list
from acm_planner.views.page.preview_parts import preview_body
from acm_planner.views.preview_text import MOST_IN_FULL
from acm_planner.views.words import prose
from acm_runtime.timestamps import timestamp
from acm_schemas.documents.previews import Preview

_KINDS = {
    "approval": ("Approval", "waiting"),
    "question": ("Question", "accent"),
    "unknown": ("Did it happen?", "failed"),
    "compensation": ("Undo failed", "failed"),
}


def card(item: Item, user: User, back: str, *, in_full: bool = False, draft: Form | None = None) -> Html:
    wait, name = item.wait, f"{item.wait.run_id}-{item.wait.ticket}"
    started: Content = ["from ", tag("strong", item.requester, dir="auto")] if item.requester else None
    return tag(
        "article.card.item",
        tag("p.pills", pill(*_KINDS[wait.reason]), tag("span.quiet", started, " ", time_tag(timestamp(wait.since)))),
        tag(
            "h2",
            tag("a", title_of(item.intent, wait.run_id), href=f"/runs/{wait.run_id}"),
            dir="auto",
            id=f"{name}-title",
        ),
        _subject(item, in_full),
        None if in_full else link_to_all(item),
        _terms(item),
        forms_for(item, user, back, draft or {}),
        id=name,
        aria_labelledby=f"{name}-title",
    )


def _subject(item: Item, in_full: bool) -> Content:
    waiting, contract = item.waiting, item.contract
    if waiting.reason == "question":
        return tag("p.question", ([line, Html("\n")] for line in waiting.message.split("\n")), dir="auto")
    if contract is None:
        return preview_body(Preview.model_validate(waiting.input), in_full=in_full)
    what = tag("span.quiet", f"to undo {waiting.task}" if item.is_undo else waiting.task)
    return [
        tag("p.callout", prose(waiting.message), data_tone=_KINDS[waiting.reason][1]) if waiting.message else None,
        tag("p.call", tag("code", contract.name), what),
        tag("p.quiet", title_of(contract.description, "")) if contract.description else None,
        _input(waiting.input, in_full),
    ]


def _input(given: Any, in_full: bool) -> Content:
    if isinstance(given, list):
        calls = (tag("li", _input(one, in_full)) for one in (given if in_full else given[:MOST_IN_FULL]))
        return tag("ol.writes", calls)
    return value_list(given) if isinstance(given, dict) else None if given is None else json_block(given)


def link_to_all(item: Item) -> Html | None:
    """For a wait with more calls than a card lists."""
    given = item.waiting.input
    calls, noun = (given["writes"], "writes") if item.contract is None else (given, "calls")
    if not isinstance(calls, list) or len(calls) <= MOST_IN_FULL:
        return None
    link = tag("a", f"See all {len(calls):,} {noun}", href=address_of(item))
    return tag("p.callout", link, ". Your decision covers each of them.", data_tone="waiting")


def _terms(item: Item) -> Html | None:
    roles, until = item.waiting.roles, item.waiting.until
    terms = [
        tag("span", "For ", tag("strong", " or ".join(roles))) if roles else None,
        tag("span", "Expires ", tag("strong", time_tag(until))) if until else None,
    ]
    return tag("p.terms", terms) if roles or until else None
