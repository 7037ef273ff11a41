"""The state and the outboxes that every layer of the machine works on."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from acm_runtime.machine.commands import AwaitPerson, Command, Note, Reads
from acm_runtime.machine.program import Node, Program
from acm_runtime.machine.state import Fault, Halt, Job, Progress, State
from acm_schemas.documents import ErrorKind
from acm_schemas.expressions import Expression

_NO_POLICY = {"allow": True, "effect": "allow", "reason": "", "rule": None, "limits": {}}


class Core:
    """A lower layer tells the one above by leaving a job in `changed` or `ended`; both are empty between events."""

    def __init__(self, program: Program, state: State) -> None:
        self.program = program
        self.state = state
        self.commands: list[Command] = []
        self.notes: list[Note] = []
        self.changed: deque[Job] = deque()
        self.ended: deque[Job] = deque()
        self.newly_halted = False
        self.take_up(state.progress)

    def take_up(self, progress: Progress) -> None:
        self.progress = self.state.progress = progress
        self.graph = self.program.graphs[progress.plan]

    def node(self, job: Job) -> Node:
        return self.graph.nodes.get(job.id) or self.graph.node(job.id)

    def call_name(self, job: Job, index: int) -> str:
        return f"{job.id}[{index}]" if self.node(job).task.for_each else job.id

    def issue(self, command: Command) -> None:
        state = self.state
        state.tickets += 1
        command.ticket, command.plan = state.tickets, state.progress.plan
        if isinstance(command, AwaitPerson):
            state.waiting[command.ticket] = command
        else:
            state.pending[command.ticket] = command
            self.commands.append(command)

    def note(self, entry_type: str, actor: str = "engine", /, **details: Any) -> None:
        self.notes.append(Note(entry_type, actor, {key: value for key, value in details.items() if value is not None}))

    def reads(self, expressions: Iterable[Expression]) -> Reads:
        reads, jobs = Reads(), self.progress.jobs
        for expression in expressions:
            for reference in expression.references:
                if reference.root not in ("outputs", "policy"):
                    continue
                for name in map(str, reference.path[:1]) if reference.path else self.graph.nodes:
                    if job := jobs.get(name):
                        self._expose(job, reference.root, reads)
        return reads

    def _expose(self, job: Job, root: str, reads: Reads) -> None:
        if root == "outputs":
            if job.output is not None:
                reads.outputs[job.id] = job.output
        elif job.verdict or (job.calls and self.program.spec.policy is None):
            reads.policy[job.id] = job.verdict or _NO_POLICY

    def stops(self, job: Job) -> bool:
        """Whether this job may start nothing new. A halt does not stop a compensation."""
        return job.error is not None or (self.progress.halt is not None and job.undoes is None)

    def halt(self, cause: Halt, fault: Fault | None = None) -> None:
        progress = self.progress
        if progress.halt in (cause, "cancel") or (cause == "failure" and progress.halt):
            return
        progress.halt = cause
        self.newly_halted = True
        if fault:
            progress.faults.append(fault)
        self.note("RUN_HALTED", cause=cause, message=fault and fault.message)

    def blame(self, job: Job, error: ErrorKind, reason: str) -> None:
        """Record a job's first failure. With no edge to catch it, the run halts at once."""
        if job.error is None:
            job.error, job.reason = error, reason
            if job.undoes is None and not self.node(job).error_edges(error):
                self.leave_unhandled(job)

    def leave_unhandled(self, job: Job) -> None:
        if job.unhandled:
            return
        job.unhandled = True
        code = "task-refused" if job.error == "REFUSED" else "task-failed"
        self.progress.faults.append(Fault(code, f"{job.id}: {job.reason}", job.id))
        if self.graph.plan.on_failure == "stop":
            self.halt("failure")
