"""What built-in functions and methods give, and what they put in containers. What is not listed gives anything."""

from collections.abc import Callable

from acm_planner.compiler.checks.analysis import Analysis, Apply, CallSite
from acm_planner.compiler.checks.values import (
    ANYTHING,
    INT,
    NONE,
    NOTHING,
    STR,
    Atom,
    Box,
    BoxKind,
    Function,
    Scalar,
    Value,
    boxes,
    constants,
    join,
    only,
    scalar,
)


def _by_name(table: dict[str, str]) -> dict[str, Value]:
    return {name: scalar(*kinds.split()) for kinds, names in table.items() for name in names.split()}


_GIVES = _by_name(
    {
        "int": "len int ord",
        "float": "float",
        "bool": "bool any all isinstance",
        "str": "str repr chr format",
        "None": "print output cannot sleep",
        "Decimal": "Decimal",
        "date": "date date.today date.fromisoformat date.fromordinal",
        "datetime": "datetime now datetime.now datetime.today datetime.fromisoformat datetime.strptime",
        "time": "time time.fromisoformat",
        "timedelta": "timedelta",
    }
)
_METHOD_GIVES = _by_name(
    {
        "int": "weekday isoweekday toordinal count index find rfind",
        "float": "total_seconds timestamp",
        "bool": "startswith endswith isdigit isalpha isalnum isupper islower",
        "str": "isoformat strftime format join lower upper title capitalize casefold zfill ljust rjust center "
        "strip lstrip rstrip removeprefix removesuffix",
        "date": "date",
        "time": "time",
    }
)
_COLLECTIONS: dict[str, BoxKind] = {
    "list": "list",
    "sorted": "list",
    "each": "list",
    "tuple": "tuple",
    "set": "set",
    "frozenset": "set",
    "reversed": "iterator",
    "iter": "iterator",
}
_VIEWS: dict[str, BoxKind] = {"keys": "set", "items": "set", "values": "iterator"}
_SET_OPERATIONS = ("union", "intersection", "difference", "symmetric_difference")
MUTATORS = frozenset({"append", "appendleft", "extend", "insert", "add", "update", "setdefault"})


class Library:
    def __init__(self, analysis: Analysis, apply: Apply) -> None:
        self.analysis, self.heap, self.apply = analysis, analysis.heap, apply

    def function(self, name: str, call: CallSite) -> Value:
        heap, site, first = self.heap, (call.node, name), call.argument(0)
        if name in ("sorted", "min", "max"):
            return self._ordered(name, call)
        if name in _COLLECTIONS:
            return heap.collection(site, _COLLECTIONS[name], heap.items(first))
        if name in ("dict", "dict.fromkeys", "defaultdict", "Counter"):
            return only(self._mapping(name, call))
        if (drawn := self._drawn(name, call)) is not None:
            return heap.collection(site, "iterator", drawn)
        match name:
            case "one" | "next":
                return heap.items(first) | call.argument(1)
            case "range":
                return heap.collection(site, "list", INT)
            case "sum" if not boxes(start := call.argument(1, "start")):
                return _general(heap.items(first) | (start or INT)) | INT
            case "abs" | "round":
                return _general(first) | INT
        return self._unknown_function(name, call)

    def _ordered(self, name: str, call: CallSite) -> Value:
        """What `sorted`, `min` or `max` gives."""
        heap, site, first = self.heap, (call.node, name), call.argument(0)
        is_single = name == "sorted" or (len(call.positional) == 1 and call.spread is None)
        items = heap.items(first) if is_single else ANYTHING if call.spread else join(call.positional)
        self._call(call.named.get("key", NOTHING), call, items)
        return heap.collection(site, "list", items) if name == "sorted" else items | call.named.get("default", NOTHING)

    def _unknown_function(self, name: str, call: CallSite) -> Value:
        """It may keep or change its arguments."""
        if name.startswith("dict.") or name.rpartition(".")[2] in MUTATORS:
            self.heap.note_blind_write()
        self.release(call)
        return _GIVES.get(name, ANYTHING)

    def _drawn(self, name: str, call: CallSite) -> Value | None:
        """The items of the iterator that a function gives, if it gives one."""
        heap, site, first = self.heap, (call.node, name), call.argument(0)
        match name:
            case "enumerate":
                return heap.row(site, [INT, heap.items(first)])
            case "zip" if call.spread is None:
                return heap.row(site, map(heap.items, call.positional))
            case "map" if call.spread is None:
                return self._call(first, call, *map(heap.items, call.positional[1:]))
            case "filter":
                self._call(first - NONE, call, heap.items(call.argument(1)))
                return heap.items(call.argument(1))
        return None

    def method(self, owner: Atom, name: str, call: CallSite) -> Value:
        if isinstance(owner, Box):
            return (self._of_mapping if owner.is_mapping else self._of_collection)(owner, name, call)
        if name in ("split", "rsplit", "splitlines", "partition", "rpartition"):
            return self.heap.collection(call.node, "tuple" if "partition" in name else "list", STR)
        if name in ("replace", "astimezone", "quantize", "normalize"):
            return _general(only(owner))
        return _METHOD_GIVES.get(name, ANYTHING)

    def unknown_method(self, name: str, call: CallSite) -> Value:
        if name in MUTATORS:
            self.heap.note_blind_write()
            self.analysis.expected_keys.update(call.named, constants(call.argument(0)) or ())
            self.analysis.expected_keys.update(key for box in boxes(call.argument(0)) for key in box.fields)
        self.release(call)
        return ANYTHING

    def release(self, call: CallSite) -> None:
        """Functions that are handed to something unknown may be called with anything."""
        handed = join([*call.positional, *call.named.values()])
        self.apply(
            frozenset(atom for atom in handed if isinstance(atom, Function)), CallSite(call.node, [], {}, ANYTHING)
        )

    def _call(self, function: Value, call: CallSite, *arguments: Value) -> Value:
        return self.apply(function, CallSite(call.node, list(arguments)))

    def _mapping(self, name: str, call: CallSite) -> Box:
        heap, first = self.heap, call.argument(0)
        box = heap.box(call.node, "dict")
        if name == "dict.fromkeys":
            heap.put(box, heap.items(first), call.argument(1) or NONE)
        elif name == "Counter":
            heap.put(box, heap.items(first), INT)
            heap.put(box, None, ANYTHING)  # Counts may be of any kind of number.
        elif name == "defaultdict":
            heap.put(box, None, self._call(first, call))
            heap.merge(box, call.argument(1))
        else:
            heap.merge(box, first)
        self._put_named(box, call)
        return box

    def _put_named(self, box: Box, call: CallSite) -> None:
        for key, value in call.named.items():
            self.heap.put(box, only(Scalar("str", (key,))), value)
        if call.spread is not None:
            self.heap.put(box, ANYTHING, ANYTHING)

    def _of_mapping(self, box: Box, name: str, call: CallSite) -> Value:
        heap, site, first = self.heap, (call.node, box, name), call.argument(0)
        views: dict[str, Callable[[], Value]] = {
            "keys": lambda: heap.items(only(box)),
            "values": lambda: heap.get(box, None),
            "items": lambda: heap.row(site, [heap.items(only(box)), heap.get(box, None)]),
        }
        if name in views or name == "most_common":
            return heap.collection(site, _VIEWS.get(name, "list"), views.get(name, views["items"])())
        if name in ("get", "pop"):
            is_declared = all(key in box.fields for key in constants(first) or ()) or box.is_open
            return heap.get(box, first) | (call.argument(1) or NONE) | (NOTHING if is_declared else ANYTHING)
        if name == "setdefault":
            heap.put(box, first, call.argument(1) or NONE)
            return heap.get(box, first)
        if name == "update":
            heap.merge(box, first)
            self._put_named(box, call)
        return only(box) if name == "copy" else ANYTHING

    def _of_collection(self, box: Box, name: str, call: CallSite) -> Value:
        heap, items = self.heap, self.heap.get(box, None)
        others = heap.items(join([*call.positional, call.spread or NOTHING]))
        if name in ("append", "add", "insert"):
            heap.put(box, None, call.argument(name == "insert"))
        elif name in ("extend", "update", "symmetric_difference_update"):
            heap.put(box, None, others)
        elif name == "sort":
            self._call(call.named.get("key", NOTHING), call, items)
        elif name in _SET_OPERATIONS:
            return heap.collection(call.node, "set", items | others)
        else:
            return items if name == "pop" else only(box) if name == "copy" else _METHOD_GIVES.get(name, ANYTHING)
        return NONE


def _general(value: Value) -> Value:
    return frozenset(Scalar(atom.kind) if isinstance(atom, Scalar) else Scalar("any") for atom in value)
