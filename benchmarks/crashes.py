"""SIGKILL at random moments of a run, then recovery.

One job is a compiled script with nested loops, computes, `each`, an approval, a handler and compensation. The other is
a hand-written plan with branches, retries and an idempotent `forEach`. A run is killed up to three times.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.shared import print_table
from tests.runtime import crashing, crashing_script


def live_for(processes, folder, job, delay):
    """Returns whether the kill came in time, and how long the child lived from its first call."""
    calls, started = processes.Pipe(duplex=False)
    child = processes.Process(target=crashing.run_unhurried, args=(folder, started, *job))
    child.start()
    started.close()
    with suppress(EOFError):  # It had no call left to make.
        calls.recv()
    began = time.perf_counter()
    child.join(delay)
    child.kill()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL), f"The run raised, and exited with {child.exitcode}."
    return child.exitcode == -signal.SIGKILL, time.perf_counter() - began


def measure(processes, job, recover, wanted, kills_a_run):
    rng, counts = random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        whole_run = min(live_for(processes, Path(name), job, None)[1] for name in (one, other))
    while counts["kills"] < wanted:
        with tempfile.TemporaryDirectory() as name:
            counts["runs"] += 1
            try:
                # Each kill lands in what the one before has left, so the moments are sorted and their gaps used.
                moments = sorted(rng.uniform(0, whole_run) for _ in range(min(kills_a_run, wanted - counts["kills"])))
                for before, moment in zip([0, *moments], moments, strict=False):
                    counts["kills"] += live_for(processes, Path(name), job, moment - before)[0]
                counts["last"] += recover(Path(name)) > 0
            except (AssertionError, ValueError) as error:
                print(f"Wrong: {error}", flush=True)
                counts.update(kills=1, wrong=1)
    return [counts["kills"], counts["runs"], counts["last"], counts["wrong"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=2000, help="of the script")
    parser.add_argument("--plan-kills", type=int, default=500, help="of the hand-written plan")
    options, processes, source = parser.parse_args(), crashing.processes(), crashing_script.WHOLE
    script = (crashing_script.run, crashing_script.compiled(source))
    rows = [
        [
            "Script",
            *measure(processes, script, lambda folder: crashing_script.recover(folder, source), options.kills, 3),
        ],
        ["Plan", *measure(processes, (), crashing.recover, options.plan_kills, 1)],
    ]
    wrong = "A write repeated or lost, or a bundle that did not replay"
    print_table(["Job", "Kills", "Runs", "Needed settle after the last kill", wrong], rows)


if __name__ == "__main__":
    main()
