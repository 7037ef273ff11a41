"""The state and the outboxes that every layer of the machine works on."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from acm_runtime.machine.commands import AwaitPerson, Caught, Command, Note, Reads, Round
from acm_runtime.machine.messages import Message, frozen_sentence
from acm_runtime.machine.places import Places
from acm_runtime.machine.program import Node, Program
from acm_runtime.machine.state import Failure, Fault, Frame, Halt, Job, Progress, State
from acm_schemas.expressions import Expression

_NO_POLICY = {"allow": True, "effect": "allow", "reason": "", "rule": None, "limits": {}}
_BY_TASK = ("outputs", "policy", "outcomes")
_BY_LOOP = ("item", "index", "loops", "previous")


class Core:
    """A lower layer wakes the one above through `changed`, `ended` and `idle_frames`. All are empty between events."""

    _last_node: Node

    def __init__(self, program: Program, state: State) -> None:
        self.program = program
        self.rules = program.rules
        self.state = state
        self.commands: list[Command] = []
        self.notes: list[Note] = []
        self.changed: deque[Job] = deque()
        self.ended: deque[Job] = deque()
        self.idle_frames: deque[Frame] = deque()
        self.newly_stopped = False
        self._last_job: Job | None = None
        self.take_up(state.progress)

    def take_up(self, progress: Progress) -> None:
        self.progress = self.state.progress = progress
        self.graph, self.places = self.program.graphs[progress.plan], Places(progress)

    def node(self, job: Job) -> Node:
        if job is not self._last_job:  # Every layer asks, and mostly of the same job.
            self._last_job, self._last_node = job, self.graph.nodes.get(job.id) or self.graph.node(job.id)
        return self._last_node

    @property
    def paced(self) -> list[str]:
        return self.program.paced if self.state.paced is None else self.state.paced

    def call_name(self, job: Job, index: int) -> str:
        return f"{job.id}[{index}]" if self.node(job).task.for_each else job.id

    def sibling(self, job: Job, task_id: str) -> Job:
        return self.progress.jobs[task_id if job.frame is None else f"{job.frame}.{task_id}"]

    def frames_around(self, frame_id: str | None) -> Iterator[Frame]:
        """This frame and those that hold it, innermost first."""
        while frame_id is not None:
            frame = self.progress.frames[frame_id]
            yield frame
            frame_id = self.progress.jobs[frame.block].frame

    def instance(self, task_id: str, frame_id: str | None) -> Job | None:
        """The job that a task's id means within a frame. A task in the rounds of another loop has none."""
        if (node := self.graph.nodes.get(task_id)) is None:
            return None
        if node.loop is None:
            return self.progress.jobs.get(node.path)
        for frame in self.frames_around(frame_id):
            if frame.index is not None and self.graph.node(frame.block) is node.loop:
                return self.progress.jobs.get(f"{frame.id}.{node.path}")
        return None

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
        if None in details.values():
            details = {key: value for key, value in details.items() if value is not None}
        if Message in map(type, details.values()):
            spell = Message.to_json if self.rules.coded_messages else frozen_sentence
            details = {key: spell(value) if type(value) is Message else value for key, value in details.items()}
        self.notes.append(Note(entry_type, actor, details))

    def reads(self, expressions: Iterable[Expression], frame_id: str | None) -> Reads:
        reads = Reads()
        for expression in expressions:
            for reference in expression.references:
                if reference.root in _BY_TASK:
                    for name in map(str, reference.path[:1]) if reference.path else self.graph.nodes:
                        if job := self.instance(name, frame_id):
                            self._expose(name, job, reference.root, reads)
                elif reference.root in _BY_LOOP and frame_id and reads.loops is None:
                    self._expose_loops(frame_id, reads)
                elif reference.root == "error":
                    self._expose_error(frame_id, reads)
        return reads

    def _expose(self, name: str, job: Job, root: str, reads: Reads) -> None:
        if root == "outputs":
            if job.output is not None:
                reads.outputs[name] = job.output
        elif root == "outcomes":
            if job.outcomes is not None:
                reads.outcomes = {**(reads.outcomes or {}), name: job.outcomes}
        elif job.verdict or (job.calls and self.program.spec.policy is None):
            reads.policy[name] = job.verdict or _NO_POLICY

    def _expose_loops(self, frame_id: str, reads: Reads) -> None:
        rounds = [(frame, frame.index) for frame in self.frames_around(frame_id) if frame.index is not None]
        reads.loops = {self.graph.node(frame.block).task.id: Round(index, frame.item) for frame, index in rounds}
        loops = (self.progress.jobs[frame.block].loop for frame, _ in rounds)
        reads.previous = next((loop.previous for loop in loops if loop and loop.items is None), None)

    def _expose_error(self, frame_id: str | None, reads: Reads) -> None:
        if caught := next((frame.caught for frame in self.frames_around(frame_id) if frame.caught), None):
            reads.error = Caught(caught.types[0], caught.message, caught.task, caught.ticket)

    def failure_around(self, frame_id: str | None) -> Failure | None:
        """The failure that has cut short this frame's body, or one that holds it."""
        return next((frame.exit for frame in self.frames_around(frame_id) if isinstance(frame.exit, Failure)), None)

    def stops(self, job: Job) -> bool:
        """Whether this job may start nothing new. Only its own failure stops a compensation."""
        if job.error is not None or job.undoes is not None:
            return job.error is not None
        return self.progress.halt is not None or (job.frame is not None and self.failure_around(job.frame) is not None)

    def halt(self, cause: Halt, fault: Fault | None = None) -> None:
        progress = self.progress
        if progress.halt in (cause, "cancel") or (cause == "failure" and progress.halt):
            return
        progress.halt = cause
        self.newly_stopped = True
        if fault:
            progress.faults.append(fault)
        self.note("RUN_HALTED", cause=cause, message=fault and fault.message)
