"""Making one attempt at one call, and telling the state machine truthfully how it went."""

import asyncio
import random
import time
from itertools import pairwise
from pathlib import Path
from traceback import walk_tb
from typing import Any

from acm_runtime.calls import FatalError, RetryableError, TaskContext, Tool
from acm_runtime.engines.aside import Aside
from acm_runtime.evaluation import RunData
from acm_runtime.evaluation.binding import real_key
from acm_runtime.evaluation.checks import passes_at_once
from acm_runtime.evaluation.inputs import tool_input
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import FailureKind, Raised, Returned
from acm_runtime.threads import ToolThreads
from acm_runtime.tools import Toolbox, functions
from acm_runtime.tools.failures import retry_after_ms
from acm_runtime.tools.model import question_key
from acm_runtime.tools.receiving import for_changed_tool
from acm_runtime.tools.running import Outcome, RunningCode
from acm_runtime.tools.secrets import redact_environment
from acm_runtime.values.outputs import error_text, output_as_json
from acm_runtime.values.sizes import holds_more_than
from acm_schemas.builtin_calls import LLM
from acm_schemas.tracing import span

_LONGEST_MESSAGE = 2000
_LARGE_OUTPUT = 5000  # Members of its lists and dicts.
# An async write that heeds its cancellation gets this long to end, so that it is not taken for one that lives on.
UNWINDING_SEC = 0.05


class Invoker:
    def __init__(self, toolbox: Toolbox, aside: Aside | None = None) -> None:
        self._toolbox, self._aside = toolbox, aside or Aside()
        self._threads = ToolThreads()
        self._overrun: set[asyncio.Future[None]] = set()

    def close(self) -> None:
        self._threads.close()

    async def invoke(
        self, data: RunData, command: Invoke, code: RunningCode | None = None, *, alone: bool = False
    ) -> Returned | Raised:
        """`code` then tells whether the tool is still running, and gets the outcome of one that ends too late."""
        run_id, tool, code = data.program.spec.run_id, self._toolbox.tools[command.capability], code or RunningCode()
        key = real_key(data, command.key) if data.sensitivity.any else command.key
        context = TaskContext(run_id, command.name, key, command.attempt, command.timeout_sec)
        node = data.program.node(command.plan, command.job)
        context.has_business_key = bool(node.task.idem_key)
        ids = {"run_id": run_id, "plan_id": command.plan, "task_id": command.name, "capability": command.capability}
        with span("acm.task", attempt=command.attempt, **ids) as traced:
            arguments = for_changed_tool(tool_input(data, command), data.program.contracts[command.capability], tool)
            if command.capability == LLM:
                schema = node.contract.output_schema
                approved = (data.program.spec.preview or {}).get("answers", {})
                if (question := question_key(command.input, schema)) in approved:
                    return self._returned(data, command, approved[question], context)
                arguments = {**arguments, "schema": schema}
            if code.permit:
                code.permit.begin()
            in_time = await self._attempt(tool, arguments, context, code, alone)
            await self._aside.over()
            outcome = code.take_outcome() if in_time else None
            if outcome is None:
                event: Returned | Raised = self._raised(data, command, None, context)
            elif not tool.contract.side_effects and holds_more_than(outcome.result, _LARGE_OUTPUT):
                event = await self._aside.do(self.answer, data, command, outcome)
            else:  # A write's result is taken at once, so that no cancellation can lose it.
                event = self.answer(data, command, outcome)
            if isinstance(event, Raised):
                traced.fail(event.message)
            return event

    def answer(self, data: RunData, command: Invoke, outcome: Outcome) -> Returned | Raised:
        if outcome.error is not None:
            return self._raised(data, command, outcome.error, outcome.context)
        event = self._returned(data, command, outcome.result, outcome.context)
        if command.timeout_sec is not None and outcome.seconds > command.timeout_sec + UNWINDING_SEC:
            event.overran_ms = round(outcome.seconds * 1000)
        return event

    async def _attempt(
        self, tool: Tool, arguments: dict[str, Any], context: TaskContext, code: RunningCode, alone: bool
    ) -> bool:
        """False when time ran out."""
        limit = context.timeout_sec
        call: asyncio.Future[None]
        code.enter()
        if tool.blocking:
            call = self._threads.call(_call_blocking, tool, arguments, context, code, alone=alone)
        elif limit is None:
            try:
                await _call_async(tool, arguments, context, code)
            finally:
                code.leave()
            return True
        else:
            call = asyncio.ensure_future(_call_async(tool, arguments, context, code))
            call.add_done_callback(lambda _: code.leave())
        if limit is None:
            await call
            return True
        try:
            # Not `wait_for`, which would wait on a tool that ignores its cancellation.
            done, _ = await asyncio.wait([call], timeout=limit)
        finally:
            if call.cancel():
                self._overrun.add(call)
                call.add_done_callback(self._overrun.discard)
        if done:
            call.result()
        elif tool.contract.side_effects:
            await asyncio.wait([call], timeout=UNWINDING_SEC)
        return bool(done)

    def _returned(self, data: RunData, command: Invoke, result: Any, context: TaskContext) -> Returned:
        output, fault = output_as_json(result)
        output = self._toolbox.redact(output)
        kept = data.keep_output(command.plan, command.job, command.input, output)
        rejection = (said := fault or context.rejection) and self._clean(data, command, said, kept)
        checked = (not rejection and passes_at_once(data, command, output)) or None
        return Returned(ticket=command.ticket, output=kept, fault=rejection, cost=context.cost, checked=checked)

    def _raised(self, data: RunData, command: Invoke, error: BaseException | None, context: TaskContext) -> Raised:
        failure, message = _describe(error, command)
        return Raised(
            ticket=command.ticket,
            failure=failure,
            message=self._clean(data, command, message),
            cost=context.cost,
            jitter=random.random(),
            retry_after_ms=retry_after_ms(error),
        )

    def _clean(self, data: RunData, command: Invoke, message: str, output: str | None = None) -> str:
        redacted = redact_environment(self._toolbox.redact(message.encode(errors="replace").decode()))
        text: str = data.scrub(redacted, command.input, output)
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."


def _call_blocking(tool: Tool, arguments: dict[str, Any], context: TaskContext, code: RunningCode) -> None:
    began, result, raised = time.monotonic(), None, None
    try:
        result = tool.function(arguments, context)
    except BaseException as error:
        raised = error
    code.outcome = Outcome(context, time.monotonic() - began, result, raised)
    code.leave()


async def _call_async(tool: Tool, arguments: dict[str, Any], context: TaskContext, code: RunningCode) -> None:
    began, result, raised = time.monotonic(), None, None
    try:
        result = await code.serving(tool.function, arguments, context)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raised = error
    code.outcome = Outcome(context, time.monotonic() - began, result, raised)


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
