"""Serving the agent's tools with either major of the official SDK, over standard streams or HTTP."""

import asyncio
import io
import json
import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from typing import Any, TextIO

from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.mcp.asking import NO_FIELDS, Questions
from acm_planner.server.mcp.replies import Json, faults, run_reply
from acm_planner.server.mcp.tools import INSTRUCTIONS, OFFERS, AgentTools
from acm_planner.server.upkeep import keep_up
from acm_planner.server.users import user_of
from acm_runtime import RunResult
from acm_runtime.decisions import who
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError, Diagnostic, require_extra

# The name under which a client on standard input starts runs.
_AGENT = "agent"
# From this revision on, a server asks by answering a call with its questions, and the client makes the call again.
_ASKS_BY_RESULT = "2026-07-28"

log = logging.getLogger("acm_planner")


async def serve_streams(dispatcher: Dispatcher, stdout: TextIO, *, may_ask: bool) -> None:
    """Until the client closes standard input. Tools read nothing from it, and `stdout` must be ours alone."""
    server = _Handler(dispatcher, may_ask=may_ask).server()
    lines = _lines_of_stdin()
    replies = import_module("anyio").wrap_file(os.fdopen(os.dup(stdout.fileno()), "w", encoding="utf-8", newline="\n"))
    async with dispatcher, import_module("mcp.server.stdio").stdio_server(lines, replies) as streams:
        dispatcher.spawn(keep_up(dispatcher))
        await server.run(*streams, server.create_initialization_options())


@asynccontextmanager
async def http_app(dispatcher: Dispatcher) -> AsyncIterator[Any]:
    """An ASGI app for requests that have passed the sign-in, and the checks of their host, origin and size."""
    server = _Handler(dispatcher, may_ask=True).server()
    manager = import_module("mcp.server.streamable_http_manager").StreamableHTTPSessionManager(server)
    async with manager.run():
        yield manager.handle_request


def _lines_of_stdin() -> AsyncIterator[str]:
    """Read on a daemon thread: the SDK's own read cannot be cancelled, and would outlast a SIGTERM."""
    source, loop, lines = os.fdopen(os.dup(0), "rb", buffering=0), asyncio.get_running_loop(), asyncio.Queue[bytes]()
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def read() -> None:
        with suppress(RuntimeError), io.BufferedReader(source) as buffered:  # The loop may have closed.
            for line in buffered:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    async def each() -> AsyncIterator[str]:
        while line := await lines.get():
            yield line.decode(errors="replace")

    threading.Thread(target=read, name="acm-stdin", daemon=True).start()
    return each()


class _Handler:
    def __init__(self, dispatcher: Dispatcher, *, may_ask: bool) -> None:
        require_extra("mcp", "mcp")
        self._types: Any = import_module("mcp.types")
        self._tools, self._questions, self._may_ask = AgentTools(dispatcher), Questions(dispatcher), may_ask

    def server(self) -> Any:
        from acm_runtime.tools.mcp.sdk import IS_FIRST_MAJOR

        types, make = self._types, import_module("mcp.server.lowlevel").Server
        about = {"name": "acm", "version": version("acm-planner"), "instructions": INSTRUCTIONS}

        async def list_tools(*_: Any) -> Any:
            return types.ListToolsResult.model_validate({"tools": [offer.to_dict() for offer in OFFERS.values()]})

        if not IS_FIRST_MAJOR:
            return make(**about, on_list_tools=list_tools, on_call_tool=self._call)
        server = make(**about)

        async def answer(request: Any) -> Any:
            is_call = isinstance(request, types.CallToolRequest)
            return types.ServerResult(
                await (self._call(server.request_context, request.params) if is_call else list_tools())
            )

        server.request_handlers.update(dict.fromkeys((types.ListToolsRequest, types.CallToolRequest), answer))
        return server

    async def _call(self, context: Any, params: Any) -> Any:
        try:
            return await self._serve(context, params)
        except AcmError as error:
            found = error.diagnostics
        except Exception:  # Its text may hold a secret, so only the operator's log gets it.
            log.exception("%s failed", params.name)
            found = [Diagnostic("internal-error", "The server had an internal error.", "The operator's log has it.")]
        return self._result({"diagnostics": faults(found), "next": "Mend these, and call again."}, is_error=True)

    async def _serve(self, context: Any, params: Any) -> Any:
        caller, person = self._people(context)
        if token := getattr(params, "request_state", None):
            answer = (params.input_responses or {}).get("approval")
            reply: Json | RunResult | str = await self._questions.answer(token, getattr(answer, "action", None), person)
        else:
            reply = await self._tools.call(params.name, params.arguments or {}, caller)
        while isinstance(reply, RunResult) and person and (question := self._questions.about(reply, person)):
            form = {"message": question.text, "requestedSchema": NO_FIELDS}
            if getattr(context, "protocol_version", "") >= _ASKS_BY_RESULT:
                asked = {"approval": {"method": "elicitation/create", "params": {"mode": "form", **form}}}
                return self._types.InputRequiredResult.model_validate(
                    {"inputRequests": asked, "requestState": question.token}
                )
            reply = await self._questions.answer(question.token, await _elicit(context, question.text), person)
        return self._result(await off_loop(run_reply, reply) if isinstance(reply, RunResult) else reply)

    def _people(self, context: Any) -> tuple[str, str | None]:
        """Who starts runs through this client, and the person whom it can ask, if there is one who may approve."""
        session = context.session
        stated = getattr(session, "client_capabilities", None) or (
            session.client_params and session.client_params.capabilities
        )
        forms = stated.elicitation if stated else None
        can_ask = self._may_ask and forms is not None and (forms.form is not None or forms.url is None)
        if context.request is None:
            return _AGENT, who(None) if can_ask else None
        user = user_of(context.request)
        return user.name, user.name if can_ask and user.kind == "person" and user.may("approve") else None

    def _result(self, reply: Json | str, *, is_error: bool = False) -> Any:
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
        structured = None if isinstance(reply, str) else reply
        result = {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": is_error}
        return self._types.CallToolResult.model_validate(result)


async def _elicit(context: Any, text: str) -> str | None:
    """A client that fails to ask has not answered."""
    from acm_runtime.tools.mcp.sdk import ProtocolError

    try:
        return str((await context.session.elicit_form(text, NO_FIELDS, context.request_id)).action)
    except ProtocolError:
        return None
