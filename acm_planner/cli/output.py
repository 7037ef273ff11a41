"""Where a command's answer goes: standard output for the answer, standard error for everything else."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.system.files import replace_file

if TYPE_CHECKING:
    from acm_planner.views.sheet import Sheet

_OUR_LOGGERS = {"acm_planner", "acm_runtime", "asyncio", "concurrent", "httpx", "mcp", "temporalio"}


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_CALL = 2
    DEGRADED = 3
    WAITING = 4
    INTERRUPTED = 130


@dataclass(frozen=True, slots=True)
class Reply:
    """`data` is the `--json` object. `next_commands` are commands to copy, each with a remark."""

    data: Mapping[str, Any] = field(default_factory=dict)
    code: Exit = Exit.DONE
    diagnostics: Sequence[Diagnostic] = ()
    next_commands: Sequence[tuple[str, Sequence[str]]] = ()


@dataclass(slots=True)
class Output:
    stream: TextIO
    arguments: Sequence[str]
    as_json: bool

    def print(self, sheet: "Sheet") -> None:
        """The answer for people, which `--json` replaces."""
        if not self.as_json:
            with _writing_stdout():
                sheet.print(self.stream)

    def say(self, line: str) -> None:
        from acm_planner.views.sheet import Sheet

        self.print(Sheet().line(line))

    def document(self, text: str) -> None:
        """A file's contents, in UTF-8 whatever the console's encoding."""
        if not self.as_json:
            with _writing_stdout():
                self.stream.buffer.write(text.encode())
                self.stream.flush()

    def finish(self, reply: Reply, default_keys: Mapping[str, Any]) -> None:
        with suppress(OSError):  # With standard error gone, the exit code and the JSON still tell.
            _advise(reply, diagnostics=not self.as_json)
        if self.as_json:
            data = {**default_keys, **reply.data, "diagnostics": [fault.to_dict() for fault in reply.diagnostics]}
            with _writing_stdout():
                print(json.dumps(data, indent=2), file=self.stream, flush=True)


def claim_stdout() -> TextIO:
    """Take standard output for the reply. What else writes there, even a tool's child process, reaches stderr."""
    if sys.stderr is None:
        sys.stderr = _nowhere()
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="backslashreplace")
    if sys.stdout is None:
        return _nowhere()
    try:
        ours, theirs = sys.stdout.fileno(), sys.stderr.fileno()
    except OSError:  # Not real files: a program that calls `main` has replaced them.
        return sys.stdout
    sys.stdout.flush()
    stream = os.fdopen(os.dup(ours), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(theirs, ours)
    return stream


def discard_unwritten(stream: TextIO | None) -> None:
    """Python would try again as it exits, complain, and replace our exit code with its own."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def terse_logs() -> Iterator[None]:
    """What our libraries log is one line each, with no traceback. The loggers of users' tools are left alone."""
    import logging

    from acm_planner.views.words import plain

    def shorten(record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] in _OUR_LOGGERS:
            cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
            record.msg, record.args, record.exc_info = plain(record.getMessage() + cause), None, None
        return True

    handler = logging.lastResort or logging.NullHandler()
    handler.addFilter(shorten)
    try:
        yield
    finally:
        handler.removeFilter(shorten)


def checked_target(target: Path | None, *sources: object) -> Path | None:
    """The output file, or None for standard output. A bad one is refused before any work is spent on it."""
    if target is None or str(target) in ("-", "/dev/stdout"):
        return None
    if target.is_dir():
        raise _unwritable(str(target), "it is a folder")
    if not target.absolute().parent.is_dir():
        raise _unwritable(str(target), "its folder does not exist")
    files = [source for source in sources if isinstance(source, str | Path) and os.path.lexists(source)]
    if target.is_file() and any(Path(file).exists() and target.samefile(file) for file in files):
        raise _unwritable(str(target), "it is also an input of this command")
    return target


def write_file(target: Path, text: str) -> None:
    """A full disk leaves the old file whole."""
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(text.encode())
        else:
            replace_file(target, text.encode())
    except OSError as error:
        raise _unwritable(str(target), error.strerror) from None


def without_passwords(text: str) -> str:
    """Words of the call, as they may be said back: a store's URL loses its password."""

    def shown(url: re.Match[str]) -> str:
        from acm_runtime.stores.locations import without_password

        with suppress(UsageError):
            return without_password(url[0])
        return "postgresql://..."

    return re.sub(r"(?i)postgres(?:ql)?(?:\+\w+)?://.*", shown, text)


def _advise(reply: Reply, *, diagnostics: bool) -> None:
    if diagnostics and reply.diagnostics:
        from acm_planner.views.reports import print_diagnostics

        print_diagnostics(reply.diagnostics)
    if reply.next_commands:
        from acm_planner.views.commands import commands_sheet

        print(file=sys.stderr)
        commands = [(remark, list(map(without_passwords, words))) for remark, words in reply.next_commands]
        sheet = commands_sheet(commands)
        if any(list(words) != shown for (_, words), (_, shown) in zip(reply.next_commands, commands, strict=True)):
            sheet.field("", "The store's password is left out here. Set PGPASSWORD, or add it again.")
        sheet.print(sys.stderr)


@contextmanager
def _writing_stdout() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        pass  # The reader has seen enough, as `head` does.
    except OSError as error:
        raise _unwritable("Standard output", error.strerror) from None


def _unwritable(name: str, reason: str | None) -> UsageError:
    return UsageError.of("unwritable-output", f"{name} cannot be written: {reason}.", "Choose another place.")


def _nowhere() -> TextIO:
    return Path(os.devnull).open("w", encoding="utf-8")
