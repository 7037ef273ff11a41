"""Does recording a decision or an event cost more on a large run than on a small one?

Every item of a batch waits: a quarter each for an approval that it will get, one that it will not, an answer and an
event. Each call has a `Runtime` of its own, or is a whole `acm` process, and the median counts.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

from acm_planner import compile_script
from acm_runtime import Runtime, capability, run
from benchmarks.shared import print_table

BATCH = """
items: list[int]
for n in each(items, concurrency=8):
    if n % 4 < 2:
        pay(n=n)
    elif n % 4 == 2:
        ask(f"Keep {n}?", bool)
    else:
        wait_for(f"paid-{n}", int)
"""


@capability(approval=True)
def pay(n: int) -> None: ...


def waiting_batch(store, size):
    """The names that are waited for, by the reason."""
    plans, names = compile_script(BATCH, tools=[pay]), defaultdict(list)
    for wait in run(plans, tools=[pay], params={"items": list(range(size))}, key="batch", store=store).waiting:
        names[wait.reason].append(wait.name or wait.task)
    return names


def in_python(store, verb, name, value):
    async def once():
        async with Runtime(store=store) as runtime:
            await getattr(runtime, verb)("batch", name, *([] if value is None else [value]))

    asyncio.run(once())


def as_command(store, verb, name, value):
    flags = {"answer": ["--value", str(value).lower()], "signal": ["--data", str(value)]}.get(verb, [])
    command = [sys.executable, "-m", "acm_planner", verb, "batch", name, *flags, "--store", store]
    subprocess.run(command, check=True, capture_output=True)


CASES = {
    "`approve`": ("approve", lambda names: names["approval"].pop(), None),
    "`reject`": ("reject", lambda names: names["approval"].pop(), None),
    "`answer`": ("answer", lambda names: names["question"].pop(), True),
    "`signal`": ("signal", lambda names: names["event"].pop(), 1),
    "`signal`, early": ("signal", lambda _: "paid-later", 1),
}


def medians(batches, way, case, rounds):
    """In milliseconds, for each batch. They take turns, so that load on the machine hits all alike."""
    (verb, pick, value), times = case, defaultdict(list)
    for _ in range(rounds):
        for store, names in batches.items():
            started = time.perf_counter()
            way(store, verb, pick(names), value)
            times[store].append(time.perf_counter() - started)
    return [statistics.median(taken) * 1000 for taken in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 10_000])
    parser.add_argument("--rounds", type=int, default=3, help="Of commands. Python gets seven times as many.")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        batches = {f"{folder}/{size}": waiting_batch(f"{folder}/{size}", size) for size in options.sizes}
        for label, way, rounds in (("Python", in_python, 7 * options.rounds), ("`acm`", as_command, options.rounds)):
            for name, case in CASES.items():
                small, large = medians(batches, way, case, rounds)
                rows.append([label, name, small, large, large / small])
    print_table(["From", "Call", *(f"{size:,} items, ms" for size in options.sizes), "Ratio"], rows)


if __name__ == "__main__":
    main()
