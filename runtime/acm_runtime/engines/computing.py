"""Running a run's computes, which block, from an event loop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from acm_runtime.engines.aside import Aside
from acm_runtime.evaluation.computing import computed
from acm_runtime.evaluation.foresight import Foresight
from acm_runtime.evaluation.variables import evaluate, evaluate_again, evaluate_at_once
from acm_runtime.journal.history import History
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.threads import ToolThreads, has_loop_to_itself

_SLOW_SEC = 0.02


@dataclass(frozen=True, slots=True)
class _Crashed:
    error: BaseException


def _caught(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except BaseException as error:  # It is raised again on the event loop.
        return _Crashed(error)


class Computer:
    """It takes one compute at a time. `will_run` tells which of those that the machine is to ask for may run early.

    A hand-over to a thread costs half as much as a trip, so tasks that have been `_quick` run in place when they can.
    Others go to the thread, which lets the call before them be recorded meanwhile.
    """

    def __init__(self, history: History, aside: Aside, will_run: Callable[[Compute], bool] = lambda _: True) -> None:
        self._data, self._aside, self._will_run = history.data, aside, will_run
        self._foresight = Foresight(history.data, history.state)
        self._thread = ToolThreads()
        self._quick: set[str] = set()
        self._under_way: asyncio.Future[Any] | None = None

    def begin(self, command: Compute) -> Computed | None:
        """The answer, if it comes at once. Otherwise `answer` waits for it."""
        data = self._data
        if evaluated := evaluate_at_once(data, command):
            return computed(data, command, evaluated)
        foreseen = list(takewhile(lambda next_: self._will_run(next_.command), self._foresight.after(command)))
        task_id, began = data.program.node(command.plan, command.job).task.id, time.monotonic()
        if task_id in self._quick and has_loop_to_itself() and (evaluated := evaluate_again(data, command, foreseen)):
            if time.monotonic() - began > _SLOW_SEC:
                self._quick.discard(task_id)
            return computed(data, command, evaluated)
        self._under_way = self._thread.call(_caught, evaluate, data, command, foreseen)
        if not self._under_way.done():
            return None
        self._quick.add(task_id)
        return self._take(command)

    async def answer(self, command: Compute) -> Computed:
        if self._under_way is None and (event := self.begin(command)):
            return event
        assert self._under_way is not None
        await self._under_way
        await self._aside.over()
        return self._take(command)

    def close(self) -> None:
        self._thread.close()

    def _take(self, command: Compute) -> Computed:
        assert self._under_way is not None
        result, self._under_way = self._under_way.result(), None
        if isinstance(result, _Crashed):
            raise result.error
        return computed(self._data, command, result)
