"""The methods of `Runtime` that record a decision or an event. None needs tools, and `resume` acts on them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from types import EllipsisType
from typing import Any, Literal

from acm_runtime.decisions import events, signals
from acm_runtime.decisions.people import roles_held, who
from acm_runtime.decisions.reports import DeferredResult, report, unless_removed
from acm_runtime.engines.choice import Engines
from acm_runtime.engines.settling import check_settlement
from acm_runtime.results import RunResult
from acm_runtime.stores import RunEntry, Signal, Store, housekeeping
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError


class Recording:
    """Each method returns the run as it stood. Of a large run, all but the id and status is read only when used."""

    _engines: Engines
    _store: Store

    async def approve(
        self,
        run_id: str,
        task: str,
        *,
        by: str | None = None,
        reason: str | None = None,
        role: str | None = None,
        roles: Collection[str] | None = None,
        input: Any | EllipsisType = ...,
    ) -> RunResult:
        """Record an approval of the task's exact input, or of another `input` in its place. `resume` acts on it."""
        return await self._decide(run_id, task, signals.review, True, who(by), reason, roles_held(role, roles), input)

    async def reject(
        self,
        run_id: str,
        task: str,
        *,
        by: str | None = None,
        reason: str | None = None,
        role: str | None = None,
        roles: Collection[str] | None = None,
    ) -> RunResult:
        """Anyone may reject. Their roles are only recorded."""
        return await self._decide(run_id, task, signals.review, False, who(by), reason, roles_held(role, roles))

    async def settle(
        self,
        run_id: str,
        task: str,
        *,
        output: Any | EllipsisType = ...,
        failed: bool = False,
        retry: bool = False,
        by: str | None = None,
        reason: str | None = None,
        force: bool = False,
    ) -> RunResult:
        """Say what became of an unknown call: it gave `output`, or it never happened, and `failed` or may `retry`.

        While the call is still alive, only `force` makes it count as not having happened.
        """
        if (output is not ...) + bool(failed) + bool(retry) != 1:
            raise UsageError.of("bad-option", "Settle takes exactly one of output, failed and retry.")
        outcome: Literal["done", "failed", "retry"] = "failed" if failed else "retry" if retry else "done"
        entry, _ = await self._store.offload(_find, self._store, run_id)
        forced = await check_settlement(self._store, entry, task, outcome, force)
        return await self._decide(run_id, task, signals.settlement, outcome, output, who(by), reason, forced)

    async def answer(self, run_id: str, task: str, value: Any, *, by: str | None = None) -> RunResult:
        """Record the answer to the question that a task asks."""
        return await self._decide(run_id, task, signals.answer, value, who(by))

    async def signal(
        self, run_id: str, name: str, data: Any = None, *, id: str | int | None = None, by: str | None = None
    ) -> RunResult:
        """Send the run an event, which it keeps until a task waits for it.

        One whose name and `id` have come before is dropped, and the result is then `reused`. For a run that has ended,
        the event is put on record and AcmError is raised.
        """
        return (await self._signal(run_id, name, data, id, by))[0]

    async def _signal(
        self, run_id: str, name: str, data: Any, event_id: str | int | None, by: str | None
    ) -> tuple[RunResult, list[Diagnostic]]:
        """The result, and the sender's warnings apart from it, which the command line shows without loading it."""
        entry, commits = await self._store.offload(_find, self._store, run_id)
        signal, warnings = await off_loop(events.event, self._store, entry, name, data, event_id, who(by))
        delivery = await self._store.offload(self._store.send, entry.run_id, signal)
        if delivery == "late":
            status = (await self._store.offload(self._store.entry, entry.run_id) or entry).status
            message = f"Run {entry.run_id} has already ended, as {status}, so the event {name!r} changes nothing."
            raise AcmError.of("run-ended", message, "The event is kept with the run, which now tells of it.")
        return await self._sent(entry, commits, signal if delivery == "kept" else None, warnings), warnings

    async def _decide(self, run_id: str, task: str, make: Callable[..., Signal], *said: Any) -> RunResult:
        entry, commits = await self._store.offload(_find, self._store, run_id)
        signal = await off_loop(make, self._store, entry, task, *said)
        if await self._store.offload(self._store.send, entry.run_id, signal) == "repeat":
            message = f"Someone has already decided on {task} in run {entry.run_id}."
            raise AcmError.of("already-decided", message, "The first decision stands. Resume the run, or cancel it.")
        return await self._sent(entry, commits, signal)

    async def _sent(
        self, entry: RunEntry, commits: int, signal: Signal | None, warnings: Sequence[Diagnostic] = ()
    ) -> RunResult:
        """`signal` is None if it was a repeat."""
        store = self._store

        def load() -> RunResult:
            result = report(store, entry, store.load(entry.run_id, first=commits)[0], signal)
            return replace(result, reused=signal is None, diagnostics=[*result.diagnostics, *warnings])

        def result() -> RunResult:
            known = {"run_id": entry.run_id, "status": entry.status, "reused": signal is None}
            return load() if store.is_small(entry) else DeferredResult.of(load, **known)

        if signal:
            await self._engines.of(entry).notify(entry)
        return await off_loop(result)


def _find(store: Store, run_id: str) -> tuple[RunEntry, int]:
    entry = unless_removed(housekeeping.find(store, run_id))
    return entry, store.commit_count(entry.run_id)
