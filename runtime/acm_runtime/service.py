"""`Runtime`: starting, steering and reading runs, on any engine."""

import asyncio
import builtins
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, Self

from acm_runtime import decisions
from acm_runtime.admission import DEFAULT_CONCURRENCY, Admitted, PlanSource, Request, admit
from acm_runtime.audit.destinations import check_destination
from acm_runtime.engines.base import Engine, Letter, RunEntry, RunHeld, now_ms
from acm_runtime.engines.choice import open_engine
from acm_runtime.history import History
from acm_runtime.ledger import timestamp
from acm_runtime.policy import PolicySource, as_policy
from acm_runtime.replanning import Replan, copy_values, inherit
from acm_runtime.reporting import record_of, result_of
from acm_runtime.results import RunRecord, RunResult, RunSummary
from acm_runtime.sessions import Caller, ToolsNeeded
from acm_runtime.tools import Toolbox, ToolSource, open_tools
from acm_schemas.canonical import is_plain
from acm_schemas.diagnostics import AcmError, UsageError, near_matches
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_context, as_plan_set
from acm_schemas.reading.scripts import compile_file, is_script

Location = str | os.PathLike[str]

_CANCEL_PATIENCE_SEC = 30


class Runtime:
    """Serves any number of runs at once. Use it with `async with` to keep tool servers open between them."""

    def __init__(
        self,
        *,
        tools: ToolSource = (),
        store: Location | None = ".acm",
        policy: PolicySource | None = None,
        sign: Location | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        engine: str = "local",
        address: str | None = None,
        namespace: str | None = None,
        queue: str | None = None,
        on_event: OnEvent | None = None,
    ) -> None:
        if type(concurrency) is not int or concurrency < 1:
            raise UsageError.of("bad-option", f"concurrency is a whole number from 1 up, not {concurrency!r}.")
        folder = None if store is None else Path(store).expanduser().absolute()
        self._engine: Engine = open_engine(engine, folder, address, namespace, queue)
        self._where = f"the store {folder}" if folder else "this runtime's memory"
        self._tools, self._concurrency, self._on_event = tools, concurrency, on_event
        self._policy = None if policy is None else as_policy(policy)
        self._sign = None if sign is None else str(Path(sign).absolute())
        self._open_toolbox: Toolbox | None = None
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._open_toolbox = await self._exits.enter_async_context(open_tools(self._tools))
        self._exits.push_async_callback(self._engine.close)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open_toolbox = None
        await self._exits.aclose()

    async def run(
        self,
        plans: PlanSource,
        *,
        context: ContextSource = None,
        params: Mapping[str, Any] | None = None,
        plan: str | None = None,
        key: str | None = None,
        again: bool = False,
        failover: bool = False,
        expect_digest: str | None = None,
        bundle: Location | None = None,
        follows: Replan | None = None,
        on_event: OnEvent | None = None,
    ) -> RunResult:
        """Run until the plan ends or waits for a person. A run that is refused raises AcmError and calls no tool."""
        if key is not None and (again or not _is_name(key)):
            raise UsageError.of("bad-option", "A key is non-empty text, and excludes `again`.", "Give a new key.")
        plan_set = None if is_script(plans) else as_plan_set(plans)
        known = None if context is None else as_context(context)
        async with self._caller(on_event) as caller:
            if plan_set is None:
                contracts = [tool.contract for tool in caller.toolbox.tools.values()]
                plan_set = compile_file(str(plans), contracts or None, known)[0]
            request = Request(
                plans=plan_set,
                context=known,
                params=params or {},
                plan_id=plan,
                failover=failover,
                expect_digest=expect_digest,
                policy=self._policy,
                concurrency=self._concurrency,
                engine=self._engine.name,
            )
            admitted = await self._admit(request, caller.toolbox, follows)
            fresh = History(admitted.data)
            entry = await self._register(admitted, fresh, key or admitted.default_key, again, bundle)
            reused = entry.run_id != fresh.run_id
            result = await self._drive(entry, caller, bundle, None if reused else fresh)
        return replace(result, reused=reused, diagnostics=result.diagnostics + admitted.warnings)

    async def resume(
        self, run_id: str, *, bundle: Location | None = None, on_event: OnEvent | None = None
    ) -> RunResult:
        """Go on from where the run stopped, acting on the decisions recorded since. An ended run is only reported."""
        entry = await self._entry(run_id)
        async with self._caller(on_event) as caller:
            return await self._drive(entry, caller, bundle)

    async def get(self, run_id: str) -> RunResult:
        return (await self._report(await self._entry(run_id)))[1]

    async def record(self, run_id: str) -> RunRecord:
        """The result with the run's plans, context and ledger."""
        return record_of(*await self._report(await self._entry(run_id)))

    async def list(self) -> builtins.list[RunSummary]:
        """Every run, oldest first."""
        return [
            RunSummary(e.run_id, e.plan_id, e.status, e.key, e.intent, e.engine, timestamp(e.started))
            for e in await self._engine.entries()
        ]

    async def approve(self, run_id: str, task: str, *, by: str | None = None, reason: str | None = None) -> RunResult:
        """Record an approval of the task's exact input. `resume` acts on it."""
        entry, history = await self._load(run_id)
        return await self._send(entry, task, decisions.review(history, task, True, by, reason))

    async def reject(self, run_id: str, task: str, *, by: str | None = None, reason: str | None = None) -> RunResult:
        entry, history = await self._load(run_id)
        return await self._send(entry, task, decisions.review(history, task, False, by, reason))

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
    ) -> RunResult:
        """Say what became of an unknown call: it gave `output`, or it never happened, and `failed` or may `retry`."""
        if (output is not ...) + bool(failed) + bool(retry) != 1:
            raise UsageError.of("bad-option", "Settle takes exactly one of output, failed and retry.")
        outcome: Literal["done", "failed", "retry"] = "failed" if failed else "retry" if retry else "done"
        entry, history = await self._load(run_id)
        return await self._send(entry, task, decisions.settlement(history, task, outcome, output, by, reason))

    async def cancel(self, run_id: str, *, by: str | None = None, on_event: OnEvent | None = None) -> RunResult:
        """Stop the run and undo its writes. Where that needs tools that are not here, the next `resume` does it."""
        entry, history = await self._load(run_id)
        if history.state.ended and history.state.status != "cancelled":
            message = f"Run {run_id} has already ended, as {history.state.status}."
            raise AcmError.of("run-ended", message, "Only a run that is running or waiting can be cancelled.")
        await self._engine.send(entry, decisions.cancellation(by))
        give_up = time.monotonic() + _CANCEL_PATIENCE_SEC
        async with self._caller(on_event) as caller:
            while time.monotonic() < give_up:
                try:
                    return await self._drive(entry, replace(caller, only_cancelling=True), None)
                except RunHeld:  # The holder finds the letter.
                    await asyncio.sleep(0.1)
                except ToolsNeeded:
                    break
        return await self.get(run_id)

    async def purge(self, run_id: str | None = None, *, older_than: timedelta | None = None) -> builtins.list[str]:
        """Remove the sensitive values of one ended run, or of all that began so long ago. Returns their ids."""
        if run_id is not None and older_than is None:
            entries = [await self._entry(run_id)]
            if not entries[0].ended:
                message = f"Run {run_id} has not ended, and still needs its values."
                raise AcmError.of("run-not-ended", message, "Resume it to its end, or cancel it.")
        elif run_id is None and isinstance(older_than, timedelta):
            latest = now_ms() - older_than.total_seconds() * 1000
            entries = [entry for entry in await self._engine.entries() if entry.ended and entry.started <= latest]
        else:
            raise UsageError.of("bad-option", "Purge takes either a run's id, or an age as a timedelta.")
        for entry in entries:
            await self._engine.purge(entry)
        return [entry.run_id for entry in entries]

    @asynccontextmanager
    async def _caller(self, on_event: OnEvent | None) -> AsyncIterator[Caller]:
        async with (
            open_tools(self._tools) if self._open_toolbox is None else nullcontext(self._open_toolbox) as toolbox
        ):
            yield Caller(toolbox, self._policy, on_event or self._on_event, self._engine.calls_tools_here)

    async def _admit(self, request: Request, toolbox: Toolbox, follows: Replan | None) -> Admitted:
        offered = {name: tool.contract for name, tool in toolbox.tools.items()}
        if not offered and not self._engine.calls_tools_here:
            offered = dict(await self._engine.contracts())
        if follows is None:
            return admit(request, offered)
        _, earlier = await self._load(follows.run_id)
        request = inherit(request, follows, earlier)
        admitted = admit(request, offered)
        copy_values(request.earlier_writes, earlier.data.values, admitted.data.values)
        return admitted

    async def _register(
        self, admitted: Admitted, fresh: History, key: str | None, again: bool, bundle: Location | None
    ) -> RunEntry:
        known = [] if key is None or again else await self._engine.entries(key=key)
        if not known:
            folder, shown = self._engine.bundle_folder(), admitted.data.shown_spec
            entry = RunEntry(
                run_id=fresh.run_id,
                key=key,
                fingerprint=admitted.fingerprint,
                plan_id=shown.plan_id,
                intent=shown.plans.get("goal", {}).get("intent", ""),
                started=now_ms(),
                bundle=str(folder / fresh.run_id) if folder else None,
            )
            known = [await self._engine.register(self._aimed(entry, bundle), fresh, admitted.salt, again=again)]
        if known[0].fingerprint != admitted.fingerprint:
            message = f"Run {known[0].run_id} ({known[0].status}) has this key, with another plan or other inputs."
            raise AcmError.of("run-exists", message, "Resume that run, or start a new one with --again or a new --key.")
        return known[0]

    def _aimed(self, entry: RunEntry, bundle: Location | None) -> RunEntry:
        """The entry with this caller's bundle path and key, both tried now so that neither fails after the writes."""
        path = entry.bundle if bundle is None else str(Path(bundle).absolute())
        aimed = replace(entry, bundle=path, sign=self._sign or entry.sign)
        if aimed != entry or not entry.ended:
            check_destination(aimed.bundle if bundle else None, aimed.sign, entry.run_id)
        return aimed

    async def _drive(
        self, entry: RunEntry, caller: Caller, bundle: Location | None, fresh: History | None = None
    ) -> RunResult:
        aimed = self._aimed(entry, bundle)
        has_bundle = not entry.bundle_due and (entry.bundle is None or Path(entry.bundle).exists())
        if entry.ended and aimed == entry and has_bundle:
            return (await self._report(entry))[1]
        return await caller.drive(self._engine, aimed, fresh)

    async def _report(self, entry: RunEntry) -> tuple[History, RunResult]:
        history, letters = await self._engine.load(entry)
        written = Path(entry.bundle) if entry.bundle and Path(entry.bundle).exists() else None
        result = result_of(history, written)
        return history, replace(result, diagnostics=result.diagnostics + decisions.describe_unread(history, letters))

    async def _entry(self, run_id: str) -> RunEntry:
        if not _is_name(run_id):
            raise UsageError.of("unknown-run", "A run is named by its id or its key, as text.", "Give result.run_id.")
        if found := await self._engine.entries(run_id=run_id) or await self._engine.entries(key=run_id):
            return found[0]
        names = (name for entry in await self._engine.entries() for name in (entry.run_id, entry.key))
        hint = near_matches(run_id, (name for name in names if name and not name.startswith("sha256-")))
        raise UsageError.of("unknown-run", f"There is no run {run_id!r} in {self._where}.", hint or "Check --store.")

    async def _load(self, run_id: str) -> tuple[RunEntry, History]:
        entry = await self._entry(run_id)
        return entry, (await self._engine.load(entry))[0]

    async def _send(self, entry: RunEntry, task: str, letter: Letter) -> RunResult:
        if not await self._engine.send(entry, letter):
            message = f"Someone has already decided on {task} in run {entry.run_id}."
            raise AcmError.of("already-decided", message, "The first decision stands. Resume the run, or cancel it.")
        return (await self._report(entry))[1]


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value) and is_plain(str.__str__(value))
