"""What durability costs: many short runs beside LangGraph, and one long chain beside a bare loop of commits.

A short run is five no-op writes in a row, with a key and a bundle. LangGraph's graph is compiled once, and uses
`SqliteSaver` with `durability="sync"`. The bare loop makes one commit a task, of two hash-chained entries.
"""

import argparse
import asyncio
import hashlib
import json
import sqlite3
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from acm_runtime import Runtime, run
from benchmarks.shared import print_table
from benchmarks.workloads import async_step, chain, step

RUNS, STEPS, LONG = 100, 5, 1000
TOOLS = {"def": step, "async def": async_step}


class Count(TypedDict):
    n: int


def their_runs(folder):
    graph = StateGraph(Count)
    for n in range(STEPS):
        graph.add_node(f"t{n}", lambda state: {"n": state["n"] + 1}).add_edge(f"t{n - 1}" if n else START, f"t{n}")
    with SqliteSaver.from_conn_string(str(folder / "theirs.sqlite")) as saver:
        compiled = graph.compile(checkpointer=saver)
        for number in range(RUNS):
            config = {"configurable": {"thread_id": str(number)}}
            assert compiled.invoke({"n": 0}, config, durability="sync")["n"] == STEPS


def our_runs(tool, bundles, folder, *, shared=False):
    """On a `shared` event loop, as in a web server, blocking work goes to threads."""

    async def serve():
        plan, _other = chain(STEPS), asyncio.create_task(asyncio.sleep(3600)) if shared else None
        async with Runtime(tools=[tool], store=folder, bundles=bundles) as runtime:
            for number in range(RUNS):
                assert (await runtime.run(plan, key=str(number))).status == "succeeded"

    asyncio.run(serve())


def bare_loop(folder):
    with closing(sqlite3.connect(folder / "bare.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE ledger (entry TEXT)")
        head = "0" * 64
        for n in range(LONG):
            for kind in ("TASK_END", "TASK_START"):
                entry = {"type": kind, "task": f"t{n}", "value": {"n": n}, "at": time.time(), "prevHash": head}
                head = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
                db.execute("INSERT INTO ledger VALUES (?)", (json.dumps({**entry, "hash": head}),))
            db.commit()


def our_chain(tool, folder):
    assert run(chain(LONG), tools=[tool], store=folder).status == "succeeded"


def measure(contenders, rounds):
    """Each one's best time in seconds, and the bytes of disk that it took, in whole blocks. They take turns."""
    best, used = dict.fromkeys(contenders, float("inf")), {}
    for _ in range(rounds):
        for name, work in contenders.items():
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                work(Path(folder))
                best[name] = min(best[name], time.perf_counter() - started)
                used[name] = sum(path.stat().st_blocks * 512 for path in Path(folder).rglob("*"))
    return best, used


def short_runs(rounds):
    ours = {
        f"{bundles}, {kind}": partial(our_runs, tool, bundles)
        for bundles in ("zip", "folder")
        for kind, tool in TOOLS.items()
    }
    ours |= {f"zip, {kind}, shared loop": partial(our_runs, tool, "zip", shared=True) for kind, tool in TOOLS.items()}
    best, used = measure({"LangGraph": their_runs, **ours}, rounds)
    rows = ([name, best[name] / RUNS * 1e3, best["LangGraph"] / best[name], used[name] / RUNS / 1e3] for name in best)
    print_table(["Five-task runs", "ms a run", "Times as fast", "KB a run"], rows)


def long_chain(rounds):
    ours = {kind: partial(our_chain, tool) for kind, tool in TOOLS.items()}
    best, _ = measure({"Bare loop": bare_loop, **ours}, rounds)
    rows = ([name, taken / LONG * 1e6, taken / best["Bare loop"]] for name, taken in best.items())
    print_table(["A chain of 1,000", "µs a task", "Times as long"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    short_runs(rounds)
    long_chain(rounds)


if __name__ == "__main__":
    main()
