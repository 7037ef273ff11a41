"""The permits that an engine holds for one run, from the machine's request for each to the end of its call."""

import asyncio
import math

from acm_runtime.machine.commands import AwaitPermit, Invoke
from acm_runtime.machine.events import Permitted, Woke
from acm_runtime.machine.state import State
from acm_runtime.stores import now_ms
from acm_runtime.tools import Toolbox
from acm_runtime.tools.limits import Permit
from acm_schemas.documents import Capability

# A worker's permit lapses if no call takes it up by then, as when another worker has got the call.
_LAPSE_SEC = 3.0
_POLL_MS = 250


class Permits:
    """The limits are those of the tools at hand, whatever the run began with."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._given: dict[int, Permit] = {}
        self.again_in_ms: int | None = None

    async def wait(self, command: AwaitPermit) -> Permitted | Woke:
        permit = self._new(command.capability)
        try:
            async with asyncio.timeout(None if command.until is None else (command.until - now_ms() + 1) / 1000):
                await permit.take()
        except TimeoutError:
            return Woke(ticket=command.ticket)
        self._given[command.ticket] = permit
        return Permitted(ticket=command.ticket)

    def poll(self, state: State) -> list[Permitted | Woke]:
        """For an engine that cannot wait: the answers that are due. It should ask `again_in_ms` for the others."""
        answers: list[Permitted | Woke] = []
        waits = []
        for line in state.progress.lines.values():
            if not isinstance(command := state.pending.get(line.asked or 0), AwaitPermit):
                continue
            permit, left_ms = self._new(command.capability), (command.until or math.inf) - now_ms()
            if left_ms < 0:
                answers.append(Woke(ticket=command.ticket))
            elif wait_sec := permit.take_now(_LAPSE_SEC):
                waits.append(min(_POLL_MS if wait_sec == math.inf else max(wait_sec * 1000, 1), left_ms + 1))
            else:
                self._given[command.ticket] = permit
                answers.append(Permitted(ticket=command.ticket))
        self.again_in_ms = math.ceil(min(waits)) if waits else None
        return answers

    async def for_call(self, command: Invoke) -> Permit:
        """The call's permit. Only one that another process has given must be waited for."""
        permit = self._given.pop(command.permit or 0, None) or self._new(command.capability)
        await permit.keep()
        return permit

    def give_back_unused(self, state: State) -> None:
        if not self._given:
            return
        needed = {ticket for line in state.progress.lines.values() for ticket in (line.asked, line.permit)}
        needed |= {command.permit for command in list(state.pending.values()) if isinstance(command, Invoke)}
        for ticket in self._given.keys() - needed:
            if permit := self._given.pop(ticket, None):
                permit.end()

    def close(self) -> None:
        while self._given:
            self._given.popitem()[1].end()

    def _new(self, name: str) -> Permit:
        tool = self._toolbox.tools.get(name)  # A run that is being cancelled needs only the tools that undo.
        return Permit(tool.contract if tool else Capability(name=name))
