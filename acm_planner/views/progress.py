"""Progress on standard error: one live line in a terminal, a plain line for each event in a pipe.

Either way, a batch is summed up: its first troubles are told, and then only its counts.
"""

import sys
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TextIO

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from acm_planner.views.ledger.history import task_of
from acm_planner.views.ledger.phrases import describe
from acm_planner.views.outline import section
from acm_planner.views.sheet import Sheet, console_on, styled
from acm_planner.views.tallies import counted, outer_item
from acm_planner.views.words import count, duration

_ENDINGS = {"TASK_END", "TASK_SKIPPED", "TASK_UNKNOWN"}
_ROUTINE = {"NUCLEUS_INFERENCE", "BRANCH_TAKEN", "VERIFICATION", "GUARD_EVAL", "POLICY_DECISION", "PREVIEW_MATCHED"}
_ALWAYS_TOLD = {"RUN_STARTED", "WORKER_READY"}
_LOUD_TONES = {"warn", "bad"}
_RESTS = {"RUN_END", "RUN_WAITING", "FAILOVER"}
_ITEM_STATES = {
    "APPROVAL_REQUESTED": "waiting",
    "WAIT_STARTED": "waiting",
    "TASK_UNKNOWN": "unknown",
    "COMPENSATION_FAILED": "waiting",
}
_TROUBLES_TOLD = 3
_FIRST_REPORT_SECONDS = 10


@dataclass
class _Batch:
    """A pipe hears of a long batch at `next_report`, and each time after twice as long."""

    began: float
    noun: str = "item"
    next_report: float = _FIRST_REPORT_SECONDS
    states: dict[str, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    troubled: set[str] = field(default_factory=set)

    def note(self, item: str, state: str) -> None:
        if item in self.states:
            self.counts[self.states[item]] -= 1
        self.states[item] = state
        self.counts[state] += 1

    def __str__(self) -> str:
        total, counts = count(len(self.states), self.noun), +self.counts.copy()
        return f"{total} succeeded" if set(counts) == {"succeeded"} else f"{total}: {counted(counts)}"


class Progress:
    """An `on_event` for planning and runs: `with Progress() as on_event: run(..., on_event=on_event)`."""

    def __init__(self, *, file: TextIO | None = None) -> None:
        self._console = console_on(file or sys.stderr)
        self._live: Live | None = None
        self._running: dict[str, str] = {}
        self._ended: Counter[str] = Counter()
        self._batches: dict[str, _Batch] = {}
        self._is_resumed = True
        self._latest = "starting"
        self._began = time.monotonic()
        self._spinner = Spinner("line" if self._console.options.ascii_only else "dots", style="cyan")

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live = Live(
                console=self._console,
                get_renderable=self._status,
                transient=True,
                refresh_per_second=10,
                redirect_stdout=sys.stdout.isatty(),  # What a program prints into a pipe must still get there.
            )
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._sum_up(*self._batches)
        if self._live:
            self._live.stop()

    def __call__(self, event: Mapping[str, Any]) -> None:
        kind, details = str(event.get("type")), section(event, "details")
        words, tone = describe(event)
        task = task_of(event)
        self._latest = words
        self._is_resumed &= kind != "RUN_STARTED"
        if kind == "TASK_START":
            self._running[task] = str(details.get("capability"))
        elif kind in _ENDINGS:
            self._running.pop(task, None)
        if place := outer_item(task):
            self._in_batch(*place, event, (words, tone))
            return
        if kind in _ENDINGS:
            self._ended[str(details.get("status", kind.removeprefix("TASK_").lower()))] += 1
        is_batch_end = kind == "TASK_END" and task in self._batches
        self._sum_up(*(self._batches if kind in _RESTS else [task] if is_batch_end else ()))
        called_nothing = kind == "TASK_END" and (is_batch_end or details.get("attempt") == 0)
        is_news = self._live is None and kind not in _ROUTINE and not called_nothing
        if tone in _LOUD_TONES or kind in _ALWAYS_TOLD or is_news:
            self._tell(task, words, tone)

    def _in_batch(self, name: str, item: str, event: Mapping[str, Any], told: tuple[str, str]) -> None:
        kind, details, now = str(event.get("type")), section(event, "details"), time.monotonic()
        batch = self._batches.get(name) or self._batches.setdefault(name, _Batch(now))
        path = task_of(event)
        if path == item and kind in ("TASK_END", "ROUND_END"):
            batch.noun = "round" if kind == "ROUND_END" and "item" not in details else "item"
            batch.note(item, str(details.get("status")))
        elif kind == "COMPENSATION_APPLIED" and batch.states.get(item) in (None, "succeeded"):
            batch.note(item, "compensated")
        elif kind in _ITEM_STATES:
            batch.note(item, _ITEM_STATES[kind])
        if told[1] in _LOUD_TONES and item not in batch.troubled and len(batch.troubled) < _TROUBLES_TOLD:
            batch.troubled.add(item)
            self._tell(path, *told)
        if self._live is None and batch.states and now - batch.began >= batch.next_report:
            batch.next_report = 2 * (now - batch.began)
            self._tell(name, f"after {duration(now - batch.began)}, {batch}", "")

    def _sum_up(self, *names: str) -> None:
        for name in names:
            batch = self._batches.pop(name)
            went_well = set(+batch.counts) == {"succeeded"}
            if batch.states and (self._live is None or not went_well):
                since = " (counted from the resume)" if self._is_resumed else ""
                self._tell(name, f"{batch}{since}", "good" if went_well else "warn")

    def _tell(self, task: str, words: str, tone: str) -> None:
        with suppress(OSError):  # Nothing depends on progress being seen.
            Sheet().field((f"{task}  " if task else "", "strong"), (words, tone)).print_on(self._console)

    def _status(self) -> Text:
        # The display's own thread calls this, so it works on copies.
        running, ended, now = self._running.copy(), dict(self._ended), time.monotonic()
        totals = "".join(f"{number} {status}, " for status, number in ended.items())
        if batches := [f"{name} {batch}; " for name, batch in self._batches.copy().items() if batch.states]:
            totals = "".join(batches)
        calls = ", ".join(f"{task} {capability}" for task, capability in list(running.items())[:6])
        doing = f"{len(running)} running: {calls}" if running else self._latest
        line = Text.assemble(self._spinner.frames[int(now * 10) % len(self._spinner.frames)], style="cyan")
        line = Text.assemble(line, styled((f" {duration(now - self._began)}  ", "quiet"), totals, doing))
        line.no_wrap, line.overflow = True, "crop"
        return line
