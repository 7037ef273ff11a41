"""The time and the memory that some work takes, in a process of its own. It needs Linux.

Memory is the rise in the peak resident size, of that process and of the sandbox's. `tracemalloc` would miss the
sandbox, and makes a run three times as slow. Work first fills the few MiB that its process had freed, so a small one
seems smaller than it is, and a ratio of large to small errs on the high side.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    result: Any


def cost_of(work: Callable[[], Any], warm_up: Callable[[], Any], *, cpu: bool) -> Cost:
    """`warm_up` does a little of the same work first, so that imports and the sandbox's start are left out."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, work, warm_up, cpu).result()


def _measure(work: Callable[[], Any], warm_up: Callable[[], Any], cpu: bool) -> Cost:
    clock = processor_time if cpu else time.perf_counter
    warm_up()
    for process in _processes():
        (process / "clear_refs").write_text("5")  # The peak starts again from the present size.
    before, started = _peak_mebibytes(), clock()
    result = work()
    return Cost(clock() - started, _peak_mebibytes() - before, result)


def processor_time() -> float:
    """Of this process and of its sandbox's workers."""
    threads = (thread for worker in _processes()[1:] for thread in worker.glob("task/*/schedstat"))
    return time.process_time() + sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _processes() -> list[Path]:
    found = ["self"]
    for thread in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            found += (thread / "children").read_text().split()
    return [Path("/proc", name) for name in found]


def _peak_mebibytes() -> float:
    lines = (line for process in _processes() for line in (process / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024
