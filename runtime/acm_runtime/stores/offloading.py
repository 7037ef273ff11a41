"""Keeping work that blocks off the event loop."""

import asyncio
import atexit
import contextvars
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from acm_runtime.threads import BRIEF_SEC, has_loop_to_itself, heed_signals

P = ParamSpec("P")
T = TypeVar("T")


class _Job:
    """`undone` is locked until the work has ended. `waiter` is set if its caller has gone back to the event loop."""

    __slots__ = ("error", "is_done", "result", "undone", "waiter", "work")

    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.is_done, self.undone = work, False, threading.Lock()
        self.result: Any = None
        self.error: BaseException | None = None
        self.waiter: asyncio.Future[None] | None = None
        self.undone.acquire()

    def run(self, unfinished: set["_Job"]) -> None:
        try:
            if not (self.waiter and self.waiter.cancelled()):
                self.result = self.work()
        except BaseException as error:  # Its caller raises it again.
            self.error = error
        unfinished.discard(self)
        self.is_done = True
        if self.waiter:
            with suppress(RuntimeError):  # The loop has closed.
                self.waiter.get_loop().call_soon_threadsafe(_wake, self.waiter)
        self.undone.release()


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class _Pool:
    """A chain of tasks waits for a hand-over at every commit, and the standard pool's costs several times as much."""

    def __init__(self, most: int, name: str) -> None:
        self.pid, self._most, self._name = os.getpid(), most, name
        self.unfinished: set[_Job] = set()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        weakref.finalize(self, _stop, self._jobs, self._threads).atexit = False
        _pools.add(self)

    def submit(self, job: _Job) -> None:
        self.unfinished.add(job)
        self._jobs.put(job)
        if len(self._threads) < min(len(self.unfinished), self._most):
            thread = threading.Thread(target=_serve, args=(self._jobs, self.unfinished), name=self._name, daemon=True)
            thread.start()
            self._threads.append(thread)


def _serve(jobs: SimpleQueue[_Job | None], unfinished: set[_Job]) -> None:
    while job := jobs.get():
        job.run(unfinished)
        del job  # It may hold the pool's owner.


def _stop(jobs: SimpleQueue[_Job | None], threads: list[threading.Thread]) -> None:
    for _ in threads:
        jobs.put(None)


_pools: weakref.WeakSet[_Pool] = weakref.WeakSet()


@atexit.register
def _finish_jobs() -> None:
    """A commit or a bundle that has been begun is not cut off."""
    for job in [job for pool in list(_pools) if pool.pid == os.getpid() for job in list(pool.unfinished)]:
        while not (job.is_done or job.undone.acquire(timeout=0.05)):
            pass


class Offload:
    """Threads of our own, since tools that hang can use up the loop's.

    With none, work is done in place. So it is for a task that has its loop to itself, as a hand-over to a thread costs
    about as much as a commit.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._threads, self._name = threads, name
        self._pool: _Pool | None = None

    async def __call__(self, work: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if not self._threads:
            return work(*arguments, **keywords)
        return await (_in_place if has_loop_to_itself() else self._on_thread)(partial(work, *arguments, **keywords))

    async def whole(self, work: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        """If the caller is cancelled, it still waits for the work, which it may then have to undo."""
        if not self._threads or has_loop_to_itself():
            return await _in_place(partial(work, *arguments, **keywords))
        job = asyncio.ensure_future(self._on_thread(partial(work, *arguments, **keywords)))
        try:
            return await asyncio.shield(job)
        finally:
            while not job.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([job])

    async def _on_thread(self, work: Callable[[], T]) -> T:
        if (pool := self._pool) is None or pool.pid != os.getpid():  # A forked child has none of the threads.
            pool = self._pool = _Pool(self._threads, self._name)
        job, is_alone = _Job(partial(contextvars.copy_context().run, work)), not pool.unfinished
        pool.submit(job)
        if not (is_alone and job.undone.acquire(timeout=BRIEF_SEC)):
            job.waiter = asyncio.get_running_loop().create_future()
            if not job.is_done:
                await job.waiter
        if job.error is None:
            result: T = job.result
            return result
        try:
            raise job.error
        finally:
            job.error = None  # Its traceback holds the job.


async def _in_place(work: Callable[[], T]) -> T:
    began, result = time.monotonic(), work()
    if time.monotonic() - began > BRIEF_SEC:
        await heed_signals()
    return result


off_loop = Offload(8, "acm-work")
"""For work that grows with a run, such as checking, loading and bundling it. A store's threads stay free to commit."""
