"""Abstract objects for the points-to analysis. Objects that one variable or field may hold are merged into one cell."""

from dataclasses import dataclass, field

from acm_planner.compiler.types import Type

_ANY_KEY = "[]"
_CELLS_FOR_A_TYPE = 200


@dataclass(eq=False)
class Code:
    """What calling a function, or drawing from a generator, may do to the module's variables and to objects."""

    reads: set[str] = field(default_factory=set)
    assigns: set[str] = field(default_factory=set)
    changes: list["Cell"] = field(default_factory=list)
    augments: list["Cell"] = field(default_factory=list)  # `+=` changes only what turns out to be a container.

    def include(self, other: "Code") -> None:
        self.reads |= other.reads
        self.assigns |= other.assigns
        self.changes += other.changes
        self.augments += other.augments

    def changed(self) -> set["Cell"]:
        return {cell.root for cell in self.changes} | {cell.root for cell in self.augments if cell.root.is_container}


class Cell:
    """Only a root's attributes count. A function's parameters and result are fields, whose names start with `(`."""

    __slots__ = ("_parent", "codes", "fields", "is_container", "is_stateful", "sources")

    def __init__(self, *, is_container: bool = False, is_stateful: bool = False) -> None:
        self._parent: Cell | None = None
        self.fields: dict[str, Cell] = {}
        self.sources: list[Cell] = []  # What a view, an iterator or a closure depends on.
        self.codes: list[Code] = []
        self.is_container = is_container
        self.is_stateful = is_stateful  # Merely using it may change it, as with an iterator or a defaultdict.

    @property
    def root(self) -> "Cell":
        root = self
        while root._parent:
            root = root._parent
        cell = self
        while cell._parent:
            cell._parent, cell = root, cell._parent
        return root

    def field(self, name: str) -> "Cell":
        fields = self.root.fields
        return fields.get(_ANY_KEY) or fields.get(name) or fields.setdefault(name, Cell())

    def element(self) -> "Cell":
        """What any key or position may give. From now on, the cell's fields are not told apart."""
        if _ANY_KEY not in self.root.fields:
            self.merge(container(Cell(), is_mutable=False))
        return self.root.fields[_ANY_KEY]

    def merge(self, *others: "Cell") -> "Cell":
        pending = [(self, other) for other in others]
        while pending:
            one, other = (cell.root for cell in pending.pop())
            if one is not other:
                pending += one._absorb(other) if one._size() >= other._size() else other._absorb(one)
        return self

    def _size(self) -> int:
        return len(self.fields) + len(self.sources) + len(self.codes)

    def _absorb(self, other: "Cell") -> list[tuple["Cell", "Cell"]]:
        other._parent = self
        self.is_container |= other.is_container
        self.is_stateful |= other.is_stateful
        self.sources += other.sources
        self.codes += other.codes
        if element := self.fields.get(_ANY_KEY) or other.fields.get(_ANY_KEY):
            merged, self.fields = [*self.fields.values(), *other.fields.values()], {_ANY_KEY: element}
            return [(element, cell) for cell in merged]
        return [(self.fields.setdefault(name, cell), cell) for name, cell in other.fields.items()]

    def reach(self, *, through_fields: bool = True) -> set["Cell"]:
        """The roots of all that the object's value depends on, its own included."""
        found, pending = {self.root}, [self.root]
        while pending:
            cell = pending.pop()
            held = [part for name, part in cell.fields.items() if through_fields and not name.startswith("(")]
            new = {part.root for part in (*held, *cell.sources)} - found
            found |= new
            pending += new
        return found


def container(element: Cell, *, is_mutable: bool = True) -> Cell:
    cell = Cell(is_container=is_mutable)
    cell.fields[_ANY_KEY] = element
    return cell


def record(fields: dict[str, Cell], *, is_mutable: bool = True) -> Cell:
    cell = Cell(is_container=is_mutable)
    cell.fields = fields
    return cell


def row(*items: Cell) -> Cell:
    return record({str(position): item for position, item in enumerate(items)}, is_mutable=False)


def view(element: Cell, *sources: Cell, is_stateful: bool = True) -> Cell:
    cell = container(element, is_mutable=False)
    cell.sources, cell.is_stateful = list(sources), is_stateful
    return cell


def unknown() -> Cell:
    """New data of any shape."""
    cell = Cell(is_container=True)
    cell.fields[_ANY_KEY] = cell
    return cell


def cell_of_type(stated: Type) -> Cell:
    left = _CELLS_FOR_A_TYPE

    def build(kind: Type) -> Cell:
        nonlocal left
        left -= 1
        if kind.options:
            return Cell().merge(*map(build, kind.options))
        if kind.kind not in ("any", "list", "dict", "record"):
            return Cell()
        if kind.kind == "any" or left < 0:
            return unknown()
        cell = record({name: build(one.type) for name, one in kind.fields.items()})
        return cell.merge(container(build(kind.item))) if kind.item else cell

    return build(stated)
