"""Knowing whether any code of a call still runs, also in threads that an async tool has started."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeVar

from acm_runtime.calls import TaskContext
from acm_runtime.threads import daemons
from acm_runtime.tools.limits import Permit

P = ParamSpec("P")
T = TypeVar("T")

_THREADS_A_CALL = 32
_NO_PERMIT = nullcontext()


@dataclass(slots=True)
class Outcome:
    context: TaskContext
    seconds: float
    result: Any = None
    error: BaseException | None = None


class RunningCode(Executor):
    """One attempt's code. `outcome` is what the tool has given and nobody has taken.

    As an executor it serves the tool's `asyncio.to_thread`. The loop's own would be used up by calls that hang, and
    its threads are joined when the process exits.
    """

    def __init__(self) -> None:
        self.outcome: Outcome | None = None
        self.on_program: Callable[[int], Awaitable[None]] | None = None
        self.permit: Permit | None = None
        self._lock = threading.Lock()
        self._parts = self._threads = 0
        self._queued: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._then: list[Callable[[], None]] = []

    @property
    def has_more_to_tell(self) -> bool:
        return self._parts > 0 or self.outcome is not None

    def take_outcome(self) -> Outcome | None:
        outcome, self.outcome = self.outcome, None
        return outcome

    def enter(self) -> None:
        with self._lock:
            self._parts += 1

    def leave(self) -> None:
        with self._lock:
            self._parts -= 1
        if self._then:
            self._tell_if_over()

    def when_over(self, then: Callable[[], None]) -> None:
        """`then` is called once, on whichever thread finds that all the code has ended."""
        with self._lock:
            self._then.append(then)
        self._tell_if_over()

    def holding_permit(self) -> AbstractContextManager[object]:
        """A call that has run past its time keeps its permit for as long as its code lives."""
        if self.permit is None:
            return _NO_PERMIT
        (held := ExitStack()).callback(self.when_over, self.permit.end)
        return held

    async def serving(self, tool: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Await a tool, whose work for threads comes here."""
        _divert_default_executor(asyncio.get_running_loop())
        token = _current.set(self)
        try:
            return await tool(*arguments)
        finally:
            try:  # noqa: SIM105
                _current.reset(token)
            except ValueError:  # The collector closes a forgotten coroutine in any context.
                pass

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._queued.append((future, partial(fn, *args, **kwargs)))
            if self._threads == _THREADS_A_CALL:
                return future
            self._threads += 1
            self._parts += 1
        daemons.run(self._drain)
        return future

    def _drain(self) -> None:
        while work := self._next_work():
            future, function = work
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)
        self.leave()

    def _next_work(self) -> tuple[Future[Any], Callable[[], Any]] | None:
        with self._lock:
            self._threads -= not self._queued
            return self._queued.popleft() if self._queued else None

    def _tell_if_over(self) -> None:
        with self._lock:
            due, self._then = ([], self._then) if self._parts else (self._then, [])
        for then in due:
            then()


async def tell_of_program(pid: int) -> None:
    """For a tool that has started a program, which is then a part of its call."""
    if (code := _current.get()) and code.on_program:
        await code.on_program(pid)


_current: ContextVar[RunningCode | None] = ContextVar("acm_running_code", default=None)


def _divert_default_executor(loop: asyncio.AbstractEventLoop) -> None:
    """Only for a tool's work. Setting the loop's default executor would take the host's work too."""
    original = loop.run_in_executor
    if getattr(original, "func", None) is not _run_in_executor:
        with suppress(AttributeError):
            loop.run_in_executor = partial(_run_in_executor, original)  # type: ignore[method-assign,assignment]


def _run_in_executor(original: Callable[..., T], executor: Executor | None, func: Any, *arguments: Any) -> T:
    return original(executor or _current.get(), func, *arguments)
