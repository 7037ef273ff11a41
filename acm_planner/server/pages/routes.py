"""The addresses of the pages, and of the forms on them."""

import re
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import RedirectResponse

from acm_planner.server import decisions, inbox
from acm_planner.server.guard import address_of
from acm_planner.server.pages import frame, lists
from acm_planner.server.pages.cards import card
from acm_planner.server.pages.forms import Form, decision_of
from acm_planner.server.pages.run_page import rendering, run_page
from acm_planner.server.replies import explain
from acm_planner.server.signin import SESSION_SEC
from acm_planner.server.site import Anyone, Approver, Reader, Site, TheSite
from acm_planner.server.users import SCOPE_KEY, User
from acm_planner.views.page.markup import Content, tag
from acm_runtime.results import RunStatus
from acm_schemas.diagnostics import AcmError, Diagnostic

CARDS_A_PAGE = 20
_RUNS_A_PAGE = 50
_WAIT_SEC = 2.0
_OWN_PAGE = re.compile(r"/(inbox(\?run=[\w-]+)?|runs(/[\w-]+(/waits/\d+)?)?)", re.ASCII)
_HEADINGS = {403: "Not allowed", 404: "Not found", 409: "Nothing was done", 410: "Removed"}
_LIVE = ["GET", "HEAD"]

router = APIRouter()


async def _form(request: Request) -> Form:
    return dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))


SentForm = Annotated[Form, Depends(_form)]
Ticket = Annotated[int, Path(ge=0, lt=2**31)]


@router.api_route("/", methods=_LIVE)
@router.api_route("/inbox", methods=_LIVE)
async def show_inbox(
    request: Request,
    user: Reader,
    site: TheSite,
    run: str | None = None,
    decided: str | None = None,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
) -> Response:
    store = site.dispatcher.store
    run_id = (await site.dispatcher.find(run)).run_id if run else None
    waits, following = await store.offload(inbox.page_of_waits, store, inbox.FOR_PEOPLE, after, CARDS_A_PAGE, run_id)

    def render(version: str) -> Response:
        receipt = store.entry(decided) if decided else None
        content = lists.inbox(inbox.items_of(store, waits), user, following, run_id, receipt)
        title = f"Inbox ({len(waits)}{'+' if following else ''})" if waits else "Inbox"
        return frame.sheet(title, content, frame.extra(user, "inbox", version=version))

    standing = [(wait.run_id, wait.ticket) for wait in waits], following
    return await frame.live(request, standing, lambda version: rendering(render, version))


@router.api_route("/runs", methods=_LIVE)
async def show_runs(
    request: Request, user: Reader, site: TheSite, status: RunStatus | None = None, after: str | None = None
) -> Response:
    found = await site.dispatcher.runtime.list(status=status, after=after, limit=_RUNS_A_PAGE + 1, newest_first=True)
    shown, following = found[:_RUNS_A_PAGE], found[-2].run_id if found[_RUNS_A_PAGE:] else None

    def render(version: str) -> Response:
        return frame.sheet("Runs", lists.runs(shown, status, following), frame.extra(user, "runs", version=version))

    return await frame.live(request, found, lambda version: rendering(render, version))


@router.api_route("/runs/{id}", methods=_LIVE)
async def show_run(request: Request, id: str, user: Reader, site: TheSite) -> Response:
    dispatcher, entry = site.dispatcher, await site.dispatcher.find(id)
    commits = await dispatcher.store.offload(dispatcher.store.commit_count, entry.run_id)
    standing = commits, entry.status, entry.unread_signals, dispatcher.setback(entry.run_id)
    return await frame.live(request, standing, lambda version: run_page(dispatcher, entry, user, version))


@router.get("/runs/{id}/waits/{ticket}")
async def show_wait(id: str, ticket: Ticket, user: Reader, site: TheSite) -> Response:
    return await rendering(_wait_page, await _item(site, id, ticket), user, {}, 200, [])


@router.post("/runs/{id}/waits/{ticket}")
async def decide(id: str, ticket: Ticket, user: Approver, site: TheSite, form: SentForm) -> Response:
    item = await _item(site, id, ticket)
    try:
        await decisions.decide(site.dispatcher, user, id, await rendering(decision_of, item, form))
    except AcmError as error:
        return await rendering(_wait_page, item, user, form, *explain(error))
    run_id, back = (await site.dispatcher.rest(id, _WAIT_SEC)).run_id, _own_page(form.get("back"))
    receipt = f"{'&' if '?' in back else '?'}decided={run_id}" if back.startswith("/inbox") else ""
    return RedirectResponse(back + receipt, 303)


@router.post("/runs/{id}/cancel")
async def cancel_run(id: str, user: Reader, site: TheSite) -> Response:
    await decisions.cancel(site.dispatcher, user, id)
    return RedirectResponse(f"/runs/{(await site.dispatcher.rest(id, _WAIT_SEC)).run_id}", 303)


@router.post("/runs/{id}/retry")
async def retry_run(id: str, user: Reader, site: TheSite) -> Response:
    entry = await decisions.steered_by(site.dispatcher, user, id)
    retried = await site.dispatcher.retry(entry.run_id, by=user.name, wait=_WAIT_SEC)
    return RedirectResponse(f"/runs/{retried.run_id}", 303)


@router.get("/signin")
async def show_sign_in(request: Request, site: TheSite, token: str | None = None) -> Response:
    """Only the operator's link holds a token. A user's would stay in browsers' histories and proxies' logs."""
    if token is not None and site.sign_in.users.operator_token:
        return await _signed_in(request, site, token, None)
    return _sign_in_page(request, 200, [])


@router.post("/signin")
async def sign_in(request: Request, site: TheSite, form: SentForm) -> Response:
    request.state.back = form.get("back")
    return await _signed_in(request, site, form.get("token", ""), form.get("back"))


@router.post("/signout")
async def sign_out(request: Request, _: Anyone, site: TheSite) -> Response:
    if session := request.cookies.get(site.cookie):
        await site.sign_in.end_session(session)
    response = RedirectResponse("/signin", 303)
    response.delete_cookie(site.cookie)
    return response


def refusal_page(request: Request, status: int, faults: Sequence[Diagnostic]) -> Response:
    if status in (401, 429):
        return _sign_in_page(request, status, [fault for fault in faults if fault.code != "not-signed-in"])
    heading = _HEADINGS.get(status, "That did not work")
    content: Content = [tag("h1", heading), frame.alerts(faults), tag("a.further", "To the inbox", href="/inbox")]
    return frame.sheet(heading, content, frame.extra(request.scope.get(SCOPE_KEY)), status)


async def _item(site: Site, run: str, ticket: int) -> inbox.Item:
    store, run_id = site.dispatcher.store, (await site.dispatcher.find(run)).run_id
    waits = await store.offload(store.waits, run_id, ticket=ticket, reasons=inbox.FOR_PEOPLE, answered=False)
    if items := await rendering(inbox.items_of, store, waits):
        return items[0]
    raise decisions.no_longer_waiting()


def _wait_page(item: inbox.Item, user: User, draft: Form, status: int, faults: Sequence[Diagnostic]) -> Response:
    shown = card(item, user, _own_page(draft.get("back")), in_full=True, draft=draft)
    content: Content = [tag("h1", "Not recorded" if faults else "To decide on"), frame.alerts(faults), shown]
    return frame.sheet(frame.title_of(item.intent, "Inbox"), content, frame.extra(user, "inbox"), status)


async def _signed_in(request: Request, site: Site, token: str, back: str | None) -> Response:
    session = await site.sign_in.begin_session(site.sign_in.by_token(token, address_of(request)))
    response = RedirectResponse(_own_page(back), 303)
    response.set_cookie(site.cookie, session, SESSION_SEC, secure=site.url.startswith("https:"), httponly=True)
    return response


def _sign_in_page(request: Request, status: int, faults: Sequence[Diagnostic]) -> Response:
    box = tag("input", type="password", name="token", autocomplete="current-password", required=True, autofocus=True)
    form = tag(
        "form.card.item.decide",
        tag(
            "input", type="hidden", name="back", value=_own_page(getattr(request.state, "back", request.scope["path"]))
        ),
        tag("label", tag("span", "Your token"), box),
        tag("p.buttons", tag("button.yes", "Sign in")),
        tag("p.about", "Whoever runs this server gives you a token, or a link that signs you in."),
        method="post",
        action="/signin",
    )
    return frame.sheet(
        "Sign in", tag("div.narrow", tag("h1", "Sign in"), frame.alerts(faults), form), frame.extra(None), status
    )


def _own_page(address: str | None) -> str:
    return address if address and _OWN_PAGE.fullmatch(address) else "/inbox"
