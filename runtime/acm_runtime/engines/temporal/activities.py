"""What a worker does for the workflows."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from acm_runtime.engines.base import policy_of
from acm_runtime.engines.invoker import Invoker
from acm_runtime.engines.temporal import limits, messages
from acm_runtime.engines.temporal.advancing import OpenRun
from acm_runtime.engines.temporal.calling import make_call
from acm_runtime.engines.temporal.fitness import check_fitness, other_store
from acm_runtime.engines.temporal.messages import Advanced, AdvanceRequest, CallTicket, Introduction
from acm_runtime.journal.history import History
from acm_runtime.policy import Policy
from acm_runtime.stores import StaleCommit, Store, StoreUnavailable
from acm_runtime.stores.offloading import off_loop
from acm_runtime.stores.processes import Process
from acm_runtime.stores.records import CANCEL
from acm_runtime.tools import Toolbox
from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import AcmError

_MOST_DIAGNOSTICS = 20
_OUTAGE_PAUSE_MS = 1000


@dataclass(slots=True)
class _Slot:
    run: OpenRun | None = None
    used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def forget(self) -> None:
        if self.run:
            self.run.history.data.close_sandboxes()
            self.run.permits.close()
        self.run = None


class Activities:
    """It keeps the runs that it has lately worked on in memory, and reads only the commits that others have added."""

    def __init__(self, process: Process, store: Store, toolbox: Toolbox, policy: Policy | None) -> None:
        self._process, self._name = process, str(process)
        self._store, self._toolbox, self._policy = store, toolbox, policy
        self._contracts = {tool_name: tool.contract for tool_name, tool in toolbox.tools.items()}
        self._contracts_note = ""
        self._policy_digest = policy.digest if policy else None
        self._invoker = Invoker(toolbox)
        self._slots: dict[str, _Slot] = {}
        self._calls: set[asyncio.Task[None]] = set()

    async def leave_contracts(self) -> None:
        """In the store, for callers: they may be too large for Temporal, and are not its to see."""
        stated = json.dumps([contract.to_dict() for contract in self._contracts.values()])
        self._contracts_note = f"contracts/{digest_bytes(stated.encode())}"
        await self._store.offload(self._store.keep_note, self._contracts_note, stated)

    def cut_calls_off(self) -> None:
        for call in self._calls:
            call.cancel()

    def close(self) -> None:
        self.cut_calls_off()
        self._invoker.close()
        for slot in self._slots.values():
            slot.forget()

    def forget_idle_runs(self) -> None:
        for run_id, slot in list(self._slots.items()):
            if time.monotonic() - slot.used > limits.IDLE_RUN_SEC and not slot.lock.locked():
                self._slots.pop(run_id).forget()

    @activity.defn(name=messages.INTRODUCE)
    async def introduce(self, probe: str) -> Introduction:
        where, process = self._store.database.where, self._process.to_text()
        return Introduction(self._name, where, self._policy_digest, process, self._contracts_note)

    @activity.defn(name=messages.ADVANCE)
    async def advance(self, request: AdvanceRequest) -> Advanced:
        """A store that is down only delays the run, however long that lasts."""
        with self._serving(), suppress(StoreUnavailable):
            while True:
                with suppress(StaleCommit):
                    async with self._holding(request.run_id) as run:
                        advanced = await run.advance(request)
                        if advanced.status != "running":
                            self._slots[request.run_id].forget()
                        return advanced
        return Advanced("running", again_in_ms=_OUTAGE_PAUSE_MS)

    @activity.defn(name=messages.CALL)
    async def call(self, call: CallTicket) -> None:
        with self._serving(), suppress(StoreUnavailable):
            run = self._slots.get(call.run_id, _Slot()).run
            if run is None or call.ticket not in run.calls:
                async with self._holding(call.run_id) as run:
                    if call.ticket not in run.calls:
                        await off_loop(run.catch_up)
            if found := run.calls.get(call.ticket):
                await self._see_through(make_call(self._store, run.history.data, found, self._invoker, run.permits))

    async def _see_through(self, work: Coroutine[None, None, None]) -> None:
        """Temporal cancels an activity that it has lost sight of, as in an outage. The call is none the worse."""
        call = asyncio.create_task(work)
        self._calls.add(call)
        while not call.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([call])
        self._calls.discard(call)
        call.result()

    @asynccontextmanager
    async def _holding(self, run_id: str) -> AsyncIterator[OpenRun]:
        slot = self._slots.setdefault(run_id, _Slot())
        slot.used = time.monotonic()
        async with slot.lock:
            try:
                slot.run = slot.run or await off_loop(self._open, run_id)
                yield slot.run
            except BaseException:
                slot.forget()
                raise
            finally:
                slot.used = time.monotonic()

    def _open(self, run_id: str) -> OpenRun:
        if not self._store.entry(run_id):
            raise other_store(self._name, self._store.database.where)
        return OpenRun(self._store, run_id, self._toolbox, self._admit)

    def _admit(self, history: History) -> Policy | None:
        cancelling = self._store.has_signal(history.run_id, CANCEL)
        check_fitness(history, self._name, self._contracts, self._policy_digest, cancelling=cancelling)
        return policy_of(history.spec, self._policy)

    @contextmanager
    def _serving(self) -> Iterator[None]:
        """Beat while the work lasts, and send a refusal on in a form that reaches the caller."""
        beating = asyncio.create_task(_beat())
        try:
            yield
        except AcmError as error:
            found = error.diagnostics[:_MOST_DIAGNOSTICS]
            details = [diagnostic.to_dict() for diagnostic in found]
            logging.getLogger("acm_runtime").warning("%s", found[0])
            quiet = ApplicationErrorCategory.BENIGN  # Otherwise the SDK logs it too, with a traceback.
            raise ApplicationError(str(found[0]), details, type=messages.REFUSAL, category=quiet) from None
        finally:
            beating.cancel()


async def _beat() -> None:
    while not activity.info().is_local:
        await asyncio.sleep(limits.HEARTBEAT_SEC)
        activity.heartbeat()
