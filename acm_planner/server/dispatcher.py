"""Taking scripts and plans from clients, and driving their runs in the background.

A client never drives a run itself, so one that hangs up stops nothing. It waits briefly, and is told how far it is.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from acm_planner.compiler import compile_with_warnings
from acm_runtime import RunResult, Runtime
from acm_runtime.api.admission import default_key
from acm_runtime.decisions import cancellation
from acm_runtime.spec import RETRY_KEY
from acm_runtime.stores import RunEntry, RunHeld, housekeeping, now_ms
from acm_runtime.stores.offloading import Offload, off_loop
from acm_runtime.values.given import plain_json
from acm_schemas.binding import context_ref
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
from acm_schemas.documents import Capability, PlanSet
from acm_schemas.documents.previews import Preview
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_context

T = TypeVar("T")

BRIEF_WAIT_SEC = 5.0
_POLL_SEC = 0.05
_TURN_SEC = 0.25
_LONGEST_PAUSE_SEC = 30
_UNREAD = ("decision-recorded", "event-recorded")

log = logging.getLogger("acm_planner")
_compiling = Offload(2, "acm-compile")  # Threads of its own, so that large scripts hold up no run.


@dataclass(frozen=True, slots=True)
class _Setback:
    faults: list[Diagnostic]
    pause: float
    not_before: float


_NO_SETBACK = _Setback([], 0.5, 0)


class Dispatcher:
    """Opens the runtime with `async with`. Leaving pauses the runs under way, as Ctrl-C would."""

    def __init__(self, runtime: Runtime, *, context: ContextSource = None, unattended: bool = False) -> None:
        self.runtime, self.store, self.unattended = runtime, runtime._store, unattended
        self.context = None if context is None else as_context(context)
        self.contracts: list[Capability] = []
        self.stopping = False
        self._tasks: set[asyncio.Task[Any]] = set()
        self._driving: dict[str, asyncio.Task[RunResult]] = {}
        self._setbacks: dict[str, _Setback] = {}
        self._held_elsewhere: set[str] = set()

    async def __aenter__(self) -> Self:
        await self.runtime.__aenter__()
        assert self.runtime._open_toolbox is not None
        self.contracts = [tool.contract for tool in self.runtime._open_toolbox.tools.values()]
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stopping = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.runtime.__aexit__()

    async def compile(self, script: str) -> tuple[PlanSet, list[Diagnostic]]:
        """A client's script as a plan that needs review, with its warnings. Raises AcmError with every fault."""
        plans, warnings = await _compiling(compile_with_warnings, script, self.contracts, context=self.context)
        if self._writes(plans):
            marked = plans.chosen.model_copy(update={"needs_review": True})
            each = [marked if plan.id == marked.id else plan for plan in plans.plans]
            plans = plans.model_copy(update={"plans": each, "format_version": marked.format_needed})
        return plans, warnings

    async def preview(self, plans: PlanSet, params: Mapping[str, Any] | None = None) -> Preview:
        """Without its salt, so it may be shown."""
        return (await self.runtime.preview(plans, context=self.context, params=params)).without_salt()

    async def submit(
        self,
        plans: PlanSet,
        params: Mapping[str, Any] | None = None,
        *,
        requester: str,
        key: str | None = None,
        again: bool = False,
        wait: float = BRIEF_WAIT_SEC,
    ) -> RunResult:
        """Start a run, and report it once it rests or `wait` seconds after it was stored.

        A plan that needs review waits with its preview. With no `key`, the same plan and parameters are the same run
        if the plan writes, unless it is wanted `again`.
        """
        if key is not None and (again or not housekeeping.is_name(key)):
            raise UsageError.of("bad-option", "A key is non-empty text, and excludes `again`.", "Give a new key.")
        if key is not None and key.startswith(RETRY_KEY):
            raise UsageError.of("bad-option", f"Keys that begin with {RETRY_KEY!r} name retries.", "Give another key.")
        key = key or await off_loop(self._default_key, plans, params or {}, again)
        return await self._begin(partial(self._run, plans, params, key, requester), key, wait)

    async def retry(self, run_id: str, *, by: str, wait: float = BRIEF_WAIT_SEC) -> RunResult:
        """Start the run's one retry, and report it as `submit` does."""
        work = partial(self.runtime.retry, run_id, by=by)
        return await self._begin(lambda on_event: work(on_event=on_event), RETRY_KEY + run_id, wait)

    async def cancel(self, entry: RunEntry, *, by: str) -> None:
        """Returns once that is stored. A run with nothing to undo ends even if its tools are not here."""
        await self.store.offload(self.store.send, entry.run_id, cancellation(by))
        if not self.is_driving(entry.run_id):
            self._watch(entry.run_id, self.spawn(self.runtime.cancel(entry.run_id, by=by)))

    async def report(self, run: str, *, wait: float = 0) -> RunResult:
        """How the run with this id or key stands, after up to `wait` seconds of acting on what it has to do."""
        return self.with_own_notes(await self.runtime.get((await self.rest(run, wait)).run_id))

    async def rest(self, run: str, wait: float) -> RunEntry:
        """Return once the run has nothing to do, or after `wait` seconds."""
        give_up = time.monotonic() + wait
        while has_work(entry := await self.find(run)) or entry.run_id in self._driving:
            task = self.advance(entry)
            if self.stopping or time.monotonic() >= give_up or (not task and self.setback(entry.run_id)):
                break
            await (self._wait(task, give_up) if task else asyncio.sleep(_POLL_SEC))
        return entry

    def with_own_notes(self, result: RunResult) -> RunResult:
        """With no advice to resume the run, which we do, and with the reason if we cannot."""
        notes = [replace(note, hint="") if note.code in _UNREAD else note for note in result.diagnostics]
        is_open = result.status in ("running", "waiting")
        return replace(result, diagnostics=notes + (self.setback(result.run_id) if is_open else []))

    async def find(self, run: str) -> RunEntry:
        return await self.store.offload(housekeeping.find, self.store, run)

    def advance(self, entry: RunEntry) -> asyncio.Task[RunResult] | None:
        """The task that drives the run. None if that is Temporal's job, or if the last try was too recent."""
        not_before = self._setbacks.get(entry.run_id, _NO_SETBACK).not_before
        is_ours = entry.engine == "local" and entry.run_id not in self._held_elsewhere and not self.stopping
        if entry.run_id not in self._driving and is_ours and time.monotonic() >= not_before:
            self._watch(entry.run_id, self.spawn(self.runtime.resume(entry.run_id)))
        return self._driving.get(entry.run_id)

    def is_driving(self, run_id: str) -> bool:
        return run_id in self._driving

    def setback(self, run_id: str) -> list[Diagnostic]:
        """Why the last try to go on with the run failed, such as a tool that this server lacks."""
        return self._setbacks.get(run_id, _NO_SETBACK).faults

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that outlives its caller, and is cancelled when the dispatcher stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _begin(
        self, work: Callable[[OnEvent], Coroutine[Any, Any, RunResult]], key: str, wait: float
    ) -> RunResult:
        """A run's first event tells that it is stored, so that it can be promised to the client."""
        stored = asyncio.Event()
        task = self.spawn(work(lambda _: stored.set()))
        task.add_done_callback(lambda _: stored.set())
        await stored.wait()
        if not task.done():
            self._watch((await self.find(key)).run_id, task)
            await self._wait(task, time.monotonic() + wait)
        if not task.done() or task.cancelled():
            return await self.report(key)
        if isinstance(task.exception(), RunHeld):
            return replace(await self.report(key, wait=wait), reused=True)
        return task.result()

    async def _run(
        self, plans: PlanSet, params: Mapping[str, Any] | None, key: str, requester: str, on_event: OnEvent
    ) -> RunResult:
        is_held = plans.chosen.needs_review and not self.unattended
        is_new = await self.store.offload(self.store.entry_by_key, key) is None
        preview = await self.runtime.preview(plans, context=self.context, params=params) if is_held and is_new else None
        return await self.runtime.run(
            plans,
            context=self.context,
            params=params,
            key=key,
            preview=preview,
            requester=requester,
            unattended=self.unattended and is_new,
            on_event=on_event,
        )

    def _default_key(self, plans: PlanSet, params: Mapping[str, Any], again: bool) -> str:
        """By the whole plan and not its goal, so that a corrected script is a new run."""
        subject = digest(plans.to_dict()) if self._writes(plans) and not again else secrets.token_hex(16)
        return default_key(subject, context_ref(self.context), plain_json(dict(params), "params"))

    def _writes(self, plans: PlanSet) -> bool:
        called = {task.capability for task in plans.chosen.calls}
        return any(contract.side_effects for contract in self.contracts if contract.name in called)

    def _watch(self, run_id: str, task: asyncio.Task[RunResult]) -> None:
        def ended(_: object) -> None:
            if self._driving.get(run_id) is task:
                del self._driving[run_id]
            if not task.cancelled():
                self._note_outcome(run_id, task.exception())

        self._driving.setdefault(run_id, task)
        task.add_done_callback(ended)

    def _note_outcome(self, run_id: str, error: BaseException | None) -> None:
        """A run that cannot go on is tried again, ever less often. The log gets each cause once."""
        earlier = self._setbacks.pop(run_id, _NO_SETBACK)
        if isinstance(error, RunHeld):
            self._held_elsewhere.add(run_id)
            asyncio.get_running_loop().call_later(_TURN_SEC, self._held_elsewhere.discard, run_id)
        elif error is not None:
            unexpected = [Diagnostic("internal-error", f"Internal error: {type(error).__name__}.", "See the log.")]
            faults = error.diagnostics if isinstance(error, AcmError) else unexpected
            pause = min(2 * earlier.pause, _LONGEST_PAUSE_SEC)
            self._setbacks[run_id] = _Setback(faults, pause, time.monotonic() + pause)
            if faults != earlier.faults:
                log.error("%s cannot go on: %s", run_id, error, exc_info=error if faults is unexpected else None)

    async def _wait(self, task: asyncio.Task[RunResult], give_up: float) -> None:
        while not (task.done() or self.stopping) and (left := give_up - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=min(left, _TURN_SEC))


def has_work(entry: RunEntry) -> bool:
    return entry.status == "running" or (not entry.ended and entry.due is not None and entry.due <= now_ms())
