"""Where data comes from: a file, a file in a bundle, or a caller's dict."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

from acm_schemas.diagnostics import AcmError, Diagnostic, Segments, UsageError
from acm_schemas.limits import MAX_REFERENCED_BYTES, MIB
from acm_schemas.reading.json_text import first_mark, parse_json, quick_json
from acm_schemas.reading.text import Spot, Text, check_size, decode, read_bytes
from acm_schemas.system.collector import collector_paused
from acm_schemas.system.files import file_stamp

JSON_ENDINGS = (".json", ".jsonc", ".json5")
YAML_ENDINGS = (".yaml", ".yml")

_NOT_RELATIVE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:|\.\.(/|$)")
_PYTHON_NAMES = {"from": "source", "to": "target"}


def fold(key: str) -> str:
    """What `inputSchema`, `input_schema` and `Input-Schema` have in common."""
    return key.casefold().replace("_", "").replace("-", "").replace(" ", "")


class Source:
    """One file's text, and the way to the files that it may refer to."""

    def __init__(self, text: Text, neighbour: "Callable[[str], Source]") -> None:
        self.text = text
        self.ending = PurePath(text.name).suffix.lower()
        self._neighbour = neighbour
        self._neighbours: dict[str, Source] = {}
        self._referenced = 0

    @cached_property
    @collector_paused()
    def data(self) -> Any:
        quick = quick_json(self.text.content)
        value = quick[0] if quick else self._parse()[0]
        if value is None:
            hint = "Write the document in it, or check that the command that made it succeeded."
            raise UsageError.of("empty-file", "The file is empty.", hint, file=self.text.name)
        return value

    def follow(self, reference: str) -> "tuple[Any, Source]":
        """The data of a file in this one's folder or below it."""
        name = posixpath.normpath(reference.replace("\\", "/"))
        if _NOT_RELATIVE.match(name):
            raise _outside(reference)
        if name not in self._neighbours:
            self._neighbours[name] = self._neighbour(name)
        source = self._neighbours[name]
        self._referenced += len(source.text.content)  # At each use, since many tasks may name one large file.
        if self._referenced > MAX_REFERENCED_BYTES:
            message = f"The files that the plan refers to add up to more than {MAX_REFERENCED_BYTES // MIB} MiB."
            raise AcmError.of("too-large", message, "Keep bulk data out of them.")
        return source.data, source

    def position(self, segments: Segments, *, of_key: bool) -> tuple[int, int]:
        """The line and column of a value, or of the nearest one around it that is in the file."""
        spot = self._nearest(segments)
        at_key = of_key or spot.children is not None
        return self.text.position(spot.key if at_key and spot.key is not None else spot.value)

    def is_left_blank(self, segments: Segments) -> bool:
        """Whether a null was not written as one: in YAML, a key with nothing after it."""
        if self.ending in JSON_ENDINGS:
            return False
        return not self.text.content.startswith(("null", "Null", "NULL", "~"), self._nearest(segments).value)

    def _nearest(self, segments: Segments) -> Spot:
        spot = self._spots
        for segment in segments:
            if (child := _child(spot, segment)) is None:
                break
            spot = child
        return spot

    @cached_property
    def _spots(self) -> Spot:
        return self._parse()[1]

    @collector_paused()
    def _parse(self) -> tuple[Any, Spot]:
        """Either syntax is read under any file ending. The ending says whose complaint to pass on."""
        mark = first_mark(self.text.content)
        if not mark:
            return None, Spot(0)
        named_json = self.ending in JSON_ENDINGS
        if mark not in "{[" and not named_json:
            return _parse_yaml(self.text)
        try:
            return parse_json(self.text)
        except UsageError as as_json:
            if as_json.diagnostics[-1].code != "syntax" or (named_json and mark in "{["):
                raise
            try:
                parsed = _parse_yaml(self.text)
            except UsageError as as_yaml:
                if self.ending in YAML_ENDINGS or as_yaml.diagnostics[-1].code != "syntax":
                    raise
                raise as_json from None
            if not isinstance(parsed[0], dict | list):
                raise
            return parsed


def _parse_yaml(text: Text) -> tuple[Any, Spot]:
    from acm_schemas.reading.yaml_text import parse_yaml

    return parse_yaml(text)


def _child(spot: Spot, segment: str | int) -> Spot | None:
    children = spot.children or {}
    if segment in children or isinstance(segment, int):
        return children.get(segment)
    wanted = (fold(segment), _PYTHON_NAMES.get(segment))
    return next((child for key, child in children.items() if fold(str(key)) in wanted), None)


def file_source(path: Path) -> Source:
    def neighbour(name: str) -> Source:
        target = path.parent / name
        if "\0" in name or not Path(os.path.realpath(target)).is_relative_to(os.path.realpath(path.parent)):
            raise _outside(name)
        if os.path.exists(target) and not target.is_file():  # noqa: PTH110 - Path.exists raises for a long name.
            raise AcmError.of("bad-reference", f"{name!r} is not a plain file.", "Name a JSON or YAML file.")
        return file_source(target)

    return Source(decode(read_bytes(path), str(path)), neighbour)


def bundled_source(bundle: Path, files: Mapping[str, bytes], name: str) -> Source:
    """A file of a bundle. Its references start from its own folder, or else from the top of the bundle."""

    def neighbour(reference: str) -> Source:
        beside = posixpath.join(posixpath.dirname(name), reference)
        return bundled_source(bundle, files, beside if beside in files else reference)

    shown = str(bundle / name)
    if name not in files:
        raise AcmError.of("bad-bundle", f"The bundle has no {name}.", "Get a complete copy of it.", file=str(bundle))
    check_size(len(files[name]), shown)
    return Source(decode(files[name], shown), neighbour)


def _outside(reference: str) -> AcmError:
    message = f"The reference {reference!r} leads outside the plan's folder."
    return AcmError.of("outside-reference", message, "Put the file beside the plan or below it. Nothing is fetched.")


def source_line(diagnostic: Diagnostic) -> str | None:
    """The line that a diagnostic points at, if its file can still be read."""
    if diagnostic.excerpt is not None and not diagnostic.excerpt.endswith("..."):
        return diagnostic.excerpt
    if diagnostic.file is None or diagnostic.line is None:
        return None
    path = Path(diagnostic.file)
    try:
        lines = _lines(path, file_stamp(path)) if path.is_file() else []
    except (OSError, ValueError, UsageError):
        return None
    return lines[diagnostic.line - 1] if 0 < diagnostic.line <= len(lines) else None


@lru_cache(maxsize=2)
def _lines(path: Path, _stamp: tuple[int, ...]) -> list[str]:
    return decode(read_bytes(path), str(path)).content.split("\n")
