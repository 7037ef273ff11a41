"""The Temporal engine as `Runtime` sees it. Only starting a run and carrying one on need the server."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import AsyncFileLock

from acm_runtime.engines.base import Letter, RunEntry, Session, now_ms
from acm_runtime.engines.temporal import files
from acm_runtime.engines.temporal.fitness import check_fitness
from acm_runtime.engines.temporal.index import SharedStore, TemporalEntry
from acm_runtime.history import History
from acm_schemas.diagnostics import require_extra
from acm_schemas.documents import Capability

if TYPE_CHECKING:
    from acm_runtime.engines.temporal.caller import Queue
    from acm_runtime.engines.temporal.connection import Target

T = TypeVar("T")


class TemporalEngine:
    name = "temporal"
    calls_tools_here = False

    def __init__(self, store: Path, address: str | None, namespace: str | None, queue: str | None) -> None:
        self._store = SharedStore(store)
        self._given = (address, namespace, queue)
        self._queues: dict[Target, Queue] = {}

    def bundle_folder(self) -> Path:
        return self._store.store / "bundles"

    async def contracts(self) -> Mapping[str, Capability]:
        with files.explaining(self._store.store):
            return (await self._queue().find_worker()).contracts

    async def register(self, entry: RunEntry, history: History, salt: str, *, again: bool) -> RunEntry:
        """A worker is asked first, so a run that none would carry does not use its key up."""
        queue = self._queue()
        await self._check_worker(queue, history)
        placed = TemporalEntry(**asdict(entry), **asdict(queue.target))
        return await self._in_store(self._store.register, placed, history, salt, again)

    async def entries(self, *, run_id: str | None = None, key: str | None = None) -> list[RunEntry]:
        return [*await self._in_store(self._store.entries, run_id, key)]

    async def load(self, entry: RunEntry) -> tuple[History, list[Letter]]:
        history, _, letters = await self._in_store(self._load, entry.run_id)
        return history, letters

    async def send(self, entry: RunEntry, letter: Letter) -> bool:
        return await self._in_store(self._store.run(entry.run_id).send, letter)

    async def drive(self, entry: RunEntry, session: Session, fresh: History | None = None) -> History:
        assert isinstance(entry, TemporalEntry)
        history, pages, letters = (fresh, 1, []) if fresh else await self._in_store(self._load, entry.run_id)
        # It is running again after its workflow closed if someone else has resumed it since.
        while not history.state.ended and history.opening([letter.event for letter in letters], now_ms()):
            queue = self._queue(entry)
            if history is not fresh:
                await self._check_worker(queue, history)
            entry = replace(entry, **asdict(queue.target))
            with files.explaining(self._store.store):
                await queue.carry_on(entry.run_id, pages, session.on_event)
            history, pages, _ = await self._in_store(self._load, entry.run_id)
            letters = []
        await self._finish(entry, session, history)
        return history

    async def purge(self, entry: RunEntry) -> None:
        await self._in_store(self._store.run(entry.run_id).purge)

    async def close(self) -> None:
        self._queues.clear()

    async def _finish(self, entry: TemporalEntry, session: Session, history: History) -> None:
        """Several callers may follow one run. One writes its bundle at a time, and none writes the same again."""
        rested = replace(entry, status=history.state.status, bundled=history.chain.head, ahead_of_bundle=False)
        with files.explaining(self._store.store):
            async with AsyncFileLock(self._store.run(entry.run_id).path / "bundle.lock"):
                if [rested] != await self.entries(run_id=entry.run_id) or not Path(entry.bundle or "").exists():
                    await session.finish(history)
                    await self._in_store(self._store.keep, rested)

    async def _check_worker(self, queue: "Queue", history: History) -> None:
        with files.explaining(self._store.store):
            worker = await queue.find_worker()
        check_fitness(history.spec, worker.name, worker.contracts, worker.policy_digest)

    def _queue(self, entry: TemporalEntry | None = None) -> "Queue":
        """A run stays where it began, unless the caller names another place."""
        require_extra("temporalio", "temporal")
        from acm_runtime.engines.temporal.caller import Queue
        from acm_runtime.engines.temporal.connection import Target

        began = (entry.address, entry.namespace, entry.queue) if entry else self._given
        target = Target.of(*(given or kept for given, kept in zip(self._given, began, strict=True)))
        return self._queues.setdefault(target, Queue(target, self._store))

    def _load(self, run_id: str) -> tuple[History, int, list[Letter]]:
        folder = self._store.run(run_id)
        history, pages = folder.load()
        return history, pages, folder.unread(history.state)

    async def _in_store(self, work: Callable[..., T], *arguments: Any) -> T:
        with files.explaining(self._store.store):
            return await asyncio.to_thread(work, *arguments)
