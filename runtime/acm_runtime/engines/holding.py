"""Holding a run from an event loop, so that no cancellation leaves it held."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from acm_runtime.engines.base import Session
from acm_runtime.journal.history import History
from acm_runtime.stores import Change, Lease, NewRun, RunEntry, Signal, Store, StoreUnavailable

STORE_PATIENCE_SEC = 20.0
_RETRY_SEC = 0.25


class Holder:
    """One turn at a run, used with `async with`.

    Every transaction costs a short run dearly. So a `new` run is created, and held, by its first commit, and a run that
    has no bundle to write is let go by its last.
    """

    def __init__(self, store: Store, entry: RunEntry, new: NewRun | None = None) -> None:
        self.store, self.lease = store, Lease(entry.run_id)
        self._entry, self._unstored, self._began = entry, new, time.monotonic()

    async def __aenter__(self) -> Self:
        try:
            if self.is_stored:
                await self.store.offload.whole(self.store.hold, self.lease)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.store.holds(self.lease):
            await self.store.offload.whole(self.store.release, self.lease)

    @property
    def is_stored(self) -> bool:
        return self._unstored is None

    async def commit(self, change: Change) -> None:
        """The first of a new run raises KeyTaken if another has come before it."""
        if change.index and change.index.ends and not (self._entry.bundle or self._entry.sign):
            change.releases = True
        if self._unstored:
            await self.store.offload.whole(self._create, self._unstored, change)
        else:
            await self.patiently(self.store.commit, change, self.lease)

    async def new_signals(self) -> list[Signal]:
        """Empty while the store is unavailable, which the next commit will tell."""
        try:
            return await self.store.poll_signals(self.lease.run_id, self._began)
        except StoreUnavailable:
            return []

    async def patiently(self, method: Callable[..., object], *arguments: Any) -> None:
        """Call one of the store's methods, and again for a while if the store is unavailable."""
        give_up = time.monotonic() + STORE_PATIENCE_SEC
        while True:
            try:
                await self.store.offload(method, *arguments)
                return
            except StoreUnavailable:
                if time.monotonic() >= give_up:
                    raise
            await asyncio.sleep(_RETRY_SEC)

    async def finish(self, session: Session, history: History, commits: int) -> None:
        """Write the bundle of these commits, and let the run go."""
        if self.store.holds(self.lease):
            archive = await session.finish(history)
            await self.store.offload(self.store.release, self.lease, replace(self._entry, bundled=commits), archive)

    def _create(self, run: NewRun, first: Change) -> None:
        self.store.create(self._entry, run, self.lease, first)
        self._unstored = None
