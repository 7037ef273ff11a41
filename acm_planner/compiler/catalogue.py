"""The tools under the names that a script calls them by, and the arguments of a call under the contract's names."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from acm_planner.compiler.source import Faults
from acm_planner.compiler.types import ANY, Field, Type, type_of_schema
from acm_schemas.compute import PREDEFINED
from acm_schemas.diagnostics import close_names, near_matches
from acm_schemas.documents import Capability

_RESERVED = PREDEFINED | {"facts"}


@dataclass(frozen=True, eq=False)
class ScriptTool:
    name: str  # As a script writes it, such as `calendar.create_event`.
    contract: Capability

    @cached_property
    def takes(self) -> Type:
        """The input, as one record or dict."""
        found = type_of_schema(self.contract.input_schema)
        return found if found.kind in ("record", "dict") else Type("dict", ANY)

    @cached_property
    def gives(self) -> Type:
        return type_of_schema(self.contract.output_schema)

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each argument's name in a script, its name in the contract; in the order of positional arguments."""
        return {name: key for key, name in spellings(self.takes.fields).items()}

    def field(self, key: str) -> Field:
        return self.takes.fields.get(key) or Field(self.takes.item or ANY, is_required=False)

    def bind(self, call: ast.Call, faults: Faults) -> dict[str, ast.expr]:
        """The arguments under the contract's names, in the order in which Python evaluates them.

        `**{"a": x}` counts as `a=x`. Any other `*` or `**` is left out, and `has_spread` tells of it.
        """
        bound: dict[str, ast.expr] = {}
        keys = list(self.keys.values())
        for position, value in enumerate(call.args):
            if isinstance(value, ast.Starred):
                break
            if position == len(keys):
                message = f"{self.name}() takes {len(keys)} arguments by position, and is given {len(call.args)}."
                faults.error(value, "unknown-argument", message, f"Name each one: {self._usage()}.")
                break
            bound[keys[position]] = value
        meant: list[str] = []
        for name, place, value in _keywords(call):
            key = self.keys.get(name, name)
            if key in bound:
                faults.error(place, "repeated-argument", f"{self.name}() is given {name!r} twice.", "Remove one.")
            elif key in self.takes.fields or (self.takes.item and not self._is_slip(name, call)):
                bound[key] = value
            else:
                meant += close_names(name, self.keys)[:1]
                hint = near_matches(name, self.keys) or "It takes none."
                faults.error(place, "unknown-argument", f"{self.name}() has no argument {name!r}.", hint)
        missing = [name for name, key in self.keys.items() if self.field(key).is_required and key not in bound]
        if (missing := [name for name in missing if name not in meant]) and not has_spread(call):
            hint = "Add " + ", ".join(f"{name}=<{self.field(self.keys[name]).type}>" for name in missing) + "."
            faults.error(call, "missing-argument", f"{self.name}() needs {' and '.join(map(repr, missing))}.", hint)
        return bound

    def _is_slip(self, name: str, call: ast.Call) -> bool:
        """Whether a name, of a tool that takes any, stands for a required one that the call lacks."""
        given = {*list(self.keys)[: len(call.args)], *(name for name, _, _ in _keywords(call))}
        lacking = [one for one, key in self.keys.items() if self.field(key).is_required and one not in given]
        return bool(close_names(name, lacking, 0.8))

    def _usage(self) -> str:
        return f"{self.name}({', '.join(f'{name}=...' for name in self.keys)})"


class ScriptTools:
    """A tool hides a script function of its name, such as `ask`. Named like `sum` or `date`, it gets an alias."""

    def __init__(self, capabilities: Iterable[Capability]) -> None:
        contracts = {contract.name: contract for contract in capabilities}
        groups = {group for name in contracts if _is_callable_as(name) for group in _groups(name)}
        names = {name: name for name in contracts if _is_callable_as(name) and name not in groups}
        taken = {*names, *groups, *_RESERVED}
        for name in sorted(contracts.keys() - names.keys()):
            alias = ".".join(map(_identifier, name.split(".")))
            if not _is_callable_as(alias) or any(
                group in contracts or group in names.values() for group in _groups(alias)
            ):
                alias = _identifier(name)
            names[name] = _free(alias, taken)
            taken |= {names[name], *_groups(names[name])}
        self.by_name = {names[name]: ScriptTool(names[name], contract) for name, contract in contracts.items()}
        self.by_capability = {tool.contract.name: tool for tool in self.by_name.values()}
        self.groups = frozenset(group for name in self.by_name for group in _groups(name))
        self.roots = frozenset(name.partition(".")[0] for name in self.by_name)

    def find(self, function: ast.expr) -> ScriptTool | None:
        """The tool that `a` or `a.b` names, unless the script has a variable `a`: that is for the caller to know."""
        return self.by_name.get(dotted_name(function) or "")


def dotted_name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (owner := dotted_name(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def has_spread(call: ast.Call) -> bool:
    """Whether some arguments are known only when the call is made."""
    is_starred = any(isinstance(value, ast.Starred) for value in call.args)
    return is_starred or any(given.arg is None and _written_out(given.value) is None for given in call.keywords)


def spellings(names: Collection[str]) -> dict[str, str]:
    """For each name, itself if Python can spell it, or else an alias that is no other's."""
    taken, spelt = set(names), {}
    for name in names:
        spelt[name] = name if _identifier(name) == name else _free(_identifier(name), taken)
        taken.add(spelt[name])
    return spelt


def _keywords(call: ast.Call) -> list[tuple[str, ast.AST, ast.expr]]:
    found: list[tuple[str, ast.AST, ast.expr]] = []
    for given in call.keywords:
        found += [(given.arg, given, given.value)] if given.arg else _written_out(given.value) or []
    return found


def _written_out(node: ast.expr) -> list[tuple[str, ast.AST, ast.expr]] | None:
    if not isinstance(node, ast.Dict):
        return None
    found: dict[str, tuple[str, ast.AST, ast.expr]] = {
        key.value: (key.value, key, value)
        for key, value in zip(node.keys, node.values, strict=True)
        if isinstance(key, ast.Constant) and isinstance(key.value, str)
    }
    return list(found.values()) if len(found) == len(node.keys) else None


def _identifier(name: str) -> str:
    letters = "".join(one if f"a{one}".isidentifier() else "_" for one in unicodedata.normalize("NFKC", name))
    plain = re.sub(r"^_+(?=_|acm)", "", letters) if letters.startswith(("__", "_acm")) else letters
    plain = plain if plain.isidentifier() else f"_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) else plain


def _is_callable_as(name: str) -> bool:
    parts = name.split(".")
    return parts[0] not in _RESERVED and all(_identifier(part) == part for part in parts)


def _groups(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts))]


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
