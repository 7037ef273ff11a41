"""Noticing that the wall clock has been moved, by holding it against the time since the machine started."""

import hashlib
import secrets
import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from acm_runtime.journal.history import History
from acm_runtime.machine.events import ClockRead
from acm_runtime.stores import now_ms

_LEAST_JUMP_MS = 250
_SKEW_BETWEEN_MACHINES_MS = 5000
_LONGEST_SAMPLE_MS = 5
_SAMPLES = 5
# Unlike the monotonic clock, this one goes on while the machine is suspended.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", None)


def keep_time(history: History) -> int:
    """The wall clock's time. If it has been moved since the run last saw it, the run is told first."""
    state, boot, (now, booted) = history.state, _boot(), _read_clocks()
    if state.boot == boot:
        jump = booted - state.booted
        if abs(jump) < _LEAST_JUMP_MS:
            return now
    else:  # How much time has passed is not known, only that the clock is behind by at least so much.
        jump = now - state.now if now < state.now - _SKEW_BETWEEN_MACHINES_MS else 0
    history.advance(ClockRead(boot=boot, booted=booted, step_ms=jump), now)
    return now


def _read_clocks() -> tuple[int, int]:
    """Now, and when the machine started. A pause between the two samples would look like a jump."""
    for _ in range(_SAMPLES):
        before, now, after = _uptime_ms(), now_ms(), _uptime_ms()
        if after - before <= _LONGEST_SAMPLE_MS:
            break
    return now, now - after


def _uptime_ms() -> int:
    return (time.monotonic_ns() if _UPTIME is None else time.clock_gettime_ns(_UPTIME)) // 1_000_000


@cache
def _boot() -> str:
    """Processes that share this share the uptime. Only Linux tells, so elsewhere each process stands alone."""
    with suppress(OSError):
        name = Path("/proc/sys/kernel/random/boot_id").read_text() + socket.gethostname()
        return hashlib.sha256(name.encode()).hexdigest()[:12]
    return secrets.token_hex(6)
