"""The life of `acm serve`: take the port, open the tools, serve, and stop without cutting a write off."""

import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType

import httpx
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from acm_planner.server.app import create_app
from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.mcp.transports import http_app
from acm_planner.server.plans import PlanFolder
from acm_planner.server.signin import SignIn
from acm_planner.server.site import Site
from acm_planner.server.upkeep import keep_up, repeat
from acm_planner.server.users import Users
from acm_planner.server.webhook import SECRET_VARIABLE, Webhook, checked_url
from acm_schemas.diagnostics import AcmError, UsageError

_REQUEST_GRACE_SEC = 3
_WEBHOOK_EVERY_SEC = 0.5

log = logging.getLogger("acm_planner")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    url: str | None = None
    users: Path | None = None
    plans: Path | None = None
    webhook: str | None = None


async def serve(dispatcher: Dispatcher, settings: Settings, on_ready: Callable[[Site], None]) -> None:
    """Until SIGINT or SIGTERM. All that can refuse the start does so before any run is touched."""
    users, plans = Users(settings.users), PlanFolder(settings.plans, dispatcher)
    if settings.webhook is not None:
        checked_url(settings.webhook, "--webhook")
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_bound(settings))
        address, port = listener.getsockname()[:2]
        local_url, sign_in = _local_url(settings.host, address, port), SignIn(users, dispatcher.store)
        url = local_url if settings.url is None else _origin(settings.url)
        site = Site(dispatcher, plans, sign_in, url, local_url, port, ipaddress.ip_address(address).is_loopback)
        await stack.enter_async_context(dispatcher)
        await dispatcher.store.offload(dispatcher.store.next_due, "local")
        config = uvicorn.Config(
            create_app(site, await _mcp_app(dispatcher, stack)),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # The sign-in link holds a token.
            server_header=False,
            proxy_headers=settings.url is not None,
            timeout_graceful_shutdown=_REQUEST_GRACE_SEC,
        )
        server = _Server(config, dispatcher)
        stack.enter_context(server.capture_signals())
        dispatcher.spawn(keep_up(dispatcher))
        if settings.webhook is not None:
            dispatcher.spawn(_tell_of_waits(site, settings.webhook))
        for plan in await plans.describe():
            if not plan["valid"]:
                log.warning("%s cannot be started: %s", plan["file"], plan["diagnostics"][0]["message"])
        listener.listen()
        on_ready(site)
        await server.serve([listener])


class _Server(uvicorn.Server):
    """A signal is the ordinary end, so it is not raised again afterwards, as uvicorn would."""

    def __init__(self, config: uvicorn.Config, dispatcher: Dispatcher) -> None:
        super().__init__(config)
        self._dispatcher = dispatcher

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        earlier = {number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():  # A second SIGTERM must not cut the writes' grace short.
                signal.signal(number, self._stop if self.should_exit and number == signal.SIGTERM else handler)

    def _stop(self, _: int, __: FrameType | None) -> None:
        self.should_exit = self._dispatcher.stopping = True


def _bound(settings: Settings) -> socket.socket:
    place = f"{settings.host}:{settings.port}"
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = found[0]
        if settings.users is None and (settings.url or not ipaddress.ip_address(address[0]).is_loopback):
            message = "With no users file, only this machine is served."
            raise UsageError.of("bad-option", message, "Add a user with `acm user`, and give --users.")
        listener = socket.socket(family, kind, protocol)  # With the protocol named, asyncio turns Nagle's delay off.
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except (OSError, UnicodeError) as error:
        message = f"{place} cannot be served: {getattr(error, 'strerror', error)}."
        raise UsageError.of("bad-address", message, "Give another --port or --host.") from None
    return listener


def _local_url(host: str, address: str, port: int) -> str:
    host = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host.lower()}:{port}"


def _origin(stated: str) -> str:
    url = checked_url(stated, "--url")
    if url.raw_path != b"/":
        raise UsageError.of("bad-option", "--url has no path.", "Give the server a host name or a port of its own.")
    return f"{url.scheme}://{url.netloc.decode()}"


async def _mcp_app(dispatcher: Dispatcher, stack: AsyncExitStack) -> ASGIApp:
    """Without the MCP extra the rest is still served, and /mcp says what is missing."""
    try:
        app: ASGIApp = await stack.enter_async_context(http_app(dispatcher))
    except UsageError as error:
        absence = error.diagnostics
    else:
        return app

    async def explain_absence(scope: Scope, receive: Receive, send: Send) -> None:
        raise AcmError(absence)

    return explain_absence


async def _tell_of_waits(site: Site, target: str) -> None:
    webhook = Webhook(site.dispatcher.store, target, os.environ.get(SECRET_VARIABLE), site.url)
    async with httpx.AsyncClient() as client:
        await repeat(partial(webhook.tell_new_waits, client), _WEBHOOK_EVERY_SEC)
