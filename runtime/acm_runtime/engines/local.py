"""The local engine: runs in this process, kept in a SQLite store or in memory."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from acm_runtime.engines.base import Letter, RunEntry, RunHeld, Session
from acm_runtime.engines.driver import Driver, Journal
from acm_runtime.engines.store import Store
from acm_runtime.history import History
from acm_runtime.threads import BRIEF_SEC
from acm_schemas.documents import Capability

T = TypeVar("T")


class LocalEngine:
    name = "local"
    calls_tools_here = True

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._store = Store(folder)
        # One thread keeps the store's work in order, and its fsyncs and locks off the event loop.
        self._thread = ThreadPoolExecutor(1, "acm-store") if folder else None

    def bundle_folder(self) -> Path | None:
        return self._folder and self._folder / "bundles"

    async def contracts(self) -> Mapping[str, Capability]:
        return {}

    async def register(self, entry: RunEntry, history: History, salt: str, *, again: bool) -> RunEntry:
        return await self._in_store(self._store.register, entry, history, salt, again)

    async def entries(self, *, run_id: str | None = None, key: str | None = None) -> list[RunEntry]:
        return await self._in_store(self._store.entries, run_id, key)

    async def load(self, entry: RunEntry) -> tuple[History, list[Letter]]:
        return await self._in_store(self._store.load, entry.run_id)

    async def send(self, entry: RunEntry, letter: Letter) -> bool:
        return await self._in_store(self._store.send, entry.run_id, letter)

    async def purge(self, entry: RunEntry) -> None:
        await self._in_store(self._store.purge, entry.run_id)

    async def close(self) -> None:
        await self._in_store(self._store.database.close)

    async def drive(self, entry: RunEntry, session: Session, fresh: History | None = None) -> History:
        history = await self._drive_once(entry, session, fresh)
        # The sender of a letter that came as we were leaving found the run held, and relies on us.
        with suppress(RunHeld):
            while history.state.status == "waiting" and await self._letters(entry.run_id):
                history = await self._drive_once(replace(entry, status="waiting"), session, None)
        return history

    async def _drive_once(self, entry: RunEntry, session: Session, fresh: History | None) -> History:
        store, run_id = self._store, entry.run_id
        async with self._holding(run_id):
            pages = await self._in_store(store.page_count, run_id)
            # Someone with the same key may have driven the run between its registration and our hold.
            if fresh and pages == 1:
                history, letters = fresh, await self._letters(run_id)
            else:
                history, letters = await self.load(entry)
            if not history.state.ended:
                policy = session.prepare(history)
                if entry.status != "running":
                    await self._in_store(store.update, replace(entry, status="running"))
                append = partial(self._in_store, store.append, run_id)
                journal = Journal(pages, append, partial(self._letters, run_id))
                await Driver(history, journal, session, policy).drive(letters)
            await session.finish(history)
            await self._in_store(store.update, replace(entry, status=history.state.status))
            return history

    async def _letters(self, run_id: str) -> list[Letter]:
        return await self._in_store(self._store.letters, run_id)

    @asynccontextmanager
    async def _holding(self, run_id: str) -> AsyncIterator[None]:
        hold = asyncio.ensure_future(self._in_store(self._store.hold, run_id))
        try:
            await asyncio.shield(hold)
            yield
        finally:
            await asyncio.shield(self._let_go(hold, run_id))

    async def _let_go(self, hold: asyncio.Future[None], run_id: str) -> None:
        """It queues behind any write still on its way, and also frees a hold that came after its caller left."""
        await asyncio.wait([hold])
        if not hold.cancelled() and hold.exception() is None:
            await self._in_store(self._store.release, run_id)

    async def _in_store(self, work: Callable[..., T], *arguments: Any) -> T:
        if self._thread is None:
            return work(*arguments)
        future = self._thread.submit(work, *arguments)
        with suppress(TimeoutError):
            future.exception(BRIEF_SEC)
        return future.result() if future.done() else await asyncio.wrap_future(future)
