"""A run's history cannot fork, whatever advances and calls are repeated or raced. These need no server."""

import asyncio
import random
import sqlite3
import threading
from contextlib import suppress

import pytest

from acm_runtime.api.admission import Request, admit
from acm_runtime.engines.invoker import Invoker
from acm_runtime.engines.temporal.advancing import OpenRun
from acm_runtime.engines.temporal.calling import make_call
from acm_runtime.engines.temporal.messages import AdvanceRequest
from acm_runtime.journal.history import History
from acm_runtime.stores import NewRun, RunEntry, StaleCommit, open_store, sqlite
from acm_runtime.tools import Toolbox
from acm_schemas.reading import as_plan_set
from tests.runtime.kit import Bench, edge, plan, task


class Stored:
    """A run that is registered, with its workers played by the test."""

    def __init__(self, folder, plans):
        self.bench = Bench(folder)
        self.bench.write("pay", lambda given: given)
        self.toolbox = Toolbox({"pay": self.bench.tools[0]}, lambda value: value)
        request = Request(plans=as_plan_set(plans), context=None, params={}, engine="temporal", concurrency=3)
        admitted = admit(request, {"pay": self.bench.tools[0].contract})
        self.run_id, self.store = admitted.data.program.spec.run_id, open_store(self.bench.store, shared=True)
        entry = RunEntry(run_id=self.run_id, key="k", fingerprint="", plan_id="plan-a", intent="", started=0)
        self.store.create(entry, NewRun(History(admitted.data), ""))

    def open(self):
        return OpenRun(self.store, self.run_id, self.toolbox, lambda _: None)

    def advance(self, run=None):
        return (run or self.open()).advance(AdvanceRequest(self.run_id, [], [], 10))

    async def race(self):
        with suppress(StaleCommit):
            await self.advance()

    async def call(self, ticket):
        run, invoker = self.open(), Invoker(self.toolbox)
        if ticket in run.calls:
            await make_call(self.store, run.history.data, run.calls[ticket], invoker, run.permits)
        invoker.close()


@pytest.fixture
def stored(tmp_path):
    tasks = [task(f"t{n}", "pay", input={"n": n}) for n in range(8)]
    return Stored(tmp_path, plan(*tasks, edges=[edge(f"t{n}", f"t{n + 4}") for n in range(4)]))


@pytest.mark.parametrize("seed", range(3))
def test_raced_and_repeated_advances_and_calls_give_one_history(stored, seed):
    chance = random.Random(seed)

    async def drive():
        advanced = await stored.advance()
        while advanced.status == "running":
            tickets = [order.ticket for order in advanced.orders]
            work = [*map(stored.call, chance.sample(tickets, chance.randint(1, len(tickets))) * 2)]
            work += [stored.race() for _ in range(3)]
            await asyncio.gather(*chance.sample(work, len(work)))
            advanced = await stored.advance()
        return advanced.status

    assert asyncio.run(drive()) == "succeeded"
    assert sorted(given["n"] for _, given, _ in stored.bench.calls) == list(range(8))
    assert len(stored.bench.ledger(stored, "TASK_END")) == 8


def test_the_loser_of_a_race_for_a_commit_writes_nothing(stored, monkeypatch):
    late = stored.open()
    first = asyncio.run(stored.advance())
    monkeypatch.setattr(late, "catch_up", lambda: None)  # It looked just before the other wrote.
    monkeypatch.setattr("acm_runtime.engines.temporal.advancing.now_ms", lambda: 1)
    with pytest.raises(StaleCommit):
        asyncio.run(stored.advance(late))
    assert (asyncio.run(stored.advance()), len(stored.store.commits(stored.run_id))) == (first, 2)


def test_a_call_is_a_crash_only_if_it_was_begun_and_its_worker_is_gone(stored):
    first, second, third = (order.ticket for order in asyncio.run(stored.advance()).orders)
    gone = open_store(stored.bench.store)
    assert gone.begin_call(stored.run_id, first, "t0") and stored.store.begin_call(stored.run_id, second, "t1")
    gone.close(abandon_calls=True)
    advanced = asyncio.run(stored.advance())
    again = [order.ticket for order in advanced.orders]
    assert (first in again, second in again, third in again, advanced.again_in_ms) == (False, False, True, 5000)
    assert [(wait.task, wait.reason) for wait in stored.bench.do("get", stored.run_id).waiting] == [("t0", "unknown")]


def test_an_answer_outlasts_an_outage_of_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SEC", 0.05)
    stored = Stored(tmp_path, plan(task("t0", "pay")))
    lock = sqlite3.connect(stored.bench.store / "store.sqlite3", isolation_level=None, check_same_thread=False)
    stored.bench.write("pay", lambda _: lock.execute("BEGIN EXCLUSIVE") and threading.Timer(0.4, lock.close).start())
    stored.toolbox.tools["pay"] = stored.bench.tools[-1]
    asyncio.run(stored.call(asyncio.run(stored.advance()).orders[0].ticket))
    assert asyncio.run(stored.advance()).status == "succeeded"
