"""Going on with runs unasked: those that were cut off, those with a new decision or event, and those whose time is up.

The store is the only source, so it makes no difference which process took a decision or began a run.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from acm_planner.server.dispatcher import Dispatcher
from acm_runtime.stores import RunEntry, RunFilter, housekeeping, now_ms
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError

_DUE_EVERY_SEC = 0.2
_CUT_OFF_EVERY_SEC = 2.0
_STARTS_AT_ONCE = 20
_LONGEST_PAUSE_SEC = 2.0

log = logging.getLogger("acm_planner")


async def keep_up(dispatcher: Dispatcher) -> None:
    """Until cancelled."""

    async def advance_due() -> None:
        await _advance(dispatcher, RunFilter(due_by=now_ms(), statuses=["waiting"], engine="local"))

    async def advance_cut_off() -> None:
        await _advance(dispatcher, RunFilter(statuses=["running"], engine="local"))

    await asyncio.gather(
        repeat(advance_due, _DUE_EVERY_SEC), repeat(advance_cut_off, _CUT_OFF_EVERY_SEC), _mend_bundles(dispatcher)
    )


async def repeat(work: Callable[[], Awaitable[None]], pause: float) -> None:
    """Whatever `work` raises. The pause grows with the time that it takes, so that requests keep their share."""
    while True:
        began = time.monotonic()
        try:
            await work()
        except Exception as error:
            log.error("Background work failed: %s", error, exc_info=not isinstance(error, AcmError))
            await asyncio.sleep(_CUT_OFF_EVERY_SEC)
        await asyncio.sleep(min(max(pause, 4 * (time.monotonic() - began)), _LONGEST_PAUSE_SEC))


async def _advance(dispatcher: Dispatcher, wanted: RunFilter, only: Callable[[RunEntry], bool] | None = None) -> None:
    entries = await off_loop(lambda: list(filter(only, housekeeping.all_pages(dispatcher.store, wanted))))
    started = 0
    for entry in entries:
        if not dispatcher.is_driving(entry.run_id) and dispatcher.advance(entry):
            started += 1
            if started % _STARTS_AT_ONCE == 0:  # Requests get their turns while a backlog is taken up.
                await asyncio.sleep(0.05)


async def _mend_bundles(dispatcher: Dispatcher) -> None:
    """A server may have been killed between a run's last commit and its bundle."""

    def lacks_bundle(entry: RunEntry) -> bool:
        return entry.bundle_due and (entry.bundle or "").endswith(f"{entry.run_id}.zip")

    try:
        await _advance(dispatcher, RunFilter(engine="local"), lacks_bundle)
    except AcmError as error:
        log.error("Bundles could not be checked: %s", error)
