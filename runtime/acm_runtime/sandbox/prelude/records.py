"""Attributes: the fields of records, bound methods, and the members of modules and exceptions.

Monty cannot subclass. So a record is a defaultdict without a factory, and ToolError is a type that nothing else raises.
"""

import binascii
import functools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import Any

from acm_runtime.sandbox.prelude.tables import INITIAL, METHODS

builtin_ToolError = binascii.Incomplete
ABSENT: Any = []
TYPE_NAMES: dict[Any, str] = {builtin_ToolError: "ToolError", re.error: "error"}
CLASS_METHODS = {"combine", "maketrans", "strptime", "utcfromtimestamp", "_make"}
METHOD_CALLERS: dict[str, Any] = {}
ODD_ARGUMENTS: dict[int, tuple[BaseException, tuple[Any, ...]]] = {}
"""Monty's exceptions hold one text at most. This keeps the arguments of the others, by their ids."""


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


def attribute(owner: Any, name: str) -> Any:
    if type(owner) is defaultdict and owner.default_factory is None:
        if name in owner:
            return owner[name]
        if name != "__class__":
            raise AttributeError(f"'Record' object has no attribute {name!r}")
    if type(owner) is Module:
        if name in owner._acm_members:
            return owner._acm_members[name]
        raise AttributeError(f"module {owner._acm_name!r} has no attribute {name!r}")
    if name == "__class__":
        return type(owner)
    if name == "__name__" and isinstance(owner, type):
        return type_name(owner)
    if name == "args" and id(owner) in ODD_ARGUMENTS:
        return ODD_ARGUMENTS[id(owner)][1]
    return getattr(owner, name)


def attribute_or_method(owner: Any, name: str, caller: Callable[..., Any]) -> Any:
    """`owner.name`, where some type has a method of that name, which `caller(owner, ...)` calls."""
    if type(owner) is defaultdict and owner.default_factory is None and name in owner:
        return owner[name]
    if isinstance(owner, type):
        if name in METHODS.get(type_name(owner), ()) or name == "_make":
            return functools.partial(caller, owner) if name.startswith("from") or name in CLASS_METHODS else caller
    elif name in METHODS.get(type_name(int if type(owner) is bool else type(owner)), ()) or (
        isinstance(owner, tuple) and not hasattr(owner, name) and name in ("count", "index", "_asdict", "_replace")
    ):
        return functools.partial(caller, owner)
    return attribute(owner, name)


def without_field(owner: Any, name: str) -> Any:
    """The owner of a dict method that is about to be called. A record's field of that name would be called instead."""
    if type(owner) is defaultdict and owner.default_factory is None and name in owner:
        raise TypeError(f"{type_name(type(owner[name]))!r} object is not callable")
    return owner


def own(value: Any, name: str) -> Any:
    """The value of a variable that has the name of a withheld built-in."""
    if value is INITIAL[name]:
        raise NameError(f"name {name!r} is not defined")
    return value


def builtin_getattr(owner: Any, name: str, default: Any = ABSENT, /) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"attribute name must be string, not {type_name(type(name))!r}")
    try:
        if name.startswith(("__", "_acm")) and name != "__name__" and not is_record(owner):
            raise AttributeError(f"{type_name(type(owner))!r} object has no attribute {name!r}")
        if name in METHOD_CALLERS:
            return attribute_or_method(owner, name, METHOD_CALLERS[name])
        return attribute(owner, name)
    except AttributeError:
        if default is ABSENT:
            raise
        return default


def builtin_hasattr(owner: Any, name: str, /) -> bool:
    return builtin_getattr(owner, name, KEY) is not KEY


def builtin_callable(value: Any, /) -> bool:
    return isinstance(value, type) or type(value) in (type(len), type(own), functools.partial)


def new_exception(kind: Any, *arguments: Any) -> Any:
    if not arguments or (len(arguments) == 1 and type(arguments[0]) is str):
        return kind(*arguments)
    error = kind(str(arguments[0] if len(arguments) == 1 else arguments))
    ODD_ARGUMENTS[id(error)] = (error, arguments)
    return error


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
        raise TypeError(f"{type_name(type(owner))!r} object doesn't support item deletion")


def method_copy(owner: Any, /, *arguments: Any) -> Any:
    return dict(owner) if is_record(owner) and not arguments else owner.copy(*arguments)
