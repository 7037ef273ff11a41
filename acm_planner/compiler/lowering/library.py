"""What the built-in functions and methods do with objects: which they keep, give back and change."""

from dataclasses import dataclass

from acm_planner.compiler.lowering.cells import Cell, container, row, unknown, view
from acm_schemas.compute import MODULES

CHANGING = frozenset(
    {"append", "appendleft", "add", "insert", "setdefault", "extend", "extendleft", "update", "subtract", "sort"}
    | {"pop", "popleft", "popitem", "remove", "discard", "clear", "reverse", "rotate", "move_to_end"}
    | {"difference_update", "intersection_update", "symmetric_difference_update"}
)
_ENTANGLING = MODULES["functools"] | MODULES["operator"] | {"namedtuple"}
_STORING = frozenset({"append", "appendleft", "add", "insert", "setdefault"})
_PICKING = frozenset({"pop", "popleft", "get", "setdefault"})
_COPYING = frozenset({"copy", "union", "intersection", "difference", "symmetric_difference"})
_PLAIN = frozenset(
    {"len", "str", "int", "float", "bool", "abs", "round", "repr", "format", "any", "all", "isinstance", "range"}
    | {"Decimal", "date", "time", "datetime", "timedelta", "timezone", "ord", "chr", "hasattr"}
    | {"join", "strip", "lstrip", "rstrip", "lower", "upper", "title", "replace", "isoformat", "strftime", "count"}
)


@dataclass
class Arguments:
    """`is_spread`: some stand for all the items of a `*` or `**`, so positions say nothing."""

    positional: list[Cell]
    named: dict[str, Cell]
    is_spread: bool = False

    def all(self) -> list[Cell]:
        return [*self.positional, *self.named.values()]

    def elements(self) -> Cell:
        return Cell().merge(*(cell.element() for cell in self.positional))


def apply(function: Cell, given: Arguments) -> Cell:
    """A call of one of the script's own functions."""
    if given.is_spread:
        return function.element().merge(*given.all())
    for place, cell in (*enumerate(given.positional), *given.named.items()):
        function.field(f"({place})").merge(cell)
    return function.field("(result)")


def call_method(receiver: Cell, name: str, given: Arguments, key: str | None) -> Cell:
    """`key` is the first argument, where that is literal text."""
    if name in _PLAIN:
        return Cell()
    if name in ("_replace", "_asdict", "_make"):
        return unknown().merge(receiver, *given.all())
    if name in _STORING or name in _PICKING:
        held = receiver.field(key) if key is not None and name in _PICKING else receiver.element()
        return held.merge(*(given.positional[1:] if name in _PICKING else given.positional[-1:]))
    return _whole_container_method(receiver, name, given)


def _whole_container_method(receiver: Cell, name: str, given: Arguments) -> Cell:
    if name == "update":
        receiver.element().merge(_mapping(given).element())
    elif name in ("popitem", "items", "most_common"):
        pair = row(Cell(), receiver.element())
        return pair if name == "popitem" else view(pair, receiver, is_stateful=False)
    elif name in ("keys", "values", "elements"):
        return view(receiver.element() if name == "values" else Cell(), receiver, is_stateful=False)
    elif name in _COPYING:
        return container(receiver.element().merge(given.elements()))
    elif name.startswith("extend"):
        receiver.element().merge(given.elements())
    elif name == "sort":
        _key(given, receiver.element())
    elif name == "fromkeys":
        return container(Cell().merge(*given.positional[1:]))
    elif name not in CHANGING:
        return call_builtin(name, given)
    return Cell()


def call_builtin(name: str, given: Arguments) -> Cell:
    first, *rest = given.positional or [Cell()]
    match name:
        case _ if name in _PLAIN and name != "count":
            return Cell()
        case "list" | "sorted" | "tuple" | "set" | "frozenset" | "deque":
            return container(_key(given, given.elements()))
        case "dict" | "OrderedDict":
            return _mapping(given)
        case "defaultdict":
            made = _mapping(Arguments(rest, given.named))
            made.element().merge(first.field("(result)"), unknown())
            return made.merge(view(Cell(), first))
        case "min" | "max" | "one" | "next" | "sum" | "getattr":
            is_among = name in ("min", "max") and (rest or given.is_spread)
            others = [cell for keyword, cell in given.named.items() if keyword != "key"]
            return _key(given, (first if is_among else first.element()).merge(*rest, *others))
        case "_as_json":
            return first
        case "copy":
            return container(first.element())
    return _iterator(name, given)


def _iterator(name: str, given: Arguments) -> Cell:
    """What a function gives that draws lazily on its arguments. Any other gives an unknown value."""
    first, *rest = given.positional or [Cell()]
    match name:
        case "iter" | "reversed":
            return view(first.element().merge(first.field("(result)")) if rest else first.element(), first)
        case "enumerate":
            return view(row(Cell(), first.element()), first)
        case "zip":
            columns = [cell.element() for cell in given.positional]
            return view(container(given.elements()) if given.is_spread else row(*columns), *given.positional)
        case "map" | "filter":
            items = [cell.element() for cell in rest]
            result = apply(first, Arguments(items, {}, given.is_spread))
            return view(result if name == "map" else Cell().merge(*items), first, *rest)
        case "finditer":
            return view(unknown())
        case _ if name in MODULES["itertools"] or name == "from_iterable":
            items = [apply(cell, Arguments([], {}, is_spread=True)) for cell in given.all()]
            return view(unknown().merge(*items), *given.all())
    return unknown().merge(*given.all()) if name in _ENTANGLING else unknown()


def builtin_as_value(name: str) -> Cell:
    """A built-in that is passed on, as in `map(list, rows)`."""
    function = Cell()
    function.field("(result)").merge(call_builtin(name, Arguments([function.field("(0)")], {})))
    return function


def _key(given: Arguments, item: Cell) -> Cell:
    if "key" in given.named:
        apply(given.named["key"], Arguments([item], {}))
    return item


def _mapping(given: Arguments) -> Cell:
    """The dict made of a mapping or of pairs, and of keywords."""
    values = Cell().merge(*given.named.values())
    for source in given.positional:
        item = source.element()
        values.merge(item, item.field("1"))
    return container(values)
