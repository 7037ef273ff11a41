"""A run's page as `acm show` makes it, with forms in place of commands."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.responses import Response

from acm_planner.server import inbox
from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.pages import frame
from acm_planner.server.pages.cards import link_to_all
from acm_planner.server.pages.forms import forms_for
from acm_planner.server.users import User
from acm_planner.views.page.document import page
from acm_planner.views.page.markup import Html, tag
from acm_planner.views.subjects import run_subject
from acm_runtime import RunResult
from acm_runtime.stores import RunEntry, Store
from acm_runtime.stores.offloading import Offload

rendering = Offload(2, "acm-pages")
"""Threads of its own, so that large pages hold up no run."""


async def run_page(dispatcher: Dispatcher, entry: RunEntry, user: User, version: str) -> Response:
    """An ended run's bundle is replayed. If the store keeps none as a file, one is written out for that."""
    record = await dispatcher.runtime.record(entry.run_id)
    result = dispatcher.with_own_notes(record.result)

    def render(bundle: Path | None) -> Response:
        subject = run_subject(replace(record, result=replace(result, bundle=bundle)), verify=entry.ended)
        may_steer = user.may_steer(dispatcher.store.shown_spec(entry.run_id).get("requester"))
        forms = [_deciding(dispatcher.store, result, user), _steering(result, may_steer)]
        added = frame.extra(user, "runs", forms, version)
        return frame.html_reply(page(subject, added), added)

    if not entry.ended or (result.bundle and not entry.bundle_due):
        return await rendering(render, result.bundle)
    with TemporaryDirectory() as folder:
        return await rendering(render, await dispatcher.runtime.export(entry.run_id, Path(folder) / "run.zip"))


def _deciding(store: Store, shown: RunResult, user: User) -> Html | None:
    """Buttons must stand beside what they decide on. With several waits, or one newer than the page, the inbox does."""
    run_id = shown.run_id
    if not (items := inbox.items_of(store, inbox.page_of_waits(store, inbox.FOR_PEOPLE, 0, 1, run_id)[0])):
        return None
    if shown.waiting != [items[0].waiting]:
        return tag("p.steer", tag("a.button.yes", "Decide in the inbox", href=f"/inbox?run={run_id}"))
    return tag("div.card.item", link_to_all(items[0]), forms_for(items[0], user, f"/runs/{run_id}", {}))


def _steering(run: RunResult, may_steer: bool) -> Html:
    def confirmed(title: str, about: str, verb: str, button: Html) -> Html | None:
        form = tag("form", tag("p", about), button, method="post", action=f"/runs/{run.run_id}/{verb}")
        return tag("details.more", tag("summary", title), form) if may_steer else None

    control = None
    if run.retried_by:
        control = tag("a", "Its retry", href=f"/runs/{run.retried_by}")
    elif run.status in ("running", "waiting"):
        about = "It stops, and the writes that can be undone are undone."
        control = confirmed("Cancel the run", about, "cancel", tag("button.no", "Stop and undo"))
    elif run.status in ("failed", "recovered"):
        about = "A linked run does what failed or never ran, and repeats no write that stands."
        control = confirmed("Retry what failed", about, "retry", tag("button.yes", "Start the retry"))
    return tag("div.steer", tag("a", "Download the bundle", href=f"/v1/runs/{run.run_id}/bundle"), control)
