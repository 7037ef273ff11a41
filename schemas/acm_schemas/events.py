"""What `on_event` receives, from a search, the planner or a run."""

from collections.abc import Callable
from typing import Any


class Event(dict[str, Any]):
    """A JSON object with at least `type` and `details`. A run's events are its ledger entries."""

    @property
    def type(self) -> str:
        return str(self["type"])

    @property
    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = self["details"]
        return details


OnEvent = Callable[[Event], object]


def emit(on_event: OnEvent | None, event_type: str, /, **details: Any) -> None:
    if on_event is not None:
        on_event(Event(type=event_type, details=details))
