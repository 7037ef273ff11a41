"""The worker processes that all sandboxes of this process share.

A sandbox holds a `Seat`. A seat has a worker while it is in use, and keeps it until another seat needs one.
Its session is then parked as bytes, and loaded again at its next use.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from acm_runtime.sandbox.interpreter import monty, never_free
from acm_runtime.sandbox.messages import SandboxLost
from acm_runtime.sandbox.programs import prelude
from acm_schemas.compute import limits

if TYPE_CHECKING:
    from pydantic_monty import MontySession

IDLE_WORKERS = 8
"""With this many workers, a seat takes an idle one from another seat if it can."""
MAX_WORKERS = 32
"""More start only while all are busy, so that a few endless computes hold up no other."""
_STALL_SECONDS = 300.0


class Seat:
    """Where one session lives: in a worker, or in `parked`. Whoever holds `lock` may use or move it."""

    def __init__(self, parked: bytes) -> None:
        self.session: MontySession | None = None
        self.parked = parked
        self.patient = True
        self.is_lost = False
        self.lock = threading.Lock()


class Workers:
    def __init__(self) -> None:
        self._pid = os.getpid()
        with _deaf_to_ctrl_c():
            self._pool = (
                monty()
                .Monty(
                    min_processes=0,
                    max_processes=MAX_WORKERS,
                    request_timeout=_STALL_SECONDS,
                    execution_clock="cpu" if sys.platform == "linux" else "wall",
                )
                .__enter__()
            )
        self._changed = threading.Condition()
        self._idle: dict[Seat, None] = {}
        self._taken = 0
        self._seated: set[Seat] = set()  # Held here, so that a forked child frees none of their sessions.
        # Loading the prelude's state is four times as fast as running it.
        with _deaf_to_ctrl_c(), self._pool.checkout(**_settings(patient=True)) as session:
            session.feed_run(prelude().text)
            self._fresh = session.dump()

    def new_seat(self) -> Seat:
        return Seat(self._fresh)

    @contextlib.contextmanager
    def session(self, seat: Seat, patient: bool) -> Iterator["MontySession"]:
        """The seat's session, which is not parked meanwhile. An exception ends it, as its state is then unknown."""
        if os.getpid() != self._pid:
            raise SandboxLost("the sandbox belongs to the process that this one was forked from")
        with self._changed:
            self._idle.pop(seat, None)
        try:
            with seat.lock:
                if seat.session and seat.patient and not patient:
                    self._park(seat)
                if seat.is_lost:
                    raise SandboxLost("the sandbox is closed, or its process has ended")
                yield seat.session or self._seat(seat, patient)
        except BaseException:
            seat.is_lost = True
            raise
        finally:
            with self._changed:
                if seat.session:
                    self._idle[seat] = None
                    self._changed.notify()
            if seat.is_lost:
                self.release(seat)

    def release(self, seat: Seat) -> None:
        """End the seat's session for good. It never waits: a seat in use is released when that use ends."""
        seat.is_lost = True
        if os.getpid() == self._pid and seat.lock.acquire(blocking=False):
            try:
                seat.parked = b""
                self._vacate(seat)
            finally:
                seat.lock.release()

    def _seat(self, seat: Seat, patient: bool) -> "MontySession":
        self._make_room()
        self._seated.add(seat)
        seat.patient = seat.patient and patient  # Loading can only lower a session's limits.
        try:
            with _deaf_to_ctrl_c():
                session: MontySession = self._pool.checkout(**_settings(seat.patient)).__enter__()
                seat.session = session
        finally:
            if not seat.session:
                self._give_back(seat)
        session.load_session(seat.parked)
        seat.parked = b""
        return session

    def _make_room(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._idle or self._taken < MAX_WORKERS)
                oldest = next(iter(self._idle), None)
                if self._taken < IDLE_WORKERS or oldest is None:
                    self._taken += 1
                    return
                self._idle.pop(oldest, None)
            if oldest.lock.acquire(blocking=False):
                try:
                    self._park(oldest)
                finally:
                    oldest.lock.release()

    def _park(self, seat: Seat) -> None:
        try:
            if seat.session:
                seat.parked = seat.session.dump()
        except (monty().MontyError, RuntimeError):
            seat.is_lost = True
        self._vacate(seat)

    def _vacate(self, seat: Seat) -> None:
        session, seat.session = seat.session, None
        if session:
            with contextlib.suppress(monty().MontyError, RuntimeError):
                session.__exit__(None, None, None)
            self._give_back(seat)

    def _give_back(self, seat: Seat) -> None:
        with self._changed:
            self._idle.pop(seat, None)
            self._seated.discard(seat)
            self._taken -= 1
            self._changed.notify()


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Threads and processes that start meanwhile never get SIGINT, which a terminal sends to the workers too."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _settings(patient: bool) -> dict[str, Any]:
    return {
        "limits": {
            "max_feed_duration_secs": limits.MAX_SECONDS * (limits.PATIENCE if patient else 1),
            "max_memory": limits.MAX_MEMORY_BYTES,
            "max_recursion_depth": limits.MAX_CALL_DEPTH,
            "max_suspensions": 2**31,
        },
        "assert_message_annotations": False,
        # No host answers these calls, so they fail.
        "os_policy": {"datetime": "call_host", "random_start": "call_host", "sleep": "zero", "timezone": "utc"},
    }


_starting: dict[int, threading.Lock] = {}
_shared: dict[int, Workers] = {}


def shared_workers() -> Workers:
    """This process's workers. A forked child starts its own, and leaves its parent's alone."""
    pid = os.getpid()
    with _starting.setdefault(pid, threading.Lock()):
        if pid not in _shared:
            _shared[pid] = Workers()
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=lambda: never_free(_shared[pid]))
        return _shared[pid]
