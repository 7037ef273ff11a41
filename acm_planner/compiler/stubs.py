"""The catalogue as Python stubs: what a person or a model reads before writing a script."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from acm_planner.compiler.catalogue import ScriptTool, ScriptTools, spellings
from acm_planner.compiler.types import Field, Type
from acm_schemas.compute import PREDEFINED
from acm_schemas.documents import Approval, Capability

_INDENT = "    "
_WIDTH = 116
_IMPORTS = {
    "datetime": "date datetime time timedelta",
    "decimal": "Decimal",
    "typing": "Any Literal NotRequired TypedDict",
}
_BOUNDS = "format pattern minimum exclusiveMinimum maximum exclusiveMaximum minLength maxLength minItems maxItems"


def stubs(capabilities: Iterable[Capability], only: Collection[str] | None = None) -> str:
    """`only` names the capabilities to show. Aliases depend on the whole catalogue, so give all of it."""
    tools = ScriptTools(capabilities)
    writer = _Writer(tools)
    shown = [tool for tool in tools.by_name.values() if only is None or tool.contract.name in only]
    functions = writer.group(shown, 0)
    code = "\n\n".join("\n".join(block) for block in [*writer.classes, *functions])
    used = {module: [name for name in names.split() if name in writer.used] for module, names in _IMPORTS.items()}
    imports = "".join(f"from {module} import {', '.join(names)}\n" for module, names in used.items() if names)
    return f"{imports}\n{code}\n".lstrip("\n")


class _Writer:
    def __init__(self, tools: ScriptTools) -> None:
        self.tools = tools
        self.classes: list[list[str]] = []
        self.used: set[str] = set()
        self._taken = {*tools.roots, *PREDEFINED, *_IMPORTS["typing"].split()}
        self._by_body: dict[tuple[str, ...], str] = {}
        self._by_type: dict[Type, str] = {}

    def group(self, tools: list[ScriptTool], depth: int) -> list[list[str]]:
        """A tool named `a.b` is a function in a class `a`."""
        by_part: dict[str, list[ScriptTool]] = {}
        for tool in tools:
            by_part.setdefault(tool.name.split(".")[depth], []).append(tool)
        blocks = []
        for part, inside in by_part.items():
            if inside[0].name.count(".") == depth:
                blocks.append(["@staticmethod"] * bool(depth) + self._function(part, inside[0]))
            else:
                lines = [line for block in self.group(inside, depth + 1) for line in ["", *block]]
                blocks.append([f"class {part}:", *_indented(lines[1:])])
        return blocks

    def _function(self, name: str, tool: ScriptTool) -> list[str]:
        parameters: list[tuple[str, str]] = []
        has_default = is_by_name = False
        for spelt, key in tool.keys.items():
            field = tool.field(key)
            if field.is_required and has_default and not is_by_name:
                parameters.append(("*", ""))
                is_by_name = True
            has_default |= not field.is_required
            default = repr(field.schema["default"]) if "default" in field.schema else "..."
            text = f"{spelt}: {self._annotation(field.type, key)}" + ("" if field.is_required else f" = {default}")
            parameters.append((text, _remark(field)))
        if tool.takes.item:
            rest = "others_" if "others" in tool.keys else "others"
            parameters.append((f"**{rest}: {self._annotation(tool.takes.item, 'value')}", ""))
        result = self._annotation(tool.gives, f"{name} result")
        head = [f"def {name}({', '.join(text for text, _ in parameters)}) -> {result}:"]
        if len(head[0]) > _WIDTH or any(remark for _, remark in parameters):
            head = [f"def {name}(", *_indented(f"{text},{remark}" for text, remark in parameters), f") -> {result}:"]
        description = tool.contract.description.strip()
        description += "." if description[-1:].isalnum() and "\n" not in description else ""  # Its effects follow.
        return [*head, *_indented(_docstring([*description.splitlines(), self._effects(tool)]))]

    def _effects(self, tool: ScriptTool) -> str:
        contract = tool.contract
        notes = ["Writes." if contract.side_effects else "Only reads."]
        notes += (f"Requires: {condition}." for condition in contract.requires)
        if isinstance(contract.approval, Approval) and contract.approval.when:
            notes.append(f"Needs approval when {contract.approval.when}.")
        elif contract.approval:
            notes.append("Needs approval.")
        if isinstance(contract.approval, Approval) and contract.approval.roles:
            notes.append(f"The approver is {' or '.join(contract.approval.roles)}.")
        if contract.compensation:
            undoer = self.tools.by_capability.get(contract.compensation.capability)
            notes.append(f"If the run fails, {undoer.name if undoer else contract.compensation.capability} undoes it.")
        if tool.name != contract.name:
            notes.append(f"Its contract is named {contract.name!r}.")
        return " ".join(notes)

    def _annotation(self, kind: Type, hint: str) -> str:
        if kind.options:
            return " | ".join(dict.fromkeys(self._annotation(option, hint) for option in kind.options))
        if kind.kind == "record":
            return self._record(kind, hint)
        if kind.item:
            item = self._annotation(kind.item, f"{hint} item")
            return f"list[{item}]" if kind.kind == "list" else f"dict[str, {item}]"
        self.used.add(str(kind).partition("[")[0])
        return str(kind)

    def _record(self, kind: Type, hint: str) -> str:
        """Records with the same title and fields share one class."""
        if kind not in self._by_type:
            fields = {name: self._field(name, field) for name, field in kind.fields.items()}
            key = (kind.title, *(text for name, parts in fields.items() for text in (name, *parts)))
            if key not in self._by_body:
                self._by_body[key] = self._new_name(kind.title or hint)
                self.classes.append(_class(self._by_body[key], fields))
                self.used.add("TypedDict")
            self._by_type[kind] = self._by_body[key]
        return self._by_type[kind]

    def _field(self, name: str, field: Field) -> tuple[str, str]:
        text = self._annotation(field.type, name)
        if not field.is_required:
            self.used.add("NotRequired")
        return text if field.is_required else f"NotRequired[{text}]", _remark(field)

    def _new_name(self, words: str) -> str:
        base = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", words))
        base = base if base[:1].isalpha() and base not in ("None", "True", "False") else f"Record{base}"
        name, number = base, 1
        while name in self._taken:
            number += 1
            name = f"{base}{number}"
        self._taken.add(name)
        return name


def _class(name: str, fields: Mapping[str, tuple[str, str]]) -> list[str]:
    if all(key == spelt for key, spelt in spellings(fields).items()):
        lines = [f"{key}: {text}{remark}" for key, (text, remark) in fields.items()]
        return [f"class {name}(TypedDict):", *_indented(lines or ["..."])]
    lines = [f"{key!r}: {text},{remark}" for key, (text, remark) in fields.items()]
    return [f"{name} = TypedDict({name!r}, {{", *_indented(lines), "})"]


def _remark(field: Field) -> str:
    schema: Mapping[str, Any] = field.schema
    is_typed = any(member.kind not in ("str", "None") for member in field.type.members)
    keywords = [word for word in _BOUNDS.split() if word in schema and not (is_typed and word in ("format", "pattern"))]
    bounds = ", ".join(f"{word} {schema[word]}" for word in keywords)
    text = _printable(f"{schema.get('description', '')} {f'({bounds})' if bounds else ''}")
    return f"  # {' '.join(text.split())}" if text.strip() else ""


def _docstring(lines: list[str]) -> list[str]:
    safe = [_printable(line).rstrip().replace("\\", "\\\\").replace('"""', r"\"\"\"") for line in lines]
    if len(safe) <= 2 and len(joined := " ".join(safe)) <= _WIDTH:
        return [f'"""{joined}"""']
    return [f'"""{safe[0]}', *safe[1:], '"""']


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line if line else "" for line in lines]
