"""Threads for tools that block, and whether an event loop has anyone to keep waiting."""

import asyncio
import contextvars
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

# Quick work on another thread is waited for in place, this long at most. That costs less than waking the event loop.
BRIEF_SEC = 0.001
_IDLE_SEC = 30

_Work = tuple[asyncio.Future[Any], Callable[[], Any]]

_last_other: "weakref.ref[asyncio.Task[Any]] | None" = None


def has_loop_to_itself() -> bool:
    """Whether the current task is its loop's only one, so that work which blocks would hold up nobody."""
    global _last_other
    own, other = asyncio.current_task(), _last_other and _last_other()
    if other and other is not own and not other.done() and other.get_loop() is asyncio.get_running_loop():
        return False  # This spares a busy service the listing of all its tasks.
    for task in asyncio.all_tasks():
        if task is not own:
            _last_other = weakref.ref(task)
            return False
    return True


async def heed_signals() -> None:
    """After blocking work, let a Ctrl-C or SIGTERM that came meanwhile cancel the task: one turn reads it, one acts."""
    await asyncio.sleep(0)
    await asyncio.sleep(0)


class _Daemons:
    """As many threads as are needed. They are used again, since libraries keep connections by thread.

    Unlike the standard pool's, they are daemons: a tool that overran its time must not keep the process alive.
    """

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle: SimpleQueue[None] = SimpleQueue()  # One item for each thread that waits and is not spoken for.

    def run(self, work: Callable[[], None]) -> None:
        self._work.put(work)
        if not self._take_idle():
            threading.Thread(target=self._serve, name="acm-tool", daemon=True).start()

    def _take_idle(self) -> bool:
        try:
            self._idle.get_nowait()
        except Empty:
            return False
        return True

    def _serve(self) -> None:
        while True:
            try:
                self._work.get(timeout=_IDLE_SEC)()
            except Empty:
                if self._take_idle():
                    return
            else:
                self._idle.put(None)


daemons = _Daemons()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=daemons.forget)


class ToolThreads:
    """The threads that one run has borrowed.

    The run already limits how many calls are under way, so each that has queued for a moment gets a new thread.
    Quick calls share one, which costs far less than starting dozens.
    """

    def __init__(self) -> None:
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._results: deque[tuple[asyncio.Future[Any], Any]] = deque()
        self._result_ready = threading.Lock()
        self._delivery_due = False
        self._threads = 0
        self._busy = 0
        self._growth: asyncio.TimerHandle | None = None

    def call(self, function: Callable[..., Any], *arguments: Any, alone: bool = True) -> asyncio.Future[Any]:
        """`function` must not raise. Call this from one event loop. A call is `alone` if no other is about to start."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        context = contextvars.copy_context()
        self._busy += 1
        if self._busy > self._threads and (alone or not self._threads):
            self._add_thread()
        elif self._busy > self._threads and self._growth is None:
            self._growth = loop.call_later(BRIEF_SEC, self._grow)
        if alone:
            self._delivery_due = True
            self._result_ready.acquire(blocking=False)
        self._work.put((future, partial(context.run, function, *arguments)))
        if alone:
            self._result_ready.acquire(timeout=BRIEF_SEC)
            self._deliver()
        return future

    def close(self) -> None:
        if self._growth:
            self._growth.cancel()
            self._grow()
        for _ in range(self._threads):
            self._work.put(None)
        self._threads = 0

    def _add_thread(self) -> None:
        daemons.run(self._serve)
        self._threads += 1

    def _grow(self) -> None:
        self._growth = None
        while self._busy - len(self._results) > self._threads:
            self._add_thread()

    def _serve(self) -> None:
        while work := self._work.get():
            future, function = work
            self._results.append((future, function()))
            try:  # noqa: SIM105, since whoever is woken must wait until this thread is done with Python.
                self._result_ready.release()
            except RuntimeError:  # Not locked: nobody is waiting.
                pass
            # Waking the loop is a system call, so results that come close together share one.
            if not self._delivery_due:
                self._delivery_due = True
                with suppress(RuntimeError):  # The loop closed while the tool overran.
                    future.get_loop().call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._delivery_due = False
        while self._results:
            future, result = self._results.popleft()
            self._busy -= 1
            if not future.done():
                future.set_result(result)
