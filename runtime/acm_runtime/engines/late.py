"""Writes that outlive the run's wait for them: the store shows them as alive, and gets their result when it comes."""

import asyncio
import threading
import time
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial

from acm_runtime.engines.invoker import Invoker
from acm_runtime.evaluation import RunData
from acm_runtime.journal.history import Commit
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import EndedLate, Raised, Returned
from acm_runtime.stores import Recorder, Signal, StaleCommit, Store, StoreUnavailable, now_ms
from acm_runtime.tools.running import RunningCode
from acm_runtime.values.blobs import Values
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError

_POLL_SEC = 0.02
_RETRY_SEC = 0.25
_QUICK_TRIES = 4


def is_write(data: RunData, command: Invoke) -> bool:
    return data.program.contracts[command.capability].side_effects


def outlives(data: RunData, command: Invoke, code: RunningCode, event: Returned | Raised | None) -> bool:
    """Whether the call is a write in doubt, and is not over. It has no `event` if it was cut off."""
    is_in_doubt = event is None or (isinstance(event, Raised) and event.failure not in ("retryable", "fatal"))
    return is_in_doubt and code.has_more_to_tell and is_write(data, command)


async def invoke_in_turn(
    store: Store, invoker: Invoker, data: RunData, command: Invoke, code: RunningCode, *, alone: bool = False
) -> Returned | Raised:
    """No attempt at a write begins while an earlier one lives, in any process. Waiting for that uses its time up."""
    if not is_write(data, command):
        return await invoker.invoke(data, command, code, alone=alone)
    run_id, began, limit = data.program.spec.run_id, time.monotonic(), command.timeout_sec
    code.on_program = partial(_note_program, store, run_id, command)
    while command.attempt > 1 and not command.forced and await _has_live_attempt(store, run_id, command):
        if limit is not None and time.monotonic() - began >= limit:
            message = "An earlier attempt was still running when this one's time was up, so it was not made."
            return Raised(ticket=command.ticket, failure="timeout", message=message)
        await asyncio.sleep(_POLL_SEC)
        command = replace(command, timeout_sec=limit and round(max(limit - (time.monotonic() - began), _POLL_SEC), 3))
    return await invoker.invoke(data, command, code, alone=alone)


async def _note_program(store: Store, run_id: str, command: Invoke, pid: int) -> None:
    with suppress(AcmError):  # The program has begun, and its result is still wanted.
        await store.offload(store.note_program, run_id, command.ticket, command.name, pid)


async def _has_live_attempt(store: Store, run_id: str, command: Invoke) -> bool:
    try:
        live = await store.offload(store.live_calls, run_id)
    except StoreUnavailable:
        return True
    return any(call.task == command.name and call.ticket != command.ticket for call in live)


def follow(store: Store, invoker: Invoker, shared: RunData, command: Invoke, code: RunningCode) -> None:
    """End a call that the store knows as begun, once its code has. That may be after this event loop has closed."""
    data, run_id = own_data(shared, command), shared.program.spec.run_id

    def report() -> None:
        result = None
        try:
            if code.outcome:
                result = _late_signal(data, invoker.answer(data, command, code.outcome))
        finally:
            _end_call(store, run_id, command.ticket, result)

    def start_reporting() -> None:
        with suppress(RuntimeError):  # The interpreter is exiting.
            threading.Thread(target=report, name="acm-late", daemon=False).start()

    code.when_over(start_reporting)


def _late_signal(data: RunData, answer: Returned | Raised) -> Signal:
    if isinstance(answer, Returned):
        event = EndedLate(call=answer.ticket, output=answer.output, message=answer.fault)
    else:
        event = EndedLate(call=answer.ticket, failure=answer.failure, message=answer.message)
    return Signal(event, fresh_values(data), f"late:{answer.ticket}")


def _end_call(store: Store, run_id: str, ticket: int, result: Signal | None) -> None:
    """A failing store is tried for as long as the program runs, and a little longer."""
    tries_left = _QUICK_TRIES
    while tries_left:
        try:
            store.end_call(run_id, ticket, result)
            return
        except StoreUnavailable:
            tries_left -= not threading.main_thread().is_alive()
            time.sleep(_RETRY_SEC)
        except AcmError:  # The store is gone, or damaged.
            return


def record_after_end(store: Store, run_id: str) -> bool:
    """Add to the ledger of an ended run the late results that have come. True if there were any."""
    if not any(isinstance(signal.event, EndedLate) for signal in store.signals(run_id)):
        return False
    history, commits = store.load(run_id)
    recorder = Recorder(history, commits)
    signals = [signal for signal in store.signals(run_id) if isinstance(signal.event, EndedLate)]
    for signal in signals:
        history.add_values(signal.values)
        history.advance(signal.event, now_ms())
    with suppress(StaleCommit, StoreUnavailable):  # Another process has done it, or will.
        if change := recorder.change([signal.id for signal in signals]):
            store.commit(change)
    return True


def own_data(shared: RunData, command: Invoke) -> RunData:
    """The run's data with blob stores of the call's own, so that what is fresh in them is exactly what it adds."""
    data = copy(shared)
    data.values = Values()
    if shared.values.public.keeps_order:
        data.values.keep_order()
    needed = [name for name in (command.input, command.stated) if name]
    if shared.sensitivity.any and (key := digest(command.key)) in shared.values.private.entries:
        needed.append(key)
    for name in needed:
        data.values.public.put(shared.values.shown(name), under=name)
        if name in shared.values.private.entries:
            data.values.private.put(shared.values.real(name), under=name)
    fresh_values(data)
    return data


def fresh_values(data: RunData) -> Commit:
    return Commit(public=data.values.public.take_fresh(), private=data.values.private.take_fresh())
