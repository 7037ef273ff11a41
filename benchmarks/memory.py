"""The peak memory of a process that runs a large batch with a store and a bundle, and of one that replays it."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from acm_runtime import replay, run
from benchmarks.shared import print_table
from benchmarks.workloads import for_each, step

SCRIPT = """
items: list[int]
with options(rounds={size}):
    for n in each(items, concurrency=64):
        step(n=n)
"""


def run_batch(shape, size, store):
    if shape == "forEach":
        plan = for_each(0)
    else:
        from acm_planner import compile_script

        plan = compile_script(SCRIPT.format(size=size), tools=[step])
    result = run(plan, tools=[step], params={"items": [*range(size)]}, store=store)
    assert result.status == "succeeded"
    return result.bundle


def verify(bundle):
    assert replay(bundle).verified


def measured(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return result, peak / 1e6, time.process_time() - started


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measured, work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--shapes", nargs="+", default=["forEach", "script"], choices=["forEach", "script"])
    options, rows = parser.parse_args(), []
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as store:
            bundle, *running = in_new_process(run_batch, shape, options.items, store)
            rows.append([shape, *running, *in_new_process(verify, bundle)[1:]])
    print_table([f"{options.items:,} items", "Run, MB", "CPU s", "Replay, MB", "CPU s"], rows)


if __name__ == "__main__":
    main()
