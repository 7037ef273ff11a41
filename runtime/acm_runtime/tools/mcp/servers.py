"""The tools of an MCP server."""

import asyncio
import json
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import Any

from acm_runtime.calls import FatalError, RetryableError, TaskContext, Tool
from acm_runtime.tools.failures import CallError, error_for_status
from acm_runtime.tools.mcp import sdk
from acm_runtime.tools.mcp.http_client import HttpFailure
from acm_runtime.tools.mcp.links import ClosedError, Link, LocalServer, RemoteServer, StartError
from acm_runtime.tools.mcp.results import OutputReader, error_parts
from acm_runtime.tools.mcp.settings import server_templates
from acm_runtime.tools.programs import find_program
from acm_runtime.tools.schema_repair import UnusableSchemaError, mended
from acm_runtime.tools.selection import Selection, warn
from acm_runtime.tools.templates import FileScope, as_text, header_bytes
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability
from acm_schemas.tool_files import McpServer, McpTool

IDEMPOTENCY_META = "acm/idempotencyKey"
_TURNED_AWAY = (-32601, -32602)  # JSON-RPC's codes for an unknown method and for invalid parameters.


@dataclass(frozen=True, slots=True)
class _Listed:
    """One tool, under the server's name for it."""

    name: str
    errors_change_nothing: bool
    timeout_sec: float
    output: OutputReader


class Server:
    """Shared by concurrent calls. After its connection ends, the next call connects again."""

    def __init__(self, name: str, path: str, spec: McpServer, scope: FileScope) -> None:
        self.name = name
        self._path = path
        self._spec = spec
        self._templates = server_templates(spec, scope)
        self._scope = scope
        self._overrides = spec.tools if isinstance(spec.tools, dict) else {}
        self._links: list[Link] = []
        self._closed = False

    async def open(self) -> list[Tool]:
        try:
            listing = (await self._link()).listing
        except (FatalError, RetryableError) as error:
            hint = "Run its command by hand to see why." if self._spec.command else "Check its URL and headers."
            raise AcmError.of("mcp-start-failed", str(error), hint, path=self._path) from None
        spec = self._spec
        selection = Selection.of(spec)
        if faults := list(selection.faults(listing.tools, f"The MCP server {self.name!r}", self._path)):
            raise AcmError(faults)
        for warning in dict.fromkeys(listing.warnings if listing.tools else ["lists no tools"]):
            warn(self._message(f"{warning}."))
        selection = replace(selection, excluded=spec.exclude_tools + spec.disabled_tools)
        tools = (self._tool(told) for name, told in listing.tools.items() if selection.takes(name))
        return [tool for tool in tools if tool]

    async def close(self) -> None:
        self._closed = True
        for link in self._links:
            await link.close()

    async def _link(self) -> Link:
        if self._closed:
            raise RetryableError(f"The MCP server {self.name!r} has been closed.")
        if not self._links or not self._links[-1].usable:
            self._links = [link for link in self._links if not link.closed]
            self._links.append(Link(self._target(), self._spec.startup_timeout_sec))
        link = self._links[-1]
        try:
            await link.wait_ready()
        except StartError as error:
            raise RetryableError(self._message(f"did not start. {error}.", link)) from None
        return link

    def _target(self) -> LocalServer | RemoteServer:
        filled = self._scope.fill(self._templates)
        if self._spec.command is None:
            headers = header_bytes(self._scope.fill_texts(self._templates["headers"]))
            return RemoteServer(as_text(filled.get("url")).strip(), headers, self._spec.uses_sse)
        env = self._scope.fill_texts(self._templates["env"])
        folder = self._scope.folder / as_text(filled.get("cwd", "."))
        if (program := find_program(as_text(filled.get("command")), folder, env)) is None:
            raise FatalError(f"The program {self._spec.command!r} of the MCP server {self.name!r} was not found.")
        return LocalServer(program, [as_text(argument) for argument in filled["args"]], env, folder)

    async def _call(self, tool: _Listed, task_input: dict[str, Any], context: TaskContext) -> Any:
        outcome = await self._send(tool, task_input, context)
        if isinstance(outcome, HttpFailure) and outcome.lost_session:  # The server turned the call away unread.
            outcome = await self._send(tool, task_input, context)
        if isinstance(outcome, HttpFailure):
            raise self._http_error(outcome, tool, context)
        if not outcome.get("isError"):
            return tool.output.read(outcome)
        message = " ".join(map(self._scope.secrets.excerpt, error_parts(outcome))) or self._message("gave no reason.")
        # Servers report any exception so, also one raised after the work was done.
        raise FatalError(message) if tool.errors_change_nothing else CallError(message)

    async def _send(
        self, tool: _Listed, task_input: dict[str, Any], context: TaskContext
    ) -> dict[str, Any] | HttpFailure:
        link = await self._link()
        try:
            async with asyncio.timeout(None if context.timeout_sec else tool.timeout_sec):
                return await link.call(tool.name, task_input, {IDEMPOTENCY_META: context.idempotency_key})
        except TimeoutError:
            event = f"did not answer within {tool.timeout_sec:g} s. Raise callTimeoutSec, or the task's timeoutSec."
            raise CallError(self._message(event)) from None
        except ClosedError:
            raise CallError(self._message("closed the connection during the call.", link)) from None
        except sdk.ProtocolError as raised:
            error = raised.error
            parts = [error.message, *([] if error.data in (None, "") else [json.dumps(error.data, ensure_ascii=False)])]
            detail = " ".join(map(self._scope.secrets.excerpt, parts))
            kind = FatalError if error.code in _TURNED_AWAY else CallError
            raise kind(self._message(f"answered with error {error.code}: {detail}")) from None

    def _http_error(self, failure: HttpFailure, tool: _Listed, context: TaskContext) -> Exception:
        detail = self._scope.secrets.excerpt(failure.detail)
        if not failure.sent:
            return RetryableError(self._message(f"cannot be reached: {detail}."))
        if failure.status is None:
            return CallError(self._message(f"closed the connection during the call: {detail}."))
        message = self._message(f"answered HTTP {failure.status}: {detail or 'no reason given.'}")
        if failure.lost_session:
            return RetryableError(f"{message} A new session did not help.")
        key_was_seen = context.has_business_key or context.attempt > 1
        if failure.status == HTTPStatus.CONFLICT and key_was_seen and not tool.errors_change_nothing:
            return CallError(message, retry_after=failure.retry_after)
        return error_for_status(failure.status, message, failure.retry_after)

    def _message(self, event: str, link: Link | None = None) -> str:
        secrets = self._scope.secrets
        message: str = secrets.redact(f"The MCP server {self.name!r} {event}")
        if link and (code := link.exit_code) is not None:
            message += f" It was ended by signal {-code}." if code < 0 else f" It exited with {code}."
        output = secrets.excerpt(link.last_output(), from_end=True) if link else ""
        return f"{message} Its last output: {output}" if output else message

    def _tool(self, told: dict[str, Any]) -> Tool | None:
        override = self._overrides.get(told["name"], McpTool())
        try:
            contract = self._contract(told, override)
        except UnusableSchemaError as error:
            remedy = "State its schemas under `tools`, or put it in excludeTools."
            warn(self._message(f"has a faulty schema for {told['name']!r}, which is left out: {error}. {remedy}"))
            return None
        harmless = override.errors_change_nothing
        harmless = (self._spec.errors_change_nothing if harmless is None else harmless) or not contract.side_effects
        timeout_sec = override.call_timeout_sec or self._spec.call_timeout_sec
        listed = _Listed(told["name"], harmless, timeout_sec, OutputReader(contract.output_schema))
        return Tool(contract, partial(self._call, listed))

    def _contract(self, told: dict[str, Any], override: McpTool) -> Capability:
        hints = told["annotations"] if self._spec.trusted and isinstance(told.get("annotations"), dict) else {}
        fields = {key: told[key] for key in ("title", "description") if isinstance(told.get(key), str)}
        for key, field in (("inputSchema", "input_schema"), ("outputSchema", "output_schema")):
            if told.get(key) is not None and getattr(override, field) is None:
                fields[field] = mended(told[key])
        fields = {key: self._scope.secrets.redact(value) for key, value in fields.items()}
        fields["side_effects"] = hints.get("readOnlyHint") is not True
        fields["idempotent"] = hints.get("idempotentHint") is True
        name = override.name or self._spec.prefix + told["name"]
        return Capability.model_validate({"name": name, **fields, **override.contract_fields()})
