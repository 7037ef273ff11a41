"""Driving the state machine with real reads, and with no write."""

import asyncio
from collections import deque
from dataclasses import replace
from itertools import takewhile
from typing import Any

from acm_runtime.engines.aside import Aside
from acm_runtime.engines.computing import Computer
from acm_runtime.engines.invoker import Invoker
from acm_runtime.engines.pacing import Permits
from acm_runtime.evaluation import RunData, policy_request, ruling
from acm_runtime.evaluation.effort import is_long
from acm_runtime.evaluation.inputs import converter_of
from acm_runtime.journal.history import History
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.machine.calls.builtins import is_long_wait
from acm_runtime.machine.state import Frame
from acm_runtime.policy import Policy, Verdict
from acm_runtime.policy.sheets import SheetPolicy
from acm_runtime.previewing.findings import Findings
from acm_runtime.previewing.pretending import Pretender
from acm_runtime.previewing.staleness import SkippedWrites
from acm_runtime.previewing.unknowns import UNKNOWN, UnknownVariables, holds_unknown, raises, reads_unknown
from acm_runtime.stores import now_ms
from acm_runtime.stores.offloading import off_loop
from acm_runtime.tools import Toolbox
from acm_runtime.tools.model import question_key
from acm_runtime.tools.running import RunningCode
from acm_runtime.wording import sentence
from acm_schemas.builtin_calls import LLM
from acm_schemas.documents.plans import Body, Task
from acm_schemas.documents.previews import PolicyNote, Preview

# After a pause this long, what a read gives now says little of what it will give then.
_LONG_PAUSE_MS = 60_000
_ANSWERS_A_TURN = 200


async def make_preview(data: RunData, salt: str, toolbox: Toolbox, policy: Policy | None) -> Preview:
    data.convert = converter_of(toolbox.tools)
    walk = _Walk(History(data), toolbox, policy)
    await walk.to_its_end()
    return await off_loop(walk.findings.document, salt)


class _Walk:
    def __init__(self, history: History, toolbox: Toolbox, policy: Policy | None) -> None:
        self._history, self._data, self._policy = history, history.data, policy
        self._graph = history.data.program.graphs[history.spec.plan_id]
        # The writes are not in the invoker's box, so no fault in this module could call one.
        reads = {name: tool for name, tool in toolbox.tools.items() if not tool.contract.side_effects}
        self._toolbox = replace(toolbox, tools=reads)
        self._aside = Aside()
        self._invoker = Invoker(self._toolbox, self._aside)
        self._computer = Computer(history, self._aside, self._can_compute)
        self._permits = Permits(self._toolbox)
        self._pretender, self._variables = Pretender(self._data), UnknownVariables()
        self._skipped, self._things_skipped, self._has_paused_long = SkippedWrites(), 0, False
        self._leading_reads: dict[str, tuple[str, tuple[Any, ...], int]] = {}
        self._todo: deque[cmd.Command] = deque()
        self._last_ticket = 0
        self._running: set[asyncio.Task[ev.Event | None]] = set()
        self.findings = Findings(history)

    async def to_its_end(self) -> None:
        self._apply(ev.Started(spec=self._data.shown_spec.digest))
        try:
            while (self._todo or self._running) and not self._history.state.progress.halt:
                await self._take_a_turn()
        finally:
            for task in self._running:
                task.cancel()
            self._invoker.close()
            self._computer.close()
            self._data.close_sandboxes()
        self._note_what_is_left()

    async def _take_a_turn(self) -> None:
        for _ in range(_ANSWERS_A_TURN):
            if not self._todo or self._history.state.progress.halt:
                break
            await self._carry_out(self._todo.popleft())
        if self._todo or not self._running:
            await asyncio.sleep(0)
        else:
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        await self._aside.over()
        for task in [task for task in self._running if task.done()]:
            self._running.remove(task)
            self._apply(task.result())

    def _apply(self, event: ev.Event | None) -> None:
        if event is not None and self._history.machine.accepts(event):
            event.at = now_ms()
            self._queue(self._history.machine.handle(event)[0])

    def _queue(self, commands: list[cmd.Command]) -> None:
        """The machine gives no command for a long wait, since an engine has nothing to do for it."""
        state = self._history.state
        opened = takewhile(lambda wait: wait.ticket > self._last_ticket, reversed(state.waiting.values()))
        self._todo += [*commands, *filter(is_long_wait, reversed(list(opened)))]
        self._last_ticket = state.tickets

    def _skip_wait(self, wait: cmd.AwaitPerson) -> None:
        if wait.ticket not in self._history.state.waiting:
            return
        self._things_skipped += 1
        self._has_paused_long = True
        if wait.reason != "timer" and wait.expires_at is not None:
            self._note_if_handled(wait.job)
        output = None if wait.reason == "timer" else self._pretender.unknown
        self._queue(self._history.machine.skip_wait(wait, output))

    async def _carry_out(self, command: cmd.Command) -> None:
        node = self._graph.node(command.job) if command.job else None
        if isinstance(command, cmd.Compute):
            await self._compute(command)
        elif isinstance(command, cmd.Question) and is_long(self._data, command):
            await self._aside.do(self._answer, command)
        elif isinstance(command, cmd.Question):
            self._answer(command)
        elif isinstance(command, cmd.Invoke) and node and node.contract.side_effects:
            self._skip_write(command)
        elif isinstance(command, cmd.AwaitPerson):
            self._skip_wait(command)
        elif isinstance(command, cmd.Sleep) and node and node.is_builtin:
            self._things_skipped += 1
            self._has_paused_long |= command.until - self._history.state.now >= _LONG_PAUSE_MS
            self._apply(ev.Woke(ticket=command.ticket))
        else:
            self._running.add(asyncio.create_task(self._wait_for(command)))

    async def _wait_for(self, command: cmd.Command) -> ev.Event | None:
        await self._aside.over()
        if isinstance(command, cmd.Invoke):
            return await self._read(command)
        if isinstance(command, cmd.AskPolicy):
            return await self._ask_policy(command)
        assert isinstance(command, cmd.Sleep)
        await asyncio.sleep((command.until - now_ms()) / 1000)
        return ev.Woke(ticket=command.ticket)

    def _answer(self, question: cmd.Question) -> None:
        event = self._pretender.answer(question)
        if event is None:
            self._set_aside(question, "path-unknown", "What happens from here depends on a value that is known later.")
        elif isinstance(event, ev.Bound) and event.approval:
            self.findings.approvals[question.job], event.approval = event.approval, None
        self._apply(event)

    def _set_aside(self, command: cmd.Command, code: str, message: str) -> None:
        """The command is never answered, and whatever does not wait for it goes on."""
        self.findings.add_gap(code, message, command.job)
        self._queue(self._history.machine.set_aside(command))

    def _can_compute(self, command: cmd.Compute) -> bool:
        node = self._graph.node(command.job)
        has_unknown_input = self._pretender.reads_unknown(command, node.expressions)
        return not (has_unknown_input or self._variables.are_read_by(command, node.task))

    async def _compute(self, command: cmd.Compute) -> None:
        node = self._graph.node(command.job)
        assert node.task.compute is not None
        skipped = not self._can_compute(command)
        self._variables.note(command, node.task, skipped=skipped)
        if not skipped:
            event = await self._computer.answer(command)
            self._data.sandboxes[command.plan].recorded.append((command, event))
            self._apply(event)
            return
        if raises(node.task.compute.code):
            self.findings.add_gap("may-raise", "This code may raise, depending on a value known later.", command.job)
        self._note_if_handled(command.job)
        output = dict.fromkeys(node.task.compute.gives, UNKNOWN)
        self._apply(ev.Computed(ticket=command.ticket, output=self._pretender.keep(output, output)))

    def _skip_write(self, command: cmd.Invoke) -> None:
        write = self.findings.add_write(command)
        if write.policy and write.policy.effect == "deny":
            message = "Policy denies this write, so the run would not go on from it as listed."
            self.findings.add_gap("policy-denies", message, command.job)
        self._skipped.add(command.capability, self._data.values.real(command.input))
        self._things_skipped += 1
        self._note_if_handled(command.job)
        self._apply(ev.Returned(ticket=command.ticket, output=self._pretender.unknown))

    def _note_if_handled(self, job_id: str) -> None:
        """The task is taken to succeed. If the plan provides for its failure, the path depends on that."""
        progress = self._history.state.progress
        job = progress.jobs[job_id]
        others: list[Body | Task] = []
        while True:
            node = self._graph.node(job.id)
            others += [self._graph.nodes[edge.target].task for edge in node.outgoing if edge.on_error]
            if job.frame is None:
                break
            frame = progress.frames[job.frame]
            job, block = progress.jobs[frame.block], self._graph.node(frame.block).task.block
            others += block.handlers if block and frame.phase == "body" else ()
        for other in others:
            self.findings.add_possible(other)
        if others:
            self.findings.add_gap("may-fail", "If this fails, the plan goes another way.", job_id)

    async def _read(self, command: cmd.Invoke) -> ev.Event | None:
        held = self.findings.verdicts.pop((command.job, command.index), None)
        needs_person = command.job in self.findings.approvals or (held and held.effect != "allow")
        is_unknown = needs_person or command.input in self._pretender.partly_unknown
        if not is_unknown and command.capability == LLM and (answered := await self._ask_model(command)):
            return answered
        if is_unknown or command.capability == LLM:
            self._note_if_handled(command.job)
            return ev.Returned(ticket=command.ticket, output=self._pretender.unknown)
        was_after_write = bool(self._skipped)
        code = RunningCode()
        code.permit = await self._permits.for_call(command)
        with code.holding_permit():
            event = await self._invoker.invoke(self._data, command, code, alone=len(self._running) == 1)
        self.findings.reads += 1
        output = event.output if isinstance(event, ev.Returned) else None
        if output and self._would_spin(command, output):
            message = "This loop reads the same again, and would end only through its writes or with time."
            self._set_aside(command, "loop-repeats", message)
            return None
        if was_after_write or self._has_paused_long:
            self._note_staleness(command, output)
        return event

    async def _ask_model(self, command: cmd.Invoke) -> ev.Event | None:
        """A model answers differently each time, so the run is given the preview's answer to the same prompt.

        None where that cannot be: with no model, or with a secret, which a preview may not hold.
        """
        values, answers = self._data.values, self.findings.answers
        if LLM not in self._toolbox.tools or values.real(command.input) != values.shown(command.input):
            return None
        question = question_key(command.input, self._graph.node(command.job).contract.output_schema)
        if question not in answers:
            event = await self._invoker.invoke(self._data, command)
            self.findings.reads += 1
            if not isinstance(event, ev.Returned) or event.fault:
                return event
            if values.real(event.output) != values.shown(event.output):
                return None
            answers.setdefault(question, values.real(event.output))
        output = self._data.keep_output(command.plan, command.job, command.input, answers[question])
        return ev.Returned(ticket=command.ticket, output=output)

    def _note_staleness(self, command: cmd.Invoke, output: str | None) -> None:
        changed_by = self._skipped.touching(command.capability, *map(self._data.values.real, (command.input, output)))
        if self._skipped:
            self.findings.add_stale_read(self._graph.node(command.job), changed_by)
        if changed_by:
            message = f"{command.capability} may give something else once {' and '.join(changed_by)} has been called."
            self.findings.add_gap("stale-read", message, command.job)
        elif self._has_paused_long:
            message = f"{command.capability} comes after a wait, and may give something else by then."
            self.findings.add_gap("stale-read", message, command.job)

    def _would_spin(self, command: cmd.Invoke, output: str) -> bool:
        """Whether a `while` round opens with the very read of the round before, though something was skipped since."""
        progress, spins = self._history.state.progress, False
        frame_id, read = progress.jobs[command.job].frame, (command.capability, command.input, output)
        while frame_id is not None:
            frame: Frame = progress.frames[frame_id]
            loop, frame_id = progress.jobs[frame.block].loop, progress.jobs[frame.block].frame
            last_round, last_read, skipped_then = self._leading_reads.get(frame.block, ("", (), 0))
            if loop and loop.items is None and frame.index is not None and last_round != frame.id:
                spins |= read == last_read and self._things_skipped > skipped_then
                self._leading_reads[frame.block] = frame.id, read, self._things_skipped
        return spins

    async def _ask_policy(self, command: cmd.AskPolicy) -> ev.Event:
        """A write goes on whatever the verdict, so that all of them are listed. A read that is denied is not made."""
        assert self._policy is not None
        request, allow = policy_request(self._data, command), Verdict("allow")
        if self._judges_unknown(command, request):
            if command.action == "task.pre":
                self.findings.verdicts[command.job, command.index] = PolicyNote(effect="known-later")
            return ruling(self._data, command, allow)
        decided = await self._policy.decide(request)
        await self._aside.over()
        ruled = ruling(self._data, command, decided, self._toolbox.redact)
        verdict = ruled.verdict
        if command.action != "task.pre" or (verdict["effect"] == "deny" and not request["sideEffects"]):
            return ruled
        note = PolicyNote(effect=verdict["effect"], rule=verdict.get("rule"), reason=verdict.get("reason") or None)
        self.findings.verdicts[command.job, command.index] = note
        if note.effect == "deny":
            self._history.machine.discount(command)
        return ruled if note.effect == "allow" else ruling(self._data, command, allow)

    def _judges_unknown(self, command: cmd.AskPolicy, request: dict[str, Any]) -> bool:
        """A sheet says what it reads. Any other policy may read anything."""
        is_known = self._pretender.partly_unknown.isdisjoint((command.input, command.output))
        if is_known and not holds_unknown(request.get("totals")):
            return False
        if not isinstance(self._policy, SheetPolicy):
            return True
        conditions = list(self._policy.conditions_for(request))
        reads_extra = any(read.root == "policyInput" for condition in conditions for read in condition.references)
        return (reads_extra and not is_known) or reads_unknown(request, conditions)

    def _note_what_is_left(self) -> None:
        state = self._history.state
        for fault in state.progress.faults:
            self.findings.add_gap("run-fails", f"The run would fail. {sentence(fault.message)}", fault.task, fault.line)
        for wait in state.waiting.values():
            self.findings.add_gap("run-waits", f"The run would wait here. {sentence(wait.message)}", wait.job)
        for job in state.progress.jobs.values():
            if job.outcome is None or (state.progress.halt and job.outcome != "succeeded"):
                self.findings.add_possible(self._graph.node(job.id).task)
