"""What must hold before a person's word on an unknown call is taken."""

from contextlib import suppress
from typing import NoReturn

from acm_runtime.engines.clock import keep_time
from acm_runtime.engines.holding import Holder
from acm_runtime.journal.history import History
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.events import EndedLate, Event, Interrupted, Raised
from acm_runtime.machine.program import UNDO
from acm_runtime.stores import Lease, Recorder, RunEntry, RunHeld, StaleCommit, Store
from acm_runtime.stores.offloading import off_loop
from acm_runtime.stores.records import BegunCall
from acm_schemas.diagnostics import AcmError


async def check_settlement(store: Store, entry: RunEntry, task: str, outcome: str, force: bool) -> bool:
    """Raises AcmError if the call may yet prove the person wrong, or has. True if they have overridden that."""
    task = str(task).removesuffix(UNDO)
    if entry.status == "running" and not await store.offload(store.waits, entry.run_id, task=task):
        await _find_cut_off(store, entry, task)
    # In this order, since a call's result is stored as it ends.
    live = [call for call in await store.offload(store.live_calls, entry.run_id) if _is_of(call.task, task)]
    for result in await store.offload(_late_results, store, entry.run_id, task):
        has_happened = result.failure is None
        if (has_happened or result.changed_nothing) and has_happened != (outcome == "done"):
            message = f"The call of {task} has since {'succeeded' if has_happened else 'failed, and changed nothing'}."
            raise AcmError.of("call-ended", message, f"Resume {entry.run_id}, which goes on with that result.")
    if live and outcome != "done" and not force:
        message = f"The call of {task} is still running, in process {live[0].process}, and may yet take effect."
        hint = "Wait for its result, or end that process. If it surely cannot take effect, use --force (force=True)."
        raise AcmError.of("call-alive", message, hint)
    return bool(live) and outcome != "done"


def lost_with_worker(call: BegunCall) -> Raised:
    return Raised(ticket=call.ticket, failure="crash", message=f"Worker {call.process} was lost during the call.")


def _is_of(name: str, task: str) -> bool:
    return name.removesuffix(UNDO) == task


def _late_results(store: Store, run_id: str, task: str) -> list[EndedLate]:
    results = [signal.event for signal in store.signals(run_id) if isinstance(signal.event, EndedLate)]
    calls = store.calls(run_id, [result.call for result in results])
    return [result for result in results if _is_of(calls[result.call].task, task)]


async def _find_cut_off(store: Store, entry: RunEntry, task: str) -> None:
    """After a kill nobody has recorded that the call was cut off. That needs no tool, so it is done here."""
    if entry.engine != "local":
        await off_loop(_record_lost_worker, store, entry.run_id, task)
        return
    try:
        async with Holder(store, entry) as holder:
            await off_loop(_record_interruption, store, holder.lease, task)
    except RunHeld:
        if _under_way((await off_loop(store.load, entry.run_id))[0], task):
            _refuse_under_way(task)


def _record_interruption(store: Store, lease: Lease, task: str) -> None:
    history, commits = store.load(lease.run_id)
    if _under_way(history, task):
        _record(store, Recorder(history, commits), Interrupted(), lease)


def _record_lost_worker(store: Store, run_id: str, task: str) -> None:
    history, commits = store.load(run_id)
    for call in store.calls(run_id, _under_way(history, task)).values():
        if store.has_signal(run_id, f"ticket:{call.ticket}"):
            return
        if call.alive:
            _refuse_under_way(task)
        with suppress(StaleCommit):  # A worker has come to it first.
            _record(store, Recorder(history, commits), lost_with_worker(call), None)


def _record(store: Store, recorder: Recorder, event: Event, lease: Lease | None) -> None:
    """What the machine asks next is left for whoever drives the run, who has the tools."""
    event.at = keep_time(recorder.history)
    recorder.history.apply(event)
    if change := recorder.change():
        store.commit(change, lease)


def _under_way(history: History, task: str) -> list[int]:
    pending = history.state.pending.values()
    return [command.ticket for command in pending if isinstance(command, Invoke) and _is_of(command.name, task)]


def _refuse_under_way(task: str) -> NoReturn:
    message = f"The call of {task} is under way, and the run still waits for its result."
    raise AcmError.of("call-alive", message, "Wait for it to end. If it hangs, end its process, and then settle it.")
