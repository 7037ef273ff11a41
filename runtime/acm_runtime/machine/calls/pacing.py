"""A call of a tool with a `rate` or a `concurrency` needs a permit, which the engine gives.

It waits for that before its attempt begins, and with no slot. So the wait uses none of its time, keeps no other tool
from running, and leaves nothing in doubt. The calls of one tool stand in line, and one permit is asked for at a time.
"""

import math
from collections import deque
from collections.abc import Callable

from acm_runtime.machine.calls import attempts, limits, outcomes
from acm_runtime.machine.commands import AwaitPermit
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Permitted, Woke
from acm_runtime.machine.state import Job, Line


def has_work(core: Core) -> bool:
    return any(line.asked is None for line in core.progress.lines.values() if _can_move(core, line))


def _can_move(core: Core, line: Line) -> bool:
    return line.permit is None or not line.calls or attempts.has_free_slot(core)


def advance(core: Core, serve_builtin: Callable[[Core, Job, int], None]) -> None:
    """Ask for a line's next permit, or give the one in hand to its first call. An empty line gives it back."""
    lines = core.progress.lines
    name, line = next((name, line) for name, line in lines.items() if line.asked is None and _can_move(core, line))
    if not line.calls:
        del lines[name]
    elif line.permit is None:
        left = limits.time_left_ms(core)
        until = None if left == math.inf or core.progress.halt else core.state.now + math.ceil(left)
        core.issue(AwaitPermit(capability=name, until=until))
        line.asked = core.state.tickets
    else:
        job_id, index = line.calls.popleft()
        attempts.dispatch(core, core.progress.jobs[job_id], index, serve_builtin, line)


def on_permitted(core: Core, _: None, command: AwaitPermit, event: Permitted | Woke) -> None:
    """`Woke` tells that the goal's deadline came first."""
    line = core.progress.lines[command.capability]
    line.asked = None
    if isinstance(event, Permitted):
        line.permit = command.ticket
    elif limits.time_left_ms(core) <= 0:
        limits.halt_at_deadline(core)


def withdraw_stopped(core: Core) -> None:
    for line in core.progress.lines.values():
        waiting, line.calls = line.calls, deque()
        for job_id, index in waiting:
            job = core.progress.jobs[job_id]
            if outcomes.must_give_up(core, job, index):
                outcomes.give_up(core, job, index)
            else:
                line.calls.append((job_id, index))
        if not line.calls and line.asked is not None:
            del core.state.pending[line.asked]
            line.asked = None


def lose_permits(core: Core) -> None:
    """They were those of a process that is gone."""
    for line in core.progress.lines.values():
        line.permit = None
