"""A loop has `concurrency` lanes, and a round needs one to make calls.

A round that may fail alone also waits alone: it gives its lane up, and its next call is held until it has one again.
So does an item of a `forEach` call: while it is aside, it does not count against the task's `concurrency`.
"""

from collections.abc import Iterator

from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.core import Core
from acm_runtime.machine.state import Frame, Job, Loop


def isolated_rounds(core: Core, frame_id: str | None) -> Iterator[Frame]:
    """The rounds around a frame that fail and wait alone, innermost first."""
    for frame in core.frames_around(frame_id):
        if frame.index is not None and core.graph.node(frame.block).task.on_item_error == "continue":
            yield frame


def has_free_lane(core: Core, job: Job) -> bool:
    assert job.loop is not None
    return job.loop.lanes_taken < (core.node(job).task.concurrency or 1)


def take_lane(core: Core, frame: Frame) -> None:
    _loop_of(core, frame).lanes_taken += 1
    frame.has_lane = True
    core.progress.queue.extend(frame.held_calls or ())
    frame.held_calls = None


def free_lane(core: Core, frame: Frame) -> None:
    if frame.has_lane:
        frame.has_lane = False
        _loop_of(core, frame).lanes_taken -= 1
        core.changed.append(core.progress.jobs[frame.block])


def wait(core: Core, job: Job, command: AwaitPerson) -> None:
    core.issue(command)
    stand_aside(core, job)
    if job.undoes is not None:
        _set_item_aside(core, core.progress.jobs[job.task], job.undoes)
    elif command.reason != "approval":
        _set_item_aside(core, job, command.index)


def _set_item_aside(core: Core, job: Job, index: int) -> None:
    task, call = core.node(job).task, job.calls[index]
    waits_alone = core.rules.items_wait_alone and task.for_each and task.on_item_error == "continue"
    if waits_alone and call.phase != "ended" and not call.is_aside:
        call.is_aside = True
        job.calls_aside += 1
        core.changed.append(job)


def take_item_back(job: Job, index: int) -> None:
    job.calls_aside -= job.calls[index].is_aside
    job.calls[index].is_aside = False


def stand_aside(core: Core, job: Job) -> None:
    for frame in isolated_rounds(core, job.frame):
        free_lane(core, frame)


def hold_for_lane(core: Core, job: Job, index: int) -> bool:
    """Whether the call must wait. If so, it is queued again once its round has a lane."""
    for frame in reversed(list(isolated_rounds(core, job.frame))):
        if frame.has_lane:
            continue
        if not frame.held_calls and has_free_lane(core, core.progress.jobs[frame.block]):
            take_lane(core, frame)
            continue
        if not frame.held_calls:
            _loop_of(core, frame).held_rounds.append(frame.id)
            frame.held_calls = []
        frame.held_calls.append((job.id, index))
        return True
    return False


def _loop_of(core: Core, frame: Frame) -> Loop:
    loop = core.progress.jobs[frame.block].loop
    assert loop is not None
    return loop
