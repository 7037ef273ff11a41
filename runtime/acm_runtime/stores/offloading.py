"""Keeping work that blocks off the event loop."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from acm_runtime.threads import BRIEF_SEC

P = ParamSpec("P")
T = TypeVar("T")


class Offload:
    """Threads of our own, since tools that hang can use up the loop's. With none, work is done in place."""

    def __init__(self, threads: int, name: str) -> None:
        self._threads, self._name = threads, name
        self._pool: ThreadPoolExecutor | None = None
        self._pid = self._under_way = 0

    async def __call__(self, work: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if not self._threads:
            return work(*arguments, **keywords)
        if self._pool is None or self._pid != os.getpid():  # A forked child has none of the threads.
            self._pool, self._pid = ThreadPoolExecutor(self._threads, self._name), os.getpid()
        context = contextvars.copy_context()
        future = self._pool.submit(lambda: context.run(work, *arguments, **keywords))
        if not self._under_way:
            with suppress(TimeoutError):
                future.exception(BRIEF_SEC)
        if future.done():
            return future.result()
        self._under_way += 1
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._under_way -= 1


off_loop = Offload(8, "acm-work")
"""For work that grows with a run, such as checking, loading and bundling it. A store's threads stay free to commit."""
