"""One call at a time, in all the runs of a process, may be on trial for having killed a process.

Otherwise the guilty one would take an innocent one with it a second time, and both would be given up.
"""

import asyncio
import threading
import time

_PATIENCE_SEC = 30.0
_POLL_SEC = 0.02

_dock = threading.Lock()


class Turn:
    def __init__(self) -> None:
        self._is_ours = False

    async def take(self) -> None:
        """It is not waited for without end, since the call that has it may hang."""
        give_up = time.monotonic() + _PATIENCE_SEC
        while not self._is_ours and time.monotonic() < give_up:
            self._is_ours = _dock.acquire(blocking=False)
            if not self._is_ours:
                await asyncio.sleep(_POLL_SEC)

    def end(self) -> None:
        if self._is_ours:
            self._is_ours = False
            _dock.release()
