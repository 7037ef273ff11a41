"""What each request passes before any route: its Host, the site that sent it, and who has signed in.

All is refused that is not let through here, so a new route cannot be left open by oversight.
"""

import ipaddress
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from acm_planner.server.site import Site
from acm_planner.server.users import SCOPE_KEY, User
from acm_schemas.diagnostics import AcmError

OPEN_PATHS = ("/healthz", "/signin")

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, app: ASGIApp, site: Site, refuse: Callable[[Request, AcmError], Awaitable[Response]]) -> None:
        self._app, self._site, self._refuse = app, site, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, app = Request(scope), self._app
        try:
            self._check_host(request.headers.get("host", ""))
            self._check_sender(request)
            if scope["path"] not in OPEN_PATHS:
                scope[SCOPE_KEY] = await self._sign_in(request)
        except AcmError as error:
            app = await self._refuse(request, error)
        await app(scope, receive, send_with_headers)

    def _check_host(self, host: str) -> None:
        """A foreign name may have been pointed at this machine by another site's page. An address cannot be."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_ours = "@" not in host and (
                name in ("localhost", urlsplit(self._site.url).hostname)
                or ipaddress.ip_address(name).is_loopback
                or not self._site.is_loopback
            )
        except ValueError:
            is_ours = False
        if not is_ours:
            raise AcmError.of("foreign-host", "This server does not go by that name.", "Start it with that --url.")

    def _check_sender(self, request: Request) -> None:
        """Browsers say where a request comes from. One too old to do so cannot send JSON to another site."""
        origin, fetched_from = request.headers.get("origin"), request.headers.get("sec-fetch-site")
        host = request.headers["host"]
        is_foreign = origin not in (None, self._site.url, f"http://{host}", f"https://{host}")
        if request.method not in ("GET", "HEAD"):
            is_json = request.headers.get("content-type", "").startswith("application/json")
            is_unvouched = not (origin or fetched_from or is_json or "authorization" in request.headers)
            is_foreign |= fetched_from not in (None, "same-origin", "none")
            is_foreign |= is_unvouched and self._site.cookie in request.cookies
        if is_foreign:
            raise AcmError.of("cross-site", "A request from another site is refused.", "Use this server's own pages.")

    async def _sign_in(self, request: Request) -> User:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._site.sign_in.by_token(token, address_of(request))
        session = request.cookies.get(self._site.cookie)
        if session and (user := await self._site.sign_in.by_session(session)):
            return user
        raise AcmError.of("not-signed-in", "Sign in first.", "Send the header `Authorization: Bearer TOKEN`.")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""
