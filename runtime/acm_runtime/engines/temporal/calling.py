"""One call on a worker: record it as begun, make it, and send its answer through the store."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import ParamSpec, TypeVar

from acm_runtime.answers import RunData
from acm_runtime.engines.temporal.stepping import OpenCall
from acm_runtime.history import Commit
from acm_runtime.invoker import Invoker
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import Raised, Returned
from acm_runtime.machine.program import UNDO
from acm_runtime.stores import Signal, Store, StoreUnavailable, now_ms
from acm_runtime.stores.records import CANCEL
from acm_runtime.values.shelf import Values
from acm_schemas.canonical import digest

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SEC = 0.25


async def make_call(store: Store, shared: RunData, call: OpenCall, invoker: Invoker) -> None:
    command, run_id = call.command, shared.program.spec.run_id
    data = _own_data(shared, command)
    if not await _patiently(store, store.begin_call, run_id, command.ticket, command.name):
        return
    try:
        cancelled = await _patiently(store, store.has_signal, run_id, CANCEL)
        event = await _attempt(data, call, invoker, cancelled and not command.job.endswith(UNDO))
        values = Commit(public=data.values.public.take_fresh(), private=data.values.private.take_fresh())
        answer = Signal.once(event, values)
    except Exception:  # Ended with no answer, it counts as a crash. Otherwise the run would wait for it for good.
        await _patiently(store, store.end_call, run_id, command.ticket)
        raise
    await _patiently(store, store.end_call, run_id, command.ticket, answer)


async def _patiently(store: Store, method: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """A write whose answer is lost needs a person, so a failing store is tried for as long as the worker runs."""
    while True:
        with suppress(StoreUnavailable):
            return await store.call(method, *arguments, **keywords)
        await asyncio.sleep(_RETRY_SEC)


async def _attempt(data: RunData, call: OpenCall, invoker: Invoker, cancelled: bool) -> Returned | Raised:
    """A call may have queued for long. What has stopped the run since then stops it too, with nothing changed."""
    command = call.command
    left_sec = None if call.deadline is None else (call.deadline - now_ms()) / 1000
    if cancelled or (left_sec is not None and left_sec <= 0):
        cause = "The run was cancelled" if cancelled else "The goal's deadline passed"
        return Raised(ticket=command.ticket, failure="retryable", message=f"{cause} before a worker took the call.")
    if left_sec is not None and (command.timeout_sec is None or left_sec < command.timeout_sec):
        command = replace(command, timeout_sec=left_sec, until_deadline=True)
    return await invoker.invoke(data, command)


def _own_data(shared: RunData, command: Invoke) -> RunData:
    """The run's data with blob stores of the call's own, so that what is fresh in them is exactly what it adds."""
    data = copy(shared)
    data.values = Values()
    needed = [name for name in (command.input, command.stated) if name]
    if shared.sensitivity.any and (key := digest(command.key)) in shared.values.private.entries:
        needed.append(key)
    for name in needed:
        data.values.public.put(shared.values.shown(name), under=name)
        if name in shared.values.private.entries:
            data.values.private.put(shared.values.real(name), under=name)
    data.values.public.take_fresh()
    data.values.private.take_fresh()
    return data
