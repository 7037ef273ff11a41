"""Descriptions from a docstring in the Google, NumPy or Sphinx style."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_ARGUMENT_SECTIONS = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments"
_SECTIONS = f"{_ARGUMENT_SECTIONS}|Returns?|Raises|Yields|Examples?"
_SECTION = re.compile(rf"^[ \t]*({_SECTIONS})(?::[ \t]*$|[ \t]*\n[ \t]*-{{3,}}[ \t]*$)", re.MULTILINE)
_SPHINX_FIELD = re.compile(r"^[ \t]*:(param|type|returns?|rtype|raises?)\b([^:\n]*):", re.MULTILINE)
_ENTRY = re.compile(r"(\w+)\s*(?:\(.*?\))?\s*(?::(.*))?")


@dataclass(frozen=True, slots=True)
class Docstring:
    description: str
    arguments: dict[str, str]


def read_docstring(text: str, names: Collection[str]) -> Docstring:
    """The description is the text before the first section. `names` are the function's arguments."""
    text, *fields = _SPHINX_FIELD.split(text)
    arguments = {
        subject.split()[-1]: body
        for kind, subject, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if kind == "param" and subject.strip()
    }
    bodies = _SECTION.split(text)[2::2]
    for heading, body in zip(_SECTION.finditer(text), bodies, strict=True):
        if heading[1] in _ARGUMENT_SECTIONS.split("|"):
            arguments |= _entries(body, names, numpy_style="---" in heading[0])
    description = _SECTION.split(text)[0].strip()
    return Docstring(description, {name: " ".join(body.split()) for name, body in arguments.items() if body.strip()})


def _entries(section: str, names: Collection[str], *, numpy_style: bool) -> dict[str, str]:
    lines = [line for line in section.splitlines() if line.strip()]
    entries: dict[str, str] = {}
    current = None
    for line in lines:
        if _indent(line) > _indent(lines[0]):
            if current:
                entries[current] += line
        elif (entry := _ENTRY.fullmatch(line.strip())) and entry[1] in names:
            current = entry[1]
            entries[current] = "" if numpy_style else entry[2] or ""  # NumPy puts the type after the colon.
        else:
            current = None
    return entries


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
