"""What a `Runtime` remembers of the plans that it has read and checked, so that it does neither twice."""

import marshal
import os
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from acm_schemas.canonical import digest_bytes
from acm_schemas.documents import Capability, Context, PlanSet
from acm_schemas.reading import as_plan_set
from acm_schemas.reading.scripts import compile_file, is_script

T = TypeVar("T")

_REMEMBERED = 64
_LARGEST_SOURCE = 2**20
# Later versions also write which objects are shared, so that equal plans could differ.
_MARSHAL_VERSION = 2


class CheckedPlans:
    """Everything is known by its content, so a file or a dict that has changed is new. Any thread may ask."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[list[Capability], Any]] = {}
        self._lock = threading.Lock()

    def once(self, key: Hashable, contracts: Iterable[Capability], work: Callable[[], T]) -> T:
        """The result of `work`, which follows from `key` and `contracts` alone. An error is not remembered."""
        contracts = list(contracts)
        known = self._known.get(key)
        result: T = known[1] if known and known[0] == contracts else work()
        with self._lock:
            self._known.pop(key, None)
            self._known[key] = contracts, result
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        return result

    def read(self, source: Any, contracts: list[Capability], context: Context | None) -> PlanSet:
        """A plan file from any of its forms. A script is compiled for these contracts and this context."""
        if type(source) is dict:
            data = _bytes_of(source)
            return as_plan_set(source) if data is None else self.once(data, (), lambda: _from_bytes(data))
        if not is_script(source):
            return self._of_file(source, None, [], lambda: as_plan_set(source))
        facts = fingerprint_of(context)
        return self._of_file(source, facts, contracts, lambda: compile_file(source, contracts or None, context)[0])

    def _of_file(self, path: Any, more: Hashable, contracts: list[Capability], read: Callable[[], PlanSet]) -> PlanSet:
        if (content := _content(path)) is None:
            return read()
        plans = self.once(key := (os.fspath(path), content, more), contracts, read)
        if _content(path) != content:  # It changed while it was read.
            with self._lock:
                self._known.pop(key, None)
        return plans


def fingerprint_of(context: Context | None) -> str | None:
    """Unlike a contextRef, it covers every part and the order of keys, as the weaker forms of that do."""
    return None if context is None else digest_bytes(context.model_dump_json().encode())


def _bytes_of(plan: dict[str, Any]) -> bytes | None:
    """Unlike JSON, these keep every type apart. None for a plan that is large, or holds other objects."""
    with suppress(ValueError):
        if len(data := marshal.dumps(plan, _MARSHAL_VERSION)) <= _LARGEST_SOURCE:
            return data
    return None


def _from_bytes(data: bytes) -> PlanSet:
    """It shares nothing with the caller's dict, which may change later."""
    return as_plan_set(marshal.loads(data))


def _content(source: object) -> bytes | None:
    """Only of a small, plain file: a pipe must not be read twice."""
    with suppress(OSError, ValueError):
        if not isinstance(source, str | os.PathLike):
            return None
        if (path := Path(source)).is_file() and path.stat().st_size <= _LARGEST_SOURCE:
            return path.read_bytes()
    return None
