"""SIGKILL at random moments of a run with branches, retries and compensation, then recovery."""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.shared import print_table
from tests.runtime import crashing


def attempt(processes, delay):
    """Returns whether the kill came in time, how long the child lived, and how many calls had to be settled."""
    with tempfile.TemporaryDirectory() as name:
        started = processes.Event()
        child = processes.Process(target=crashing.run_unhurried, args=(Path(name), started))
        child.start()
        started.wait()
        began = time.perf_counter()
        child.join(delay)
        child.kill()
        child.join()
        return child.exitcode == -signal.SIGKILL, time.perf_counter() - began, crashing.recover(Path(name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    wanted = parser.parse_args().kills
    processes, rng, counts = crashing.processes(), random.Random(0), Counter()
    whole_run = min(attempt(processes, None)[1] for _ in range(3))
    while counts["kills"] < wanted:
        try:
            killed, _, settled = attempt(processes, rng.uniform(0, whole_run))
        except AssertionError as error:
            print(f"Wrong: {error}")
            counts.update(kills=1, wrong=1)
        else:
            counts.update(kills=killed, settled=settled > 0)
    header = ["Kills", "Needed settle", "A write repeated or lost, or a bundle that did not replay"]
    print_table(header, [[counts["kills"], counts["settled"], counts["wrong"]]])


if __name__ == "__main__":
    main()
