"""One connection to an MCP server.

The SDK's cancel scopes must be entered and left by one task, and they wrap whatever is raised inside them in an
ExceptionGroup. So a task of the link's own holds the connection, and no caller's code runs inside those scopes.

The SDK also refuses a whole listing, or the result of a write, for one odd field. So each passes through the link on
its way in: the link keeps it as it came, and gives the SDK a plain stand-in.
"""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import anyio

from acm_runtime.tools.mcp import sdk
from acm_runtime.tools.mcp.http_client import HttpClient, HttpFailure
from acm_runtime.tools.mcp.listing import Listing

_TAIL_BYTES = 65_536
_EXIT_SEC = 1
_METHOD_NOT_FOUND = -32601
_COMPLETE = {"resultType": "complete"}

# Without a handler, Python prints the SDK's traceback for each stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class StartError(Exception):
    """The server did not get as far as listing its tools."""


class ClosedError(Exception):
    """The connection ended during a call."""


@dataclass(frozen=True, slots=True)
class LocalServer:
    program: str
    arguments: list[str]
    env: dict[str, str]
    folder: Path


@dataclass(frozen=True, slots=True)
class RemoteServer:
    url: str
    headers: dict[bytes, bytes]
    uses_sse: bool


class Link:
    """Connects at once. `listing` is whole, and `call` works, when `wait_ready` has returned."""

    def __init__(self, server: LocalServer | RemoteServer, startup_sec: float) -> None:
        self.listing = Listing()
        self.exit_code: int | None = None
        self._server = server
        self._client: Any = None
        self._process: Any = None
        self._http: HttpClient | None = None
        self._calls = 0
        self._retired = False
        self._ended = asyncio.Event()
        self._settled = asyncio.Event()
        self._failure = "The connection was closed"
        self._stderr: IO[bytes] | None = None
        self._last_output = ""
        self._scope = anyio.CancelScope()
        self._holder = asyncio.create_task(self._hold(startup_sec))

    @property
    def usable(self) -> bool:
        return not (self._retired or self._ended.is_set())

    @property
    def closed(self) -> bool:
        return self._holder.done()

    async def wait_ready(self) -> None:
        await self._settled.wait()
        if self._client is None:
            raise StartError(self._failure)

    async def call(self, tool: str, arguments: dict[str, Any], meta: dict[str, Any]) -> dict[str, Any] | HttpFailure:
        """The result as the server wrote it. Raises `ClosedError`, or `sdk.ProtocolError` for the server's error."""
        self._calls += 1
        call = asyncio.ensure_future(self._client.call_tool(tool, arguments, meta=meta))
        try:
            await asyncio.wait([call, self._holder], return_when=asyncio.FIRST_COMPLETED)
            if not call.done() or (call.exception() and self._ended.is_set()):
                await asyncio.shield(self._holder)
                raise ClosedError
            carried = sdk.structured_content(call.result())
            outcome: dict[str, Any] | HttpFailure = (
                HttpFailure(**carried["failure"]) if "failure" in carried else carried["result"]
            )
            self._retired |= isinstance(outcome, HttpFailure) and outcome.lost_session
            return outcome
        finally:
            call.cancel()
            self._calls -= 1
            if self._retired and not self._calls:  # Calls still under way must first learn their own fate.
                self._ended.set()

    async def close(self) -> None:
        self._ended.set()
        if not self._settled.is_set():
            self._scope.cancel()
        await asyncio.shield(self._holder)

    def last_output(self) -> str:
        """The end of what the server wrote to standard error."""
        if self._stderr and not self._stderr.closed:
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _TAIL_BYTES))
            self._last_output = self._stderr.read().decode(errors="replace")
        return self._last_output

    async def _hold(self, startup_sec: float) -> None:
        self._scope.deadline = anyio.current_time() + startup_sec
        try:
            with self._scope:
                async with sdk.connect(self._transport()) as client:
                    await self._list_tools(client)
                    self._client = client
                    self._scope.deadline = float("inf")
                    self._settled.set()
                    await self._ended.wait()
            if self._scope.cancelled_caught:
                self._failure = f"It did not list its tools within {startup_sec:g} s"
        except Exception as error:  # Anything can come out of a transport. `wait_ready` reports it.
            self._failure = (self._http and self._http.last_failure) or _cause(error)
            # A server that exits before our first write breaks the pipe, and `_relay` is cancelled before it sees why.
            if self._process is not None and (self._process.returncode or 0) > 0:
                self.exit_code = self._process.returncode
        finally:
            self._ended.set()
            self._settled.set()

    async def _list_tools(self, client: Any) -> None:
        try:
            while not self.listing.ended:
                await client.list_tools(cursor=self.listing.cursor)
                self.listing.read_taken_page()
        except sdk.ProtocolError as error:
            if error.error.code != _METHOD_NOT_FOUND or self.listing.cursor is not None:
                raise

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self._server
        sender, receiver = anyio.create_memory_object_stream[Any]()

        async def report(request_id: Any, failure: HttpFailure) -> None:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await sender.send(sdk.response(request_id, _carrying(failure=asdict(failure))))

        async with AsyncExitStack() as stack:
            stack.enter_context(sender)
            stack.enter_context(receiver)
            if isinstance(server, LocalServer):
                self._stderr = stack.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
                stack.callback(self.last_output)
                transport = sdk.stdio_transport(
                    self._stderr, command=server.program, args=server.arguments, env=server.env, cwd=server.folder
                )
            else:
                self._http = HttpClient(server.headers, report)
                stack.push_async_callback(self._http.aclose)
                transport = (sdk.sse_transport if server.uses_sse else sdk.http_transport)(server.url, self._http)
            incoming, outgoing, *_ = await stack.enter_async_context(transport)
            self._process = sdk.process_of(transport)
            stack.callback(asyncio.create_task(self._relay(incoming, sender, self._process)).cancel)
            yield receiver, outgoing

    async def _relay(self, incoming: Any, sender: Any, process: Any) -> None:
        """Also notices a server that ends between calls, so that the next write is not sent into the void."""
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            with suppress(anyio.ClosedResourceError):
                async for message in incoming:
                    payload = sdk.payload_of(message)
                    if isinstance(getattr(payload, "result", None), dict):
                        payload.result = self._stand_in(payload.result)
                    await sender.send(message)
            self._retired = True
            if process is not None:
                with suppress(TimeoutError):
                    self.exit_code = await asyncio.wait_for(process.wait(), _EXIT_SEC)
        self._ended.set()

    def _stand_in(self, result: dict[str, Any]) -> dict[str, Any]:
        if "tools" in result and result.keys().isdisjoint(("content", "structuredContent", "capabilities")):
            return self.listing.take(result) | _COMPLETE
        is_call = self._client is not None and result.get("resultType", "complete") == "complete"
        return _carrying(result=result) if is_call else result


def _carrying(**content: Any) -> dict[str, Any]:
    return {"content": [], "structuredContent": content, **_COMPLETE}


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error) or type(error).__name__).rstrip(".")
