"""What a caller asks of Temporal: is a fit worker there, and carry this run on."""

import asyncio
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio import exceptions
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle

from acm_runtime.engines.temporal import files, limits, messages
from acm_runtime.engines.temporal.connection import PATIENCE, Target, connect, explaining
from acm_runtime.engines.temporal.fitness import other_store
from acm_runtime.engines.temporal.index import SharedStore
from acm_runtime.engines.temporal.messages import Introduction
from acm_runtime.observers import publish
from acm_runtime.sessions import ToolsNeeded
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Capability
from acm_schemas.events import OnEvent

_POLL_SEC = 0.1
_FRESH_SEC = 1.0


@dataclass(frozen=True, slots=True)
class LiveWorker:
    name: str
    contracts: dict[str, Capability]
    policy_digest: str | None


class Queue:
    """One task queue of one server."""

    def __init__(self, target: Target, store: SharedStore) -> None:
        self.target = target
        self._store = store
        self._client: Client | None = None
        self._seen: LiveWorker | None = None
        self._seen_at = 0.0

    async def find_worker(self) -> LiveWorker:
        """Any one worker, which must share the store. One that answered a moment ago is not asked again."""
        if self._seen is None or time.monotonic() - self._seen_at > _FRESH_SEC:
            self._seen, self._seen_at = await self._ask_for_worker(), time.monotonic()
        return self._seen

    async def carry_on(self, run_id: str, known_pages: int, on_event: OnEvent | None) -> None:
        """Start the run's workflow, or wake the one that is there, and follow it until it closes."""
        client = await self._connect()
        with _leaving(run_id), explaining(self.target):
            handle = await client.start_workflow(
                messages.RUN,
                run_id,
                id=f"acm-{run_id}",
                task_queue=self.target.queue,
                task_timeout=timedelta(seconds=limits.WORKFLOW_TASK_SEC),
                start_signal=messages.WAKE,
                rpc_timeout=PATIENCE,
            )
            closed = asyncio.ensure_future(handle.result())
            try:
                await self._follow(run_id, known_pages, on_event, closed)
                await closed
            except WorkflowFailureError as error:
                raise _cause_of(error) from None
            finally:
                closed.cancel()

    async def _follow(self, run_id: str, known: int, on_event: OnEvent | None, closed: asyncio.Future[str]) -> None:
        folder, heard, done = self._store.run(run_id), time.monotonic(), False
        while not done:
            done = bool((await asyncio.wait([closed], timeout=_POLL_SEC))[0])
            for page in await asyncio.to_thread(list, folder.pages(known)):
                publish(page.ledger, on_event)
                known, heard = known + 1, time.monotonic()
            if not done and time.monotonic() - heard > limits.SILENCE_SEC:
                await self._introduction(await self._connect(), secrets.token_hex(8))
                heard = time.monotonic()

    async def _ask_for_worker(self) -> LiveWorker:
        client = await self._connect()
        async with self._probe() as folder:
            introduction = await self._introduction(client, folder.name)
            stated = await asyncio.to_thread(files.read, folder / "contracts.json")
        if stated is None:
            raise other_store(introduction.worker, introduction.store)
        contracts = {entry["name"]: Capability.model_validate(entry) for entry in stated}
        return LiveWorker(introduction.worker, contracts, introduction.policy_digest)

    async def _introduction(self, client: Client, probe: str) -> Introduction:
        limit = timedelta(seconds=limits.WORKER_PATIENCE_SEC)
        with explaining(self.target):
            try:
                handle: WorkflowHandle[Any, Introduction] = await client.start_workflow(
                    messages.PROBE,
                    probe,
                    id=f"acm-probe-{probe}",
                    task_queue=self.target.queue,
                    result_type=Introduction,
                    execution_timeout=limit,
                    task_timeout=limit / 2,  # Time for another worker, should a dying one take it.
                    rpc_timeout=PATIENCE,
                )
                with suppress(TimeoutError):
                    return await asyncio.wait_for(handle.result(), (limit + PATIENCE).total_seconds())
            except WorkflowFailureError as error:
                if not isinstance(error.cause, exceptions.TimeoutError):
                    raise _cause_of(error) from None
        target = self.target
        message = f"No worker serves the queue {target.queue!r} of namespace {target.namespace!r} at {target.address}."
        hint = f"Start one: acm worker --tools FILE --address {target.address} --namespace {target.namespace}"
        raise ToolsNeeded.of("no-worker", message, f"{hint} --queue {target.queue} --store {self._store.store}")

    @asynccontextmanager
    async def _probe(self) -> AsyncIterator[Path]:
        folder = self._store.probe(secrets.token_hex(8))
        await asyncio.to_thread(self._store.prepare)
        await asyncio.to_thread(folder.mkdir)
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _connect(self) -> Client:
        self._client = self._client or await connect(self.target)
        return self._client


@contextmanager
def _leaving(run_id: str) -> Iterator[None]:
    try:
        yield
    except AcmError as error:
        hint = "Once the cause is gone, resume it."
        note = Diagnostic("run-not-ended", f"Run {run_id} has not ended.", hint, severity="info")
        raise type(error)([*error.diagnostics, note]) from None


def _cause_of(failure: WorkflowFailureError) -> AcmError:
    cause = failure.cause
    while cause.__cause__:
        cause = cause.__cause__
    if isinstance(cause, exceptions.ApplicationError) and cause.type == messages.REFUSAL:
        return ToolsNeeded(Diagnostic(**fields) for fields in cause.details[0])
    message = f"Temporal closed the workflow: {type(cause).__name__}: {cause}"
    return AcmError.of("workflow-closed", message, "Its history, and the workers' logs, say more.")
