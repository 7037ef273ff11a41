"""Calling async code from ordinary code."""

import asyncio
import contextvars
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from acm_schemas.system.sigterm import on_sigterm

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end, on a thread of its own where a loop is already running, as in a notebook."""
    if not _in_event_loop():
        return _run(work)
    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: context.run(_run, work)).result()


def _run(work: Coroutine[Any, Any, T]) -> T:
    """The result is passed around the main task, since `asyncio.run` builds a repr of that as it ends."""
    results: list[T] = []

    async def keep() -> None:
        task = asyncio.current_task()
        assert task is not None
        with on_sigterm(lambda: task.get_loop().call_soon_threadsafe(task.cancel)) as told:
            try:
                results.append(await work)
            except asyncio.CancelledError:
                if not told.is_set():
                    raise

    asyncio.run(keep())
    if not results:
        raise KeyboardInterrupt
    return results[0]


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
