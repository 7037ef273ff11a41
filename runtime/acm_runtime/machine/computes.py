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
    command = command_for(core, job)
    command.spent_rounds, progress.spent_rounds, progress.computing = progress.spent_rounds, [], True
    core.issue(command)


def command_for(core: Core, job: Job) -> Compute:
    rounds: dict[str, str] = {}
    for frame in core.frames_around(job.frame):
        if frame.index is not None and (loop := core.graph.node(frame.block).task).has_independent_rounds:
            rounds = {frame.id: loop.id, **rounds}
    reads = core.reads(core.node(job).expressions, job.frame)
    return Compute(plan=core.progress.plan, job=job.id, reads=reads, rounds=rounds, spent_rounds=[])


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
