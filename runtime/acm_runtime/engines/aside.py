"""Long work on a run that is being driven, done on another thread so that the event loop stays free."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from acm_runtime.stores.offloading import off_loop

T = TypeVar("T")


class Aside:
    """A run's data is for one thread at a time. So whatever uses it on the loop first awaits `over`."""

    def __init__(self) -> None:
        self._work: asyncio.Future[Any] | None = None

    async def do(self, work: Callable[..., T], *arguments: Any) -> T:
        """The work goes on if its caller is cancelled. On return, no other is under way."""
        await self.over()
        self._work = asyncio.ensure_future(off_loop(work, *arguments))
        result: T = await asyncio.shield(self._work)
        await self.over()
        return result

    async def over(self) -> None:
        while self._work and not self._work.done():
            await asyncio.wait([self._work])
