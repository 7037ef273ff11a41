"""What passes between an engine and a tool."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from acm_schemas.documents import Capability
from acm_schemas.values import SchemaValidator


class RetryableError(Exception):
    """Raised by a tool: nothing was changed, and another attempt may work.

    `retry_after` is the least number of seconds to wait before that attempt, as a service's `Retry-After` gives it.
    """

    retry_after: float | None = None  # For a subclass with a constructor of its own.

    def __init__(self, *args: object, retry_after: float | None = None) -> None:
        super().__init__(*args)
        if retry_after is not None:
            self.retry_after = retry_after


class FatalError(Exception):
    """Raised by a tool: nothing was changed, and another attempt would fail too."""


@dataclass(slots=True)
class TaskContext:
    """Given to a tool that has an argument of this type."""

    run_id: str
    task_id: str
    idempotency_key: str
    attempt: int = 1
    timeout_sec: float | None = None
    cost: float | None = None
    rejection: str | None = None
    has_business_key: bool = False  # The key is the task's `idemKey`, which other runs may have sent too.

    def report_cost(self, amount: float) -> None:
        """Count `amount` against the goal's budget, in place of the contract's `cost`."""
        if not math.isfinite(amount) or amount < 0:
            raise ValueError(f"A cost is a finite number, zero or more, not {amount!r}.")
        self.cost = (self.cost or 0) + float(amount)

    def reject_output(self, reason: str) -> None:
        """The call took effect, but what it returns is to fail its checks. A write is then compensated."""
        self.rejection = str(reason or "") or "The tool rejected its own output."


class CallInput(dict[str, Any]):
    """What the plan stated for a call. `effective` has the defaults too: it is what policy and approver saw.

    `vetted` tells that the call went ahead on the strength of those values, so that the tool may get no others.
    """

    def __init__(
        self, stated: dict[str, Any], effective: dict[str, Any], schema: SchemaValidator, vetted: bool
    ) -> None:
        super().__init__(stated)
        self.effective = effective
        self.schema = schema
        self.vetted = vetted


@dataclass(frozen=True, slots=True)
class Tool:
    """A contract and the way to call it. A `blocking` function gets a thread; any other is awaited.

    `convert` gives what the tool would make of an input, where it has validators or default factories of its own.
    It raises FatalError for one that they refuse.
    """

    contract: Capability
    function: Callable[[dict[str, Any], TaskContext], Any]
    blocking: bool = False
    convert: Callable[[dict[str, Any]], dict[str, Any] | None] | None = None
