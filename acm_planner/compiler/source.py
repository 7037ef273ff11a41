"""From a file's bytes to a syntax tree of bounded size, and faults placed at its lines."""

import ast
import codecs
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from acm_schemas.diagnostics import AcmError, Diagnostic, Severity

MAX_CHARACTERS = 500_000
MAX_DEPTH = 100
MAX_FAULTS = 100

_SHOWN_WIDTH = 160
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_SYNTAX_HINTS = {
    "f-string": "Inside an f-string's braces, use the other kind of quote and no backslash.",
    "invalid character": "Use plain ASCII quotes, dashes and spaces in code.",
    "indent": "Indent the lines of one block alike.",
    "'return' outside": "To stop early, put the rest under an `else`, or put the steps in a helper and call it.",
}


@dataclass(frozen=True)
class Script:
    """A parsed script. `text` is clean Python whose lines have the numbers that they have in the file."""

    text: str
    tree: ast.Module
    lines: tuple[str, ...]
    file: str | None = None
    margin: int = 0  # The common indent that was taken off.

    def diagnostic(
        self, place: ast.AST | int | None, code: str, message: str, hint: str = "", severity: Severity = "error"
    ) -> Diagnostic:
        """A fault at a node, at a line, or of the whole script."""
        line = place if isinstance(place, int) else getattr(place, "lineno", None)
        if line is None or not 0 < line <= len(self.lines):
            return Diagnostic(code, message, hint, severity=severity, file=self.file, line=line)
        text, offset = self.lines[line - 1], getattr(place, "col_offset", None)
        # Nodes count bytes, and people count characters.
        column = None if offset is None else len(text.encode()[:offset].decode(errors="ignore")) + self.margin + 1
        shown = (" " * self.margin + text).rstrip()
        shown = shown if len(shown) <= _SHOWN_WIDTH else shown[:_SHOWN_WIDTH] + "..."
        return Diagnostic(code, message, hint, "", severity, self.file, line, column, shown)


class Faults:
    """Gathers the diagnostics of one script, each once."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self._found: dict[Diagnostic, None] = {}
        self._errors = 0

    def error(self, place: ast.AST | int | None, code: str, message: str, hint: str = "") -> None:
        self.extend([self.script.diagnostic(place, code, message, hint)])

    def warning(self, place: ast.AST | int | None, code: str, message: str, hint: str = "") -> None:
        self.extend([self.script.diagnostic(place, code, message, hint, "warning")])

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Raises once there are more errors than anyone would read."""
        for diagnostic in diagnostics:
            self._errors += diagnostic.severity == "error" and diagnostic not in self._found
            self._found[diagnostic] = None
            if self._errors >= MAX_FAULTS:
                message = f"Checking stopped after {MAX_FAULTS} errors."
                last = self.script.diagnostic(None, "too-many-faults", message, "Correct these first.", "info")
                raise AcmError([*self.diagnostics, last])

    @property
    def has_errors(self) -> bool:
        return self._errors > 0

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._found, key=lambda fault: (fault.line or 0, fault.column or 0))


def read_script(source: str | bytes, file: str | None = None) -> Script:
    """Parse a script, however it was saved or pasted. Raises `AcmError`."""
    text = _decode(source, file) if isinstance(source, bytes) else source
    if len(text) > MAX_CHARACTERS:
        message = f"The script is longer than {MAX_CHARACTERS:,} characters."
        raise AcmError.of("script-too-large", message, "Pass data as facts or parameters, or split it.", file=file)
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise AcmError.of("empty-file", "The script is empty.", "A script that should do nothing is `pass`.", file=file)
    if stray := _NOT_TEXT.search(text):
        message, line = f"The script holds {stray[0]!a}, which is not text.", text.count("\n", 0, stray.start()) + 1
        raise AcmError([Diagnostic("script-syntax", message, "Save it as UTF-8.", file=file, line=line)])
    lines = text.split("\n")
    try:
        return _parse(lines, file)
    except AcmError:
        if (fenced := _inside_fence(lines, file)) is None:
            raise
    return _parse(fenced, file)


def syntax_fault(script: Script, error: SyntaxError) -> Diagnostic:
    if "too many" in error.msg and ("nested" in error.msg or "levels" in error.msg):
        return _too_deep(script, error.lineno)
    hint = next((hint for words, hint in _SYNTAX_HINTS.items() if words in error.msg), "A script is Python.")
    message = f"{error.msg[:1].upper()}{error.msg[1:]}"
    fault = script.diagnostic(error.lineno, "script-syntax", message if message[-1] in ".?" else f"{message}.", hint)
    is_placed = error.offset and error.offset > 0 and "f-string" not in error.msg
    return replace(fault, column=(error.offset or 0) + script.margin) if is_placed else fault


def _decode(data: bytes, file: str | None) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) > 1 and data[:2].count(0) == 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        message, line = f"The script is not {(encoding or 'utf-8').upper()} text.", data.count(b"\n", 0, error.start)
        raise AcmError([Diagnostic("script-syntax", message, "Save it as UTF-8.", file=file, line=line + 1)]) from None


def _parse(lines: list[str], file: str | None) -> Script:
    """Where tabs and spaces are mixed, a tab is tried at the two usual widths."""
    faults = []
    for width in (None, 4, 8):
        script = _without_margin(lines if width is None else _expand_tabs(lines, width), file)
        try:
            with warnings.catch_warnings(action="ignore"):
                script = replace(script, tree=ast.parse(script.text))
        except SyntaxError as error:
            faults.append(syntax_fault(script, error))
            if not isinstance(error, IndentationError) or not any("\t" in line for line in lines):
                break
        except (RecursionError, MemoryError):  # How the parser says that its own stack is full.
            raise AcmError([_too_deep(script, lines.index(max(lines, key=len)) + 1)]) from None
        else:
            _check_depth(script)
            return script
    raise AcmError([max(faults, key=lambda fault: fault.line or 0)])


def _without_margin(lines: list[str], file: str | None) -> Script:
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip(" \t"))]
    code = (line for line, is_quoted in _with_quoting(lines) if not is_quoted and line[:1].isalpha())
    if margin and any(code):
        margin = ""  # The first line alone is out of place, and the parser will say so.
    clean = tuple(line.removeprefix(margin) for line in lines)
    return Script("\n".join(clean), ast.Module([], []), clean, file, len(margin))


def _expand_tabs(lines: list[str], width: int) -> list[str]:
    def expand(line: str) -> str:
        rest = line.lstrip(" \t")
        return line[: len(line) - len(rest)].expandtabs(width) + rest

    return [line if is_quoted else expand(line) for line, is_quoted in _with_quoting(lines)]


def _with_quoting(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it starts inside triple quotes."""
    opened = ""
    for line in lines:
        yield line, bool(opened)
        for quote in _TRIPLE_QUOTE.findall(line):
            opened = "" if quote == opened else opened or quote


def _inside_fence(lines: list[str], file: str | None) -> list[str] | None:
    """The lines of a Markdown text's one block of code, with blank lines in place of all before it."""
    blocks: list[tuple[str, int, int]] = []
    opening, start = None, 0
    for number, (line, is_quoted) in enumerate(_with_quoting(lines)):
        if is_quoted or not (fence := _FENCE.fullmatch(line)):
            continue
        if opening is None:
            opening, start = fence, number + 1
        elif fence[1].startswith(opening[1]) and not fence[2]:
            blocks.append((opening[2].lower(), start, number))
            opening = None
    code = [block for block in blocks if block[0].startswith("py")] or [block for block in blocks if not block[0]]
    if opening is not None:
        message, hint = "This code fence is never closed, so the script may be cut short.", "Close it."
    elif len(code) > 1:
        message, hint, start = "The text has more than one block of code.", "Keep only the script.", code[1][1]
    else:
        return [""] * code[0][1] + lines[code[0][1] : code[0][2]] + [""] if code else None
    raise AcmError([Diagnostic("script-syntax", message, hint, file=file, line=start)])


def _check_depth(script: Script) -> None:
    level: list[ast.AST] = [script.tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if deep := [node.lineno for node in level if isinstance(node, ast.expr | ast.stmt)]:
        raise AcmError([_too_deep(script, deep[0])])


def _too_deep(script: Script, line: int | None) -> Diagnostic:
    message = f"The code is nested too deeply: the limit is {MAX_DEPTH} levels, and 20 of loops, try and with."
    hint = "Give its parts names. A long chain of `elif` can be a dict, and one of `+` a sum() or a join()."
    return script.diagnostic(line, "script-too-deep", message, hint)
