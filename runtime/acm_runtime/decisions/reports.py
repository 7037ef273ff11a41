"""A stored run's result, with notes on the signals that it has not taken."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from acm_runtime.journal.history import History
from acm_runtime.journal.reporting import result_of, waiting_name
from acm_runtime.machine.events import Answered, Cancelled, EndedLate, Reviewed, Settled, Signalled
from acm_runtime.results import RunResult
from acm_runtime.spec import RETRY_KEY
from acm_runtime.stores import RunEntry, Signal, Store
from acm_schemas.diagnostics import AcmError, Diagnostic


def report(store: Store, entry: RunEntry, history: History | None = None, sent: Signal | None = None) -> RunResult:
    """`sent` is a signal that was unread at the end of `history`, and may have been taken since."""
    if entry.removed:
        removed = replace(_removal(entry), severity="info")
        return RunResult(entry.run_id, entry.plan_id, entry.status, {}, diagnostics=[removed])
    history = history or store.load(entry.run_id)[0]
    result = result_of(history, Path(entry.bundle) if entry.bundle and Path(entry.bundle).exists() else None)
    signals = store.signals(entry.run_id)
    signals += [sent] if sent and all(signal.id != sent.id for signal in signals) else []
    retry = store.entry_by_key(RETRY_KEY + entry.run_id) if result.status in ("failed", "recovered") else None
    diagnostics = [*result.diagnostics, *_describe_unread(history, signals)]
    return replace(result, diagnostics=diagnostics, retried_by=retry.run_id if retry else None)


def _describe_unread(history: History, signals: list[Signal]) -> Iterator[Diagnostic]:
    hint = f"Resume {history.run_id}, with its tools, to act on it."
    for event in (signal.event for signal in signals):
        if isinstance(event, Signalled) and history.state.ended:
            message = f"The event {event.name!r} came after the run had ended, and changed nothing."
            yield Diagnostic("event-late", message, severity="warning")
        elif not history.machine.accepts(event):
            continue
        elif isinstance(event, Signalled):
            yield Diagnostic("event-recorded", f"{event.by} sent the event {event.name!r}.", hint, severity="info")
        elif isinstance(event, EndedLate) and (doubt := history.state.doubts.get(event.call)):
            ending = f"failed: {event.message}" if event.failure else "succeeded."
            yield Diagnostic("late-result", f"The call of {doubt.name} has since {ending}", hint, severity="warning")
        elif isinstance(event, Cancelled):
            yield Diagnostic("decision-recorded", f"{event.by} cancelled the run.", hint, severity="info")
        elif isinstance(event, Reviewed | Settled | Answered):
            task = waiting_name(history, history.state.waiting[event.ticket])
            yield Diagnostic("decision-recorded", f"{event.by} {_verb(event)} {task}.", hint, severity="info")


def _verb(event: Reviewed | Settled | Answered) -> str:
    if isinstance(event, Reviewed):
        return "rejected" if not event.approved else "edited and approved" if event.edited else "approved"
    return "settled" if isinstance(event, Settled) else "answered"


def _removal(entry: RunEntry) -> Diagnostic:
    message = f"Run {entry.run_id} ended as {entry.status}, and was removed by `acm gc`. Only its key is kept."
    return Diagnostic("run-removed", message, "To do the job once more, give it a new --key, or no key and --again.")


def unless_removed(entry: RunEntry) -> RunEntry:
    if entry.removed:
        raise AcmError([_removal(entry)])
    return entry


class DeferredResult(RunResult):
    """The result of a large run, which `load` reads from the store when a field that is not `known` is first used."""

    __slots__ = ("_load",)
    _load: Callable[[], RunResult] | None

    @classmethod
    def of(cls, load: Callable[[], RunResult], **known: Any) -> RunResult:
        result = object.__new__(cls)
        for name, value in (known | {"_load": load}).items():
            object.__setattr__(result, name, value)
        return result

    def __getattr__(self, name: str) -> Any:
        names = [field.name for field in fields(RunResult)]
        if name not in names:
            raise AttributeError(name)
        if (load := self._load) is None:  # Another thread has just read it.
            return getattr(self, name)
        whole = load()
        for each in names:
            object.__setattr__(self, each, getattr(whole, each))
        object.__setattr__(self, "_load", None)
        return getattr(whole, name)

    def _plain(self) -> RunResult:
        return RunResult(**{field.name: getattr(self, field.name) for field in fields(RunResult)})

    def __eq__(self, other: object) -> bool:
        return self._plain() == other

    def __repr__(self) -> str:
        """It loads nothing, since `asyncio.run` takes the repr of whatever it returns."""
        if getattr(self, "_load", None):
            return f"RunResult(run_id={self.run_id!r}, status={self.status!r}, ...)"
        return repr(self._plain())
