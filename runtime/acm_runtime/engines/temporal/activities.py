"""What a worker does for the workflows."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from acm_runtime.engines.temporal import files, limits, messages
from acm_runtime.engines.temporal.calling import make_call
from acm_runtime.engines.temporal.fitness import check_fitness, other_store
from acm_runtime.engines.temporal.index import SharedStore
from acm_runtime.engines.temporal.messages import Call, Introduction, Step, Stepped
from acm_runtime.engines.temporal.stepping import OpenRun
from acm_runtime.history import History
from acm_runtime.invoker import Invoker
from acm_runtime.policy import Policy
from acm_runtime.sessions import policy_of
from acm_runtime.tools import Toolbox
from acm_schemas.diagnostics import AcmError

_MOST_DIAGNOSTICS = 20


@dataclass(slots=True)
class _Slot:
    run: OpenRun | None = None
    used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Activities:
    """It keeps the runs that it has lately worked on in memory, and reads only the pages that others have added."""

    def __init__(self, name: str, store: SharedStore, toolbox: Toolbox, policy: Policy | None) -> None:
        self._name, self._store, self._toolbox, self._policy = name, store, toolbox, policy
        self._contracts = {tool_name: tool.contract for tool_name, tool in toolbox.tools.items()}
        self._policy_digest = policy.digest if policy else None
        self._invoker = Invoker(toolbox)
        self._slots: dict[str, _Slot] = {}

    def close(self) -> None:
        self._invoker.close()

    def forget_idle_runs(self) -> None:
        for run_id, slot in list(self._slots.items()):
            if time.monotonic() - slot.used > limits.IDLE_RUN_SEC and not slot.lock.locked():
                del self._slots[run_id]

    @activity.defn(name=messages.INTRODUCE)
    async def introduce(self, probe: str) -> Introduction:
        with self._serving():
            await asyncio.to_thread(self._leave_contracts, probe)
        return Introduction(self._name, str(self._store.store), self._policy_digest)

    @activity.defn(name=messages.STEP)
    async def step(self, step: Step) -> Stepped:
        with self._serving():
            while True:
                async with self._holding(step.run_id) as run:
                    stepped = await run.step(step)
                    if stepped is None or stepped.status != "running":
                        self._slots[step.run_id].run = None
                if stepped:
                    return stepped

    @activity.defn(name=messages.CALL)
    async def call(self, call: Call) -> None:
        with self._serving():
            run = self._slots.get(call.run_id, _Slot()).run
            if run is None or call.ticket not in run.calls:
                async with self._holding(call.run_id) as run:
                    if call.ticket not in run.calls:
                        await asyncio.to_thread(run.catch_up)
            if found := run.calls.get(call.ticket):
                await make_call(self._store.run(call.run_id), run.history.data, found, self._invoker, self._name)

    @asynccontextmanager
    async def _holding(self, run_id: str) -> AsyncIterator[OpenRun]:
        slot = self._slots.setdefault(run_id, _Slot())
        slot.used = time.monotonic()
        async with slot.lock:
            try:
                slot.run = slot.run or await asyncio.to_thread(self._open, run_id)
                yield slot.run
            except BaseException:
                slot.run = None
                raise
            finally:
                slot.used = time.monotonic()

    def _open(self, run_id: str) -> OpenRun:
        if not self._store.entries(run_id, None):
            raise other_store(self._name, str(self._store.store))
        return OpenRun(self._store.run(run_id), self._toolbox, self._admit)

    def _admit(self, history: History) -> Policy | None:
        check_fitness(history.spec, self._name, self._contracts, self._policy_digest)
        return policy_of(history.spec, self._policy)

    def _leave_contracts(self, probe: str) -> None:
        if (folder := self._store.probe(probe)).is_dir():
            files.overwrite(folder / "contracts.json", [contract.to_dict() for contract in self._contracts.values()])

    @contextmanager
    def _serving(self) -> Iterator[None]:
        """Beat while the work lasts, and send a refusal on in a form that reaches the caller."""
        beating = asyncio.create_task(_beat())
        try:
            with files.explaining(self._store.store):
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
