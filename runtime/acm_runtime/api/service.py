"""`Runtime`: starting, steering and reading runs, on any engine."""

import asyncio
import builtins
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from acm_runtime import decisions
from acm_runtime.api.admission import DEFAULT_CONCURRENCY, Admitted, PlanSource, Request, admit
from acm_runtime.api.checked import CheckedPlans
from acm_runtime.api.inheriting import copy_values, inherit
from acm_runtime.api.retrying import ended_history, retry_request
from acm_runtime.api.runs import Runs
from acm_runtime.api.sessions import Caller
from acm_runtime.audit.destinations import bundle_path
from acm_runtime.audit.exports import export_bundle
from acm_runtime.audit.previews import PreviewSource, as_preview
from acm_runtime.engines.base import Engine, ToolsNeeded
from acm_runtime.engines.choice import Engines
from acm_runtime.journal.reporting import record_of
from acm_runtime.policy import PolicySource, as_policy
from acm_runtime.replanning import Replan
from acm_runtime.results import RunRecord, RunResult, RunSummary
from acm_runtime.spec import PREVIEW, RETRY_KEY
from acm_runtime.stores import Location as Location
from acm_runtime.stores import RunEntry, RunFilter, RunHeld, housekeeping, now_ms
from acm_runtime.stores.housekeeping import is_name, time_ago
from acm_runtime.stores.offloading import off_loop
from acm_runtime.tools import Toolbox, ToolSource, open_tools
from acm_runtime.tools.model import ModelSource, model_tool, with_model
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.documents import Capability
from acm_schemas.documents.previews import Preview
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_context
from acm_schemas.reading.scripts import is_script

_CANCEL_PATIENCE_SEC = 30
_DUE_AT_ONCE = 32


class Runtime(decisions.Recording):
    """Serves any number of runs at once. Use it with `async with` to keep tool servers open between them."""

    def __init__(
        self,
        *,
        tools: ToolSource = (),
        store: Location | None = ".acm",
        policy: PolicySource | None = None,
        model: ModelSource | None = None,
        sign: Location | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        engine: str = "local",
        address: str | None = None,
        namespace: str | None = None,
        queue: str | None = None,
        on_event: OnEvent | None = None,
        bundles: Literal["folder", "zip"] = "folder",
    ) -> None:
        if type(concurrency) is not int or concurrency < 1:
            raise UsageError.of("bad-option", f"concurrency is a whole number from 1 up, not {concurrency!r}.")
        if bundles not in ("folder", "zip"):
            raise UsageError.of("bad-option", f"bundles is 'folder' or 'zip', not {bundles!r}.")
        self._engines = Engines(engine, store, address, namespace, queue)
        self._store, self._engine = self._engines.store, self._engines.chosen
        self._tools, self._concurrency, self._on_event = tools, concurrency, on_event
        self._policy = None if policy is None else as_policy(policy)
        self._model = model_tool(model)
        self._sign = None if sign is None else str(Path(sign).absolute())
        self._runs = Runs(self._engines, self._sign, zipped=bundles == "zip")
        self._open_toolbox: Toolbox | None = None
        self._exits = AsyncExitStack()
        self._checked = CheckedPlans()

    async def __aenter__(self) -> Self:
        self._open_toolbox = await self._exits.enter_async_context(open_tools(self._tools))
        self._exits.push_async_callback(self._engines.close)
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
        approved: PreviewSource | None = None,
        by: str | None = None,
        role: str | None = None,
        roles: Collection[str] | None = None,
        requester: str | None = None,
        preview: PreviewSource | None = None,
        unattended: bool = False,
        bundle: Location | None = None,
        follows: Replan | None = None,
        on_event: OnEvent | None = None,
    ) -> RunResult:
        """Run until the plan ends or waits for a person. A run that is refused raises AcmError and calls no tool.

        With the preview that `by` has `approved`, only its writes go ahead unasked. With a `preview` that nobody has
        approved yet, the run first waits for that. `unattended` lets a plan that needs review go ahead without.
        The `requester` can give no approval that names a role. By default it is the login name, or `by` where nothing
        is `approved`.
        """
        if key is not None and (again or not is_name(key)):
            raise UsageError.of("bad-option", "A key is non-empty text, and excludes `again`.", "Give a new key.")
        if approved is not None and preview is not None:
            raise UsageError.of("bad-option", "A preview is either `approved`, or a `preview` still to be approved.")
        if approved is None and (role is not None or roles is not None):
            raise UsageError.of("bad-option", "A role is that of whoever approved a preview, and none is `approved`.")
        async with self._caller(on_event) as caller:
            read = await self._reader(
                plans,
                context,
                params,
                plan,
                caller.toolbox,
                engine=self._engine.name,
                failover=failover,
                expect_digest=expect_digest,
                preview=preview if approved is None else approved,
                approver=None if approved is None else decisions.approver(by, role, roles),
                requester=decisions.who(requester or (by if approved is None else None) or self._login),
                unattended=unattended,
            )
            admitted = await self._admit(read, caller.toolbox, follows)
            key = key or admitted.default_key
            result = await self._runs.start(admitted, key, again, caller, bundle)
            if result.reused and (approved is not None or unattended) and _waits_before_any_write(result, admitted):
                result = await self._supersede(result, admitted, key, caller, bundle)
        result.diagnostics.extend(admitted.warnings)
        return result

    async def preview(
        self,
        plans: PlanSource,
        *,
        context: ContextSource = None,
        params: Mapping[str, Any] | None = None,
        plan: str | None = None,
    ) -> Preview:
        """Make the plan's reads and no write, and list the writes that a run would make. Nothing is stored."""
        from acm_runtime.previewing.walk import make_preview

        async with self._caller(None) as caller:
            read = await self._reader(plans, context, params, plan, caller.toolbox, engine=PREVIEW, unattended=True)
            offered = {name: tool.contract for name, tool in caller.toolbox.tools.items()}
            admitted = await off_loop(lambda: admit(read(), offered))
            return await make_preview(admitted.data, admitted.salt, caller.toolbox, self._policy)

    async def resume(
        self, run_id: str, *, bundle: Location | None = None, on_event: OnEvent | None = None
    ) -> RunResult:
        """Go on from where the run stopped, acting on the decisions recorded since. An ended run is only reported."""
        entry = await self._runs.entry(run_id)
        async with self._caller(on_event) as caller:
            return await self._runs.drive(entry, caller, bundle)

    async def retry(
        self, run_id: str, *, by: str | None = None, bundle: Location | None = None, on_event: OnEvent | None = None
    ) -> RunResult:
        """Run what failed or never ran in an ended run, as a linked run that repeats no write that stands.

        A run has one retry, whose key is `retry:RUN`. Asked again, this goes on with that one, or reports it.
        """
        entry = await self._runs.entry(run_id)
        key = RETRY_KEY + entry.run_id
        async with self._caller(on_event) as caller:
            if known := await self._store.offload(self._store.entry_by_key, key):
                return replace(await self._runs.drive(known, caller, bundle), reused=True)
            earlier, salt = await off_loop(ended_history, self._store, decisions.unless_removed(entry))
            request = await off_loop(retry_request, earlier, salt, self._policy, decisions.who(by))
            engine = self._engines.to_drive(entry)
            request = replace(request, concurrency=self._concurrency, engine=engine.name)
            admitted = await off_loop(admit, request, await _offered(caller.toolbox, engine, entry))
            await off_loop(copy_values, admitted.data.program.inherited, earlier.data.values, admitted.data.values)
            return await self._runs.start(admitted, key, False, caller, bundle, beside=entry)

    async def resume_due(self, *, on_event: OnEvent | None = None) -> builtins.list[RunResult]:
        """Resume each run whose timer or deadline has come, or that has a decision or an event to act on.

        A run that another process is driving is left to it. One that cannot go on with these tools is returned with
        only its status, and the reasons as its diagnostics.
        """
        due = await self._store.offload(self._store.entries, RunFilter(due_by=now_ms()))
        places = asyncio.Semaphore(_DUE_AT_ONCE)

        async def resume(entry: RunEntry, caller: Caller) -> RunResult | None:
            async with places:
                try:
                    return await self._runs.drive(entry, caller, None)
                except RunHeld:
                    return None
                except AcmError as error:
                    return RunResult(entry.run_id, entry.plan_id, entry.status, {}, diagnostics=error.diagnostics)

        if not due:
            return []
        async with self._caller(on_event) as caller:
            return [result for result in await asyncio.gather(*(resume(entry, caller) for entry in due)) if result]

    async def get(self, run_id: str) -> RunResult:
        return await self._runs.result(await self._runs.entry(run_id))

    async def record(self, run_id: str) -> RunRecord:
        """The result with the run's plans, context and ledger."""
        entry, history = await self._runs.load(run_id)
        return await off_loop(record_of, history, await self._runs.result(entry, history))

    async def list(
        self,
        *,
        status: str | Collection[str] | None = None,
        key: str | None = None,
        older_than: timedelta | None = None,
        newer_than: timedelta | None = None,
        due: bool = False,
        newest_first: bool = False,
        after: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[RunSummary]:
        """The runs that match, oldest first. `key` may end in `*`. `after` is the last run's id of the page before."""
        wanted = replace(
            housekeeping.run_filter(status, key, after, limit),
            started_by=time_ago(older_than, "older_than"),
            started_from=time_ago(newer_than, "newer_than"),
            due_by=now_ms() if due else None,
            newest_first=newest_first,
        )
        return await off_loop(lambda: [entry.summary() for entry in self._store.entries(wanted)])

    async def export(self, run_id: str, bundle: Location | None = None) -> Path:
        """Write the run's bundle as it stands to a folder or a .zip file: by default `RUN.zip`, here."""
        entry = decisions.unless_removed(await self._runs.entry(run_id))
        path = bundle_path(f"{entry.run_id}.zip" if bundle is None else bundle)
        await off_loop(export_bundle, self._store, entry, path, self._sign)
        return path

    async def cancel(self, run_id: str, *, by: str | None = None, on_event: OnEvent | None = None) -> RunResult:
        """Stop the run and undo its writes. Where that needs tools that are not here, the next `resume` does it."""
        entry, history = await self._runs.load(run_id)
        if history.state.ended and history.state.status != "cancelled":
            message = f"Run {run_id} has already ended, as {history.state.status}."
            raise AcmError.of("run-ended", message, "Only a run that is running or waiting can be cancelled.")
        await self._store.offload(self._store.send, entry.run_id, decisions.cancellation(by))
        give_up = time.monotonic() + _CANCEL_PATIENCE_SEC
        async with self._caller(on_event) as caller:
            while time.monotonic() < give_up:
                try:
                    return await self._runs.drive(entry, caller, None)
                except RunHeld:  # The holder finds the signal.
                    await asyncio.sleep(0.1)
                except ToolsNeeded:
                    break
        return await self.get(run_id)

    async def purge(self, run_id: str | None = None, *, older_than: timedelta | None = None) -> builtins.list[str]:
        """Remove the sensitive values of one ended run, or of all that began so long ago. Returns their ids."""
        if run_id is not None and older_than is None:
            entries = [await self._runs.entry(run_id)]
            if not entries[0].ended:
                message = f"Run {run_id} has not ended, and still needs its values."
                raise AcmError.of("run-not-ended", message, "Resume it to its end, or cancel it.")
        elif run_id is None and isinstance(older_than, timedelta):
            wanted = RunFilter(started_by=time_ago(older_than, "older_than"))
            entries = await off_loop(housekeeping.ended_runs, self._store, wanted)
        else:
            raise UsageError.of("bad-option", "Purge takes either a run's id, or an age as a timedelta.")
        return await off_loop(housekeeping.purge, self._store, [entry.run_id for entry in entries])

    async def gc(self, *, older_than: timedelta) -> builtins.list[str]:
        """Remove the runs that ended so long ago, and return their ids. Their keys still prevent a second run."""
        if older_than is None:
            raise UsageError.of("bad-option", "older_than is a timedelta, not None.")
        wanted = RunFilter(updated_by=time_ago(older_than, "older_than"))
        return await off_loop(lambda: housekeeping.remove(self._store, housekeeping.ended_runs(self._store, wanted)))

    async def workers_contracts(self) -> builtins.list[Capability]:
        """Those of the tools on Temporal's workers, against which a caller with none compiles a script."""
        offered = await self._engine.contracts()
        return [contract for name, contract in offered.items() if name not in BUILTIN_CALLS]

    @cached_property
    def _login(self) -> str:
        return decisions.who(None)

    @asynccontextmanager
    async def _caller(self, on_event: OnEvent | None) -> AsyncIterator[Caller]:
        async with (
            open_tools(self._tools) if self._open_toolbox is None else nullcontext(self._open_toolbox) as toolbox
        ):
            yield Caller(
                with_model(toolbox, self._model),
                self._policy,
                on_event or self._on_event,
                self._engine.calls_tools_here,
            )

    async def _reader(
        self,
        plans: PlanSource,
        context: ContextSource,
        params: Mapping[str, Any] | None,
        plan: str | None,
        toolbox: Toolbox,
        preview: PreviewSource | None = None,
        **options: Any,
    ) -> Callable[[], Request]:
        """What reads a request's documents. It blocks, so it goes to a thread together with the admission."""
        contracts = [tool.contract for tool in toolbox.tools.values() if tool is not self._model]
        if not contracts and options["engine"] != PREVIEW and is_script(plans):
            contracts = await self.workers_contracts()

        def read() -> Request:
            known = None if context is None else as_context(context)
            return Request(
                preview=None if preview is None else as_preview(preview),
                plans=self._checked.read(plans, contracts, known),
                context=known,
                params=params or {},
                plan_id=plan,
                policy=self._policy,
                concurrency=self._concurrency,
                checked=self._checked,
                **options,
            )

        return read

    async def _supersede(
        self, waiting: RunResult, admitted: Admitted, key: str | None, caller: Caller, bundle: Location | None
    ) -> RunResult:
        """The key's run waits for what this caller brings, and has changed nothing. The new run takes its place."""
        entry, history = await self._runs.load(waiting.run_id)
        spec, wanted = history.spec, admitted.data.program.spec
        if spec.approver or (not wanted.approver and (spec.unattended or not history.data.program.shows_writes)):
            return waiting
        cancelled = await self.cancel(entry.run_id, by=wanted.approver["by"] if wanted.approver else None)
        if cancelled.status != "cancelled" or _has_begun_a_write(cancelled, admitted):
            return replace(cancelled, reused=True)
        return await self._runs.start(admitted, key, False, caller, bundle, replaces=entry.run_id)

    async def _admit(self, read: Callable[[], Request], toolbox: Toolbox, follows: Replan | None) -> Admitted:
        offered = await _offered(toolbox, self._engine)
        if follows is None:
            return await off_loop(lambda: admit(read(), offered))
        _, earlier = await self._runs.load(follows.run_id)
        request = inherit(await off_loop(read), follows, earlier)
        admitted = await off_loop(admit, request, offered)
        copy_values(request.earlier_writes, earlier.data.values, admitted.data.values)
        return admitted


async def _offered(toolbox: Toolbox, engine: Engine, beside: RunEntry | None = None) -> Mapping[str, Capability]:
    offered = {name: tool.contract for name, tool in toolbox.tools.items()}
    return offered if offered or engine.calls_tools_here else await engine.contracts(beside)


def _waits_before_any_write(result: RunResult, admitted: Admitted) -> bool:
    reasons = {wait.reason for wait in result.waiting}
    return result.status == "waiting" and reasons == {"approval"} and not _has_begun_a_write(result, admitted)


def _has_begun_a_write(result: RunResult, admitted: Admitted) -> bool:
    contracts = admitted.data.program.contracts
    begun = (task.capability for task in result.tasks.values() if task.attempts)
    return any(name in contracts and contracts[name].side_effects for name in begun)
