"""Compiled scripts that gather a result in each round: their growth, and a round beside LangGraph's durable cycle.

A round that calls a write has an fsync, and one that calls a read has a commit without. LangGraph's cycle is one node
and a conditional edge, with `SqliteSaver` and `durability="sync"`. Its state is one number: gathering there would write
the list each round.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from acm_planner import compile_script
from acm_runtime import capability, run
from benchmarks.growth import cost_of, processor_time
from benchmarks.scaling import verify
from benchmarks.shared import best_times, print_table
from benchmarks.workloads import step

SIZES = (1000, 10_000)
SCRIPTS = {
    "for, into a list": "found = []\nfor n in range(size):\n    found.append(step(n=n))\n",
    "while, into a dict that it reads": (
        "found = {}\nwhile len(found) < size:\n    got = step(n=len(found))\n"
        "    if got['n'] not in found:\n        found[got['n']] = got\n"
    ),
    "for, gathering nothing": "found = [0] * size\nfor n in range(size):\n    step(n=n)\n",
    "each, 8 at once": "found = []\nfor n in each(range(size), concurrency=8):\n    found.append(step(n=n))\n",
}


@capability(name="step", side_effects=False)
def look(n: int) -> dict[str, int]:
    return {"n": n}


def compiled(source, tool):
    return compile_script(f"size: int\n{source}output(count=len(found))", tools=[tool])


def gather(plans, size, tool=step):
    with tempfile.TemporaryDirectory() as store:
        assert run(plans, tools=[tool], params={"size": size}, store=store).outputs == {"count": size}


def run_into(store, plans, size):
    result = run(plans, tools=[step], params={"size": size}, store=store)
    assert result.outputs == {"count": size}
    return result.bundle


def costs(plans, size, cpu):
    """The time and memory to run, the bytes of the store with the run's bundle, and the time and memory to replay."""
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryDirectory() as other:
        ran = cost_of(partial(run_into, store, plans, size), partial(gather, plans, 2), cpu=cpu)
        stored = sum(path.stat().st_size for path in Path(store).rglob("*") if path.is_file())
        replayed = cost_of(partial(verify, ran.result), partial(verify, run_into(other, plans, 2)), cpu=cpu)
        return ran.seconds, ran.mebibytes, stored, replayed.seconds, replayed.mebibytes


def growth(name, rounds, cpu):
    plans = compiled(SCRIPTS[name], step)
    tries = [[costs(plans, size, cpu) for size in SIZES] for _ in range(rounds)]
    small, large = (map(min, zip(*found, strict=True)) for found in zip(*tries, strict=True))
    return [name, *(more / less for less, more in zip(small, large, strict=True))]


class Count(TypedDict):
    n: int


def their_cycle(size):
    graph = StateGraph(Count).add_node("step", lambda state: {"n": state["n"] + 1}).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if state["n"] < size else END)
    config = {"recursion_limit": 2 * size, "configurable": {"thread_id": "1"}}
    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/theirs.sqlite") as saver:
        assert graph.compile(checkpointer=saver).invoke({"n": 0}, config, durability="sync")["n"] == size


def beside_langgraph(names, rounds, clock):
    size = SIZES[0]
    ours = {
        (name, kind): partial(gather, compiled(SCRIPTS[name], tool), size, tool)
        for kind, tool in (("write", step), ("read", look))
        for name in names
    }
    times = best_times({"theirs": partial(their_cycle, size), **ours}, rounds=rounds, clock=clock)
    theirs = times.pop("theirs")
    print("Microseconds a round. Ours include checking the plan and writing the bundle.\n")
    rows = ([*name, theirs / size * 1e6, taken / size * 1e6, theirs / taken] for name, taken in times.items())
    print_table(["Loop", "Its call", "LangGraph", "Ours", "Times as fast"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="The tries, of which the best counts: 3 for speed, 1 for growth.")
    parser.add_argument("--only", choices=["speed", "growth"])
    parser.add_argument("--loop", default="", help="Only the loops whose names begin so.")
    parser.add_argument("--cpu", action="store_true", help="CPU time, with the sandbox's, in place of elapsed time.")
    options = parser.parse_args()
    names = [name for name in SCRIPTS if name.startswith(options.loop)]
    clock = processor_time if options.cpu else time.perf_counter
    if options.only != "growth":
        beside_langgraph(names, options.rounds or 3, clock)
    if options.only != "speed":
        rows = [growth(name, options.rounds or 1, options.cpu) for name in names]
        print_table(["Loop, 10,000 rounds / 1,000", "Time", "Memory", "Store", "Replay time", "Replay memory"], rows)


if __name__ == "__main__":
    main()
