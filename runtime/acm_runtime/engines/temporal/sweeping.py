"""Waking due runs that nobody woke: a sender may die, or find Temporal down, once its signal is kept."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import Client

from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.connection import Target, wake
from acm_runtime.stores import RunFilter, Store, now_ms
from acm_schemas.diagnostics import AcmError


async def wake_due_runs(client: Client, target: Target, store: Store) -> None:
    """Until cancelled. Waking a run that needs none does no harm."""
    woken: dict[tuple[str, int | None], float] = {}
    while True:
        await asyncio.sleep(limits.SWEEP_SEC)
        woken = {run: at for run, at in woken.items() if time.monotonic() - at < limits.REWAKE_SEC}
        due_by = now_ms() - round(limits.SWEEP_SEC * 1000)
        wanted = RunFilter(due_by=due_by, engine="temporal", namespace=target.namespace, queue=target.queue)
        with suppress(AcmError):
            for entry in await store.offload(store.entries, wanted):
                if (entry.run_id, entry.due) not in woken:
                    await wake(client, target, entry.run_id)
                    woken[entry.run_id, entry.due] = time.monotonic()
