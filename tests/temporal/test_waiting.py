"""On Temporal, a run goes on by itself after its time, an event, an answer and an edited approval."""

import asyncio

import pytest

from acm_runtime.engines.temporal import limits
from tests.runtime.kit import chain, codes, edge, plan, task
from tests.temporal.kit import until


@pytest.fixture(autouse=True)
def no_sweep(monkeypatch):
    monkeypatch.setattr(limits, "SWEEP_SEC", 600)


def waits_for(bench, reason):
    return until(lambda: [wait for wait in bench.do("get", "job").waiting if wait.reason == reason])[0]


def test_each_kind_of_wait_ends_with_no_resume_and_outlives_its_worker(bench, monkeypatch):
    monkeypatch.setattr("acm_runtime.machine.calls.builtins.LONGEST_SLEEP_IN_PROCESS_MS", 100)
    bench.write("pay", approval={"roles": ["manager"]})
    steps = (
        task("nap", "acm:sleep", input={"seconds": 1}),
        task("question", "acm:ask", input={"question": "To whom?"}),
        task("event", "acm:wait_for", input={"name": "price"}, outputSchema={"type": "integer"}),
        task("pay", input={"to": "${outputs.question}", "amount": "${outputs.event}"}),
    )
    run = bench.run(chain(*steps), key="job", requester="ana")
    waits_for(bench, "question")
    bench.stop_workers()
    bench.do("signal", "job", "price", 7)
    bench.do("answer", "job", "question", "cy")
    bench.start_worker()
    assert waits_for(bench, "approval").input == {"to": "cy", "amount": 7}
    bench.do("approve", "job", "pay", by="bo", role="manager", input={"to": "cy", "amount": 5})
    until(lambda: bench.do("get", "job").status == "succeeded")
    assert (codes(bench.resume(run)), [call[1] for call in bench.calls]) == ([], [{"to": "cy", "amount": 5}])
    assert [entry["reason"] for entry in bench.ledger(run, "WAIT_STARTED")] == ["timer", "question", "event"]


def test_a_timeout_fires_while_another_branch_is_busy(bench):
    async def busy(_):
        while "late" not in bench.called:
            await asyncio.sleep(0.02)

    bench.read("busy", busy)
    bench.write("late")
    waiting = task("wait", "acm:wait_for", input={"name": "never", "timeout": 0.5})
    tasks = task("busy", timeoutSec=60), waiting, task("late")
    assert bench.run(plan(*tasks, edges=[edge("wait", "late", onError="FATAL_ERROR")])).status == "recovered"
