"""One call on a worker: record it as begun, make it, and send its answer through the store."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import ParamSpec, TypeVar

from acm_runtime.engines import late
from acm_runtime.engines.invoker import Invoker
from acm_runtime.engines.pacing import Permits
from acm_runtime.engines.temporal.advancing import OpenCall
from acm_runtime.engines.trials import Turn
from acm_runtime.evaluation import RunData
from acm_runtime.machine.events import Raised, Returned
from acm_runtime.machine.program import UNDO
from acm_runtime.stores import Signal, Store, StoreUnavailable, now_ms
from acm_runtime.stores.records import CANCEL
from acm_runtime.tools.running import RunningCode

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SEC = 0.25
_CANCEL_POLL_SEC = 1.0
_LAST_WORD_SEC = 2.0
_STOPPED = "The worker was stopped during the call."


async def make_call(store: Store, shared: RunData, call: OpenCall, invoker: Invoker, permits: Permits) -> None:
    command, turn, code = call.command, Turn(), RunningCode()
    data = late.own_data(shared, command)
    try:
        if command.on_trial:
            await turn.take()
        code.permit = await permits.for_call(command)
        with code.holding_permit():
            if await _patiently(store, store.begin_call, data.program.spec.run_id, command.ticket, command.name):
                await _see_to_its_end(store, data, call, invoker, code)
    finally:
        turn.end()


async def _see_to_its_end(store: Store, data: RunData, call: OpenCall, invoker: Invoker, code: RunningCode) -> None:
    command, run_id = call.command, data.program.spec.run_id

    async def report(event: Returned | Raised) -> None:
        answer = Signal.once(event, late.fresh_values(data))
        if late.outlives(data, command, code, event):
            await _patiently(store, store.send, run_id, answer)
            late.follow(store, invoker, data, command, code)
        else:
            await _patiently(store, store.end_call, run_id, command.ticket, answer)

    try:
        event = await _attempt(store, data, call, invoker, code)
    except asyncio.CancelledError:
        stopped = Raised(ticket=command.ticket, failure="crash", message=_STOPPED, orderly=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(report(stopped), _LAST_WORD_SEC)
        raise
    except Exception:  # Ended with no answer, it counts as a crash. Otherwise the run would wait for it for good.
        await _patiently(store, store.end_call, run_id, command.ticket)
        raise
    await report(event)


async def _patiently(store: Store, method: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """A write whose answer is lost needs a person, so a failing store is tried for as long as the worker runs."""
    while True:
        with suppress(StoreUnavailable):
            return await store.offload(method, *arguments, **keywords)
        await asyncio.sleep(_RETRY_SEC)


async def _attempt(
    store: Store, data: RunData, call: OpenCall, invoker: Invoker, code: RunningCode
) -> Returned | Raised:
    """A call may have queued for long. What has stopped the run since then stops it too, with nothing changed."""
    command, run_id, undoes = call.command, data.program.spec.run_id, call.command.job.endswith(UNDO)
    cancelled = not undoes and await _patiently(store, store.has_signal, run_id, CANCEL)
    left_sec = None if call.deadline is None else (call.deadline - now_ms()) / 1000
    if cancelled or (left_sec is not None and left_sec <= 0):
        cause = "The run was cancelled" if cancelled else "The goal's deadline passed"
        return Raised(ticket=command.ticket, failure="retryable", message=f"{cause} before a worker took the call.")
    if left_sec is not None and (command.timeout_sec is None or left_sec < command.timeout_sec):
        command = replace(command, timeout_sec=left_sec, until_deadline=True)
    if undoes or late.is_write(data, command):
        return await late.invoke_in_turn(store, invoker, data, command, code)
    read = asyncio.ensure_future(invoker.invoke(data, command, code))
    try:
        while not (await asyncio.wait([read], timeout=_CANCEL_POLL_SEC))[0]:
            if await _patiently(store, store.has_signal, run_id, CANCEL):
                return Raised(ticket=command.ticket, failure="retryable", message="The run was cancelled.")
        return read.result()
    finally:
        read.cancel()
