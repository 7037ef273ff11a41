"""The HTTP client under the SDK's transports.

The SDK hides a call's status and headers, and may end the whole connection or wait for ever when one request fails.
What a failed call did depends on just those details, so this client reports them itself and keeps them from the SDK.
"""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any

from acm_runtime.tools.mcp.sdk import httpx
from acm_schemas.retry_after import retry_after

_CONNECT_SEC = 10
_MOST_REDIRECTS = 5
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_KEEPS_METHOD = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_EVENT_ID = re.compile(rb"^id:", re.MULTILINE)
_LOST_SESSION = re.compile(r"session|not initiali[sz]ed", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class HttpFailure:
    """With no status, the connection failed: before the request was sent, or after."""

    detail: str
    status: int | None = None
    sent: bool = True
    retry_after: float | None = None
    lost_session: bool = False


class HttpClient(httpx.AsyncClient):  # type: ignore[misc]
    """`on_failure` is given the id of each tool call that failed. `last_failure` says why connecting did."""

    def __init__(self, headers: dict[bytes, bytes], on_failure: Callable[[Any, HttpFailure], Awaitable[None]]) -> None:
        super().__init__(
            headers=headers,
            timeout=httpx.Timeout(None, connect=_CONNECT_SEC),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )
        self.last_failure: str | None = None
        self._on_failure = on_failure

    async def send(self, request: Any, **options: Any) -> Any:
        message = json.loads(request.content) if request.method == "POST" else {}
        if message.get("method") != "tools/call":
            return await self._send_other(request, options)
        fail = partial(self._on_failure, message["id"])
        try:
            response = await self._send_within_origin(request, options)
            if response.is_success:
                if "text/event-stream" in response.headers.get("content-type", "").lower():
                    response.stream = _WatchedEvents(response.stream, fail)
                else:
                    await response.aread()
                return response
            await response.aread()
            await fail(_refusal(request, response))
        except httpx.RequestError as error:
            await fail(HttpFailure(type(error).__name__, sent=not isinstance(error, _NOT_SENT)))
        return httpx.Response(HTTPStatus.ACCEPTED, request=request)

    async def _send_other(self, request: Any, options: dict[str, Any]) -> Any:
        # Later GETs only ask for notifications, which a server need not offer.
        counts = request.method == "POST" or (request.method == "GET" and "mcp-session-id" not in request.headers)
        try:
            response = await self._send_within_origin(request, options)
        except httpx.RequestError as error:
            self.last_failure = f"It cannot be reached: {type(error).__name__}"
            raise
        if counts:
            self.last_failure = None if response.is_success else f"It answered HTTP {response.status_code}"
        return response

    async def _send_within_origin(self, request: Any, options: dict[str, Any]) -> Any:
        """Many servers redirect /mcp to /mcp/. Another origin would be given the headers' secrets."""
        for _ in range(_MOST_REDIRECTS):
            response = await super().send(request, **options | {"follow_redirects": False})
            moved = response.next_request if response.status_code in _KEEPS_METHOD else None
            if moved is None or (moved.url.scheme, moved.url.netloc) != (request.url.scheme, request.url.netloc):
                break
            await response.aclose()
            request = moved
        return response


class _WatchedEvents(httpx.AsyncByteStream):  # type: ignore[misc]
    """The SDK stops reading at the answer, so a stream that is read to its end had none."""

    def __init__(self, stream: Any, fail: Callable[[HttpFailure], Awaitable[None]]) -> None:
        self._stream = stream
        self._fail = fail

    async def __aiter__(self) -> AsyncIterator[bytes]:
        resumable, cause = False, "The stream ended with no answer"
        try:
            async for chunk in self._stream:
                resumable = resumable or bool(_EVENT_ID.search(chunk))
                yield chunk
        except httpx.RequestError as error:
            cause = type(error).__name__
        if not resumable:
            await self._fail(HttpFailure(cause))

    async def aclose(self) -> None:
        await self._stream.aclose()


def _refusal(request: Any, response: Any) -> HttpFailure:
    """The protocol has 404 for a session that the server has lost. Many servers answer 400."""
    status, has_session = response.status_code, "mcp-session-id" in request.headers or b"session" in request.url.query
    says_lost = bool(_LOST_SESSION.search(response.text)) or not response.text.strip()
    lost = has_session and (status == HTTPStatus.NOT_FOUND or (status == HTTPStatus.BAD_REQUEST and says_lost))
    return HttpFailure(response.text, status, retry_after=retry_after(response.headers), lost_session=lost)
