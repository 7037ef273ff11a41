"""Holding a run from an event loop, so that no cancellation leaves it held."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from acm_runtime.engines.base import Session
from acm_runtime.journal.history import History
from acm_runtime.stores import Lease, NewRun, RunEntry, Store


@asynccontextmanager
async def holding(store: Store, entry: RunEntry, new: NewRun | None = None) -> AsyncIterator[Lease]:
    """A `new` run is created and held in one transaction."""
    lease = Lease(entry.run_id)
    try:
        await (store.call_whole(store.create, entry, new, lease) if new else store.call_whole(store.hold, lease))
        yield lease
    finally:
        if store.holds(lease):
            await store.call_whole(store.release, lease)


async def finish(store: Store, lease: Lease, entry: RunEntry, session: Session, history: History, commits: int) -> None:
    """Write the bundle of these commits, and let the run go."""
    archive = await session.finish(history)
    await store.call(store.release, lease, replace(entry, bundled=commits), archive)
