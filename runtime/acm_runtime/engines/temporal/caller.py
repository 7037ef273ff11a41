"""What a caller asks of Temporal: is a fit worker there, and carry this run on."""

import asyncio
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import exceptions
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle

from acm_runtime.engines.base import ToolsNeeded
from acm_runtime.engines.temporal import limits, messages
from acm_runtime.engines.temporal.connection import PATIENCE, Target, connect, explaining, wake
from acm_runtime.engines.temporal.fitness import other_store
from acm_runtime.engines.temporal.messages import Introduction
from acm_runtime.journal.observers import publish
from acm_runtime.stores import RunEntry, Store, now_ms
from acm_runtime.stores.processes import Process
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

    def __init__(self, target: Target, store: Store) -> None:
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

    async def wake(self, run_id: str) -> None:
        await wake(await self._connect(), self.target, run_id)

    async def carry_on(self, run_id: str, known: int, on_event: OnEvent | None, *, moved: bool = False) -> None:
        """Wake the run, and follow its commits after the `known` ones until it ends or waits."""
        client = await self._connect()
        with _leaving(run_id), explaining(self.target):
            closed = asyncio.ensure_future((await wake(client, self.target, run_id, afresh=moved)).result())
            try:
                if not await self._follow(run_id, known, on_event, closed):
                    await closed
            except WorkflowFailureError as error:
                raise _cause_of(error) from None
            finally:
                if not closed.cancel():
                    closed.exception()

    async def _follow(self, run_id: str, known: int, on_event: OnEvent | None, closed: asyncio.Future[str]) -> bool:
        """True once the run rests, and False if its workflow closed first. One that waits for a timer stays open."""
        store, heard = self._store, time.monotonic()
        while True:
            is_closed = bool((await asyncio.wait([closed], timeout=_POLL_SEC))[0])
            rests = _rests(await store.offload(store.entry, run_id))
            for commit in await store.offload(store.commits, run_id, known):
                publish(commit.ledger, on_event)
                known, heard = known + 1, time.monotonic()
            if rests or is_closed:
                return rests
            if time.monotonic() - heard > limits.SILENCE_SEC:
                await self._introduction(await self._connect())
                heard = time.monotonic()

    async def _ask_for_worker(self) -> LiveWorker:
        introduction = await self._introduction(await self._connect())
        if (stated := await self._store.offload(self._contracts_of, introduction)) is None:
            raise other_store(introduction.worker, introduction.store)
        contracts = {entry["name"]: Capability.model_validate(entry) for entry in json.loads(stated)}
        return LiveWorker(introduction.worker, contracts, introduction.policy_digest)

    def _contracts_of(self, worker: Introduction) -> str | None:
        """None unless the worker is at work in this very store."""
        stated = self._store.note(worker.contracts)
        return stated if stated and self._store.database.lives(Process.from_text(worker.process)) else None

    async def _introduction(self, client: Client) -> Introduction:
        probe, limit = secrets.token_hex(8), timedelta(seconds=limits.WORKER_PATIENCE_SEC)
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
        raise ToolsNeeded.of(
            "no-worker", message, f"{hint} --queue {target.queue} --store {self._store.database.where}"
        )

    async def _connect(self) -> Client:
        self._client = self._client or await connect(self.target)
        return self._client


def _rests(entry: RunEntry | None) -> bool:
    if entry is None or entry.ended:
        return True
    return entry.status == "waiting" and not entry.unread_signals and (entry.due is None or entry.due > now_ms())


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
