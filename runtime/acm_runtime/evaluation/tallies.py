"""The totals that a request to policy holds, kept up call by call."""

from collections.abc import Callable, Mapping
from typing import Any

from acm_runtime.machine.commands import Counted, Tally
from acm_runtime.policy.totals import Totals
from acm_schemas.documents import Capability


class RunningTotals:
    """It moves from one tally to the next by the calls between them, so a run's requests take linear time."""

    def __init__(self, contracts: Mapping[str, Capability], read: Callable[[str | None], Any]) -> None:
        self._contracts, self._read = contracts, read
        self._totals: Totals | None = None
        self._calls: list[Counted] = []
        self._length = 0

    def at(self, tally: Tally) -> dict[str, Any]:
        if self._totals is None or tally.calls is not self._calls:
            self._totals, self._calls, self._length = Totals(self._contracts), tally.calls, 0
        direction = 1 if tally.length >= self._length else -1
        for call in tally.calls[min(self._length, tally.length) : max(self._length, tally.length)]:
            self._totals.tools[call.capability].add(self._read(call.input), call.sign * direction)
        self._length = tally.length
        return self._totals.to_dict()
