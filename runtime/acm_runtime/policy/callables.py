"""A Python function as a policy."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from copy import deepcopy
from typing import Any

from acm_runtime.policy.verdicts import OutsidePolicy, Request


class CallablePolicy(OutsidePolicy):
    def __init__(self, function: Callable[[dict[str, Any]], Any], timeout_sec: float) -> None:
        named = getattr(function, "func", function)
        name = getattr(named, "__qualname__", type(named).__qualname__)
        super().__init__({"kind": "callable", "name": name}, timeout_sec)
        self._function = function

    async def ask(self, request: Request) -> Any:
        own_copy = deepcopy(dict(request))
        if inspect.iscoroutinefunction(self._function):
            return await self._function(own_copy)
        answer = await _on_thread(self._function, own_copy)
        return await answer if inspect.isawaitable(answer) else answer


async def _on_thread(function: Callable[[Any], Any], argument: Any) -> Any:
    """A daemon thread, since one of the loop's own would keep the process alive while a policy hangs."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function(argument))
        except StopIteration:  # A future cannot carry this one.
            outcome.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(outcome)
