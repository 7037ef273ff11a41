"""A file's bytes as text, and positions in that text."""

import codecs
import os
import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from acm_schemas.diagnostics import Diagnostic, Segments, UsageError, child_path, close_names
from acm_schemas.limits import MAX_FILE_BYTES, MAX_NESTING, MIB

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# With no mark, the zero bytes of the first character tell, as in YAML 1.2.
_BY_ZEROS = {"x000": "utf-32-le", "000x": "utf-32-be", "x0": "utf-16-le", "0x": "utf-16-be"}
_BINARY = {b"PK\x03\x04": "a zip archive", b"\x1f\x8b": "gzip data", b"%PDF-": "a PDF", b"{\\rtf": "rich text (RTF)"}
_FENCED = re.compile(r"(\s*)```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)


@dataclass(slots=True)
class Spot:
    """Where a value starts in the text, where its key does, and the same for what it contains."""

    value: int
    key: int | None = None
    children: "dict[str | int, Spot] | None" = None


@dataclass
class Text:
    """The text of one file, which its parser reports faults against."""

    name: str
    content: str = field(repr=False)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.content))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def fault(self, offset: int, code: str, message: str, hint: str, segments: Segments = ()) -> Diagnostic:
        line, column = self.position(offset)
        return Diagnostic(code, message, hint, child_path("", *segments), file=self.name, line=line, column=column)

    def duplicate(self, segments: Segments, first: int, second: int) -> Diagnostic:
        message = f"The key {segments[-1]!r} appears twice; it is also on line {self.position(first)[0]}."
        return self.fault(second, "duplicate-key", message, "Keep one of them.", segments)

    def too_deep(self, offset: int) -> UsageError:
        message = f"The nesting is deeper than the limit of {MAX_NESTING} levels."
        return UsageError([self.fault(offset, "too-deep", message, "Flatten the document.")])


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, so the read is bounded as well.
            data = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    check_size(max(size, len(data)), str(path))
    return data


def check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        message = f"The file is larger than the limit of {MAX_FILE_BYTES // MIB} MiB."
        raise UsageError.of("too-large", message, "Keep bulk data outside it, and let a tool fetch that.", file=name)


def unreadable(path: Path, error: Exception) -> UsageError:
    if isinstance(error, FileNotFoundError):
        return UsageError.of("file-not-found", "There is no such file.", _near_files(path), file=str(path))
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        return UsageError.of("unreadable-file", "This is a folder, not a file.", "Name a file in it.", file=str(path))
    cause = getattr(error, "strerror", None) or error
    hint = "Check the path and the file's permissions."
    return UsageError.of("unreadable-file", f"The file cannot be read: {cause}.", hint, file=str(path))


def _near_files(path: Path) -> str:
    with suppress(OSError):
        if close := close_names(path.name, (entry.name for entry in path.parent.iterdir()), cutoff=0.75):
            return f"Did you mean {str(path.parent / close[0])!r}?"
    return "Check the path."


def decode(data: bytes, name: str) -> Text:
    """Any Unicode encoding and any line ends give the same text. A legacy code page would be a guess, so is refused."""
    for start, kind in _BINARY.items():
        if data.startswith(start):
            raise UsageError.of("bad-encoding", f"The file is {kind}.", "Give plain JSON or YAML text.", file=name)
    encoding = _encoding_of(data)
    try:
        content = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = _tidied(data[: error.start].decode(encoding, "replace"))
        message = f"The file is not valid {encoding.upper()}: byte 0x{data[error.start]:02X} does not belong here."
        hint = "It may be in a legacy encoding such as Windows-1252. Save it as UTF-8."
        raise UsageError([Text(name, before).fault(len(before), "bad-encoding", message, hint)]) from None
    content = _tidied(content)
    if fenced := _FENCED.fullmatch(content):  # Pasted from a chat or a page.
        content = fenced[1] + fenced[2]
    return Text(name, content)


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    zeros = "".join("x" if byte else "0" for byte in data[:4])
    return _BY_ZEROS.get(zeros) or _BY_ZEROS.get(zeros[:2], "utf-8")


def _tidied(content: str) -> str:
    return content.lstrip("\ufeff").rstrip("\x00\x1a").replace("\r\n", "\n").replace("\r", "\n")


def whole_number(digits: str) -> int:
    """`int` refuses thousands of digits. A number that is cut here is refused later all the same, by its path."""
    sign = -1 if digits.startswith("-") else 1
    return sign * int(digits.lstrip("+-").lstrip("0")[:4100] or "0")
