"""What previewing a candidate shows. Planning cannot call tools, so whoever has them hands in a `TryReads`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import PlanSet


@dataclass(frozen=True, slots=True)
class Trial:
    writes: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """Each capability with its input, masked. No model is shown these."""
    failure: Diagnostic | None = None
    """Where and how it would fail. A model is shown it, so it holds no value."""
    shapes: Mapping[str, str] = field(default_factory=dict)
    """By capability, the shape of what its reads gave."""


TryReads = Callable[[PlanSet], Awaitable[Trial]]
"""Makes the plan's reads and no write. Raises `AcmError` if the plan cannot be started."""
