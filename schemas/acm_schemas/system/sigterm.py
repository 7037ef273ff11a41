"""Giving SIGTERM the grace of Ctrl-C, in a process that is our own."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_is_ours = threading.Event()


def treat_sigterm_as_ctrl_c() -> None:
    """For the command line. In another program's process the signals are that program's, and are left alone."""
    _is_ours.set()


@contextmanager
def on_sigterm(stop: Callable[[], object]) -> Iterator[threading.Event]:
    """Call `stop` once, however often the signal comes. The event tells whether it has."""
    told = threading.Event()
    is_free = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if not (_is_ours.is_set() and is_free):
        yield told
        return

    def handle(*_: object) -> None:
        if not told.is_set():
            told.set()
            stop()

    signal.signal(signal.SIGTERM, handle)
    try:
        yield told
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
