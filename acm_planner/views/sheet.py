"""Lines of terminal text. Nothing here reads markup, and every piece of text passes through `plain`."""

import io
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Self, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from acm_planner.views.words import plain

Span = str | tuple[str, str]  # Text, or text and the name of its tone.

_STYLES = {
    "strong": "bold",
    "quiet": "dim",
    "good": "green",
    "bad": "bold red",
    "warn": "bold yellow",
    "active": "cyan",
    "write": "bold yellow",
    "guard": "cyan",
    "param": "bold magenta",
    "command": "bold cyan",
    "added": "green",
    "removed": "red",
}
_STATUS_TONES = {
    "succeeded": "good",
    "recovered": "warn",
    "partly failed": "warn",
    "failed": "bad",
    "unknown": "bad",
    "waiting": "warn",
    "compensated": "warn",
    "running": "active",
}
_NARROWEST_BODY = 30
_WIDEST_PAGE = 120


def status_tone(status: str) -> str:
    return _STATUS_TONES.get(status, "quiet")


def styled(*spans: Span) -> Text:
    return Text.assemble(*(plain(s) if isinstance(s, str) else (plain(s[0]), _STYLES.get(s[1], "")) for s in spans))


def pad(span: Span, width: int) -> Span:
    text, tone = (span, "") if isinstance(span, str) else span
    return text + " " * (width - width_of(text)), tone


def width_of(span: Span) -> int:
    return cell_len(_text(span))


def _text(span: Span) -> str:
    return plain(span if isinstance(span, str) else span[0])


def console_on(file: TextIO) -> Console:
    return _Console(file=file, markup=False, emoji=False, highlight=False)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process, perhaps in the middle of a run."""
        self.quiet = True


class Sheet:
    """Lines to print. Only a terminal wraps them, under their label; a pipe gets each line whole."""

    def __init__(self) -> None:
        self._lines: list[tuple[Sequence[Span] | None, Sequence[Span]]] = []

    def line(self, *spans: Span) -> Self:
        """A line that is never wrapped, such as a command to copy."""
        self._lines.append((None, spans))
        return self

    def field(self, label: Span | list[Span], *spans: Span) -> Self:
        labels = label if isinstance(label, list) else [label]
        self._lines.append((labels, spans))
        return self

    def gap(self) -> Self:
        return self.line() if self._lines and any(self._lines[-1]) else self

    def table(self, rows: Iterable[Sequence[Span]], indent: str = "") -> Self:
        """Aligned columns, of which the last may wrap."""
        rows = list(rows)
        widths = [max(map(width_of, column)) + 2 for column in zip(*rows, strict=True)]
        for *cells, last in rows:
            self.field([indent, *map(pad, cells, widths)], last)
        return self

    def extend(self, other: "Sheet") -> Self:
        self._lines += other._lines
        return self

    def print(self, file: TextIO | None = None) -> None:
        self.print_on(console_on(file or sys.stdout))

    def print_on(self, console: Console) -> None:
        if self._lines and console.is_terminal:
            console.print(self._styled(console, min(console.width, _WIDEST_PAGE)), soft_wrap=True)
            return
        with suppress(BrokenPipeError):
            console.file.write(self.render())
            console.file.flush()

    def render(self, *, color: bool = False) -> str:
        if not color:  # Many times quicker than rich, which matters for the events of a large run.
            return "".join("".join(map(_text, (*(label or ()), *body))).rstrip() + "\n" for label, body in self._lines)
        buffer = io.StringIO()
        console = Console(file=buffer, force_terminal=True, force_jupyter=False, color_system="standard")
        console.print(self._styled(console, width=0), soft_wrap=True)
        return buffer.getvalue()

    def _styled(self, console: Console, width: int) -> Text:
        lines: list[Text] = []
        for label_spans, body_spans in self._lines:
            label, body = styled(*label_spans or ()), styled(*body_spans)
            room = width - label.cell_len
            if label_spans is not None and _NARROWEST_BODY <= room < body.cell_len:
                first, *rest = body.wrap(console, room)
                lines += [label + first, *(Text(" " * label.cell_len) + part for part in rest)]
            else:
                lines.append(label + body)
        for line in lines:
            line.rstrip()
        return Text("\n").join(lines)
