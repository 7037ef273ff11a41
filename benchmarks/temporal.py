"""The Temporal engine on a real server, with workers as processes: a second worker's gain, and a large fan-out.

address=$(.ci/temporal.sh start); python -m benchmarks.temporal "$address"; .ci/temporal.sh stop "$address"
"""

import argparse
import asyncio
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from temporalio.client import Client

from acm_runtime import capability, replay, run
from benchmarks.shared import best_times, print_table
from benchmarks.workloads import chain, fan_out

WAITING_TASKS = 128
WAIT_SEC = 2
CHAIN_TASKS = 100
LEAST_GAIN = 1.7


@capability
async def step(n: int, wait: float = 0) -> dict[str, int]:
    await asyncio.sleep(wait)
    return {"n": n}


@contextmanager
def workers(count, address, store):
    """A queue of its own with `count` workers, all settings at their defaults. Gives a function that runs a plan."""
    queue = f"benchmark-{uuid.uuid4().hex}"
    command = [Path(sys.executable).with_name("acm"), "worker", "--tools", "benchmarks.temporal"]
    command += ["--address", address, "--queue", queue, "--store", store]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(count)]

    def carry(plan, **options):
        result = run(plan, again=True, engine="temporal", address=address, queue=queue, store=store, **options)
        assert result.status == "succeeded", result.diagnostics
        return result

    try:
        for process in processes:
            if queue not in (said := process.stderr.readline()):
                raise SystemExit(f"A worker did not start: {said}")
            threading.Thread(target=shutil.copyfileobj, args=(process.stderr, sys.stderr)).start()
        yield carry
    finally:
        for process in processes:
            process.terminate()
            process.wait()


async def histories(address, run_id):
    """The events and bytes of each workflow that carried the run."""
    client, sizes, execution = await Client.connect(address), [], None
    while execution != "":
        events = (await client.get_workflow_handle(f"acm-{run_id}", run_id=execution).fetch_history()).events
        sizes.append((len(events), sum(event.ByteSize() for event in events)))
        execution = events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return sizes


def measure(name, plan, carry, address, **options):
    started = time.perf_counter()
    result = carry(plan, **options)
    seconds, tasks = time.perf_counter() - started, len(result.tasks)
    assert replay(result.bundle).verified
    sizes = asyncio.run(histories(address, result.run_id))
    events, size = map(max, zip(*sizes, strict=True))
    return name, tasks, seconds, seconds / tasks * 1000, len(sizes), events, size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="a Temporal server without TLS, as HOST:PORT")
    parser.add_argument("--tasks", type=int, default=10_000, help="the size of the fan-out")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    waiting = fan_out(WAITING_TASKS)
    for task in waiting["tasks"]:
        task["input"]["wait"] = WAIT_SEC
    with (
        tempfile.TemporaryDirectory() as store,
        workers(1, options.address, store) as one,
        workers(2, options.address, store) as two,
    ):
        contenders = {"one": lambda: one(waiting, concurrency=64), "two": lambda: two(waiting, concurrency=64)}
        best = best_times(contenders, rounds=options.rounds)
        gain = best["one"] / best["two"]
        print_table(
            [f"Tasks that wait {WAIT_SEC} s", "One worker, s", "Two workers, s", "Ratio"],
            [(WAITING_TASKS, best["one"], best["two"], gain)],
        )
        rows = [
            measure("chain", chain(CHAIN_TASKS), two, options.address),
            measure("fan-out", fan_out(options.tasks), two, options.address, concurrency=200),
        ]
        print_table(["Shape", "Tasks", "Seconds", "ms a task", "Workflows", "Most events", "Most MB"], rows)
    if gain < LEAST_GAIN:
        raise SystemExit(f"Two workers should be at least {LEAST_GAIN} times as fast as one.")


if __name__ == "__main__":
    main()
