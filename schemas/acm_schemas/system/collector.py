"""Keeping the cycle collector out of work that only builds, in a process that is our own."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_SCANS = 20_000
_may_pause = False


def collect_seldom() -> None:
    """At Python's own pace, scanning what the imports build is a tenth of a short command's time."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_SCANS)


def allow_collector_pauses() -> None:
    """For the command line. In another program's process the collector is that program's, and is left alone."""
    global _may_pause
    _may_pause = True


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large plan is many objects and no garbage. Scanning them again and again would take a third of the time."""
    pauses = _may_pause and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()
