"""How running and replaying grow from 1,000 tasks to 10,000, and how well waiting tasks overlap."""

import asyncio
import gc
import tempfile
import time
import tracemalloc
from functools import partial

from acm_runtime import capability, replay, run
from benchmarks.shared import best_times, print_table
from benchmarks.workloads import SHAPES, fan_out, step

SIZES = (1000, 10_000)


def succeed(plan, tool, store, **options):
    result = run(plan, tools=[tool], store=store, again=True, **options)
    assert result.status == "succeeded"
    return result.bundle


def verify(bundle):
    assert replay(bundle).verified


def peak_memory(work):
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def growth(shape, store):
    runs = {size: partial(succeed, SHAPES[shape](size), step, store) for size in SIZES}
    replays = {size: partial(verify, work()) for size, work in runs.items()}
    measures = {
        "run, s": best_times(runs, rounds=3),
        "run, peak MiB": {size: peak_memory(work) for size, work in runs.items()},
        "replay, s": best_times(replays, rounds=3),
    }
    for name, by_size in measures.items():
        small, large = by_size.values()
        yield [shape, name, small, large, large / small]


@capability(name="step")
def sleeping(n: int) -> None:
    time.sleep(0.1)


@capability(name="step")
async def awaiting(n: int) -> None:
    await asyncio.sleep(0.1)


def overlap(kind, tool, store):
    times = best_times({size: partial(succeed, fan_out(size), tool, store, concurrency=100) for size in (1, 100)})
    return [kind, times[1], times[100], times[100] / times[1]]


def main():
    with tempfile.TemporaryDirectory() as store:
        rows = [overlap("def", sleeping, store), overlap("async def", awaiting, store)]
        print_table(["Tool that waits 100 ms", "1 task, s", "100 tasks, s", "Ratio"], rows)
        rows = [row for shape in SHAPES for row in growth(shape, store)]
        print_table(["Shape", "Measure", "1,000", "10,000", "Ratio"], rows)


if __name__ == "__main__":
    main()
