"""A worker's copy of a run, and one advance of it: tell the machine what has happened, commit, name the calls.

An advance may be taken twice, or by two workers at once. It learns all from the store, the machine drops an answer
that it has had, and only one commit of each number is ever written.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from acm_runtime.engines.changes import unrecorded_changes
from acm_runtime.engines.clock import keep_time
from acm_runtime.engines.pacing import Permits
from acm_runtime.engines.settling import lost_with_worker
from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.messages import Advanced, AdvanceRequest, Order
from acm_runtime.evaluation import policy_request, ruling
from acm_runtime.evaluation.inputs import converter_of
from acm_runtime.journal.history import History
from acm_runtime.machine.commands import AskPolicy, Invoke, Sleep
from acm_runtime.machine.events import Event, Paced, Signalled, Woke
from acm_runtime.machine.program import UNDO
from acm_runtime.policy import Policy
from acm_runtime.stores import Recorder, Store, now_ms
from acm_runtime.stores.offloading import off_loop
from acm_runtime.tools import Toolbox

_ASKING_SEC = 0.5
_LONGEST_LABEL = 120
_SHORTEST_WAIT_MS = 10


@dataclass(frozen=True, slots=True)
class OpenCall:
    """A call whose start is committed. `deadline` is the goal's, in milliseconds since the epoch."""

    command: Invoke
    deadline: float | None


class OpenRun:
    """Use it under one lock, and throw it away after a failure: it may then hold events that no commit does.

    `calls` is the exception. It is always true to the store, and may be read at any time.
    """

    def __init__(self, store: Store, run_id: str, toolbox: Toolbox, admit: Callable[[History], Policy | None]) -> None:
        self.history, commits = store.load(run_id)
        self._store, self._toolbox, self._recorder = store, toolbox, Recorder(self.history, commits)
        self._policy = admit(self.history)
        self.history.data.convert = converter_of(toolbox.tools)
        self._changes = list(unrecorded_changes(self.history, toolbox))
        self.permits = Permits(toolbox)
        self._note_calls()

    def catch_up(self) -> None:
        if (commits := self._store.catch_up(self.history, self._recorder.commits)) != self._recorder.commits:
            self._recorder = Recorder(self.history, commits)
            self._note_calls()

    async def advance(self, request: AdvanceRequest) -> Advanced:
        """Raises StaleCommit if another worker committed first."""
        taken, orphans = await off_loop(self._take_in, set(request.busy))
        give_up = time.monotonic() + _ASKING_SEC
        self.permits.give_back_unused(self.history.state)
        while time.monotonic() < give_up and (asks := self._asks()):
            await off_loop(self._apply, await asyncio.gather(*map(self._ask, asks)))
        if self.history.state.progress.lines:
            await off_loop(self._give_permits)
        if change := await off_loop(self._recorder.change, taken):
            await self._store.offload(self._store.commit, change)
            self._note_calls()
        under_way = orphans.union(request.busy)
        due = (call.command for ticket, call in self.calls.items() if ticket not in under_way)
        orders = [Order(command.ticket, _label(command)) for command in islice(due, request.room)]
        return Advanced(self.history.state.status, orders, self._again_in_ms(bool(orphans & self.calls.keys())))

    def _take_in(self, busy: set[int]) -> tuple[list[str], set[int]]:
        """Returns the ids of the signals taken, and the tickets of the calls that go on with no activity."""
        self.catch_up()
        history, state = self.history, self.history.state
        if state.ended:
            return [], set()
        # Before the signals are read: a call that is over by now has sent its answer, if it ever will.
        begun = self._store.calls(history.run_id, self.calls.keys() - busy).values()
        signals = self._store.signals(history.run_id)
        for signal in signals:
            history.add_values(signal.values)
        events = [signal.event for signal in signals]
        if state.status == "waiting":
            events = list(filter(history.machine.accepts, events))
        now = keep_time(history)
        self._apply(events if state.started and state.status == "running" else history.opening(events, now))
        if state.status == "running":
            changes, self._changes = self._changes, []
            self._apply(
                new
                for new in changes
                if isinstance(new, Paced) or state.changed_tools.get(new.capability) != new.contract
            )
        self._apply(lost_with_worker(call) for call in begun if not call.alive)
        keep_time(history)
        self._apply(self._recorder.ticks(now_ms()) if state.status == "running" else ())
        self._apply([Woke(ticket=sleep.ticket) for sleep in self._sleeps() if sleep.until <= now_ms()])
        taken = [signal.id for signal in signals if not self._came_late(signal.event)]
        return taken, {call.ticket for call in begun if call.alive}

    def _give_permits(self) -> None:
        while answers := self.permits.poll(self.history.state):
            self._apply(answers)
            self.permits.give_back_unused(self.history.state)

    def _came_late(self, event: Event) -> bool:
        """An event that the run's end has overtaken stays in the store, since no ledger holds it."""
        return isinstance(event, Signalled) and self.history.state.ended and not event.at

    def _apply(self, events: Iterable[Event]) -> None:
        for event in events:
            self.history.advance(event, keep_time(self.history), self._policy)

    async def _ask(self, command: AskPolicy) -> Event:
        assert self._policy is not None
        verdict = await self._policy.decide(policy_request(self.history.data, command))
        return ruling(self.history.data, command, verdict, self._toolbox.redact)

    def _note_calls(self) -> None:
        state, program = self.history.state, self.history.data.program
        limit, began = program.limits.max_time_seconds, state.now - state.elapsed_ms - program.spent_ms
        deadline = None if limit is None else began + limit * 1000
        self.calls = {
            ticket: OpenCall(command, None if command.job.endswith(UNDO) else deadline)
            for ticket, command in state.pending.items()
            if isinstance(command, Invoke)
        }

    def _asks(self) -> list[AskPolicy]:
        return [command for command in self.history.state.pending.values() if isinstance(command, AskPolicy)]

    def _sleeps(self) -> list[Sleep]:
        return [command for command in self.history.state.pending.values() if isinstance(command, Sleep)]

    def _again_in_ms(self, has_orphans: bool) -> int | None:
        if self._asks():
            return 0
        if self.history.state.status != "running":
            due = self._recorder.due
            return None if due is None else max(due - now_ms(), _SHORTEST_WAIT_MS)
        waits = [max(sleep.until - now_ms(), 0) for sleep in self._sleeps()]
        if self.history.state.progress.lines and self.permits.again_in_ms is not None:
            waits.append(max(self.permits.again_in_ms, _SHORTEST_WAIT_MS))
        if (tick := self._recorder.next_tick) is not None:
            waits.append(max(tick - now_ms(), _SHORTEST_WAIT_MS))
        return min([*waits, round(limits.ORPHAN_POLL_SEC * 1000)] if has_orphans else waits, default=None)


def _label(command: Invoke) -> str:
    return f"{command.name}: {command.capability}, attempt {command.attempt}"[:_LONGEST_LABEL]
