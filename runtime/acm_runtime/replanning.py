"""What `Runtime.run` is told of the failed run that a new one `follows`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Replan:
    """The run that failed, why, and how the new plan differs. It is recorded as `REPLAN_TRIGGERED`."""

    run_id: str
    cause: str
    difference: dict[str, Any] = field(default_factory=dict)
