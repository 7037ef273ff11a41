"""What the server's pages share: the bar on top, the response, and times."""

from collections.abc import Awaitable, Callable, Sequence

from starlette.requests import Request
from starlette.responses import Response

from acm_planner.server.users import User
from acm_planner.views.page.markup import Content, Html, tag
from acm_planner.views.page.shell import Extra, assets, html_page, security_policy
from acm_planner.views.words import clip, moment, prose
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import Diagnostic

_PLACES = {"inbox": "Inbox", "runs": "Runs"}
_LONGEST_TITLE = 200
_PACKAGE = "acm_planner.server.pages"


def extra(user: User | None, place: str = "", forms: Content = None, version: str | None = None) -> Extra:
    """A page with a `version` is live: its script asks whether that has changed."""
    links = [tag("a", words, href=f"/{name}", aria_current=name == place and "page") for name, words in _PLACES.items()]
    leave = tag("form", tag("button", "Sign out"), method="post", action="/signout")
    signed_in: Content = [links, tag("span.who", user.name, dir="auto"), leave] if user else None
    header = [
        tag("nav.site", tag("span.brand", "acm"), signed_in, aria_label="Site", data_version=version),
        tag("p.news", id="news", role="status", hidden=True),
    ]
    return Extra(header, forms, style=assets(_PACKAGE, "site.css"), script=assets(_PACKAGE, "site.js"))


def sheet(title: str, content: Content, added: Extra, status: int = 200) -> Response:
    return html_reply(html_page(title, tag("main.sheet", content), added), added, status)


def html_reply(text: str, added: Extra, status: int = 200) -> Response:
    policy = f"{security_policy(added)}; frame-ancestors 'none'"
    return Response(text, status, {"Content-Security-Policy": policy}, media_type="text/html")


async def live(request: Request, standing: object, render: Callable[[str], Awaitable[Response]]) -> Response:
    """An open page asks with HEAD, which is answered from `standing` with nothing rendered."""
    version = f'"{digest(repr(standing))[-24:]}"'
    response = Response() if request.method == "HEAD" else await render(version)
    response.headers["ETag"] = version
    return response


def title_of(intent: str, fallback: str) -> str:
    return clip(prose(intent), _LONGEST_TITLE) or fallback


def time_tag(timestamp: str) -> Html:
    """The page's script rewrites it as a distance from now."""
    return tag("time", moment(timestamp), datetime=timestamp)


def alerts(faults: Sequence[Diagnostic]) -> list[Html]:
    return [
        tag("p.callout", fault.message, tag("span.hint", fault.hint), data_tone="failed", role="alert")
        for fault in faults
    ]
