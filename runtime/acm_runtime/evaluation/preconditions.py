"""A contract's `requires`, tested against the calls that supply it."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from acm_runtime.evaluation.scopes import RunData, Scope
from acm_runtime.evaluation.suppliers import Suppliers
from acm_runtime.machine.commands import Bind, Exchange
from acm_runtime.machine.program import outputs_read
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse


def suppliers_for(data: RunData, command: Bind) -> dict[str, list[Suppliers]]:
    def reader(name: str) -> Callable[[Exchange], Any]:
        return lambda call: data.as_planned(name, call.input, call.stated)

    found = {name: [Suppliers(reader(name), calls)] for name, calls in command.suppliers.items()}
    for name, logs in (command.supplied_in_loops or {}).items():
        for log in logs:
            kept = data.suppliers_in_loops.get((command.plan, log.task))
            if kept is None or kept.count > log.count:
                kept = data.suppliers_in_loops[command.plan, log.task] = Suppliers(reader(name), latest_only=True)
            kept.extend(log.calls[kept.count : log.count])
            found[name].append(kept)
    return found


def unmet_requirement(
    data: RunData,
    plan_id: str,
    requires: Iterable[str],
    suppliers: dict[str, list[Suppliers]],
    scope: Scope,
    own_input: dict[str, Any],
) -> str | None:
    for condition in map(parse, requires):
        names = outputs_read([condition])
        found = [
            {kept: None for one in suppliers.get(name, ()) for kept in one.outputs_for(own_input)} for name in names
        ]
        for name, digests in zip(names, found, strict=True):
            if not digests or None in digests:
                return f"It requires {condition.text}, and {name} has not succeeded for the same input."
        for choice in product(*found):
            outputs = {
                name: data.quantities[plan_id].supplied(name, str(digest))
                for name, digest in zip(names, choice, strict=True)
            }
            try:
                if not condition.test({**scope.real, "outputs": outputs}):
                    return f"It requires {condition.text}, which is false."
            except AcmError as error:
                return f"It requires {condition.text}, which could not be evaluated: {data.explain(error, scope)}"
    return None
