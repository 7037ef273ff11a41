"""Compute tasks. They share their variables, so they run one at a time."""

from acm_runtime.machine import failures, jobs
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Computed
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.phases import move
from acm_runtime.machine.state import Failure, Job


def advance(core: Core, job: Job) -> None:
    move(job, "computing")
    core.progress.to_compute.append(job.id)


def dispatch_next(core: Core) -> None:
    progress = core.progress
    job = progress.jobs[progress.to_compute.popleft()]
    if core.stops(job):
        jobs.cancel(core, job)
        return
    loops = [(frame, core.graph.node(frame.block).task) for frame in core.frames_around(job.frame)]
    rounds = {
        frame.id: loop.id for frame, loop in reversed(loops) if frame.index is not None and loop.has_independent_rounds
    }
    spent, progress.spent_rounds, progress.computing = progress.spent_rounds, [], True
    reads = core.reads(core.node(job).expressions, job.frame)
    core.issue(Compute(job=job.id, reads=reads, rounds=rounds, spent_rounds=spent))


def on_computed(core: Core, job: Job, command: Compute, event: Computed) -> None:
    core.progress.computing = False
    if event.fault is None:
        jobs.succeed(core, job, event.output)
        return
    reason: Text = event.fault
    if event.limit:
        failure = failures.halt_at(core, job, "sandbox-limit", reason, event.line)
    elif event.raised:
        reason = say("raised", type=event.raised[0], cause=reason) if reason else event.raised[0]
        failure = Failure(job.id, "FATAL_ERROR", reason, event.raised, event.fault, command.ticket, event.line)
    else:
        failure = Failure(job.id, "FATAL_ERROR", reason)
    failures.blame(core, job, "FATAL_ERROR", reason, failure)
    jobs.end(core, job, "failed")
