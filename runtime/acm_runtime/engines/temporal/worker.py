"""Running the SDK's worker, and stopping it without cutting calls off."""

import asyncio
import signal
import threading
from asyncio import FIRST_COMPLETED
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker

from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.activities import Activities
from acm_runtime.engines.temporal.connection import Target, connect
from acm_runtime.engines.temporal.sweeping import wake_due_runs
from acm_runtime.engines.temporal.workflows import ProbeWorkflow, RunWorkflow
from acm_runtime.policy import Policy
from acm_runtime.stores import Store
from acm_runtime.tools import Toolbox
from acm_schemas.diagnostics import AcmError
from acm_schemas.events import OnEvent, emit


async def serve(
    target: Target,
    store: Store,
    toolbox: Toolbox,
    policy: Policy | None,
    concurrency: int,
    on_event: OnEvent | None,
) -> None:
    client = await connect(target)
    try:
        process = await store.offload(store.database.join)
        with closing(Activities(process, store, toolbox, policy)) as activities:
            await activities.leave_contracts()
            ready = {**asdict(target), "store": store.database.where, "tools": sorted(toolbox.tools)}
            worker = _worker(client, target.queue, activities, concurrency)
            sweeping = asyncio.create_task(wake_due_runs(client, target, store))
            await _poll(worker, target, activities, sweeping, lambda: emit(on_event, "WORKER_READY", **ready))
    finally:
        await store.offload(store.close, abandon_calls=True)


async def _poll(
    worker: Worker, target: Target, activities: Activities, sweeping: asyncio.Task[None], announce: Callable[[], None]
) -> None:
    with _on_sigterm() as told_to_stop:
        polling = asyncio.ensure_future(worker.run())
        try:
            announce()
            while not (polling.done() or told_to_stop.done()):
                await asyncio.wait([polling, told_to_stop], timeout=limits.IDLE_RUN_SEC, return_when=FIRST_COMPLETED)
                activities.forget_idle_runs()
        finally:
            sweeping.cancel()
            if not polling.done():
                grace = asyncio.get_running_loop().call_later(limits.GRACE_SEC, activities.cut_calls_off)
                await worker.shutdown()
                grace.cancel()
    try:
        await polling
    except RuntimeError as error:
        message = f"The worker for queue {target.queue!r} at {target.address} stopped: {error.__cause__ or error}"
        raise AcmError.of(
            "worker-failed", message, "Check the server and the credentials, and start it again."
        ) from None


def _worker(client: Client, queue: str, activities: Activities, concurrency: int) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        workflows=[RunWorkflow, ProbeWorkflow],
        activities=[activities.advance, activities.call, activities.introduce],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=limits.HEARTBEAT_SEC),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=limits.STICKY_SEC),
        graceful_shutdown_timeout=timedelta(seconds=limits.GRACE_SEC),
    )


@contextmanager
def _on_sigterm() -> Iterator[asyncio.Future[None]]:
    """A program that handles the signal itself keeps it."""
    loop = asyncio.get_running_loop()
    told: asyncio.Future[None] = loop.create_future()
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield told
        return
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(told.cancel))
    try:
        yield told
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
