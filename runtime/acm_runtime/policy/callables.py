"""A Python function as a policy."""

import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from acm_runtime.policy.copies import own_copy
from acm_runtime.policy.verdicts import OutsidePolicy, Request
from acm_runtime.threads import ToolThreads


class CallablePolicy(OutsidePolicy):
    def __init__(self, function: Callable[[dict[str, Any]], Any], timeout_sec: float) -> None:
        named = getattr(function, "func", function)
        name = getattr(named, "__qualname__", type(named).__qualname__)
        super().__init__({"kind": "callable", "name": name}, timeout_sec)
        self._function = function

    async def ask(self, request: Request) -> Any:
        copied = own_copy(request)
        if inspect.iscoroutinefunction(self._function):
            return await self._function(copied)
        with closing(ToolThreads()) as threads:
            outcome: Future[Any] = Future()
            await threads.call(self._ask_blocking, copied, outcome)
        answer = outcome.result()
        return await answer if inspect.isawaitable(answer) else answer

    def _ask_blocking(self, request: dict[str, Any], outcome: Future[Any]) -> None:
        try:
            outcome.set_result(self._function(request))
        except BaseException as error:  # `ask` raises it again.
            outcome.set_exception(error)
