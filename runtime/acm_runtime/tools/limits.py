"""A tool's `rate` and `concurrency`, kept by all the runs, threads and event loops of a process together.

Each is a gate with so many places, and a call needs a permit, which is a place at both.
"""

import asyncio
import heapq
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from acm_schemas.documents import Capability

# A service sees a call some time after it began. So a rate counts it from its end, or this share of the period after.
_TRAVEL = 0.1

_lock = threading.RLock()


class _Gate:
    """`held` has the time at which each permit's place is free at the latest, and `cooling` that of the others."""

    def __init__(self) -> None:
        self.held: dict[Permit, float] = {}
        self.cooling: list[float] = []
        self.queue: deque[Callable[[], object]] = deque()

    def wait_sec(self, places: int) -> float:
        """How long until a place may be free. It is infinite if that takes the end of a call."""
        now = time.monotonic()
        while self.cooling and self.cooling[0] <= now:
            heapq.heappop(self.cooling)
        self.held = {permit: until for permit, until in self.held.items() if until > now}
        if len(self.held) + len(self.cooling) < places:
            return 0
        return min([*self.cooling[:1], *self.held.values()]) - now

    def wake_first(self) -> None:
        if self.queue:
            with suppress(RuntimeError):  # Its event loop has closed.
                self.queue[0]()


_gates: dict[tuple[str, str], _Gate] = defaultdict(_Gate)


@dataclass(frozen=True, slots=True)
class _Limit:
    """`period` is zero for a concurrency."""

    gate: _Gate
    places: int
    period: float


class Permit:
    """The right to make one call. Whoever takes it must `end` it, used or not."""

    def __init__(self, contract: Capability) -> None:
        self._limits: list[_Limit] = []
        self._has_begun = False
        with _lock:
            if contract.concurrency:
                self._limits.append(_Limit(_gates["concurrency", contract.name], contract.concurrency, 0))
            if rate := contract.rate:
                self._limits.append(_Limit(_gates["rate", rate.group or contract.name], rate.calls, rate.per_sec))

    async def take(self) -> None:
        """Wait for its places, first come first served."""
        try:
            for limit in self._limits:
                await self._enter(limit)
        except BaseException:
            self.end()
            raise

    def take_now(self, keep_sec: float) -> float:
        """Zero if it is taken, and otherwise how long to wait. Unless it is kept, it lapses after `keep_sec`."""
        with _lock:
            waits = (math.inf if each.gate.queue else each.gate.wait_sec(each.places) for each in self._limits)
            if wait := max(waits, default=0):
                return wait
            for limit in self._limits:
                limit.gate.held[self] = time.monotonic() + keep_sec
            return 0

    async def keep(self) -> None:
        """Hold it until it is ended. One that has lapsed, or was never taken, is waited for."""
        with _lock:
            if all(limit.gate.held.get(self, 0) > time.monotonic() for limit in self._limits):
                for limit in self._limits:
                    limit.gate.held[self] = math.inf
                return
        self.end()
        await self.take()

    def begin(self) -> None:
        """The call starts now."""
        with _lock:
            self._has_begun = True
            for limit in (limit for limit in self._limits if limit.period):
                limit.gate.held[self] = time.monotonic() + limit.period * (1 + _TRAVEL)
                limit.gate.wake_first()

    def end(self) -> None:
        with _lock:
            for limit in self._limits:
                until = limit.gate.held.pop(self, None)
                if until is not None and self._has_begun and limit.period:
                    heapq.heappush(limit.gate.cooling, min(until, time.monotonic() + limit.period))
                limit.gate.wake_first()

    async def _enter(self, limit: _Limit) -> None:
        gate, news = limit.gate, asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        with _lock:
            gate.queue.append(wake)
        try:
            while True:
                with _lock:
                    news.clear()
                    wait = gate.wait_sec(limit.places) if gate.queue[0] is wake else math.inf
                    if not wait:
                        gate.held[self] = math.inf
                        return
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if wait == math.inf else wait):
                        await news.wait()
        finally:
            with _lock:
                gate.queue.remove(wake)
                gate.wake_first()
