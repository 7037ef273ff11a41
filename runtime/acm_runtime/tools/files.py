"""Opening a tool file. Every fault that the file alone shows is reported before any server is started."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from acm_runtime.calls import Tool
from acm_runtime.tools.http.calls import Connections, response_schema
from acm_runtime.tools.http.endpoints import Endpoint
from acm_runtime.tools.mcp.settings import server_faults
from acm_runtime.tools.openapi.tools import Api
from acm_runtime.tools.programs import TEXT_OUTPUT_SCHEMA, Program
from acm_runtime.tools.secrets import Secrets
from acm_runtime.tools.templates import FileScope, implied_input_schema, unknown_inputs
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, child_path, require_extra
from acm_schemas.documents import Capability
from acm_schemas.reading import as_document, locate
from acm_schemas.tool_files import McpServer, ToolFile


async def open_tool_file(
    source: Any, secrets: Secrets, stack: AsyncExitStack, *, for_calls: bool
) -> list[tuple[str, Tool]]:
    """The file's tools, each with words for where it came from. `stack` closes what they hold."""
    document = as_document(ToolFile, source)
    scope = FileScope(
        source.absolute().parent if isinstance(source, Path) else Path.cwd(), secrets, document.not_secret
    )
    for logger in map(logging.getLogger, ("httpx", "httpx2")):
        logger.addFilter(secrets)
        stack.callback(logger.removeFilter, secrets)
    connections = Connections(secrets)
    stack.push_async_callback(connections.close)
    callers: list[tuple[str, str, Endpoint | Program]] = [
        *(("http", name, Endpoint(spec, scope, connections)) for name, spec in document.http.items()),
        *(("commands", name, Program(spec, scope)) for name, spec in document.commands.items()),
    ]
    faults = [f for kind, name, c in callers for f in _caller_faults(c, child_path(kind, name), scope, for_calls)]
    faults += [fault for _, path, spec in _servers(document) for fault in server_faults(spec, path, scope)]
    described = _openapi_tools(document, scope, connections, faults, for_calls)
    if not (callers or document.mcp_servers or document.servers or document.openapi):
        faults.append(
            Diagnostic("no-tools", "The tool file has no tools.", "Add mcpServers, openapi, http or commands.")
        )
    if faults:
        raise UsageError(locate(faults, document))
    tools = [(child_path(kind, name), Tool(_contract(name, caller), caller.call)) for kind, name, caller in callers]
    tools += described + await _open_servers(document, scope, stack)
    return [(f"{path} in {source}" if isinstance(source, Path) else path, tool) for path, tool in tools]


def _caller_faults(caller: Endpoint | Program, path: str, scope: FileScope, for_calls: bool) -> list[Diagnostic]:
    return list(scope.admit(caller.templates, path, roots=("input", "env"), need_env=for_calls)) or [
        *unknown_inputs(caller.templates, caller.spec.input_schema or {}, path),
        *caller.faults(path, has_env=for_calls),
    ]


def _contract(name: str, caller: Endpoint | Program) -> Capability:
    implied = {"side_effects": True, "idempotent": False, "input_schema": implied_input_schema(caller.templates)}
    if isinstance(caller, Program) and caller.spec.output == "text":
        implied["output_schema"] = TEXT_OUTPUT_SCHEMA
    if isinstance(caller, Endpoint) and caller.spec.output == "response":
        implied["output_schema"] = response_schema({})
    return Capability.model_validate({"name": name, **implied, **caller.spec.contract_fields()})


def _openapi_tools(
    document: ToolFile, scope: FileScope, connections: Connections, faults: list[Diagnostic], for_calls: bool
) -> list[tuple[str, Tool]]:
    places = {name: child_path("openapi", name) for name in document.openapi}
    apis = {path: Api(name, path, document.openapi[name], scope, connections) for name, path in places.items()}
    return [(path, tool) for path, api in apis.items() for tool in api.tools(faults, for_calls=for_calls)]


def _servers(document: ToolFile) -> Iterator[tuple[str, str, McpServer]]:
    for key, servers in (("mcpServers", document.mcp_servers), ("servers", document.servers)):
        yield from ((name, child_path(key, name), spec) for name, spec in servers.items() if not spec.disabled)


async def _open_servers(document: ToolFile, scope: FileScope, stack: AsyncExitStack) -> list[tuple[str, Tool]]:
    if not (wanted := list(_servers(document))):
        return []
    require_extra("mcp", "mcp")
    from acm_runtime.tools.mcp.servers import Server

    servers = {path: Server(name, path, spec, scope) for name, path, spec in wanted}
    for server in servers.values():
        stack.push_async_callback(server.close)
    outcomes = await asyncio.gather(*(server.open() for server in servers.values()), return_exceptions=True)
    tools: list[tuple[str, Tool]] = []
    faults: list[Diagnostic] = []
    for path, outcome in zip(servers, outcomes, strict=True):
        if isinstance(outcome, AcmError):
            faults += outcome.diagnostics
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            tools += [(path, tool) for tool in outcome]
    if faults:
        raise AcmError(locate(faults, document))
    return tools
