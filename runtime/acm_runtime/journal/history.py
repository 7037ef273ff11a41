"""One run in memory: its state machine, values, events and ledger. Engines, reports and audits all work on this."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json, to_json

from acm_runtime.evaluation import RunData, answer, policy_request, ruling
from acm_runtime.journal.ledger import Chain
from acm_runtime.journal.lines import Lines
from acm_runtime.machine import Machine, UnexpectedEvent
from acm_runtime.machine.calls.approvals import has_expired
from acm_runtime.machine.commands import AskPolicy, Bind, CheckOutput, Command, Compute, Invoke, Question, Reads
from acm_runtime.machine.events import (
    Answer,
    Computed,
    Event,
    Interrupted,
    Resumed,
    Started,
    event_from_json,
    event_to_json,
)
from acm_runtime.machine.program import Program
from acm_runtime.policy import Policy
from acm_runtime.spec import RULES_VERSION, RunSpec
from acm_runtime.values.blobs import Values
from acm_runtime.values.packed import PackedList
from acm_runtime.wording import worded_entry
from acm_schemas.diagnostics import UsageError

_ABOUT_CALLS = (Bind, AskPolicy, Invoke, CheckOutput)
_NO_READS = Reads()


@dataclass(slots=True)
class Commit:
    """What a run has added since its last commit: JSON lines, and entries of its two blob stores."""

    events: list[str] = field(default_factory=list)
    ledger: list[str] = field(default_factory=list)
    public: dict[str, str] = field(default_factory=dict)
    private: dict[str, str] = field(default_factory=dict)


class History:
    """`answered` keeps the commands about calls with their answers, for the views of them that a bundle holds."""

    def __init__(self, data: RunData) -> None:
        self.data = data
        self.machine = Machine(data.program)
        self.state, self.spec = self.machine.state, data.program.spec
        self.run_id = self.spec.run_id
        self.chain = Chain()
        self.events, self.ledger = Lines(), Lines()
        self.answered: PackedList[tuple[Command, Answer]] = PackedList()
        self._committed = (0, 0)

    def apply(self, event: Event, line: str | None = None) -> list[Command]:
        """Give the machine one event, and record it with the ledger entries that it led to.

        A recorded event comes with its `line`, which stays as it was written.
        """
        command = self.state.pending.get(event.ticket) if isinstance(event, Answer) else None
        commands, notes = self.machine.handle(event)
        self.events.append(line or event_line(event))
        for note in notes:
            self.ledger.append(self.chain.append(note, self.state.now))
        if isinstance(command, _ABOUT_CALLS) and isinstance(event, Answer):
            self.answered.append((_lean(command), event))
        elif isinstance(command, Compute) and isinstance(event, Computed):
            self.data.sandboxes[command.plan].recorded.append((command, event))
        if self.data.sandboxes and self.state.status != "running":
            self.data.close_sandboxes()
        return commands

    def take(self, event: Event, at: int) -> list[Command]:
        """Apply `event` as of the time `at`, unless it is stale."""
        if not self.machine.accepts(event):
            return []
        event.at = at
        return self.apply(event)

    def advance(self, event: Event, at: int, policy: Policy | None = None, *, blocking: bool = True) -> list[Command]:
        """Take `event`, then answer all that needs no waiting. Returns what does.

        A compute may take seconds, so it is returned too unless the caller allows `blocking`.
        """
        return self.answer_at_once(self.take(event, at), at, policy, blocking=blocking)

    def answer_at_once(
        self, commands: Iterable[Command], at: int, policy: Policy | None, *, blocking: bool = True
    ) -> list[Command]:
        agenda = Agenda(self, policy, blocking=blocking)
        agenda.add(commands)
        while agenda.questions:
            agenda.answer_next(at)
        return agenda.outside

    def drop_record(self) -> None:
        """Free all but the state and the values, which are enough for a result. The run cannot go on from here."""
        self.events, self.ledger, self.answered = Lines(), Lines(), PackedList()
        self.data.sandboxes.clear()

    def take_commit(self) -> Commit:
        (events, entries), values = self._committed, self.data.values
        commit = Commit(
            self.events.since(events),
            self.ledger.since(entries),
            values.public.take_fresh(),
            values.private.take_fresh(),
        )
        self._committed = events + len(commit.events), entries + len(commit.ledger)
        return commit

    def add_values(self, commit: Commit) -> None:
        for blobs, entries in ((self.data.values.public, commit.public), (self.data.values.private, commit.private)):
            for digest, entry in entries.items():
                blobs.add(digest, entry)

    def apply_recorded(self, events: Iterable[str]) -> None:
        for line in events:
            self.apply(event_from_json(from_json(line)), line)

    def restore(self, events: Iterable[str], ledger: list[str]) -> None:
        """Drive the machine over stored events, with their recorded answers. They must add `ledger`."""
        known = len(self.ledger)
        with suppress(UnexpectedEvent, LookupError, TypeError, ValueError):
            self.apply_recorded(events)
        if self.ledger.since(known) != ledger:
            message = f"The stored events of run {self.run_id} do not give its stored ledger."
            raise UsageError.of("bad-store", message, "The store was damaged or edited. Restore it from a backup.")
        self.take_commit()

    def opening(self, decisions: list[Event], now: int) -> list[Event]:
        """The events with which a new holder takes the run up: none, if it has nothing to do.

        Decisions come while the run is paused, so that a cancel is ahead of any new call.
        """
        state = self.state
        if not state.started:
            started = Started(spec=self.data.shown_spec.digest, paused=bool(decisions))
            return [started, *decisions, Resumed()] if decisions else [started]
        if state.status == "running":
            return [Interrupted(), *decisions, Resumed()]
        expired = any(has_expired(wait, now) for wait in state.waiting.values())
        return [*decisions, Resumed()] if decisions or expired else []

    def entries(self) -> list[dict[str, Any]]:
        return [worded_entry(line) for line in self.ledger]


class Agenda:
    """A run's commands in two queues: the `questions` that need no waiting, and those to be carried out `outside`."""

    def __init__(self, history: History, policy: Policy | None, *, blocking: bool = False) -> None:
        self._history, self._evaluate, self._blocking = history, policy.evaluate if policy else None, blocking
        self.questions: deque[Question | AskPolicy] = deque()
        self.outside: list[Command] = []

    def add(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if isinstance(command, Question) and (self._blocking or not isinstance(command, Compute)):  # noqa: SIM114
                self.questions.append(command)
            elif self._evaluate and isinstance(command, AskPolicy):
                self.questions.append(command)
            else:
                self.outside.append(command)

    def answer_next(self, at: int) -> None:
        data, command = self._history.data, self.questions.popleft()
        if isinstance(command, Question):
            reply = answer(data, command)
        else:
            assert self._evaluate is not None
            with data.arithmetic():
                reply = ruling(data, command, self._evaluate(policy_request(data, command)))
        reply.at = at
        self.add(self._history.apply(reply))


def _lean(command: Command) -> Command:
    """Without what only its answer needed, some of which grows with the run."""
    if type(command) is Bind:
        return Bind(
            ticket=command.ticket, plan=command.plan, job=command.job, reads=_NO_READS, suppliers={}, undoes=None
        )
    return replace(command, tally=None) if type(command) is AskPolicy and command.tally else command


def open_history(shown: dict[str, Any], real: dict[str, Any] | None, values: Values, salt: str) -> History:
    """A stored run, before its events. `real` is its spec with the sensitive values, where those are kept."""
    if shown["rulesVersion"] > RULES_VERSION:
        message = (
            f"The run followed version {shown['rulesVersion']} of the rules, and this release knows {RULES_VERSION}."
        )
        raise UsageError.of("newer-format", message, "Upgrade acm-planner.")
    program = Program(RunSpec.from_dict(real or shown))
    return History(RunData(program, values, salt, RunSpec.from_dict(shown)))


def event_line(event: Event) -> str:
    return to_json(event_to_json(event)).decode()
