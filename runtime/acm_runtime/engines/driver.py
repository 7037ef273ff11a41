"""The local engine's loop: apply what has happened, commit it, then act on the commands."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from acm_runtime.answers import policy_request, ruling
from acm_runtime.answers.computing import computed
from acm_runtime.answers.variables import evaluate
from acm_runtime.engines.base import Session
from acm_runtime.invoker import Invoker
from acm_runtime.machine import events as ev
from acm_runtime.machine.commands import AskPolicy, Command, Compute, Invoke, Sleep
from acm_runtime.observers import publish
from acm_runtime.policy import Policy
from acm_runtime.stores import Change, Lease, Recorder, Signal, StaleCommit, Store, StoreUnavailable, now_ms
from acm_runtime.threads import ToolThreads
from acm_schemas.collector import collector_paused
from acm_schemas.diagnostics import Diagnostic

SIGNAL_POLL_SEC = 0.25
STORE_PATIENCE_SEC = 20.0
GRACE_SEC = 5.0
COMPUTE_STREAK_SEC = 0.005


@dataclass(frozen=True, slots=True)
class _Crashed:
    error: BaseException


def _caught(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except BaseException as error:  # It is raised again on the event loop.
        return _Crashed(error)


class Driver:
    """Whatever ends while one commit is being written goes into the next, so concurrent calls share an fsync."""

    def __init__(self, store: Store, lease: Lease, recorder: Recorder, session: Session, policy: Policy | None) -> None:
        self._store, self._lease, self._recorder = store, lease, recorder
        self._history, self._session, self._policy = recorder.history, session, policy
        self._invoker = Invoker(session.toolbox)
        self._sandbox_thread = ToolThreads()
        self._evaluation: asyncio.Future[Any] | None = None
        self._unsaved: deque[Change] = deque()
        self._taken: list[str] = []
        self._to_launch: list[Command] = []
        self._running: dict[int, asyncio.Task[ev.Event]] = {}
        self._finished: deque[int] = deque()
        self._wake = asyncio.Event()

    async def drive(self, signals: list[Signal]) -> None:
        for signal in signals:
            self._history.add_values(signal.values)
        self._begin(signals)
        ticker = asyncio.create_task(self._tick())
        try:
            await self._loop()
        except asyncio.CancelledError:
            await self._pause()
            raise
        except StoreUnavailable as error:
            await self._wait_for_writes()
            raise self._stranded(error) from None
        except StaleCommit:
            await self._wait_for_writes()
            raise
        finally:
            for task in (ticker, *self._running.values()):
                task.cancel()
            self._invoker.close()
            self._sandbox_thread.close()

    @collector_paused()
    def _begin(self, signals: list[Signal]) -> None:
        for event in self._history.opening([signal.event for signal in signals], now_ms()):
            self._apply(event)
        self._taken = [signal.id for signal in signals]
        self._to_launch = list(self._history.state.pending.values())

    async def _loop(self) -> None:
        while True:
            self._compute_while_quick()
            await self._commit()
            self._launch()
            if not self._history.state.pending:
                return
            await asyncio.sleep(0)  # A quick call ends within this one turn, and then no second is needed to wake up.
            await self._wake.wait()
            self._wake.clear()
            # Before the ended calls let others start, so that a cancel which came meanwhile stops those.
            with suppress(StoreUnavailable):
                self._read(await self._store.poll_signals(self._lease.run_id))
            self._take_finished()

    def _compute_while_quick(self) -> None:
        """A compute has no effect, so it need not wait for a commit. Quick ones share the next call's."""
        data, give_up = self._history.data, time.monotonic() + COMPUTE_STREAK_SEC
        while command := next((command for command in self._to_launch if isinstance(command, Compute)), None):
            self._evaluation = self._sandbox_thread.call(_caught, evaluate, data, command)
            if not self._evaluation.done() or time.monotonic() > give_up:
                return
            self._to_launch.remove(command)
            self._apply(self._computed(command, self._evaluation.result()))

    def _computed(self, command: Compute, result: Any) -> ev.Computed:
        self._evaluation = None
        if isinstance(result, _Crashed):
            raise result.error
        return computed(self._history.data, command, result)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(SIGNAL_POLL_SEC)
            self._wake.set()

    def _apply(self, event: ev.Event) -> None:
        self._to_launch += self._history.advance(event, now_ms(), self._policy, blocking=False)

    def _read(self, signals: Iterable[Signal]) -> None:
        for signal in signals:
            self._history.add_values(signal.values)
            self._apply(signal.event)
            self._taken.append(signal.id)

    def _take_finished(self) -> None:
        while self._finished:
            task = self._running.pop(self._finished.popleft())
            if not task.cancelled():  # As when the event loop shuts down. The call then counts as cut off.
                self._apply(task.result())

    async def _commit(self) -> None:
        if change := self._recorder.change(self._taken):
            self._unsaved.append(change)
            self._taken = []
        give_up = time.monotonic() + STORE_PATIENCE_SEC
        while self._unsaved:
            try:
                await self._store.call(self._store.commit, self._unsaved[0], self._lease)
            except StoreUnavailable:
                if time.monotonic() >= give_up:
                    raise
                await asyncio.sleep(SIGNAL_POLL_SEC)
                continue
            publish(self._unsaved.popleft().commit.ledger, self._session.on_event)

    def _launch(self) -> None:
        commands, self._to_launch = self._to_launch, []
        for command in commands:
            self._running[command.ticket] = asyncio.create_task(self._carry_out(command))

    async def _carry_out(self, command: Command) -> ev.Event:
        """The loop is woken from within the task, one turn sooner than a done-callback could."""
        try:
            return await self._answer(command)
        finally:
            self._finished.append(command.ticket)
            self._wake.set()

    async def _answer(self, command: Command) -> ev.Event:
        data = self._history.data
        if isinstance(command, Invoke):
            return await self._invoker.invoke(data, command, alone=len(self._running) == 1)
        if isinstance(command, Compute):
            evaluation = self._evaluation or self._sandbox_thread.call(_caught, evaluate, data, command)
            return self._computed(command, await evaluation)
        if isinstance(command, AskPolicy) and self._policy:
            verdict = await self._policy.decide(policy_request(data, command))
            return ruling(data, command, verdict, self._session.toolbox.redact)
        assert isinstance(command, Sleep)
        await asyncio.sleep((command.until - now_ms()) / 1000)
        return ev.Woke(ticket=command.ticket)

    async def _pause(self) -> None:
        """On Ctrl-C, start nothing more, and give the writes under way a moment to end and be recorded."""
        self._apply(ev.Paused())
        await self._commit()
        self._launch()  # Their starts are on disk now, and a start with no call would be `unknown` for nothing.
        await self._wait_for_writes()
        self._take_finished()
        await self._commit()

    async def _wait_for_writes(self) -> None:
        pending = self._history.state.pending
        if writes := [task for ticket, task in self._running.items() if self._is_write(pending.get(ticket))]:
            await asyncio.wait(writes, timeout=GRACE_SEC)

    def _is_write(self, command: Command | None) -> bool:
        return isinstance(command, Invoke) and self._history.data.program.contracts[command.capability].side_effects

    def _stranded(self, error: StoreUnavailable) -> StoreUnavailable:
        message = f"Run {self._history.run_id} stopped, since its progress could not be recorded."
        hint = "Resume it once the store works. A write whose end was not recorded will wait to be settled."
        return StoreUnavailable([*error.diagnostics, Diagnostic("run-stopped", message, hint)])
