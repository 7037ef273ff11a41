"""Short durable runs on PostgreSQL, beside LangGraph's PostgreSQL saver and DBOS: one at a time, and 50 at once.

url=$(.ci/postgres.sh start); python -m benchmarks.postgres "$url"; .ci/postgres.sh stop "$url"

A run is a chain of five no-op steps, each committed before the next begins. Ours are writes with typed inputs and
outputs, and each run's plan is checked. The others are set up outside the timing, and each counts with the faster of
its blocking and its async interface. Every contender has a database of its own and a pool of eight connections.
"""

import argparse
import asyncio
import operator
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, TypedDict

import psycopg
from dbos import DBOS
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from acm_runtime import Runtime, keygen, replay
from benchmarks.shared import print_table
from benchmarks.workloads import async_step, chain, new_database

STEPS = 5
AT_ONCE = (1, 50)
POOL = {"min_size": 8, "max_size": 8, "kwargs": {"autocommit": True, "row_factory": psycopg.rows.dict_row}}
OURS = "acm-planner"


class Count(TypedDict):
    n: Annotated[int, operator.add]


async def ours(url, stack):
    folder, plan = Path(stack.enter_context(tempfile.TemporaryDirectory())), chain(STEPS)

    async def contender(**options):
        runtime = await stack.enter_async_context(Runtime(tools=[async_step], store=url, **options))

        async def once():
            result = await runtime.run(plan, key=uuid.uuid4().hex)
            assert result.status == "succeeded"
            return result

        assert replay(await runtime.export((await once()).run_id, folder / f"{len(options)}.zip")).verified
        return once

    signed = await contender(sign=keygen(folder / "audit")[0])
    return {OURS: [await contender()], f"{OURS}, with a signed bundle a run": [signed]}


async def langgraph(url, stack):
    async def async_node(_):
        return {"n": 1}

    def compiled(node, saver):
        graph = StateGraph(Count)
        for n in range(STEPS):
            graph.add_node(f"t{n}", node).add_edge(f"t{n - 1}" if n else START, f"t{n}")
        return graph.compile(checkpointer=saver)

    def options():
        return {"config": {"configurable": {"thread_id": uuid.uuid4().hex}}, "durability": "sync"}

    saver = PostgresSaver(stack.enter_context(ConnectionPool(url, open=False, **POOL)))
    saver.setup()
    async_saver = AsyncPostgresSaver(await stack.enter_async_context(AsyncConnectionPool(url, open=False, **POOL)))
    blocking, awaited = compiled(lambda _: {"n": 1}, saver), compiled(async_node, async_saver)

    def once():
        assert blocking.invoke({"n": 0}, **options())["n"] == STEPS

    async def once_async():
        assert (await awaited.ainvoke({"n": 0}, **options()))["n"] == STEPS

    return {"LangGraph": [once, once_async]}


async def dbos(url, stack):
    DBOS(config={"name": "benchmark", "system_database_url": url, "log_level": "ERROR", "sys_db_pool_size": 8})

    @DBOS.step()
    def step(n):
        return {"n": n}

    @DBOS.step()
    async def step_async(n):
        return {"n": n}

    @DBOS.workflow()
    def once():
        assert [step(n)["n"] for n in range(STEPS)] == list(range(STEPS))

    @DBOS.workflow()
    async def once_async():
        assert [(await step_async(n))["n"] for n in range(STEPS)] == list(range(STEPS))

    async def start_async():
        await once_async()

    await asyncio.to_thread(DBOS.launch)
    stack.push_async_callback(asyncio.to_thread, DBOS.destroy)
    return {"DBOS": [lambda: once(), start_async]}


async def runs_a_second(once, runs, at_once):
    async def lane():
        for _ in range(runs // at_once):
            await once()

    def threads():
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda _: once(), range(runs)))

    started, cpu = time.perf_counter(), time.process_time()
    if asyncio.iscoroutinefunction(once):
        await asyncio.gather(*(lane() for _ in range(at_once)))
    else:
        await asyncio.to_thread(threads)
    return runs / (time.perf_counter() - started), (time.process_time() - cpu) / runs * 1000


async def measure(url, runs, rounds):
    """Each contender's best rate, with its CPU time a run. They take turns, so that load hits all alike."""
    async with AsyncExitStack() as stack:
        contenders = {}
        for set_up in (ours, langgraph, dbos):
            contenders |= await set_up(stack.enter_context(new_database(url)), stack)
        best = {name: dict.fromkeys(AT_ONCE, (0.0, 0.0)) for name in contenders}
        for _ in range(rounds):
            for at_once in AT_ONCE:
                for name, ways in contenders.items():
                    rates = [await runs_a_second(once, runs, at_once) for once in ways]
                    best[name][at_once] = max(best[name][at_once], *rates)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a PostgreSQL server on which its user may create databases")
    parser.add_argument("--runs", type=int, default=200, choices=range(50, 100_001, 50), metavar="50N")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    best = asyncio.run(measure(options.url, options.runs, options.rounds))
    print_table(
        ["Contender", "At once", "Runs a second", "Ours over it", "The client's CPU, ms a run"],
        [
            (name, n, best[name][n][0], best[OURS][n][0] / best[name][n][0], best[name][n][1])
            for n in AT_ONCE
            for name in best
        ],
    )
    if any(best[OURS][n] <= best[other][n] for other in ("LangGraph", "DBOS") for n in AT_ONCE):
        raise SystemExit("We should be ahead of both, one at a time and 50 at once.")


if __name__ == "__main__":
    main()
