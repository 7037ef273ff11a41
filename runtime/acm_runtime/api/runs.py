"""A runtime's runs: finding one, storing a new one under its key, and handing either to its engine."""

from dataclasses import replace
from pathlib import Path

from acm_runtime import decisions
from acm_runtime.api.admission import Admitted
from acm_runtime.api.recurring import not_run_again
from acm_runtime.api.sessions import Caller
from acm_runtime.audit.claims import reserving
from acm_runtime.audit.destinations import bundle_path
from acm_runtime.engines.choice import Engines
from acm_runtime.engines.late import record_after_end
from acm_runtime.journal.history import History
from acm_runtime.results import RunResult
from acm_runtime.stores import KeyTaken, NewRun, RunEntry, housekeeping, now_ms
from acm_runtime.stores import Location as Location
from acm_runtime.stores.offloading import off_loop
from acm_runtime.stores.records import CANCEL
from acm_runtime.stores.rows import own_bundle
from acm_schemas.diagnostics import AcmError

_SHARED_WITH_A_RETRY = ("engine", "address", "namespace", "queue", "sign")


class Runs:
    def __init__(self, engines: Engines, sign: str | None, *, zipped: bool) -> None:
        self._engines, self._store, self._sign = engines, engines.store, sign
        self._bundle_suffix = ".zip" if zipped else ""

    async def start(
        self,
        admitted: Admitted,
        key: str | None,
        again: bool,
        caller: Caller,
        bundle: Location | None,
        beside: RunEntry | None = None,
        replaces: str | None = None,
    ) -> RunResult:
        """Drive a new run, or else the one that has its key. One `beside` another has its engine and signing key."""
        known = None if key is None or again or replaces else await self._store.offload(self._store.entry_by_key, key)
        if known is None:
            new = NewRun(History(admitted.data), admitted.salt, again, replaces)
            entry = self._new_entry(admitted, key)
            if beside:
                entry = replace(entry, **{name: getattr(beside, name) for name in _SHARED_WITH_A_RETRY})
            try:
                return await self.drive(entry, caller, bundle, new)
            except KeyTaken as taken:
                known = taken.entry
        if known.fingerprint != admitted.fingerprint:
            message = f"Run {known.run_id} ({known.status}) has this key, with another plan or other inputs."
            hint = "Resume that run, or start a new one: give a new --key, or no key and --again."
            raise AcmError.of("run-exists", message, hint)
        result = await self.drive(await self._with_late_results(known), caller, bundle)
        if known.ended:
            has_own_key, is_watched = key != admitted.default_key, caller.on_event is not None
            result.diagnostics.append(not_run_again(known.summary(), has_own_key=has_own_key, is_watched=is_watched))
        return replace(result, reused=True)

    def _new_entry(self, admitted: Admitted, key: str | None) -> RunEntry:
        folder, shown = self._store.database.folder, admitted.data.shown_spec
        return RunEntry(
            run_id=shown.run_id,
            key=key,
            fingerprint=admitted.fingerprint,
            plan_id=shown.plan_id,
            intent=shown.plans.get("goal", {}).get("intent", ""),
            started=now_ms(),
            engine=self._engines.chosen.name,
            bundle=own_bundle(folder, shown.run_id) + self._bundle_suffix if folder else None,
        )

    async def drive(
        self, entry: RunEntry, caller: Caller, bundle: Location | None, new: NewRun | None = None
    ) -> RunResult:
        path = entry.bundle if bundle is None else str(bundle_path(bundle))
        sign = self._sign or entry.sign
        aimed = entry if (path, sign) == (entry.bundle, entry.sign) else replace(entry, bundle=path, sign=sign)
        if entry.removed or (entry.ended and aimed is entry and _is_bundled(entry)):
            return await self.result(entry)
        if new is None and await self._store.offload(self._store.has_signal, entry.run_id, CANCEL):
            caller = replace(caller, only_cancelling=True)
        async with reserving(aimed, self._store.database.folder):
            return await caller.drive(self._engines.to_drive(entry), aimed, new)

    async def result(self, entry: RunEntry, history: History | None = None) -> RunResult:
        return await off_loop(decisions.report, self._store, entry, history)

    async def entry(self, run_id: str) -> RunEntry:
        return await self._with_late_results(await self._store.offload(housekeeping.find, self._store, run_id))

    async def _with_late_results(self, entry: RunEntry) -> RunEntry:
        """Nobody drives an ended run, so whoever looks at it records the results that have come since."""
        if entry.ended and await off_loop(record_after_end, self._store, entry.run_id):
            return await self._store.offload(housekeeping.find, self._store, entry.run_id)
        return entry

    async def load(self, run_id: str) -> tuple[RunEntry, History]:
        entry = decisions.unless_removed(await self.entry(run_id))
        return entry, (await off_loop(self._store.load, entry.run_id))[0]


def _is_bundled(entry: RunEntry) -> bool:
    if entry.bundle is None:
        return not (entry.sign and entry.bundle_due)
    return not entry.bundle_due and Path(entry.bundle).exists()
