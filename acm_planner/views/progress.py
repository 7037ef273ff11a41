"""Progress on standard error: one live line in a terminal, a plain line for each event in a pipe."""

import sys
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self, TextIO

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from acm_planner.views.history import describe
from acm_planner.views.outline import section
from acm_planner.views.sheet import Sheet, console_on, styled
from acm_planner.views.words import duration

_ENDINGS = {"TASK_END", "TASK_SKIPPED", "TASK_UNKNOWN"}
_ROUTINE = {"NUCLEUS_INFERENCE", "BRANCH_TAKEN", "VERIFICATION", "GUARD_EVAL", "POLICY_DECISION"}
_ALWAYS_TOLD = {"RUN_STARTED", "WORKER_READY"}
_LOUD_TONES = {"warn", "bad"}


class Progress:
    """An `on_event` for planning and runs: `with Progress() as on_event: run(..., on_event=on_event)`."""

    def __init__(self, *, file: TextIO | None = None) -> None:
        self._console = console_on(file or sys.stderr)
        self._live: Live | None = None
        self._running: dict[str, str] = {}
        self._ended: Counter[str] = Counter()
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
        if self._live:
            self._live.stop()

    def __call__(self, event: Mapping[str, Any]) -> None:
        kind, details = str(event.get("type")), section(event, "details")
        words, tone = describe(event)
        task = str(details.get("task", ""))
        if kind == "TASK_START":
            self._running[task] = str(details.get("capability"))
        elif kind in _ENDINGS:
            self._running.pop(task, None)
            self._ended[str(details.get("status", kind.removeprefix("TASK_").lower()))] += 1
        self._latest = words
        if tone in _LOUD_TONES or kind in _ALWAYS_TOLD or (self._live is None and kind not in _ROUTINE):
            label = (f"{task}  " if task else "", "strong")
            with suppress(OSError):  # Nothing depends on progress being seen.
                Sheet().field(label, (words, tone)).print_on(self._console)

    def _status(self) -> Text:
        # The display's own thread calls this, so it works on copies.
        running, ended, now = self._running.copy(), dict(self._ended), time.monotonic()
        totals = "".join(f"{number} {status}, " for status, number in ended.items())
        calls = ", ".join(f"{task} {capability}" for task, capability in list(running.items())[:6])
        doing = f"{len(running)} running: {calls}" if running else self._latest
        line = Text.assemble(self._spinner.frames[int(now * 10) % len(self._spinner.frames)], style="cyan")
        line = Text.assemble(line, styled((f" {duration(now - self._began)}  ", "quiet"), totals, doing))
        line.no_wrap, line.overflow = True, "crop"
        return line
