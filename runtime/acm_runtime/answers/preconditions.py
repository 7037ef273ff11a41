"""A contract's `requires`, tested against the calls that supply it."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from acm_runtime.answers.scopes import RunData, Scope
from acm_runtime.machine.commands import Exchange
from acm_runtime.machine.program import outputs_read
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse

_Names = tuple[str, ...]
_Outputs = dict[str | None, None]


class Suppliers:
    """The calls of one capability, indexed by input, so that no item of a `forEach` has to look at them all."""

    def __init__(self, data: RunData, calls: Iterable[Exchange]) -> None:
        self._by_names: dict[_Names, list[tuple[dict[str, Any], str | None]]] = {}
        self._indexes: dict[tuple[_Names, _Names], dict[bytes, _Outputs]] = {}
        for call in (call for call in calls if call.input):
            given = data.values.real(call.input)
            self._by_names.setdefault(tuple(given), []).append((given, call.output))

    def outputs_for(self, own_input: dict[str, Any]) -> _Outputs:
        """The outputs of the calls whose inputs agree with this one. None stands for a call that did not succeed."""
        found: _Outputs = {}
        for names in self._by_names:
            shared = tuple(name for name in names if name in own_input)
            found |= self._index(names, shared).get(_key(own_input, shared), {})
        return found

    def _index(self, names: _Names, shared: _Names) -> dict[bytes, _Outputs]:
        if (names, shared) not in self._indexes:
            index = self._indexes[names, shared] = {}
            for given, output in self._by_names[names]:
                index.setdefault(_key(given, shared), {})[output] = None
        return self._indexes[names, shared]


def _key(given: dict[str, Any], names: _Names) -> bytes:
    return canonical_json([given[name] for name in names])


def unmet_requirement(
    data: RunData, requires: Iterable[str], suppliers: dict[str, Suppliers], scope: Scope
) -> str | None:
    for condition in map(parse, requires):
        names = outputs_read([condition])
        found = [suppliers[name].outputs_for(scope.real["input"]) if name in suppliers else {} for name in names]
        for name, digests in zip(names, found, strict=True):
            if not digests or None in digests:
                return f"It requires {condition.text}, and {name} has not succeeded for the same input."
        for choice in product(*found):
            outputs = {name: data.values.peek(str(digest)) for name, digest in zip(names, choice, strict=True)}
            try:
                if not condition.test({**scope.real, "outputs": outputs}):
                    return f"It requires {condition.text}, which is false."
            except AcmError as error:
                return f"It requires {condition.text}, which could not be evaluated: {data.explain(error, scope)}"
    return None
