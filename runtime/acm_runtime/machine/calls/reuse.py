"""A call that an earlier run has made stands in for an equal one, once.

After a replan the plan is another, so any equal write serves, and any other call to its tool needs a person. A retry
has the same plan, so a call is looked for at its own place. A write whose item is no longer listed is *loose*: it
serves an equal write anywhere, and while it is unused, a new write of its task and loop needs a person.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from acm_runtime.machine.calls import counting
from acm_runtime.machine.core import Core
from acm_runtime.machine.messages import say
from acm_runtime.machine.places import is_while, is_write, task_at
from acm_runtime.machine.state import Call, Job


def claim_replanned(core: Core, job: Job, call: Call, same: list[int]) -> None:
    name = core.node(job).contract.name
    if not _claim(core, call, same):
        earlier = next((write for write in core.program.spec.earlier_writes if write["capability"] == name), None)
        if earlier:
            job.approval = say("further-call", run=earlier["runId"], capability=name)


def claim_retried(core: Core, job: Job) -> None:
    """Every call has the first pick at its own place, before any looks further."""
    inherited, is_item = core.program.inherited, core.node(job).task.for_each is not None
    unmatched = []
    for index, call in enumerate(job.calls):
        here = core.program.earlier.at.get(core.places.of_call(job, index, is_item), ())
        if call.input and not _claim(core, call, (at for at in here if _is_equal(inherited[at], call))):
            unmatched.append((call, next((at for at in reversed(here) if is_write(inherited[at])), None)))
    if core.node(job).contract.side_effects and unmatched:
        loops = list(_loops_around(core, job))
        for loop in loops:
            _loosen_unlisted(core, loop)
        for call, displaced in unmatched:
            _look_further(core, job, call, displaced, loops)


def keep_earlier(core: Core, job: Job) -> bool:
    """A person does not want these writes a second time. False unless each has an earlier one to take its place."""
    held = [call for call in job.calls if call.phase == "cleared" and call.earlier_write is None]
    if not held or not all(call.may_keep for call in held):
        return False
    for call in held:
        assert call.repeats is not None
        counting.discount(core, job, call)
        _take(core, call, call.repeats)
    return True


def _is_equal(earlier: Mapping[str, Any], call: Call) -> bool:
    """A retry masks with the same salt, so equal values have equal digests."""
    return bool(call.input == earlier["input"] or call.planned == earlier["planned"])


def _claim(core: Core, call: Call, positions: Iterable[int]) -> bool:
    position = next((position for position in positions if position not in core.state.claimed_writes), None)
    if position is not None:
        _take(core, call, position)
    return position is not None


def _take(core: Core, call: Call, position: int) -> None:
    earlier, call.earlier_write = core.program.inherited[position], position
    core.state.claimed_writes.add(position)
    if "place" in earlier:  # An approver may have edited it.
        call.input, call.stated = earlier["input"], earlier.get("stated")


def _loops_around(core: Core, job: Job) -> Iterator[Job]:
    if core.node(job).task.for_each is not None:
        yield job
    yield from (core.progress.jobs[frame.block] for frame in core.frames_around(job.frame) if frame.index is not None)


def _loosen_unlisted(core: Core, loop: Job) -> None:
    if is_while(loop) or loop.id in core.state.loops_compared:
        return
    core.state.loops_compared.add(loop.id)
    listed = set(core.places.marks(loop))
    for mark, positions in core.program.earlier.writes_under.get(core.places.of_job(loop), {}).items():
        for position in () if mark in listed else positions:
            _loosen(core, loop, position)


def _loosen(core: Core, loop: Job, position: int) -> None:
    write = core.program.inherited[position]
    task = task_at(write["place"], core.graph.has_blocks)
    for name in (write["planned"], loop.id):
        core.state.loose_writes.setdefault(f"{task} {name}", []).append(position)


def _unused(core: Core, job: Job, name: str | None) -> int | None:
    """A loose write of the job's task, with the input or in the loop that `name` is."""
    positions = core.state.loose_writes.get(f"{core.node(job).task.id} {name}", [])
    while positions and positions[-1] in core.state.claimed_writes:
        positions.pop()
    return positions[-1] if positions else None


def _look_further(core: Core, job: Job, call: Call, displaced: int | None, loops: list[Job]) -> None:
    may_have_shifted = bool(loops) and is_while(loops[0])
    if displaced is not None and may_have_shifted:
        _loosen(core, loops[0], displaced)
    if (equal := _unused(core, job, call.planned)) is not None:
        _claim(core, call, [equal])
    elif displaced is not None:
        call.repeats, call.may_keep = displaced, not may_have_shifted
    else:
        call.repeats = next((at for loop in loops if (at := _unused(core, job, loop.id)) is not None), None)
