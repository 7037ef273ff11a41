"""What an expression may evaluate to, as far as can be told without running it.

A `Value` is a set of possibilities, and a check refuses only what fails for every one of them. `UNKNOWN` passes every
check, and so does the empty set, which stands for code that nothing reaches or a list that nothing fills.
"""

import ast
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_planner.compiler.catalogue import ScriptTool
from acm_planner.compiler.types import Type

# These keep the work in proportion to the script. What passes them is known less exactly, never wrongly.
_MOST_POSSIBILITIES = 24
_MOST_KEYS = 40


@dataclass(frozen=True, slots=True)
class Scalar:
    kind: str
    choices: tuple[Any, ...] = ()  # If any, it is one of these.
    is_enum: bool = False


@dataclass(frozen=True, slots=True)
class Named:
    """Something predefined, such as `sorted`, `math` or `date.today`; or a group of tools."""

    name: str
    kind: Literal["function", "module", "group"] = "function"


@dataclass(frozen=True, slots=True)
class Function:
    node: ast.FunctionDef | ast.Lambda


@dataclass(eq=False, slots=True)
class Cell:
    """All that is ever put in one place."""

    value: "Value" = frozenset()


BoxKind = Literal["list", "tuple", "set", "iterator", "dict", "record"]


@dataclass(eq=False, slots=True)
class Box:
    """Every container made at one place in the script, or every result of one type."""

    kind: BoxKind
    title: str = ""
    fields: dict[Any, Cell] = field(default_factory=dict)  # Under keys or positions that are known.
    rest: Cell = field(default_factory=Cell)  # Under all others.
    keys: Cell = field(default_factory=Cell)
    is_open: bool = False  # Whether it may have keys that `fields` lacks.
    is_given: bool = False  # Whether it comes from a tool, a parameter or the facts.

    @property
    def is_mapping(self) -> bool:
        return self.kind in ("dict", "record")


Atom = Scalar | Named | Function | Box | ScriptTool
Value = frozenset[Atom]


def scalar(*kinds: str) -> Value:
    return frozenset(map(Scalar, kinds))


UNKNOWN = Scalar("any")
NOTHING: Value = frozenset()
ANYTHING, NONE, BOOL, INT, STR = map(scalar, ("any", "None", "bool", "int", "str"))


def only(atom: Atom) -> Value:
    return frozenset([atom])


def join(values: Iterable[Value]) -> Value:
    joined = NOTHING.union(*values)
    if len(joined) <= _MOST_POSSIBILITIES:
        return joined
    general = _widened(joined)
    is_few = len(general) <= _MOST_POSSIBILITIES
    return general if is_few else ANYTHING | {atom for atom in general if isinstance(atom, Function)}


def _widened(value: Value) -> Value:
    """With each particular scalar replaced by its kind."""
    return frozenset(Scalar(atom.kind) if isinstance(atom, Scalar) else atom for atom in value)


def boxes(value: Value) -> list[Box]:
    return [atom for atom in value if isinstance(atom, Box)]


def constants(value: Value) -> list[Any] | None:
    """The few values that it can have, if those are known."""
    known = [atom.choices for atom in value if isinstance(atom, Scalar) and atom.choices]
    return [choice for choices in known for choice in choices] if len(known) == len(value) else None


def describe(value: Value) -> str:
    def word(atom: Atom) -> str:
        if isinstance(atom, Box):
            return atom.title or atom.kind
        return atom.kind if isinstance(atom, Scalar) else atom.name if isinstance(atom, Named) else "function"

    return " | ".join(sorted({word(atom) for atom in value}, key=lambda name: (name == "None", name)))


class Heap:
    """The containers of a script. What is known only grows, so that repeated passes come to rest."""

    def __init__(self) -> None:
        self.has_changed = False
        self.has_blind_writes = False  # Something unknown is changed, and it may be any of the script's containers.
        self._boxes: dict[Hashable, Box] = {}
        self._given: dict[Type, Value] = {}

    def add(self, cell: Cell, value: Value) -> None:
        if value <= cell.value:
            return
        grown = cell.value | value
        if len(grown) > _MOST_POSSIBILITIES or UNKNOWN in grown:
            grown = _widened(grown)
        if len(grown) > _MOST_POSSIBILITIES:
            dropped = {atom for atom in grown - cell.value if isinstance(atom, Box)}
            grown = grown - dropped | ANYTHING
        self.has_changed |= grown != cell.value and not _covers(cell.value, grown)
        cell.value = grown

    def note_blind_write(self) -> None:
        self.has_changed |= not self.has_blind_writes
        self.has_blind_writes = True

    def box(self, site: Hashable, kind: BoxKind) -> Box:
        if (site, kind) not in self._boxes:
            self._boxes[site, kind] = Box(kind)
        return self._boxes[site, kind]

    def collection(self, site: Hashable, kind: BoxKind, items: Value) -> Value:
        box = self.box(site, kind)
        self.put(box, None, items)
        return only(box)

    def row(self, site: Hashable, parts: Iterable[Value]) -> Value:
        """A tuple whose positions are known."""
        box = self.box(site, "tuple")
        for position, part in enumerate(parts):
            self._put_at(box, position, part)
        return only(box)

    def put(self, box: Box, key: Value | None, value: Value) -> None:
        names = constants(key) if key is not None and box.is_mapping else None
        if key is not None:
            self.add(box.keys, _widened(key))
        for name in names or ():
            self._put_at(box, name, value)
        if names is None:
            self.has_changed |= not box.is_open
            box.is_open = True
            self.add(box.rest, value)

    def merge(self, box: Box, source: Value) -> None:
        """As `dict.update` does."""
        for other in source:
            if isinstance(other, Box) and other.is_mapping:
                for name, cell in list(other.fields.items()):
                    self._put_at(box, name, cell.value)
                self.add(box.keys, other.keys.value)
                if other.is_open:
                    self.put(box, None, other.rest.value)
            else:
                pairs = self.items(only(other))
                self.put(box, self.at(pairs, 0), self.at(pairs, 1))

    def get(self, box: Box, key: Value | None) -> Value:
        names = None if key is None else constants(key)
        if names is None or (not box.is_mapping and any(name not in box.fields for name in names)):
            names = list(box.fields)
        found = join([box.rest.value, *(box.fields[name].value for name in names if name in box.fields)])
        return found | ANYTHING if self.has_blind_writes and not box.is_given and box.kind != "tuple" else found

    def items(self, value: Value) -> Value:
        """What a loop over it sees."""
        return join(self._items(atom) for atom in value)

    def at(self, value: Value, position: int) -> Value:
        """What unpacking puts at a position."""
        key = only(Scalar("int", (position,)))
        return join(
            self.get(atom, key) if isinstance(atom, Box) and not atom.is_mapping else self._items(atom)
            for atom in value
        )

    def given(self, kind: Type) -> Value:
        """A value of a declared type."""
        if kind not in self._given:
            self._given[kind] = frozenset(map(self._declared, kind.members))
        return self._given[kind]

    def _declared(self, kind: Type) -> Atom:
        if kind.kind not in ("list", "dict", "record"):
            return Scalar(kind.kind, kind.choices, bool(kind.choices))
        fields = {name: Cell(self.given(one.type)) for name, one in kind.fields.items()}
        rest = Cell(self.given(kind.item) if kind.item else NOTHING)
        box_kind: BoxKind = "list" if kind.kind == "list" else "record"
        title = kind.title if kind.kind == "record" else str(kind)
        return Box(box_kind, title, fields, rest, Cell(STR), is_open=kind.item is not None, is_given=True)

    def _items(self, atom: Atom) -> Value:
        if isinstance(atom, Box) and atom.is_mapping:
            return atom.keys.value | ANYTHING if self.has_blind_writes and not atom.is_given else atom.keys.value
        if isinstance(atom, Box):
            return self.get(atom, None)
        kind = atom.kind if isinstance(atom, Scalar) else "any"
        return STR if kind == "str" else ANYTHING if kind in ("any", "bytes") else NOTHING

    def _put_at(self, box: Box, name: Any, value: Value) -> None:
        if name not in box.fields and len(box.fields) >= _MOST_KEYS:
            self.put(box, None, value)
            return
        if name not in box.fields:
            box.fields[name], self.has_changed = Cell(), True
        self.add(box.fields[name], value)


def _covers(old: Value, new: Value) -> bool:
    """Whether `new` adds only particular values of kinds that `old` has in general."""
    return all(isinstance(atom, Scalar) and Scalar(atom.kind) in old for atom in new - old)
