"""Compiled scripts that gather a result in each round: their growth, and a round beside LangGraph's durable cycle.

A round that calls a write has an fsync, and one that calls a read has a commit without. LangGraph's cycle is one node
and a conditional edge, with `SqliteSaver` and `durability="sync"`. Its state is one number: gathering there would write
the list each round.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from acm_planner import compile_script
from acm_runtime import capability, replay, run
from benchmarks.scaling import peak_memory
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
    """Returns the size of the store, with the run's bundle, in bytes."""
    with tempfile.TemporaryDirectory() as store:
        assert run(plans, tools=[tool], params={"size": size}, store=store).outputs == {"count": size}
        return sum(path.stat().st_size for path in Path(store).rglob("*") if path.is_file())


def replay_times(plans, rounds):
    with tempfile.TemporaryDirectory() as store:
        bundles = {size: run(plans, tools=[step], params={"size": size}, store=store).bundle for size in SIZES}
        assert all(replay(bundle).verified for bundle in bundles.values())
        return best_times({size: partial(replay, bundle) for size, bundle in bundles.items()}, rounds=rounds)


def growth(name, plans, rounds):
    runs = {size: partial(gather, plans, size) for size in SIZES}
    measures = (
        best_times(runs, rounds=rounds),
        {size: peak_memory(work) for size, work in runs.items()},
        {size: work() for size, work in runs.items()},
        replay_times(plans, rounds),
    )
    return [name, *(by_size[SIZES[1]] / by_size[SIZES[0]] for by_size in measures)]


class Count(TypedDict):
    n: int


def their_cycle(size):
    graph = StateGraph(Count).add_node("step", lambda state: {"n": state["n"] + 1}).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if state["n"] < size else END)
    config = {"recursion_limit": 2 * size, "configurable": {"thread_id": "1"}}
    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/theirs.sqlite") as saver:
        assert graph.compile(checkpointer=saver).invoke({"n": 0}, config, durability="sync")["n"] == size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-growth", action="store_true")
    options, size = parser.parse_args(), SIZES[0]
    ours = {
        (name, kind): partial(gather, compiled(source, tool), size, tool)
        for kind, tool in (("write", step), ("read", look))
        for name, source in SCRIPTS.items()
    }
    times = best_times({"theirs": partial(their_cycle, size), **ours}, rounds=max(options.rounds, 5))
    theirs = times.pop("theirs")
    print("Microseconds a round. Ours include checking the plan and writing the bundle.\n")
    rows = ([*name, theirs / size * 1e6, taken / size * 1e6, theirs / taken] for name, taken in times.items())
    print_table(["Loop", "Its call", "LangGraph", "Ours", "Times as fast"], rows)
    if not options.no_growth:
        rows = [growth(name, compiled(source, step), options.rounds) for name, source in SCRIPTS.items()]
        print_table(["Loop, 10,000 rounds / 1,000", "Time", "Peak memory", "Store", "Replay"], rows)


if __name__ == "__main__":
    main()
