"""All that differs between the two majors of the MCP SDK, since other libraries in a user's environment choose it."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

from acm_schemas.diagnostics import UsageError

_OLDEST = (1, 24)
_VERSION = tuple(int(part) for part in version("mcp").split(".")[:2])
if _VERSION < _OLDEST:
    _MESSAGE = f"MCP servers need release 1.24 or later of the MCP SDK, and {version('mcp')} is installed."
    raise UsageError.of("missing-extra", _MESSAGE, "Run: pip install 'mcp>=1.24'")

IS_FIRST_MAJOR = _VERSION[0] == 1

_mcp: Any = import_module("mcp")
_types: Any = import_module("mcp.types")
httpx: Any = import_module("httpx" if IS_FIRST_MAJOR else "httpx2")
ProtocolError: Any = _mcp.McpError if IS_FIRST_MAJOR else _mcp.MCPError


@asynccontextmanager
async def connect(transport: Any) -> AsyncIterator[Any]:
    """A client that has `list_tools(cursor=)` and `call_tool(name, arguments, meta=)`."""
    if IS_FIRST_MAJOR:
        async with transport as streams, _mcp.ClientSession(*streams) as session:
            await session.initialize()
            yield session
    else:
        async with _mcp.Client(transport, **_known(_mcp.Client, cache=None)) as client:
            yield client


def stdio_transport(errors: Any, **program: Any) -> Any:
    return _mcp.stdio_client(_mcp.StdioServerParameters(**program, encoding_error_handler="replace"), errors)


def process_of(transport: Any) -> Any:
    """The process of an open stdio transport, or None. Neither major hands it out, and only it has the exit code."""
    frame = getattr(getattr(transport, "gen", None), "ag_frame", None)
    return frame.f_locals.get("process") if frame else None


def sse_transport(url: str, client: Any) -> Any:
    return import_module("mcp.client.sse").sse_client(url, httpx_client_factory=lambda *_, **__: client)


def http_transport(url: str, client: Any) -> Any:
    opener = import_module("mcp.client.streamable_http").streamable_http_client
    return opener(url, http_client=client, **_known(opener, max_sse_event_size=None, keep_open_on_network_error=True))


def payload_of(message: Any) -> Any:
    """The JSON-RPC message in an item of a transport's stream, or None for an error of the transport."""
    payload = getattr(message, "message", None)
    return getattr(payload, "root", payload)


def response(request_id: Any, result: dict[str, Any]) -> Any:
    """An item for a transport's stream."""
    payload = _types.JSONRPCResponse(jsonrpc="2.0", id=request_id, result=result)
    wrapped = _types.JSONRPCMessage(payload) if IS_FIRST_MAJOR else payload
    return import_module("mcp.shared.message").SessionMessage(wrapped)


def structured_content(result: Any) -> Any:
    return result.structuredContent if IS_FIRST_MAJOR else result.structured_content


def _known(function: Callable[..., Any], **options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in inspect.signature(function).parameters}
