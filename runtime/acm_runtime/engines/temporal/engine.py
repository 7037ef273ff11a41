"""The Temporal engine as `Runtime` sees it. Only starting a run and carrying one on need the server."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from acm_runtime.engines.base import Session
from acm_runtime.engines.holding import Holder
from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.fitness import check_fitness
from acm_runtime.journal.history import History
from acm_runtime.stores import NewRun, RunEntry, RunHeld, Store, now_ms
from acm_runtime.stores.offloading import off_loop
from acm_runtime.stores.records import CANCEL
from acm_schemas.diagnostics import AcmError, require_extra
from acm_schemas.documents import Capability

if TYPE_CHECKING:
    from acm_runtime.engines.temporal.caller import Queue
    from acm_runtime.engines.temporal.connection import Target

_TURN_SEC = 0.05


class TemporalEngine:
    name = "temporal"
    calls_tools_here = False

    def __init__(self, store: Store, address: str | None, namespace: str | None, queue: str | None) -> None:
        self._store = store
        self._given = (address, namespace, queue)
        self._queues: dict[Target, Queue] = {}

    async def contracts(self, beside: RunEntry | None = None) -> Mapping[str, Capability]:
        return (await (await self._queue_of(beside)).find_worker()).contracts

    async def notify(self, entry: RunEntry) -> None:
        """Failing that, a worker finds the run due in the store."""
        with suppress(AcmError, TimeoutError):
            queue = await self._queue(self._given[0] or entry.address, entry.namespace, entry.queue)
            await asyncio.wait_for(queue.wake(entry.run_id), limits.NOTIFY_SEC)

    def close(self) -> None:
        self._queues.clear()

    async def drive(self, entry: RunEntry, session: Session, new: NewRun | None = None) -> History:
        store = self._store
        # The signals first: should a worker take them meanwhile, the history shows it.
        signals = [] if new else await store.offload(store.signals, entry.run_id)
        history, commits = (new.history, 1) if new else await off_loop(store.load, entry.run_id)
        if not history.state.ended and history.opening([signal.event for signal in signals], now_ms()):
            queue = await self._fit_queue(entry, history)
            moved, entry = entry.queue not in (None, queue.target.queue), replace(entry, **asdict(queue.target))
            if new:  # Due at once, so that a worker starts it should this caller die before it has.
                await store.offload(store.create, replace(entry, due=now_ms()), new)
            else:
                await store.offload(store.keep_settings, entry)
            while True:
                await queue.carry_on(entry.run_id, commits, session.on_event, moved=moved)
                commits, moved = await off_loop(store.catch_up, history, commits), False
                if history.state.status != "running":  # It is if someone has woken it since.
                    break
        if entry.bundle or entry.sign:
            await self._finish(entry, session, history, commits)
        return history

    async def _finish(self, entry: RunEntry, session: Session, history: History, commits: int) -> None:
        """Several callers may follow one run. One writes its bundle at a time, and none writes an older one."""
        store = self._store
        while True:
            with suppress(RunHeld):
                async with Holder(store, entry) as holder:
                    kept = await store.offload(store.entry, entry.run_id) or entry
                    same = (kept.bundle, kept.sign) == (entry.bundle, entry.sign)
                    if not (same and kept.bundled >= commits and Path(entry.bundle or "").exists()):
                        await holder.finish(session, history, commits)
                    return
            await asyncio.sleep(_TURN_SEC)

    async def _fit_queue(self, entry: RunEntry, history: History) -> "Queue":
        """A worker is asked before a run is created, so one that none would carry does not use its key up."""
        queue = await self._queue_of(entry)
        worker = await queue.find_worker()
        cancelling = await self._store.offload(self._store.has_signal, entry.run_id, CANCEL)
        check_fitness(history, worker.name, worker.contracts, worker.policy_digest, cancelling=cancelling)
        return queue

    async def _queue_of(self, entry: RunEntry | None) -> "Queue":
        """A run stays where it began, unless the caller names another place."""
        began = (entry.address, entry.namespace, entry.queue) if entry else (None, None, None)
        return await self._queue(*(given or kept for given, kept in zip(self._given, began, strict=True)))

    async def _queue(self, address: str | None, namespace: str | None, queue: str | None) -> "Queue":
        made = await off_loop(self._new_queue, address, namespace, queue)  # Importing the SDK takes a while.
        return self._queues.setdefault(made.target, made)

    def _new_queue(self, address: str | None, namespace: str | None, queue: str | None) -> "Queue":
        require_extra("temporalio", "temporal")
        from acm_runtime.engines.temporal.caller import Queue
        from acm_runtime.engines.temporal.connection import Target

        return Queue(Target.of(address, namespace, queue), self._store)
