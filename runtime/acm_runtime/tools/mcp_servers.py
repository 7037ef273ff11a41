"""The tools of an MCP server."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, TextContent
from mcp.types import Tool as ListedTool

from acm_runtime.calls import FatalError, RetryableError, TaskContext, Tool
from acm_runtime.tools.failures import CallError, error_for_status
from acm_runtime.tools.mcp_links import Link, LocalServer, RemoteServer, StartError, http_statuses
from acm_runtime.tools.programs import find_program
from acm_runtime.tools.templates import Setting, as_text, header_bytes
from acm_schemas.diagnostics import AcmError, Diagnostic, child_path, near_matches
from acm_schemas.documents import Capability
from acm_schemas.tool_files import McpServer, McpTool

IDEMPOTENCY_META = "acm/idempotencyKey"
_NOT_SENT = ("ConnectError", "ConnectTimeout", "ProxyError")


class Server:
    """Shared by concurrent calls. After its connection ends, the next call connects again."""

    def __init__(self, name: str, path: str, spec: McpServer, templates: dict[str, Any], setting: Setting) -> None:
        self.name = name
        self._path = path
        self._spec = spec
        self._templates = templates
        self._setting = setting
        self._overrides = spec.tools if isinstance(spec.tools, dict) else {}
        self._included = spec.tools if isinstance(spec.tools, list) else spec.include_tools
        self._links: list[Link] = []
        self._closed = False

    async def open(self) -> list[Tool]:
        try:
            listed = (await self._link()).tools
        except (FatalError, RetryableError) as error:
            hint = "Run its command by hand to see why." if self._spec.command else "Check its URL and headers."
            raise AcmError.of("mcp-start-failed", str(error), hint, path=self._path) from None
        if faults := list(self._unknown_names([tool.name for tool in listed])):
            raise AcmError(faults)
        return [Tool(self._contract(tool), partial(self._call, tool.name)) for tool in listed if self._offers(tool)]

    async def close(self) -> None:
        self._closed = True
        for link in self._links:
            await link.close()

    async def _link(self) -> Link:
        if self._closed:
            raise RetryableError(f"The MCP server {self.name!r} has been closed.")
        if not self._links or self._links[-1].ended.is_set():
            self._links = [link for link in self._links if not link.closed]
            self._links.append(Link(self._target(), self._spec.startup_timeout_sec))
        link = self._links[-1]
        try:
            await link.wait_ready()
        except StartError as error:
            raise RetryableError(self._message(f"did not start. {error}.", link)) from None
        return link

    def _target(self) -> LocalServer | RemoteServer:
        filled = self._setting.fill(self._templates)
        if self._spec.command is None:
            headers = header_bytes(self._setting.fill_texts(self._templates["headers"]))
            return RemoteServer(as_text(filled.get("url")).strip(), headers, self._spec.uses_sse)
        env = self._setting.fill_texts(self._templates["env"])
        folder = self._setting.folder / as_text(filled.get("cwd", "."))
        if (program := find_program(as_text(filled.get("command")), folder, env)) is None:
            raise FatalError(f"The program {self._spec.command!r} of the MCP server {self.name!r} was not found.")
        return LocalServer(program, [as_text(argument) for argument in filled["args"]], env, folder)

    async def _call(self, tool: str, task_input: dict[str, Any], context: TaskContext, *, again: bool = True) -> Any:
        link = await self._link()
        statuses: list[int] = []
        previous = http_statuses.set(statuses)
        try:
            meta: Any = {IDEMPOTENCY_META: context.idempotency_key}
            result = await link.client.call_tool(tool, task_input, meta=meta)
        except SessionNotFoundError:  # The server has restarted, and turned the call away unread.
            link.ended.set()
            if again:
                return await self._call(tool, task_input, context, again=False)
            raise RetryableError(self._message("keeps losing its session.")) from None
        except MCPError as error:
            raise self._failure(error, statuses, link) from None
        finally:
            http_statuses.reset(previous)
        return self._output(result)

    def _failure(self, error: MCPError, statuses: list[int], link: Link) -> Exception:
        if isinstance(error, ConnectionClosedError):
            # With a status, the connection that failed was an attempt to resume a call that had been accepted.
            if type(error.__cause__).__name__ in _NOT_SENT and not statuses:
                return RetryableError(self._message(f"cannot be reached: {error.message}."))
            return CallError(self._message("closed the connection during the call.", link))
        detail = self._setting.secrets.excerpt(error.message)
        if statuses and statuses[-1] >= 300:
            return error_for_status(statuses[-1])(self._message(f"answered HTTP {statuses[-1]}: {detail}"))
        kind = FatalError if error.code in (INVALID_PARAMS, METHOD_NOT_FOUND) else CallError
        return kind(self._message(f"answered with error {error.code}: {detail}"))

    def _output(self, result: CallToolResult) -> Any:
        text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            detail = text or (result.structured_content and as_text(result.structured_content))
            raise FatalError(self._setting.secrets.excerpt(detail or f"The MCP server {self.name!r} gave no reason."))
        if result.structured_content is not None:
            return result.structured_content
        content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        return {"text": text, "content": content}

    def _message(self, event: str, link: Link | None = None) -> str:
        secrets = self._setting.secrets
        output = secrets.excerpt(link.last_output(), from_end=True) if link else ""
        message: str = secrets.redact(f"The MCP server {self.name!r} {event}")
        return f"{message} Its last output: {output}" if output else message

    def _offers(self, tool: ListedTool) -> bool:
        def is_among(patterns: list[str]) -> bool:
            return any(fnmatchcase(tool.name, pattern) for pattern in patterns)

        included = self._included is None or is_among(self._included)
        return included and not is_among(self._spec.exclude_tools + self._spec.disabled_tools)

    def _unknown_names(self, names: list[str]) -> Iterator[Diagnostic]:
        """A misspelt override would silently drop an approval, and a misspelt exclusion would offer the tool."""
        places = {name: child_path(self._path, "tools", name) for name in self._overrides}
        places |= dict.fromkeys([*(self._included or ()), *self._spec.exclude_tools], self._path)
        for pattern, place in places.items():
            if pattern not in names and (pattern in self._overrides or not any(fnmatchcase(n, pattern) for n in names)):
                message = f"The MCP server {self.name!r} has no tool {pattern!r}."
                yield Diagnostic("unknown-tool", message, near_matches(pattern, names), place)

    def _contract(self, tool: ListedTool) -> Capability:
        hints = tool.annotations if self._spec.trusted else None
        told = {
            "title": tool.title,
            "description": tool.description,
            "input_schema": tool.input_schema,
            "output_schema": tool.output_schema,
            "side_effects": not (hints and hints.read_only_hint),
            "idempotent": bool(hints and hints.idempotent_hint),
        }
        override = self._overrides.get(tool.name, McpTool())
        fields = {key: self._setting.secrets.redact(value) for key, value in told.items() if value is not None}
        name = override.name or self._spec.prefix + tool.name
        return Capability.model_validate({"name": name, **fields, **override.contract_fields()})
