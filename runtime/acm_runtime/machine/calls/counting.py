"""Which calls count toward the totals that policy is given.

A call counts from when policy is asked about it, until it is denied, fails, is given up or is undone. Calls are judged
one at a time, so that each sees all that were cleared before it and none that is about to be denied.
"""

from acm_runtime.machine.commands import Counted, Tally
from acm_runtime.machine.core import Core
from acm_runtime.machine.places import is_write
from acm_runtime.machine.program import Program
from acm_runtime.machine.state import Call, Job


def inherited_counts(program: Program) -> list[Counted]:
    made = (call for call in program.inherited if "error" not in call)
    of_tools = (call for call in made if is_write(call) or call["capability"] in program.contracts)
    return [Counted(call["capability"], call["input"], 1) for call in of_tools]


def count(core: Core, job: Job, call: Call, *, counts: bool = True) -> None:
    if core.program.keeps_totals and call.is_counted != counts and not core.node(job).is_builtin:
        call.is_counted = counts
        core.state.counted.append(Counted(core.node(job).contract.name, call.input, 1 if counts else -1))


def discount(core: Core, job: Job, call: Call) -> None:
    count(core, job, call, counts=False)


def tally(core: Core) -> Tally | None:
    return Tally(core.state.counted, len(core.state.counted)) if core.program.keeps_totals else None


def tally_with(core: Core, job: Job, index: int) -> Tally | None:
    """For the verdict on this call. The one that an edit would replace counts for all others, until it is replaced."""
    count(core, job, job.calls[index])
    replaced = job.edit.replaced.get(index) if job.edit else None
    if replaced is None:
        return tally(core)
    discount(core, job, replaced)
    without = tally(core)
    count(core, job, replaced)
    return without


def must_wait_to_be_judged(core: Core, job: Job, index: int) -> bool:
    """If so, it is queued again after a verdict. An outside policy, which may be slow, judges reads side by side."""
    program, progress = core.program, core.progress
    if not program.keeps_totals or not (program.has_sheet or core.node(job).contract.side_effects):
        return False
    if progress.judged in (None, (job.id, index)):
        progress.judged = job.id, index
        return False
    progress.to_judge.append((job.id, index))
    return True


def judge_next(core: Core, job: Job, index: int) -> None:
    """This call has had its verdict, or will get none."""
    progress = core.progress
    if progress.judged == (job.id, index):
        progress.judged = progress.to_judge.popleft() if progress.to_judge else None
        if progress.judged:
            progress.queue.appendleft(progress.judged)
