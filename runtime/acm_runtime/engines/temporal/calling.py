"""One call on a worker: claim it, make it, and leave its answer in the store."""

import asyncio
import time
from contextlib import suppress
from copy import copy
from dataclasses import replace

from acm_runtime.answers import RunData
from acm_runtime.engines.base import Letter, now_ms
from acm_runtime.engines.driver import STORE_PATIENCE_SEC
from acm_runtime.engines.temporal.journal import RunFolder
from acm_runtime.engines.temporal.stepping import OpenCall
from acm_runtime.history import Page
from acm_runtime.invoker import Invoker
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import Raised, Returned
from acm_runtime.machine.program import UNDO
from acm_runtime.values.shelf import Values
from acm_schemas.canonical import digest

_RETRY_SEC = 0.25


async def make_call(folder: RunFolder, shared: RunData, call: OpenCall, invoker: Invoker, worker: str) -> None:
    command = call.command
    data = _own_data(shared, command)
    claimed, cancelled = await asyncio.to_thread(lambda: (folder.claim(command.ticket, worker), folder.is_cancelled()))
    if not claimed:
        return
    event = await _attempt(data, call, invoker, cancelled and not command.job.endswith(UNDO))
    values = Page(public=data.values.public.take_fresh(), private=data.values.private.take_fresh())
    await _keep(folder, Letter(command.ticket, event, values))


async def _keep(folder: RunFolder, answer: Letter) -> None:
    """A write whose answer is lost needs a person, so a failing store is given time to recover."""
    give_up = time.monotonic() + STORE_PATIENCE_SEC
    while time.monotonic() < give_up:
        with suppress(OSError):
            return await asyncio.to_thread(folder.keep_answer, answer)
        await asyncio.sleep(_RETRY_SEC)
    return await asyncio.to_thread(folder.keep_answer, answer)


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
    """The run's data with shelves of the call's own, so that what is fresh on them is exactly what it adds."""
    data = copy(shared)
    data.values = Values()
    needed = [command.input, *filter(None, [command.stated])]
    if shared.sensitivity.any and (key := digest(command.key)) in shared.values.private.entries:
        needed.append(key)
    for name in needed:
        data.values.public.put(shared.values.shown(name), under=name)
        if name in shared.values.private.entries:
            data.values.private.put(shared.values.real(name), under=name)
    data.values.public.take_fresh()
    data.values.private.take_fresh()
    return data
