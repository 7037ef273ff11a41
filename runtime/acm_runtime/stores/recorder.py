"""Turning what a history has gained into the next change of its store."""

from collections import Counter
from collections.abc import Collection
from itertools import takewhile

from acm_runtime.journal.history import History
from acm_runtime.journal.reporting import waiting_of
from acm_runtime.machine.commands import AwaitPerson, Sleep
from acm_runtime.machine.events import Ticked
from acm_runtime.machine.state import command_to_json
from acm_runtime.stores.records import Change, IndexUpdate, Wait
from acm_runtime.stores.rows import to_text

_LARGEST_INPUT = 4096


class Recorder:
    """Follows one history, of which `commits` are stored. A change costs what it holds, however many waits are open."""

    def __init__(self, history: History, commits: int) -> None:
        self.history, self.commits = history, commits
        self._reasons: dict[int, str] = {}
        self._deadlines: dict[int, int] = {}
        self._counts: Counter[str] = Counter()
        self._last_ticket = 0
        self._clock_jumps = len(history.state.clock_jumps)
        self._track_waits()
        # A run for Temporal is created due, which its first commit must end.
        is_as_indexed = history.state.started or history.spec.engine == "local"
        self._indexed = (history.state.status, self.due) if is_as_indexed else None

    @property
    def due(self) -> int | None:
        """When the first timer ends or the first wait expires."""
        timers = [command.until for command in self.history.state.pending.values() if isinstance(command, Sleep)]
        if self._clock_jumps != len(self.history.state.clock_jumps):  # The deadlines have moved with the clock.
            self._clock_jumps, waits = len(self.history.state.clock_jumps), self.history.state.waiting.values()
            self._deadlines = {wait.ticket: wait.expires_at for wait in waits if wait.expires_at is not None}
        if self._deadlines:
            timers.append(min(self._deadlines.values()) + 1)  # A wait lasts through its last millisecond.
        return min(timers, default=None)

    @property
    def next_tick(self) -> int | None:
        """When a run that is busy must be told that a wait's time is up."""
        ticks = self._deadlines and self.history.data.program.rules.strict_approvals
        return min(self._deadlines.values()) + 1 if ticks else None

    def ticks(self, now: int) -> list[Ticked]:
        return [Ticked()] if (tick := self.next_tick) is not None and tick <= now else []

    def change(self, taken: Collection[str] = (), *, only_reads: bool = False) -> Change | None:
        """All that is new, with the ids of the signals that it took. None if nothing is.

        With `only_reads`, no write has begun or ended since the last change, so losing this one would repeat none.
        """
        commit = self.history.take_commit()
        if not (commit.events or taken):
            return None
        (opened, closed), index = self._track_waits(), None
        if (standing := (self.history.state.status, self.due)) != self._indexed or opened or closed or taken:
            self._indexed, index = standing, self._index(opened, closed)
        self.commits += 1
        synced = not only_reads or index is not None
        return Change(self.history.run_id, self.commits - 1, commit, taken, index, synced)

    def whole_index(self) -> IndexUpdate:
        """For a run of which the index knows nothing yet."""
        return self._index(list(self.history.state.waiting.values()), [])

    def _index(self, opened: list[AwaitPerson], closed: list[int]) -> IndexUpdate:
        waits, status = list(map(self._wait, opened)), self.history.state.status
        size, counts = len(self.history.ledger) + len(self.history.data.values.public.entries), dict(+self._counts)
        return IndexUpdate(status=status, due=self.due, waiting=counts, opened=waits, closed=closed, size=size)

    def _track_waits(self) -> tuple[list[AwaitPerson], list[int]]:
        """The waits that opened and the tickets that closed since the last call. Tickets only grow."""
        waiting = self.history.state.waiting
        if not (waiting or self._reasons):
            return [], []
        opened = list(takewhile(lambda wait: wait.ticket > self._last_ticket, reversed(waiting.values())))[::-1]
        any_closed = len(self._reasons) + len(opened) != len(waiting)
        closed = sorted(self._reasons.keys() - waiting.keys()) if any_closed else []
        for ticket in closed:
            self._counts[self._reasons.pop(ticket)] -= 1
            self._deadlines.pop(ticket, None)
        for wait in opened:
            self._reasons[wait.ticket], self._last_ticket = wait.reason, wait.ticket
            self._counts[wait.reason] += 1
            if wait.expires_at is not None:
                self._deadlines[wait.ticket] = wait.expires_at
        return opened, closed

    def _wait(self, wait: AwaitPerson) -> Wait:
        shown = waiting_of(self.history, wait).to_dict()
        if len(to_text(shown["input"])) > _LARGEST_INPUT:
            del shown["input"]
        return Wait(
            run_id=self.history.run_id,
            ticket=wait.ticket,
            task=shown["task"],
            reason=wait.reason,
            since=self.history.state.now,
            until=wait.expires_at,
            shown=shown,
            command=command_to_json(wait),
        )
