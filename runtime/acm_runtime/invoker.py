"""Making one attempt at one call, and telling the state machine truthfully how it went."""

import asyncio
import random
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from traceback import walk_tb
from typing import Any

from acm_runtime.answers import RunData
from acm_runtime.answers.binding import real_key
from acm_runtime.answers.evaluation import passes_at_once
from acm_runtime.answers.inputs import tool_input
from acm_runtime.calls import FatalError, RetryableError, TaskContext, Tool
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import FailureKind, Raised, Returned
from acm_runtime.threads import ToolThreads
from acm_runtime.tools import Toolbox, functions
from acm_runtime.tools.failures import retry_after_ms
from acm_runtime.tools.secrets import redact_environment
from acm_runtime.values.outputs import error_text, output_as_json
from acm_schemas.tracing import span

_LONGEST_MESSAGE = 2000
_POLL_SEC = 0.01

# The writes, by run and name, whose code is still running in this process. One may outlive its time-out and its loop.
_live_writes: set[tuple[str, str, str]] = set()


@dataclass(slots=True)
class _Outcome:
    result: Any = None
    error: BaseException | None = None


class Invoker:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._threads = ToolThreads()
        self._overrun: set[asyncio.Future[_Outcome]] = set()

    def close(self) -> None:
        self._threads.close()

    async def invoke(self, data: RunData, command: Invoke, *, alone: bool = False) -> Returned | Raised:
        run_id = data.program.spec.run_id
        key = real_key(data, command.key) if data.sensitivity.any else command.key
        context = TaskContext(run_id, command.name, key, command.attempt, command.timeout_sec)
        context.has_business_key = bool(data.program.node(command.plan, command.job).task.idem_key)
        ids = {"run_id": run_id, "plan_id": command.plan, "task_id": command.name, "capability": command.capability}
        with span("acm.task", attempt=command.attempt, **ids) as traced:
            outcome = await self._attempt(command, tool_input(data, command), context, alone)
            if outcome and outcome.error is None:
                return self._returned(data, command, outcome.result, context)
            failure, message = _describe(outcome.error if outcome else None, command)
            message = self._clean(data, command, message)
            traced.fail(message)
            return Raised(
                ticket=command.ticket,
                failure=failure,
                message=message,
                cost=context.cost,
                jitter=random.random(),
                retry_after_ms=retry_after_ms(outcome.error if outcome else None),
            )

    async def _attempt(
        self, command: Invoke, arguments: dict[str, Any], context: TaskContext, alone: bool
    ) -> _Outcome | None:
        """None when time ran out."""
        tool, limit = self._toolbox.tools[command.capability], command.timeout_sec
        write = (context.run_id, command.plan, command.name)
        if write in _live_writes:
            began = time.monotonic()
            while write in _live_writes:
                if limit is not None and time.monotonic() - began >= limit:
                    return None
                await asyncio.sleep(_POLL_SEC)
            limit = limit and max(limit - (time.monotonic() - began), _POLL_SEC)
        if tool.contract.side_effects:
            _live_writes.add(write)
        call: asyncio.Future[_Outcome]
        if tool.blocking:
            call = self._threads.call(_call_blocking, tool, arguments, context, write, alone=alone)
        elif limit is None:
            return await _call_async(tool, arguments, context, write)
        else:
            call = asyncio.ensure_future(_call_async(tool, arguments, context, write))
            call.add_done_callback(lambda _: _live_writes.discard(write))
        if limit is None:
            return await call
        try:
            # Not `wait_for`, which would wait on a tool that ignores its cancellation.
            done, _ = await asyncio.wait([call], timeout=limit)
        finally:
            if call.cancel():
                self._overrun.add(call)
                call.add_done_callback(self._overrun.discard)
        return call.result() if done else None

    def _returned(self, data: RunData, command: Invoke, result: Any, context: TaskContext) -> Returned:
        output, fault = output_as_json(result)
        output = self._toolbox.redact(output)
        kept = data.keep_output(command.plan, command.job, command.input, output)
        rejection = (said := fault or context.rejection) and self._clean(data, command, said, kept)
        checked = (not rejection and passes_at_once(data, command, output)) or None
        return Returned(ticket=command.ticket, output=kept, fault=rejection, cost=context.cost, checked=checked)

    def _clean(self, data: RunData, command: Invoke, message: str, output: str | None = None) -> str:
        redacted = redact_environment(self._toolbox.redact(message.encode(errors="replace").decode()))
        text: str = data.scrub(redacted, command.input, output)
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."


def _call_blocking(
    tool: Tool, arguments: dict[str, Any], context: TaskContext, write: tuple[str, str, str]
) -> _Outcome:
    try:
        return _Outcome(tool.function(arguments, context))
    except BaseException as error:
        return _Outcome(error=error)
    finally:
        _live_writes.discard(write)


async def _call_async(
    tool: Tool, arguments: dict[str, Any], context: TaskContext, write: tuple[str, str, str]
) -> _Outcome:
    try:
        return _Outcome(await tool.function(arguments, context))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return _Outcome(error=error)
    finally:
        _live_writes.discard(write)


def _describe(error: BaseException | None, command: Invoke) -> tuple[FailureKind, str]:
    if error is None:
        limit = "the goal's deadline" if command.until_deadline else f"its limit of {command.timeout_sec:g} s"
        return "timeout", f"The call ran past {limit}."
    if isinstance(error, RetryableError | FatalError):
        return "retryable" if isinstance(error, RetryableError) else "fatal", error_text(error) or type(error).__name__
    return "exception", f"{type(error).__name__}: {error_text(error)}".removesuffix(": ") + _place_of(error)


def _place_of(error: BaseException) -> str:
    """The last line that ran in a Python tool's own file, which says more than one deep in a library."""
    frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    callees = (file for (caller, _), (file, _) in pairwise(frames) if caller == functions.__file__ != file)
    own_file = next(callees, None)
    return f" (at {Path(own_file).name}:{dict(frames)[own_file]})" if own_file else ""
