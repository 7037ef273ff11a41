"""The run as a whole: which part of the machine takes each event, and what is done next."""

from collections.abc import Callable
from typing import Any

from acm_runtime.machine import blocks, clocks, computes, edges, jobs, lanes, plans
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.machine.calls import approvals, attempts, builtins, counting, late, outcomes, pacing, retries
from acm_runtime.machine.core import Core
from acm_runtime.machine.program import Program
from acm_runtime.machine.state import Fault, Job, Progress, State
from acm_schemas.documents import TaskKind


class UnexpectedEvent(Exception):
    """The event answers nothing that the machine asked."""


class Machine:
    def __init__(self, program: Program, state: State | None = None) -> None:
        self.program = program
        self.state = state or State(Progress(program.spec.plan_id))
        self._core = Core(program, self.state)

    def accepts(self, event: ev.Event) -> bool:
        """False for an answer that came too late, such as a timer that a halt withdrew. Engines drop those."""
        state = self.state
        if isinstance(event, ev.Answer) and (command := state.pending.get(event.ticket)):
            return (type(command), type(event)) in _TRANSITIONS and not state.ended
        if isinstance(event, ev.EndedLate):
            return late.is_awaited(state, event)
        if state.ended or state.started == isinstance(event, ev.Started):
            return False
        if isinstance(event, ev.Signalled):
            return event.id not in state.event_ids.get(event.name, ())
        if not isinstance(event, ev.Answer):
            return True
        if (wait := state.waiting.get(event.ticket)) is None:
            return False
        if wait.reason == "approval":
            return isinstance(event, ev.Reviewed) and approvals.may_decide(wait, event)
        if wait.reason == "question":
            return isinstance(event, ev.Answered) and not approvals.has_expired(wait, event.decided)
        return isinstance(event, ev.Settled) and not builtins.is_long_wait(wait)

    def handle(self, event: ev.Event) -> tuple[list[cmd.Command], list[cmd.Note]]:
        """Apply one event. Returns the new commands, and the ledger entries to record before acting on them."""
        if not self.accepts(event):
            raise UnexpectedEvent(f"{type(event).__name__} does not fit the run at this point.")
        core, state = self._core, self.state
        if isinstance(event, ev.ClockRead):  # The next event tells how much time has passed, and whether it counts.
            clocks.on_clock_read(core, event)
            return self._settle()
        if state.started and not state.paused and not isinstance(event, ev.Interrupted):
            state.elapsed_ms += max(0, event.at - state.now)
        state.now = max(state.now, event.at)
        if isinstance(event, ev.Answer):
            asked = state.pending if event.ticket in state.pending else state.waiting
            command = asked.pop(event.ticket)
            _TRANSITIONS[type(command), type(event)](core, state.progress.jobs.get(command.job), command, event)
        else:
            _steer(core, event)
        return self._settle()

    def set_aside(self, command: cmd.Command) -> list[cmd.Command]:
        """For a preview, which will never answer this command: let the other rounds of its loops go on."""
        lanes.stand_aside(self._core, self.state.progress.jobs[command.job])
        return self._settle()[0]

    def discount(self, command: cmd.AskPolicy) -> None:
        """For a preview, which goes on from a write that policy denies: leave that out of the totals."""
        job = self.state.progress.jobs[command.job]
        counting.discount(self._core, job, job.calls[command.index])

    def skip_wait(self, wait: cmd.AwaitPerson, output: str | None) -> list[cmd.Command]:
        """For a preview, which waits for nothing: go on as though the timer, event or question had given `output`."""
        self.state.paused, self.state.status = False, "running"
        builtins.close(self._core, wait)
        builtins.give_output(self._core, self.state.progress.jobs[wait.job], wait.index, output)
        return self._settle()[0]

    def _settle(self) -> tuple[list[cmd.Command], list[cmd.Note]]:
        core = self._core
        _work_off(core)
        commands, notes, core.commands, core.notes = core.commands, core.notes, [], []
        return commands, notes


def _steer(core: Core, event: ev.Event) -> None:
    """Start, stop or resume the run."""
    state = core.state
    match event:
        case ev.Started():
            _on_started(core, event)
        case ev.Paused():
            state.paused = True
            core.note("RUN_PAUSED")
        case ev.Interrupted():
            was_paused, state.paused = state.paused, True
            core.note("RUN_INTERRUPTED")
            retries.on_interrupted(core, orderly=was_paused)
            pacing.lose_permits(core)
        case ev.Resumed():
            state.paused, state.status = False, "running"
            core.note("RUN_RESUMED")
            _end_expired_waits(core)
        case ev.Cancelled():
            core.note("RUN_CANCELLED", "human", by=event.by)
            core.halt("cancel")
        case _:
            _take_news(core, event)


def _take_news(core: Core, event: ev.Event) -> None:
    """Something has happened outside that answers no command."""
    state = core.state
    match event:
        case ev.Paced():
            state.paced = event.capabilities
        case ev.EndedLate():
            late.on_ended_late(core, event)
        case ev.ToolChanged():
            state.changed_tools[event.capability] = event.contract
            core.note("CONTRACT_CHANGED", capability=event.capability, contract=event.contract, paths=event.paths)
        case ev.Ticked():
            _end_expired_waits(core)
        case ev.Signalled():
            builtins.on_signalled(core, event)


def _on_started(core: Core, event: ev.Started) -> None:
    state, spec = core.state, core.program.spec
    state.started, state.paused = True, event.paused
    core.note("RUN_STARTED", runId=spec.run_id, rulesVersion=spec.rules_version, spec=event.spec)
    state.counted = counting.inherited_counts(core.program) if core.program.keeps_totals else []
    if spec.replan:
        core.note("REPLAN_TRIGGERED", **spec.replan)
    if spec.retry:
        core.note("RETRY_STARTED", "human", previousRunId=spec.retry["runId"], by=spec.retry["by"])
        approvals.spend_inherited_entries(core)
    for call in spec.plans.get("planner", {}).get("modelCalls", []):
        core.note("NUCLEUS_INFERENCE", "llm", **{key: call.get(key) for key in ("promptDigest", "model", "seed")})
    chosen = core.program.plans.selection
    plans.begin_plan(core, chosen.method if chosen.chosen_plan_id == spec.plan_id else "manual")


def _end_expired_waits(core: Core) -> None:
    for wait in [wait for wait in core.state.waiting.values() if approvals.has_expired(wait, core.state.now)]:
        job = core.progress.jobs[wait.job]
        builtins.close(core, wait)
        if builtins.is_long_wait(wait):
            builtins.on_time_up(core, job, wait)
        else:
            approvals.expire(core, job)
            approvals.stop_waiting(core, job)


def _on_ruled(core: Core, job: Job | None, command: cmd.AskPolicy, event: ev.Ruled) -> None:
    verdict = event.verdict
    core.note(
        "POLICY_DECISION",
        "policy",
        action=command.action,
        task=job and core.call_name(job, command.index),
        effect=verdict["effect"],
        rule=verdict.get("rule"),
        reason=verdict.get("reason") or None,
        policyDigest=core.program.spec.policy_digest,
    )
    if job:
        attempts.on_verdict(core, job, command, verdict)
        return
    if verdict["effect"] != "allow":
        core.progress.faults.append(Fault("plan-refused", attempts.describe_verdict("policy-denied-plan", verdict)))
        core.halt("failure")
    plans.open_plan(core)


def _on_reviewed(core: Core, job: Job | None, wait: cmd.AwaitPerson, event: ev.Reviewed) -> None:
    if job:
        approvals.on_reviewed(core, job, wait, event)
    else:
        approvals.on_preview_reviewed(core, event)
        plans.open_plan(core)


def _on_settled(core: Core, job: Job, wait: cmd.AwaitPerson, event: ev.Settled) -> None:
    core.note(
        "TASK_SETTLED",
        "human",
        task=core.call_name(job, wait.index),
        outcome=event.outcome,
        output=event.output,
        by=event.by,
        reason=event.reason,
        decidedMs=event.decided,
        forced=event.forced,
    )
    late.note_settlement(core, job, wait.index, event)
    if job.undoes is None:
        attempts.on_settled(core, job, wait.index, event)
    else:
        jobs.on_undo_settled(core, job, event)


def _work_off(core: Core) -> None:
    """Do all that needs no event, the most urgent first. Calls start last, after every failure has had its effect."""
    state = core.state
    while True:
        if core.newly_stopped:
            _withdraw_waits(core)
        elif core.ended:
            edges.on_task_ended(core, core.ended.popleft())
        elif core.changed:
            job = core.changed.popleft()
            _ADVANCES[core.node(job).kind](core, job)
        elif core.idle_frames:
            blocks.advance_frame(core, core.idle_frames.popleft())
        elif state.paused or state.ended or not _start_next(core):
            return


def _start_next(core: Core) -> bool:
    """Start a compute or a call. With none left and none under way, the run waits or ends."""
    state, progress = core.state, core.progress
    if progress.to_compute and not progress.computing:
        computes.dispatch_next(core)
    elif progress.lines and pacing.has_work(core):
        pacing.advance(core, builtins.serve)
    elif progress.queue and attempts.has_free_slot(core):
        attempts.dispatch_next(core, builtins.serve)
    elif state.pending:
        return False
    elif state.waiting:
        _rest(core)
    else:
        plans.wind_up(core)
    return True


def _rest(core: Core) -> None:
    """Only waits are left. A round that still has a lane gives it up first, since another may then go on."""
    state = core.state
    for wait in (wait for wait in state.waiting.values() if wait.job):
        lanes.stand_aside(core, core.progress.jobs[wait.job])
    if not core.changed:
        state.status, state.paused = "waiting", True
        core.note("RUN_WAITING", tasks=len(state.waiting))


def _withdraw_waits(core: Core) -> None:
    """Nobody is asked to approve a task that has been stopped, and no such task waits to be tried again."""
    core.newly_stopped = False
    pacing.withdraw_stopped(core)
    state = core.state
    for command in [*state.waiting.values(), *state.pending.values()]:
        job = core.progress.jobs.get(command.job)
        if job is None and isinstance(command, cmd.AwaitPerson):
            del state.waiting[command.ticket]
            plans.open_plan(core)
        elif job and job.phase == "approval" and core.stops(job):
            del state.waiting[command.ticket]
            approvals.stop_waiting(core, job)
        elif job and isinstance(command, cmd.AwaitPerson) and builtins.is_long_wait(command) and core.stops(job):
            builtins.close(core, command)
            outcomes.give_up(core, job, command.index)
        elif job and isinstance(command, cmd.Sleep) and outcomes.must_give_up(core, job, command.index):
            del state.pending[command.ticket]
            outcomes.give_up(core, job, command.index)
        elif job and isinstance(command, cmd.Invoke) and attempts.is_cancelled_read(core, job):
            attempts.abandon(core, job, command)


_ADVANCES: dict[TaskKind, Callable[[Core, Job], None]] = {
    "call": jobs.advance,
    "compute": computes.advance,
    "block": blocks.advance,
    "break": blocks.jump,
    "continue": blocks.jump,
}

# Each answer that a command can have, and what takes it, given the core, the job, the command and the answer.
_TRANSITIONS: dict[tuple[type[cmd.Command], type[ev.Event]], Callable[[Core, Any, Any, Any], None]] = {
    (cmd.EvaluateGuards, ev.Guarded): edges.on_guarded,
    (cmd.Bind, ev.Bound): jobs.on_bound,
    (cmd.AskPolicy, ev.Ruled): _on_ruled,
    (cmd.AwaitPerson, ev.Reviewed): _on_reviewed,
    (cmd.Invoke, ev.Returned): attempts.on_returned,
    (cmd.Invoke, ev.Raised): retries.on_raised,
    (cmd.AwaitPermit, ev.Permitted): pacing.on_permitted,
    (cmd.AwaitPermit, ev.Woke): pacing.on_permitted,
    (cmd.Sleep, ev.Woke): retries.on_woke,
    (cmd.AwaitPerson, ev.Settled): _on_settled,
    (cmd.AwaitPerson, ev.Answered): builtins.on_answered,
    (cmd.Receive, ev.Received): builtins.on_received,
    (cmd.CheckOutput, ev.Checked): outcomes.on_checked,
    (cmd.ReadClock, ev.Returned): attempts.on_returned,
    (cmd.Compute, ev.Computed): computes.on_computed,
    (cmd.ListItems, ev.Listed): blocks.on_listed,
    (cmd.EvaluateWhile, ev.Guarded): blocks.on_while_evaluated,
    (cmd.RenderOutputs, ev.Rendered): blocks.on_rendered,
    (cmd.Collect, ev.Collected): blocks.on_collected,
    (cmd.Conclude, ev.Concluded): plans.on_concluded,
}
