"""One connection to an MCP server.

The SDK's cancel scopes must be entered and left by one task, and they wrap whatever is raised inside them in an
ExceptionGroup. So a task of the link's own holds the connection, and no caller's code runs inside those scopes.
"""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TextIO, cast

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool as ListedTool

_MOST_PAGES = 1000
_TAIL_BYTES = 65_536
_CONNECT_SEC = 10

# Without a handler, Python prints the SDK's traceback for each stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())

# The statuses of the HTTP requests that the current task has made. The SDK does not pass them on.
http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")


class StartError(Exception):
    """The server did not get as far as listing its tools."""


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
    """Connects at once. `client` and `tools` are there when `wait_ready` has returned."""

    client: Client
    tools: list[ListedTool]

    def __init__(self, server: LocalServer | RemoteServer, startup_sec: float) -> None:
        self.ended = asyncio.Event()
        self._server = server
        self._settled = asyncio.Event()
        self._failure = "The connection was closed"
        self._stderr: IO[bytes] | None = None
        self._last_output = ""
        self._scope = anyio.CancelScope()
        self._holder = asyncio.create_task(self._hold(startup_sec))

    async def wait_ready(self) -> None:
        await self._settled.wait()
        if not hasattr(self, "tools"):
            raise StartError(self._failure)

    async def close(self) -> None:
        self.ended.set()
        if not self._settled.is_set():
            self._scope.cancel()
        await asyncio.shield(self._holder)

    @property
    def closed(self) -> bool:
        return self._holder.done()

    def last_output(self) -> str:
        """The end of what the server wrote to standard error."""
        if self._stderr and not self._stderr.closed:
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _TAIL_BYTES))
            self._last_output = self._stderr.read().decode(errors="replace")
        return self._last_output

    async def _hold(self, startup_sec: float) -> None:
        statuses: list[int] = []
        http_statuses.set(statuses)
        self._scope.deadline = anyio.current_time() + startup_sec
        try:
            with self._scope:
                async with Client(self._transport(), validate_tool_results=False, cache=None) as self.client:
                    self.tools = await _list_tools(self.client)
                    self._scope.deadline = float("inf")
                    self._settled.set()
                    await self.ended.wait()
            if self._scope.cancelled_caught:
                self._failure = f"It did not list its tools within {startup_sec:g} s"
        except Exception as error:  # Anything can come out of a transport. `wait_ready` reports it.
            refused = statuses and statuses[-1] >= httpx2.codes.MULTIPLE_CHOICES
            self._failure = f"It answered HTTP {statuses[-1]}" if refused else _cause(error)
        finally:
            self.ended.set()
            self._settled.set()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self._server
        async with AsyncExitStack() as stack:
            if isinstance(server, LocalServer):
                self._stderr = stack.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
                stack.callback(self.last_output)
                parameters = StdioServerParameters(
                    command=server.program, args=server.arguments, env=server.env, cwd=server.folder
                )
                transport = stdio_client(parameters, cast(TextIO, self._stderr))
            elif server.uses_sse:
                transport = sse_client(server.url, httpx_client_factory=lambda *_, **__: _http_client(server))
            else:
                http = await stack.enter_async_context(_http_client(server))
                transport = streamable_http_client(
                    server.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
                )
            incoming, outgoing = await stack.enter_async_context(transport)
            sender, receiver = anyio.create_memory_object_stream[Any]()
            stack.enter_context(receiver)
            stack.callback(asyncio.create_task(self._relay(incoming, sender)).cancel)
            yield receiver, outgoing

    async def _relay(self, incoming: Any, sender: Any) -> None:
        """Notices a server that ends between calls, so that the next write is not sent into the void."""
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in incoming:
                await sender.send(message)
        self.ended.set()


def _http_client(server: RemoteServer) -> httpx2.AsyncClient:
    async def note_status(response: httpx2.Response) -> None:
        if response.request.method != "DELETE" and (response.request.method == "POST" or server.uses_sse):
            http_statuses.get([]).append(response.status_code)

    return httpx2.AsyncClient(
        headers=server.headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SEC),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        event_hooks={"response": [note_status]},
    )


async def _list_tools(client: Client) -> list[ListedTool]:
    """An empty string is a cursor too. One that repeats ends the listing."""
    tools: dict[str, ListedTool] = {}
    cursors: list[str | None] = [None]
    if client.server_capabilities.tools is None and (
        client.server_capabilities.resources or client.server_capabilities.prompts
    ):
        return []
    while len(cursors) <= _MOST_PAGES:
        page = await client.list_tools(cursor=cursors[-1])
        tools |= {tool.name: tool for tool in page.tools}
        if page.next_cursor in cursors:
            return list(tools.values())
        cursors.append(page.next_cursor)
    raise StartError(f"Its list of tools did not end after {_MOST_PAGES} pages")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error) or type(error).__name__).rstrip(".")
