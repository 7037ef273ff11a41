"""The local engine: a run is driven in this process, by whoever holds it."""

from collections.abc import Mapping
from contextlib import suppress

from acm_runtime.engines.base import Session
from acm_runtime.engines.driver import Driver
from acm_runtime.engines.holding import Holder
from acm_runtime.journal.history import History
from acm_runtime.stores import NewRun, Recorder, RunEntry, RunHeld, Store
from acm_runtime.stores.offloading import off_loop
from acm_schemas.documents import Capability


class LocalEngine:
    name = "local"
    calls_tools_here = True

    def __init__(self, store: Store) -> None:
        self._store = store

    async def contracts(self, beside: RunEntry | None = None) -> Mapping[str, Capability]:
        return {}

    async def notify(self, entry: RunEntry) -> None:
        """Its holder, if it has one, looks for signals."""

    def close(self) -> None:
        pass

    async def drive(self, entry: RunEntry, session: Session, new: NewRun | None = None) -> History:
        store, history = self._store, await self._drive_once(entry, session, new)
        # The sender of a signal that came as we were leaving found the run held, and relies on us.
        with suppress(RunHeld):
            while history.state.status == "waiting" and len(await store.offload(store.signals, entry.run_id)) > 0:
                history = await self._drive_once(entry, session, None)
        history.drop_record()  # A large run's result then takes the place of that.
        return history

    async def _drive_once(self, entry: RunEntry, session: Session, new: NewRun | None) -> History:
        store = self._store
        async with Holder(store, entry, new) as holder:
            history, commits = (new.history, 0) if new else await off_loop(store.load, entry.run_id)
            if not history.state.ended:
                policy, recorder = session.prepare(history), Recorder(history, commits)
                signals = [] if new else await store.offload(store.signals, entry.run_id)
                if not new:
                    await store.offload(store.keep_settings, entry)
                await Driver(holder, recorder, session, policy).drive(signals)
                commits = recorder.commits
            await holder.finish(session, history, commits)
            return history
