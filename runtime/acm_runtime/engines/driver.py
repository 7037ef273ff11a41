"""The local engine's loop: apply what has happened, commit it, then act on the commands."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from acm_runtime.engines import late
from acm_runtime.engines.aside import Aside
from acm_runtime.engines.base import Session
from acm_runtime.engines.changes import unrecorded_changes
from acm_runtime.engines.clock import keep_time
from acm_runtime.engines.computing import Computer
from acm_runtime.engines.holding import Holder
from acm_runtime.engines.invoker import UNWINDING_SEC, Invoker
from acm_runtime.engines.pacing import Permits
from acm_runtime.engines.trials import Turn
from acm_runtime.evaluation import policy_request, ruling
from acm_runtime.evaluation.effort import is_long
from acm_runtime.journal.history import Agenda
from acm_runtime.journal.observers import publish
from acm_runtime.machine import events as ev
from acm_runtime.machine.commands import AskPolicy, AwaitPermit, Command, Compute, Invoke, Sleep
from acm_runtime.policy import Policy
from acm_runtime.stores import Change, Recorder, Signal, StaleCommit, StoreUnavailable, now_ms
from acm_runtime.threads import heed_signals
from acm_runtime.tools.running import RunningCode
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.system.collector import collector_paused

SIGNAL_POLL_SEC = 0.25
GRACE_SEC = 5.0
COMPUTE_STREAK_SEC = 0.005
ANSWERS_A_TURN = 500
_MANY_SIGNALS = 100


def _is_on_trial(command: Command) -> bool:
    return isinstance(command, Invoke) and command.on_trial


class Driver:
    """Whatever ends while one commit is being written goes into the next, so concurrent calls share an fsync."""

    def __init__(self, holder: Holder, recorder: Recorder, session: Session, policy: Policy | None) -> None:
        self._holder, self._store, self._recorder = holder, holder.store, recorder
        self._history, self._session, self._policy = recorder.history, session, policy
        self._aside = Aside()
        self._invoker = Invoker(session.toolbox, self._aside)
        self._computer = Computer(self._history, self._aside)
        self._unsaved: deque[Change] = deque()
        self._taken: list[str] = []
        self._only_reads = False
        self._agenda = Agenda(self._history, policy)
        self._running: dict[int, asyncio.Task[ev.Event]] = {}
        self._writes: dict[int, tuple[Invoke, RunningCode]] = {}
        self._turn, self._permits = Turn(), Permits(session.toolbox)
        self._finished: deque[int] = deque()
        self._wake = asyncio.Event()

    async def drive(self, signals: list[Signal]) -> None:
        if len(signals) > _MANY_SIGNALS:
            await self._aside.do(self._begin, signals)
        else:
            self._begin(signals)
        self._tick_later()
        try:
            await self._loop()
        except asyncio.CancelledError:
            await self._aside.over()
            if self._holder.is_stored:
                await self._pause()
            raise
        except StoreUnavailable as error:
            await self._wait_for_writes()
            raise (self._stranded(error) if self._holder.is_stored else error) from None
        except StaleCommit:
            await self._wait_for_writes()
            raise
        finally:
            self._ticker.cancel()
            for task in self._running.values():
                task.cancel()
            self._turn.end()
            self._permits.close()
            self._invoker.close()
            self._computer.close()
            await self._leave_writes()

    @collector_paused()
    def _begin(self, signals: list[Signal]) -> None:
        for signal in signals:
            self._history.add_values(signal.values)
        # A person who has seen a call fail may have asked for a retry, which the failure must not forestall.
        sent = sorted(
            (signal.event for signal in signals), key=lambda e: isinstance(e, ev.EndedLate) and e.changed_nothing
        )
        if opening := self._history.opening(sent, keep_time(self._history)):
            for event in (opening[0], *unrecorded_changes(self._history, self._session.toolbox), *opening[1:]):
                self._apply(event)
            keep_time(self._history)
        self._taken = [signal.id for signal in signals]
        self._agenda = Agenda(self._history, self._policy)
        self._agenda.add(self._history.state.pending.values())
        self._answer_while_quick(self._history.state.now)

    async def _loop(self) -> None:
        while True:
            if self._history.state.progress.computing:
                await self._compute_while_quick()
            if self._history.state.progress.has_trial and any(map(_is_on_trial, self._agenda.outside)):
                await self._turn.take()  # Before its start is on disk, or another's crash would count as its own.
            await self._commit()
            self._launch()
            self._permits.give_back_unused(self._history.state)
            if not self._history.state.pending:
                return
            await asyncio.sleep(0)  # A quick call ends within this one turn, and then no second is needed to wake up.
            if not self._agenda.questions:
                await self._wake.wait()
            elif not self._finished:
                await self._answer_more()
            self._wake.clear()
            # Before the ended calls let others start, so that a cancel which came meanwhile stops those.
            signals = await self._holder.new_signals()
            await self._aside.over()
            self._read(signals)
            for tick in self._recorder.ticks(now_ms()):
                self._apply(tick)
            self._take_finished()

    async def _compute_while_quick(self) -> None:
        """A compute has no effect, so it need not wait for a commit. Quick ones share the next call's."""
        give_up = time.monotonic() + COMPUTE_STREAK_SEC
        while (command := self._next_compute()) and (event := self._computer.begin(command)):
            self._agenda.outside.remove(command)
            self._apply(event)
            if time.monotonic() > give_up:
                await heed_signals()
                return

    def _next_compute(self) -> Compute | None:
        return next((command for command in self._agenda.outside if isinstance(command, Compute)), None)

    def _tick_later(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(SIGNAL_POLL_SEC, self._tick)

    def _tick(self) -> None:
        self._wake.set()
        self._tick_later()

    def _apply(self, event: ev.Event, now: int | None = None) -> None:
        now, is_behind = now or keep_time(self._history), bool(self._agenda.questions)
        self._agenda.add(self._history.take(event, now))
        if not is_behind:
            self._answer_while_quick(now)

    def _answer_while_quick(self, now: int) -> None:
        data, questions = self._history.data, self._agenda.questions
        for _ in range(ANSWERS_A_TURN):
            if not questions or is_long(data, questions[0]):
                return
            self._agenda.answer_next(now)

    async def _answer_more(self) -> None:
        """All that came before is committed by now, so no call that had ended waits for a long answer."""
        await self._aside.over()
        now = keep_time(self._history)
        if is_long(self._history.data, self._agenda.questions[0]):
            await self._aside.do(self._agenda.answer_next, now)
        self._answer_while_quick(now)

    def _read(self, signals: Iterable[Signal]) -> None:
        for signal in signals:
            if self._history.state.ended and isinstance(signal.event, ev.Signalled):
                continue  # It stays in the store, as one that came late.
            self._history.add_values(signal.values)
            self._apply(signal.event)
            self._taken.append(signal.id)
            if isinstance(signal.event, ev.Cancelled):
                self._stop_abandoned()

    def _stop_abandoned(self) -> None:
        for ticket, task in self._running.items():
            if ticket not in self._history.state.pending and ticket not in self._writes:
                task.cancel()

    def _take_finished(self) -> None:
        now = keep_time(self._history) if self._finished else None
        while self._finished:
            task = self._running.pop(ticket := self._finished.popleft())
            self._only_reads = self._only_reads and not self._is_write(self._history.state.pending.get(ticket))
            if not task.cancelled():  # As when the event loop shuts down. The call then counts as cut off.
                self._apply(task.result(), now)

    async def _commit(self) -> None:
        await self._aside.over()
        only_reads = self._only_reads and not any(map(self._is_write, self._agenda.outside))
        if change := self._recorder.change(self._taken, only_reads=only_reads):
            self._unsaved.append(change)
            self._taken, self._only_reads = [], True
        while self._unsaved:
            await self._holder.commit(self._unsaved[0])
            publish(self._unsaved.popleft().commit.ledger, self._session.on_event)

    def _launch(self) -> None:
        commands, self._agenda.outside = self._agenda.outside, []
        for command in commands:
            if command.ticket in self._history.state.pending:
                self._running[command.ticket] = asyncio.create_task(self._carry_out(command))

    async def _carry_out(self, command: Command) -> ev.Event:
        """The loop is woken from within the task, one turn sooner than a done-callback could."""
        try:
            await self._aside.over()
            return await self._answer(command)
        finally:
            if _is_on_trial(command):
                self._turn.end()
            self._finished.append(command.ticket)
            self._wake.set()

    async def _answer(self, command: Command) -> ev.Event:
        data = self._history.data
        if isinstance(command, Invoke):
            return await self._invoke(command)
        if isinstance(command, Compute):
            return await self._computer.answer(command)
        if isinstance(command, AskPolicy) and self._policy:
            verdict = await self._policy.decide(policy_request(data, command))
            await self._aside.over()
            return ruling(data, command, verdict, self._session.toolbox.redact)
        if isinstance(command, AwaitPermit):
            return await self._permits.wait(command)
        assert isinstance(command, Sleep)
        await asyncio.sleep((command.until - max(now_ms(), self._history.state.now)) / 1000)
        return ev.Woke(ticket=command.ticket)

    async def _invoke(self, command: Invoke) -> ev.Event:
        data, code = self._history.data, RunningCode()
        if command.permit:
            code.permit = await self._permits.for_call(command)
        if late.is_write(data, command):
            self._writes[command.ticket] = command, code
        with code.holding_permit():
            event = await late.invoke_in_turn(
                self._store, self._invoker, data, command, code, alone=len(self._running) == 1
            )
        if late.outlives(data, command, code, event):
            await self._holder.patiently(self._store.begin_call, self._history.run_id, command.ticket, command.name)
            late.follow(self._store, self._invoker, data, command, code)
        self._writes.pop(command.ticket, None)
        return event

    async def _leave_writes(self) -> None:
        """A write that cannot be stopped is seen to live, before the run is let go, and its result is not lost."""
        if self._writes:
            await asyncio.sleep(UNWINDING_SEC)
        data = self._history.data
        with suppress(AcmError):
            for command, code in list(self._writes.values()):
                if late.outlives(data, command, code, None):
                    await self._store.offload(
                        self._store.begin_call, self._history.run_id, command.ticket, command.name
                    )
                    late.follow(self._store, self._invoker, data, command, code)

    async def _pause(self) -> None:
        """On Ctrl-C, start nothing more, and give the writes under way a moment to end and be recorded."""
        self._apply(ev.Paused())
        await self._commit()
        self._launch()  # Their starts are on disk now, and a start with no call would be `unknown` for nothing.
        await self._wait_for_writes()
        await self._aside.over()
        # A signal to the whole process group ends the sandbox too. Its computes are run again on resume.
        pending = self._history.state.pending
        self._finished = deque(ticket for ticket in self._finished if not isinstance(pending.get(ticket), Compute))
        self._take_finished()
        await self._commit()

    async def _wait_for_writes(self) -> None:
        pending = self._history.state.pending
        if writes := [task for ticket, task in self._running.items() if self._is_write(pending.get(ticket))]:
            await asyncio.wait(writes, timeout=GRACE_SEC)

    def _is_write(self, command: Command | None) -> bool:
        return isinstance(command, Invoke) and late.is_write(self._history.data, command)

    def _stranded(self, error: StoreUnavailable) -> StoreUnavailable:
        message = f"Run {self._history.run_id} stopped, since its progress could not be recorded."
        hint = "Resume it once the store works. A write whose end was not recorded will wait to be settled."
        return StoreUnavailable([*error.diagnostics, Diagnostic("run-stopped", message, hint)])
