"""A worker's copy of a run, and one step of it: tell the machine what has happened, write a page, name the calls.

A step may be taken twice, or by two workers at once. Its inputs are facts that stay true, the machine drops an answer
that it has had, and only one page of each number is ever written.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from acm_runtime.answers import policy_request, ruling
from acm_runtime.answers.inputs import converter_of
from acm_runtime.engines.base import Letter, now_ms
from acm_runtime.engines.temporal.journal import RunFolder
from acm_runtime.engines.temporal.messages import Order, Step, Stepped
from acm_runtime.history import History
from acm_runtime.machine.commands import AskPolicy, Invoke, Sleep
from acm_runtime.machine.events import Event, Raised, Woke
from acm_runtime.machine.program import UNDO
from acm_runtime.policy import Policy
from acm_runtime.tools import Toolbox

_ASKING_SEC = 0.5
_LONGEST_LABEL = 120


@dataclass(frozen=True, slots=True)
class OpenCall:
    """A call whose start is in the journal. `deadline` is the goal's, in milliseconds since the epoch."""

    command: Invoke
    deadline: float | None


class OpenRun:
    """Use it under one lock, and throw it away after a failure: it may then hold events that no page does.

    `calls` is the exception. It is always true to the journal, and may be read at any time.
    """

    def __init__(self, folder: RunFolder, toolbox: Toolbox, admit: Callable[[History], Policy | None]) -> None:
        self.history, self._pages = folder.load()
        self._folder, self._toolbox = folder, toolbox
        self._policy = admit(self.history)
        self.history.data.convert = converter_of(toolbox.tools)
        self._mark_recorded()

    def catch_up(self) -> None:
        self._pages = self._folder.catch_up(self.history, self._pages)
        self._mark_recorded()

    async def step(self, step: Step) -> Stepped | None:
        """None if another worker wrote the page first."""
        await asyncio.to_thread(self._take_in, step.over)
        give_up = time.monotonic() + _ASKING_SEC
        while time.monotonic() < give_up and (asks := self._asks()):
            await asyncio.to_thread(self._apply, await asyncio.gather(*map(self._ask, asks)))
        if not await asyncio.to_thread(self._commit, step.over):
            return None
        busy = set(step.busy)
        due = (call.command for ticket, call in self.calls.items() if ticket not in busy)
        orders = [Order(command.ticket, _label(command)) for command in islice(due, step.room)]
        return Stepped(self.history.state.status, orders, self._again_in_ms())

    def _take_in(self, over: list[int]) -> None:
        self.catch_up()
        history, state = self.history, self.history.state
        decisions = [self._open(letter) for letter in self._folder.unread(state)]
        under_way = state.started and state.status == "running"
        self._apply(decisions if under_way else history.opening(decisions, now_ms()))
        self._apply(filter(None, (self._outcome(ticket) for ticket in over if ticket in self.calls)))
        self._apply([Woke(ticket=sleep.ticket) for sleep in self._sleeps() if sleep.until <= now_ms()])

    def _outcome(self, ticket: int) -> Event | None:
        """None for a call that no worker began. It is simply ordered again."""
        if answer := self._folder.answer(ticket):
            return self._open(answer)
        if worker := self._folder.claimant(ticket):
            return Raised(ticket=ticket, failure="crash", message=f"Worker {worker} was lost during the call.")
        return None

    def _open(self, letter: Letter) -> Event:
        self.history.shelve(letter.values)
        return letter.event

    def _apply(self, events: Iterable[Event]) -> None:
        for event in events:
            self.history.advance(event, now_ms(), self._policy)

    async def _ask(self, command: AskPolicy) -> Event:
        assert self._policy is not None
        verdict = await self._policy.decide(policy_request(self.history.data, command))
        return ruling(self.history.data, command, verdict, self._toolbox.redact)

    def _commit(self, over: list[int]) -> bool:
        if len(self.history.events) > self._recorded:
            if not self._folder.append(self._pages, self.history):
                return False
            self._pages += 1
            self._mark_recorded()
        for ticket in over:
            if ticket not in self.calls:
                self._folder.drop_answer(ticket)
        return True

    def _mark_recorded(self) -> None:
        state, program = self.history.state, self.history.data.program
        limit, began = program.limits.max_time_seconds, state.now - state.elapsed_ms - program.spent_ms
        deadline = None if limit is None else began + limit * 1000
        self._recorded = len(self.history.events)
        self.calls = {
            ticket: OpenCall(command, None if command.job.endswith(UNDO) else deadline)
            for ticket, command in state.pending.items()
            if isinstance(command, Invoke)
        }

    def _asks(self) -> list[AskPolicy]:
        return [command for command in self.history.state.pending.values() if isinstance(command, AskPolicy)]

    def _sleeps(self) -> list[Sleep]:
        return [command for command in self.history.state.pending.values() if isinstance(command, Sleep)]

    def _again_in_ms(self) -> int | None:
        if self._asks():
            return 0
        return min((max(sleep.until - now_ms(), 0) for sleep in self._sleeps()), default=None)


def _label(command: Invoke) -> str:
    return f"{command.name}: {command.capability}, attempt {command.attempt}"[:_LONGEST_LABEL]
