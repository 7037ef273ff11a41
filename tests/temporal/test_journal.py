"""The shared journal cannot fork, whatever steps and calls are repeated or raced. These need no server."""

import asyncio
import json
import random
from dataclasses import asdict

import pytest

from acm_runtime.admission import Request, admit
from acm_runtime.engines.base import RunEntry
from acm_runtime.engines.temporal.calling import make_call
from acm_runtime.engines.temporal.index import SharedStore, TemporalEntry
from acm_runtime.engines.temporal.messages import Step
from acm_runtime.engines.temporal.stepping import OpenRun
from acm_runtime.history import History
from acm_runtime.invoker import Invoker
from acm_runtime.tools import Toolbox
from acm_schemas import UsageError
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
        history, store = History(admitted.data), SharedStore(self.bench.store)
        entry = RunEntry(run_id=history.run_id, key="k", fingerprint="", plan_id="plan-a", intent="", started=0)
        store.prepare()
        store.register(TemporalEntry(**asdict(entry), address="", namespace="", queue=""), history, "", False)
        self.run_id, self.folder = history.run_id, store.run(history.run_id)

    def open(self):
        return OpenRun(self.folder, self.toolbox, lambda _: None)

    def step(self, over=(), run=None):
        return (run or self.open()).step(Step(self.run_id, list(over), [], 10))

    async def call(self, ticket):
        run, invoker = self.open(), Invoker(self.toolbox)
        await make_call(self.folder, run.history.data, run.calls[ticket], invoker, "worker")
        invoker.close()


@pytest.fixture
def stored(tmp_path):
    tasks = [task(f"t{n}", "pay", input={"n": n}) for n in range(8)]
    return Stored(tmp_path, plan(*tasks, edges=[edge(f"t{n}", f"t{n + 4}") for n in range(4)]))


@pytest.mark.parametrize("seed", range(5))
def test_raced_and_repeated_steps_and_calls_give_one_journal(stored, seed):
    chance = random.Random(seed)

    async def drive():
        over, stepped = [], await stored.step()
        while stepped.status == "running":
            tickets = [order.ticket for order in stepped.orders]
            some = chance.sample(tickets, chance.randint(1, len(tickets)))
            await asyncio.gather(*map(stored.call, some * 2))
            over += some
            await asyncio.gather(*(stored.step(chance.sample(over, chance.randint(0, len(over)))) for _ in range(3)))
            stepped = await stored.step(over)
        return stepped.status

    assert asyncio.run(drive()) == "succeeded"
    assert sorted(given["n"] for _, given, _ in stored.bench.calls) == list(range(8))
    assert len(stored.bench.ledger(stored, "TASK_END")) == 8


def test_the_loser_of_a_race_for_a_page_writes_nothing(stored, monkeypatch):
    late = stored.open()
    first = asyncio.run(stored.step())
    monkeypatch.setattr(late, "catch_up", lambda: None)  # It looked just before the other wrote.
    assert asyncio.run(stored.step(run=late)) is None
    assert (asyncio.run(stored.step()), stored.folder.page_count()) == (first, 2)


def test_only_a_claimed_call_is_a_crash(stored):
    first, second, _ = (order.ticket for order in asyncio.run(stored.step()).orders)
    stored.folder.claim(first, "7@host")
    again = [order.ticket for order in asyncio.run(stored.step([first, second])).orders]
    assert (first in again, second in again) == (False, True)
    assert [(wait.task, wait.reason) for wait in stored.bench.do("get", stored.run_id).waiting] == [("t0", "unknown")]


def test_an_answer_outlasts_a_short_outage_of_the_store(stored):
    ticket, answers = asyncio.run(stored.step()).orders[0].ticket, stored.folder.path / "answers"
    answers.rmdir()

    async def recover():
        asyncio.get_running_loop().call_later(0.3, answers.mkdir)
        await stored.call(ticket)
        await stored.step([ticket])

    asyncio.run(recover())
    assert stored.bench.do("get", "k").tasks["t0"].status == "succeeded"


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("pages/0.json", None, "bad-store"),
        ("pages/1.json", "{", "bad-store"),
        ("pages/1.json", "{}", "bad-store"),
        ("pages/1.json", "[1]", "bad-store"),
        ("spec.json", None, "bad-store"),
        ("spec.json", "{}", "bad-store"),
        ("entry.json", "{}", "bad-store"),
        ("../../format.json", "[1]", "bad-store"),
        ("../../format.json", json.dumps({"formatVersion": 2}), "newer-format"),
    ],
)
def test_a_damaged_store_is_named(stored, name, text, code):
    asyncio.run(stored.step())
    path = stored.folder.path / name
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(UsageError, match=code):
        stored.bench.do("get", stored.run_id)


def test_an_id_cannot_lead_out_of_the_store(stored):
    with pytest.raises(UsageError, match="unknown-run"):
        stored.bench.do("get", f"../runs/{stored.run_id}")
