"""The calls that supply a `requires`, indexed by input, so that no item of a loop has to look at them all."""

from collections.abc import Callable, Iterable
from typing import Any

from acm_runtime.machine.commands import Exchange
from acm_schemas.canonical import canonical_json

_Names = tuple[str, ...]
_Outputs = dict[str | None, None]


class Suppliers:
    """With `latest_only`, as for the rounds of a loop, a later call replaces an earlier one that had the same input."""

    def __init__(
        self, input_of: Callable[[Exchange], Any], calls: Iterable[Exchange] = (), *, latest_only: bool = False
    ) -> None:
        self._input_of, self._latest_only = input_of, latest_only
        self._by_names: dict[_Names, list[tuple[dict[str, Any], str | None, str | None]]] = {}
        self._indexes: dict[_Names, dict[_Names, dict[bytes, dict[str | None, str | None]]]] = {}
        self.count = 0
        self.extend(calls)

    def extend(self, calls: Iterable[Exchange]) -> None:
        for call in calls:
            self.count += 1
            if not call.input:
                continue
            given, slot = self._input_of(call), (call.stated or call.input) if self._latest_only else call.output
            self._by_names.setdefault(tuple(given), []).append((given, slot, call.output))
            for shared, index in self._indexes.get(tuple(given), {}).items():
                index.setdefault(_key(given, shared), {})[slot] = call.output

    def outputs_for(self, own_input: dict[str, Any]) -> _Outputs:
        """The outputs of the calls whose inputs agree with this one. None stands for a call that did not succeed."""
        found: _Outputs = {}
        for names in self._by_names:
            shared = tuple(name for name in names if name in own_input)
            found |= dict.fromkeys(self._index(names, shared).get(_key(own_input, shared), {}).values())
        return found

    def _index(self, names: _Names, shared: _Names) -> dict[bytes, dict[str | None, str | None]]:
        indexes = self._indexes.setdefault(names, {})
        if shared not in indexes:
            index = indexes[shared] = {}
            for given, slot, output in self._by_names[names]:
                index.setdefault(_key(given, shared), {})[slot] = output
        return indexes[shared]


def _key(given: dict[str, Any], names: _Names) -> bytes:
    return canonical_json([given[name] for name in names])
