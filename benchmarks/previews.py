"""Are a complete preview's writes the run's, how many previews are complete, and how does their cost grow?

Each script is previewed, and then run with that preview approved, from the same state. They agree when the run makes
the previewed writes in their order, and asks for no other. A tool may still refuse a write, which no preview foresees:
such a run fails there, and is counted apart.
"""

import argparse
import asyncio
import sys
import time
from collections import Counter
from functools import partial
from importlib import import_module

from acm_planner import compile_script
from acm_runtime import Runtime, capability, preview
from benchmarks.growth import processor_time
from benchmarks.scaling import peak_memory
from benchmarks.shared import best_times, print_table, shared_path
from benchmarks.workloads import step

SIZES = (1000, 10_000)
WORLDS = range(3)
BATCH = """
size: int
sent = []
for n in each(range(size), concurrency=8):
    if look(n=n) % 2 == 0:
        sent.append(step(n=n)["n"])
output(sent=sent)
"""


async def compare(source, tools, context):
    plans = compile_script(source, tools=tools, context=context)
    async with Runtime(tools=tools, store=None, concurrency=1) as runtime:
        seen = await runtime.preview(plans, context=context)
        result = await runtime.run(plans, context=context, approved=seen, by="benchmark")
        ledger = (await runtime.record(result.run_id)).ledger
    if not seen.complete:
        return seen.gaps[0].code
    matched = [entry["details"]["entry"] for entry in ledger if entry["type"] == "PREVIEW_MATCHED"]
    if result.waiting or matched != list(range(len(matched))):
        return "differs"
    was_refused = result.status == "failed" and any(task.error and task.attempts for task in result.tasks.values())
    return "refused" if was_refused else "same" if len(matched) == len(seen.writes) else "differs"


def back_office(folder):
    sys.path.insert(0, str(folder))
    office = import_module("backoffice")
    context = {"id": "backoffice", "facts": office.FACTS}
    for path in sorted((folder / "scripts").glob("*.py")):
        for world in WORLDS:
            yield path.name, asyncio.run(compare(path.read_text("utf-8"), office.BackOffice(world), context))


def workbench(folder):
    sys.path.insert(0, str(shared_path("tools")))
    scorer = import_module("score_workbench")
    with scorer.open_bench() as bench:
        for path in sorted((folder / "scripts").glob("*.py")):
            bench.reset()
            yield path.name, asyncio.run(compare(path.read_text("utf-8"), list(bench.tools.values()), scorer.CONTEXT))


def agreement():
    sys.dont_write_bytecode = True
    for name, runs in (
        ("WorkBench", workbench(shared_path("data", "workbench"))),
        (f"Back office, in {len(WORLDS)} worlds", back_office(shared_path("data", "backoffice"))),
    ):
        found = list(runs)
        print(*(f"{script} differs\n" for script, outcome in found if outcome == "differs"), sep="", end="")
        counts = Counter(outcome for _, outcome in found)
        same, refused, differs = (counts.pop(outcome, 0) for outcome in ("same", "refused", "differs"))
        gaps = ", ".join(f"{code} {count}" for code, count in counts.most_common())
        yield [name, len(found), same + refused + differs, same, refused, differs, gaps]


@capability(side_effects=False)
def look(n: int) -> int:
    return n * 2


def preview_batch(plans, size):
    seen = preview(plans, tools=[look, step], params={"size": size})
    assert (seen.complete, len(seen.writes)) == (True, size)


def growth(rounds, clock):
    plans = compile_script(BATCH, tools=[look, step])
    works = {size: partial(preview_batch, plans, size) for size in SIZES}
    preview_batch(plans, 1)
    times = best_times(works, rounds=rounds, clock=clock)
    measures = {"s": times, "Peak MiB": {size: peak_memory(work) for size, work in works.items()}}
    for name, by_size in measures.items():
        small, large = by_size.values()
        yield [name, small, large, large / small]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-growth", action="store_true")
    parser.add_argument("--no-agreement", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="CPU time, with the sandbox's, in place of elapsed time.")
    options = parser.parse_args()
    header = [
        "Scripts",
        "Runs",
        "Complete",
        "Same writes",
        "A tool refused one",
        "Other writes",
        "First gap of the rest",
    ]
    if not options.no_agreement:
        print_table(header, agreement())
    if not options.no_growth:
        rows = growth(options.rounds, processor_time if options.cpu else time.perf_counter)
        print_table(["A preview of a batch", "1,000 items", "10,000", "Ratio"], rows)


if __name__ == "__main__":
    main()
