"""Following a wall clock that has been set back, so that no wait lasts longer for it.

Deadlines are times of the wall clock. When that steps back, they all move with it. When it steps forward they stay,
and a later step back first makes up for that.
"""

from acm_runtime.machine.commands import Sleep
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import ClockRead
from acm_runtime.machine.state import State


def on_clock_read(core: Core, event: ClockRead) -> None:
    state, step = core.state, event.step_ms
    state.boot, state.booted = event.boot, event.booted
    if not step:
        return
    state.now += min(step, 0)
    for timer in (command for command in state.pending.values() if isinstance(command, Sleep)):
        timer.until += _shift(state, timer.ticket, step)
    for wait in state.waiting.values():
        if wait.expires_at is not None:
            wait.expires_at += _shift(state, wait.ticket, step)
    if state.preview_approved_at is not None:
        state.preview_approved_at += _shift(state, 0, step)
    state.clock_steps.append((state.tickets, step))
    core.note("CLOCK_STEPPED", byMs=step)


def _shift(state: State, ticket: int, step: int) -> int:
    earlier = sum(by for last_ticket, by in state.clock_steps if last_ticket >= ticket)
    return min(earlier + step, 0) - min(earlier, 0)
