"""Following a wall clock that has been set back, so that no wait lasts longer for it.

Deadlines are times of the wall clock. When that jumps back, they all move with it. When it jumps forward they stay,
and a later jump back first makes up for that.
"""

from acm_runtime.machine.commands import Sleep
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import ClockRead
from acm_runtime.machine.state import State


def on_clock_read(core: Core, event: ClockRead) -> None:
    state, jump = core.state, event.step_ms
    state.boot, state.booted = event.boot, event.booted
    if not jump:
        return
    state.now += min(jump, 0)
    for timer in (command for command in state.pending.values() if isinstance(command, Sleep)):
        timer.until += _shift(state, timer.ticket, jump)
    for wait in state.waiting.values():
        if wait.expires_at is not None:
            wait.expires_at += _shift(state, wait.ticket, jump)
    if state.preview_approved_at is not None:
        state.preview_approved_at += _shift(state, 0, jump)
    state.clock_jumps.append((state.tickets, jump))
    core.note("CLOCK_STEPPED", byMs=jump)


def _shift(state: State, ticket: int, jump: int) -> int:
    earlier = sum(by for last_ticket, by in state.clock_jumps if last_ticket >= ticket)
    return min(earlier + jump, 0) - min(earlier, 0)
