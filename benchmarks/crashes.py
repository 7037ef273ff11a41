"""SIGKILL at random moments of a run, then recovery.

One job is a compiled script with nested loops, computes, `each`, an approval, a handler and compensation. The other is
a hand-written plan with branches, retries and an idempotent `forEach`. A run of the script is killed many times.
"""

import argparse
import math
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from multiprocessing.connection import wait
from pathlib import Path

from benchmarks.shared import print_table
from tests.runtime import crashing, crashing_script

_children = threading.Lock()  # Starting one child polls all the others, and two threads must not read one's exit code.


def live_for(processes, folder, job, delay):
    """Returns whether the kill came in time, and how long the child lived from its first call."""
    calls, started = processes.Pipe(duplex=False)
    child = processes.Process(target=crashing.run_unhurried, args=(folder, started, *job))
    with _children:
        child.start()
    started.close()
    with suppress(EOFError):  # It had no call left to make.
        calls.recv()
    began = time.perf_counter()
    wait([child.sentinel], delay)
    with _children:
        child.kill()
        child.join()
    assert child.exitcode in (0, -signal.SIGKILL), f"The run raised, and exited with {child.exitcode}."
    return child.exitcode == -signal.SIGKILL, time.perf_counter() - began


def trial(processes, job, recover, moments):
    """One run, killed at each of these moments of its progress. Each kill lands in what the one before has left."""
    counts = Counter(runs=1)
    with tempfile.TemporaryDirectory() as name:
        try:
            for before, moment in pairwise([0, *sorted(moments)]):
                if not live_for(processes, Path(name), job, moment - before)[0]:
                    break
                counts["kills"] += 1
            recover(Path(name))
        except (AssertionError, ValueError) as error:
            print(f"Wrong: {error}", flush=True)
            counts["wrong"] += 1
    return counts


def measure(processes, job, recover, wanted, kills_a_run, side_by_side):
    rng, counts = random.Random(0), Counter()

    def whole_run(_):
        with tempfile.TemporaryDirectory() as name:
            return live_for(processes, Path(name), job, None)[1]

    with ThreadPoolExecutor(side_by_side) as threads:
        length = statistics.median(threads.map(whole_run, range(2 * side_by_side + 1)))
        while (left := wanted - counts["kills"]) > 0 and counts["wrong"] < wanted:
            runs = min(math.ceil(left / kills_a_run), 4 * side_by_side)
            moments = [[rng.uniform(0, length) for _ in range(kills_a_run)] for _ in range(runs)]
            counts += sum(threads.map(partial(trial, processes, job, recover), moments), Counter())
            print(f"{counts['kills']} kills, {counts['wrong']} wrong", file=sys.stderr, flush=True)
    return [counts["kills"], counts["runs"], counts["wrong"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=2000, help="of the script")
    parser.add_argument("--plan-kills", type=int, default=100, help="of the hand-written plan")
    parser.add_argument("--side-by-side", type=int, default=2)
    options, processes, source = parser.parse_args(), crashing.processes("benchmarks.shared"), crashing_script.WHOLE
    script, recover = (crashing_script.run, crashing_script.compiled(source)), crashing_script.recover
    rows = [
        [
            "Script",
            *measure(processes, script, partial(recover, source=source), options.kills, 10, options.side_by_side),
        ],
        ["Plan", *measure(processes, (), crashing.recover, options.plan_kills, 1, options.side_by_side)],
    ]
    print_table(["Job", "Kills", "Runs", "A write repeated or lost, or a bundle that did not replay"], rows)


if __name__ == "__main__":
    main()
