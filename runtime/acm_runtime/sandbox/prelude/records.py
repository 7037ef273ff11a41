"""Attributes: the fields of records, bound methods, and the members of modules.

Monty cannot subclass. So a record is a defaultdict without a factory, and ToolError is a type that nothing else raises.
"""

import binascii
import functools
import itertools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import Any

from acm_runtime.sandbox.prelude.tables import CALLERS, INITIAL, METHODS

builtin_ToolError = binascii.Incomplete
ABSENT: Any = []
TYPE_NAMES: dict[Any, str] = {builtin_ToolError: "ToolError", re.error: "error", itertools.chain: "generator"}
CLASS_METHODS = {"combine", "maketrans", "strptime", "utcfromtimestamp", "_make"}
TUPLE_METHODS = {"count", "index", "_asdict", "_replace"}
ATTRIBUTES: dict[str, Callable[[Any], Any]] = {"__class__": type}
"""The attributes that Monty lacks, each as a function of its owner that gives ABSENT for other owners."""
CONSTRUCTORS: dict[Any, Any] = {}
"""What to call in place of a type."""


class Module:
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self._acm_name, self._acm_members = name, members
        for key, member in members.items():
            setattr(self, key, member)

    def __repr__(self) -> str:
        return f"<module {self._acm_name!r}>"


class Key:
    """`KEY[a:b]` is the slice itself."""

    def __getitem__(self, key: Any) -> Any:
        return key


KEY = Key()
TYPE_NAMES[Module], TYPE_NAMES[Key] = "module", "object"


def constructor(function: Any) -> Any:
    return CONSTRUCTORS.get(function, function) if isinstance(function, type) else function


def as_records(value: Any) -> Any:
    if type(value) is dict:
        record = defaultdict(None, value)
        for key, item in value.items():
            if type(item) is dict or type(item) is list:
                record[key] = as_records(item)
        return record
    if type(value) is list:
        return [as_records(item) for item in value]
    return value


def is_record(value: Any) -> bool:
    return type(value) is defaultdict and value.default_factory is None


def type_name(kind: Any) -> str:
    return TYPE_NAMES.get(kind) or kind.__name__.rpartition(".")[2]


def kind_of(value: Any) -> str:
    return "Record" if is_record(value) else type_name(type(value))


def attribute(owner: Any, name: str) -> Any:
    kind = type(owner)
    if kind is defaultdict and name in owner and owner.default_factory is None:
        return owner[name]
    if kind is Module:
        if name not in owner._acm_members:
            raise AttributeError(f"module {owner._acm_name!r} has no attribute {name!r}")
        return owner._acm_members[name]
    if name in CALLERS and (method := method_of(owner, name)):
        return method
    if name in ATTRIBUTES and (value := ATTRIBUTES[name](owner)) is not ABSENT:
        return value
    if name == "__name__" and isinstance(owner, type):
        return type_name(owner)
    return getattr(owner, name)


def method_of(owner: Any, name: str) -> Any:
    """Monty has no bound methods, so one is made from the function that calls it."""
    if isinstance(owner, type):
        if name not in METHODS.get(type_name(owner), ("_make",)):
            return None
        if not name.startswith("from") and name not in CLASS_METHODS:
            return CALLERS[name]
    elif isinstance(owner, tuple):
        if name not in TUPLE_METHODS or hasattr(owner, name):
            return None
    elif name not in METHODS.get("int" if type(owner) is bool else type_name(type(owner)), ()):
        return None
    return functools.partial(CALLERS[name], owner)


def without_field(owner: Any, name: str) -> Any:
    """The owner of a dict method that is about to be called. A record's field of that name would be called instead."""
    if type(owner) is defaultdict and name in owner and owner.default_factory is None:
        raise TypeError(f"{kind_of(owner[name])!r} object is not callable")
    return owner


def own(value: Any, name: str) -> Any:
    """The value of a variable that has the name of a withheld built-in."""
    if value is INITIAL[name]:
        raise NameError(f"name {name!r} is not defined")
    return value


def builtin_getattr(owner: Any, name: str, default: Any = ABSENT, /) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"attribute name must be string, not {kind_of(name)!r}")
    try:
        if name.startswith(("__", "_acm")) and name != "__name__" and not is_record(owner):
            raise AttributeError(f"{kind_of(owner)!r} object has no attribute {name!r}")
        return attribute(owner, name)
    except AttributeError:
        if default is ABSENT:
            raise
        return default


def builtin_hasattr(owner: Any, name: str, /) -> bool:
    return builtin_getattr(owner, name, KEY) is not KEY


def builtin_callable(value: Any, /) -> bool:
    return isinstance(value, type) or type(value) in (type(len), type(own), functools.partial)


def delete(owner: Any, key: Any) -> None:
    if isinstance(owner, dict):
        if key in owner or type(owner) is not Counter:
            owner.pop(key)
    elif type(owner) is list and type(key) is slice:
        dropped = set(range(len(owner))[key])
        owner[:] = [item for index, item in enumerate(owner) if index not in dropped]
    elif type(owner) is list:
        owner[key] = None  # Fails as the deletion would.
        owner.pop(key)
    elif type(owner) is deque:
        owner[key] = KEY
        owner.remove(KEY)
    else:
        raise TypeError(f"{kind_of(owner)!r} object doesn't support item deletion")


def method_copy(owner: Any, /, *arguments: Any) -> Any:
    return dict(owner) if is_record(owner) and not arguments else owner.copy(*arguments)


def method_popitem(owner: Any, /, last: bool = True) -> Any:
    """An OrderedDict is a dict here."""
    if last or not owner:
        return owner.popitem()
    key = next(iter(owner))
    return key, owner.pop(key)


def method_move_to_end(owner: Any, /, key: Any, last: bool = True) -> None:
    owner[key] = owner.pop(key)
    if not last:
        for other in list(owner)[:-1]:
            owner[other] = owner.pop(other)
