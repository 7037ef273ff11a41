"""An MCP server built with the SDK: `sdk_server.py stdio`, or `sdk_server.py PORT` for /mcp and /sse."""

import asyncio
import os
import sys

from mcp.types import ToolAnnotations
from pydantic import BaseModel

try:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
except ImportError:  # The SDK's first major.
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer
    from mcp.server.fastmcp.exceptions import ToolError

server = MCPServer("shop")
arrived = asyncio.Barrier(20)


class Total(BaseModel):
    total: int


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def add(a: int, b: int) -> Total:
    """Add two numbers."""
    return Total(total=a + b)


@server.tool()
async def meet(a: int) -> Total:
    await arrived.wait()
    return Total(total=a)


@server.tool()
def refuse() -> Total:
    raise ToolError("The order is closed.")


@server.tool(structured_output=False)
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
def die() -> None:
    os._exit(1)


if sys.argv[1] == "stdio":
    server.run()
else:
    import uvicorn

    app = server.streamable_http_app()
    app.router.routes.extend(server.sse_app().routes)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")
