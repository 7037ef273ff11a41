"""The local engine beside LangGraph, on 1,000 no-op tasks.

Ours are writes with typed inputs and outputs, so schema checks, the ledger and an fsync before each call are all on.
LangGraph's graph is compiled outside the timing, and its state is one number. A task is a node there, and
an item of a `forEach` is a `Send`.
"""

import argparse
import gc
import operator
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, TypedDict
from unittest.mock import patch

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from acm_runtime import run
from acm_runtime.api import checked, service, sessions
from benchmarks.shared import print_table
from benchmarks.workloads import SHAPES, async_step, step

SIZE = 1000


class Count(TypedDict):
    n: Annotated[int, operator.add]


def their_graph(shape):
    graph = StateGraph(Count)
    if shape == "forEach":
        graph.add_node("step", lambda _: {"n": 1})
        return graph.add_conditional_edges(START, lambda _: [Send("step", {"n": n}) for n in range(SIZE)])
    for n in range(SIZE):
        graph.add_node(f"t{n}", lambda _: {"n": 1}).add_edge(f"t{n - 1}" if n and shape == "chain" else START, f"t{n}")
    return graph


def time_theirs(graph, folder):
    with SqliteSaver.from_conn_string(str(folder / "theirs.sqlite")) if folder else nullcontext() as saver:
        compiled = graph.compile(checkpointer=saver)
        config = {"recursion_limit": 2 * SIZE, "configurable": {"thread_id": "1"}}
        gc.collect()
        started = time.perf_counter()
        assert compiled.invoke({"n": 0}, config, **{"durability": "sync"} if folder else {})["n"] == SIZE
        return {"total": time.perf_counter() - started}


def time_ours(plan, tool, folder):
    """The whole call to `run`, and how much of it went on reading and checking the plan, and on the bundle."""
    parts = {"checking": 0.0, "bundle": 0.0}

    def timed(module, name, part):
        function = getattr(module, name)

        def measured(*arguments):
            started = time.perf_counter()
            result = function(*arguments)
            parts[part] += time.perf_counter() - started
            return result

        return patch.object(module, name, measured)

    with (
        timed(checked, "as_plan_set", "checking"),
        timed(service, "admit", "checking"),
        timed(sessions, "write_bundle", "bundle"),
    ):
        gc.collect()
        started = time.perf_counter()
        assert run(plan, tools=[tool], store=folder and folder / "ours").status == "succeeded"
        return {"total": time.perf_counter() - started, **parts}


def compare(shape, durable, rounds):
    graph, plan = their_graph(shape), SHAPES[shape](SIZE)
    contenders = {
        "theirs": lambda folder: time_theirs(graph, folder),
        "def": lambda folder: time_ours(plan, step, folder),
        "async def": lambda folder: time_ours(plan, async_step, folder),
    }
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            with tempfile.TemporaryDirectory() as folder:
                times[name].append(measure(Path(folder) if durable else None))
    best = {name: min(found, key=lambda parts: parts["total"]) for name, found in times.items()}
    theirs = best.pop("theirs")["total"]
    for name, ours in best.items():
        running = ours["total"] - ours["checking"] - ours["bundle"]
        each = (seconds / SIZE * 1e6 for seconds in (theirs, running, ours["checking"], ours["bundle"]))
        yield ["durable" if durable else "memory", shape, name, *each, theirs / running, theirs / ours["total"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print("Microseconds a task, best round.\n")
    print_table(
        ["Mode", "Shape", "Our tool", "LangGraph", "Our run", "Checking", "Bundle", "Faster", "Faster, all counted"],
        [row for durable in (True, False) for shape in SHAPES for row in compare(shape, durable, rounds)],
    )


if __name__ == "__main__":
    main()
