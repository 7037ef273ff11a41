"""Writes that outlive their time-out, and reads that a cancel stops. `tests/temporal` runs these on its engine too."""

import asyncio
import threading
import time

import pytest

from acm_runtime import FatalError, RetryableError
from acm_schemas import AcmError
from tests.runtime.kit import chain, codes, plan, retry, statuses, task

PAY = task("pay", timeoutSec=0.1, compensation={"capability": "refund", "input": {"of": "${output.id}"}})


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


def slow_payment(bench, gate, ending, *later, **contract):
    def first(_):
        gate.wait(60)
        if isinstance(ending, Exception):
            raise ending
        return ending

    bench.write("pay", first, *later, **contract)
    bench.write("refund")


def until(condition):
    give_up = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < give_up, "It did not come about."
        time.sleep(0.02)
    return found


def after_late_result(bench, gate, run):
    gate.set()
    until(lambda: bench.resume(run) and bench.ledger(run, "LATE_RESULT"))
    return bench.resume(run)


def refusal(bench, run, **outcome):
    try:
        bench.do("settle", run.run_id, "pay", **outcome)
    except AcmError as error:
        return codes(error)
    return None


def test_a_live_call_is_not_settled_as_undone_and_its_result_ends_the_doubt(bench, gate):
    slow_payment(bench, gate, {"id": "P1"})
    bench.write("mail")
    run = bench.run(chain(PAY, task("mail", input={"id": "${outputs.pay.id}"})))
    assert [refusal(bench, run, **{how: True}) for how in ("retry", "failed")] == [["call-alive"]] * 2
    result = after_late_result(bench, gate, run)
    assert (result.status, codes(result), bench.called) == ("succeeded", [], ["pay", "mail"])
    assert bench.calls[-1][1] == {"id": "P1"}


def test_a_cancelled_run_undoes_a_write_that_returns_late(bench, gate):
    slow_payment(bench, gate, {"id": "P1"})
    run = bench.run(plan(PAY))
    assert bench.do("cancel", run.run_id).status == "waiting"
    result = after_late_result(bench, gate, run)
    assert (result.status, statuses(result), bench.calls[-1][1]) == ("cancelled", {"pay": "compensated"}, {"of": "P1"})


@pytest.mark.parametrize(
    ("error", "status", "calls"),
    [(FatalError("declined"), "failed", 1), (RetryableError("busy"), "succeeded", 2), (OSError("reset"), "unknown", 1)],
)
def test_a_late_error_counts_as_it_would_have_in_time(bench, gate, error, status, calls):
    slow_payment(bench, gate, error, {"id": "P2"})
    result = after_late_result(bench, gate, bench.run(plan(PAY | {"retry": retry(2)})))
    assert (statuses(result), len(bench.calls)) == ({"pay": status}, calls)


@pytest.mark.parametrize(
    ("said", "ending", "calls"),
    [
        ({"retry": True, "force": True}, {"id": "P1"}, 2),
        ({"failed": True, "force": True}, {"id": "P1"}, 1),
        ({"output": {"id": "P2"}}, {"id": "P1"}, 1),
        ({"output": {"id": "P2"}}, FatalError("declined"), 1),
    ],
)
def test_a_settlement_that_proves_wrong_is_plain_even_after_the_end(bench, gate, said, ending, calls):
    slow_payment(bench, gate, ending, {"id": "P2"})
    run = bench.run(plan(PAY))
    bench.do("settle", run.run_id, "pay", by="ann", **said)
    assert bench.resume(run).status == ("failed" if "failed" in said else "succeeded")
    result = after_late_result(bench, gate, run)
    assert ("settlement-contradicted" in codes(result), len(bench.calls)) == (True, calls)
    assert bench.ledger(run, "TASK_SETTLED")[0].get("forced") == said.get("force")
    assert bench.ledger(run, "LATE_RESULT")[0]["message"].startswith("ann settled pay as")


def test_the_thread_of_a_cancelled_async_write_keeps_it_alive(bench, gate):
    async def pay(_):
        await asyncio.to_thread(gate.wait, 60)

    bench.write("pay", pay)
    run = bench.run(plan(task("pay", timeoutSec=0.2)))
    assert refusal(bench, run, failed=True) == ["call-alive"]
    gate.set()
    until(lambda: refusal(bench, run, failed=True) is None)
    assert bench.resume(run).status == "failed"


def test_an_async_write_that_blocks_past_its_limit_is_reported(bench):
    async def pay(_):
        time.sleep(0.3)

    bench.write("pay", pay)
    result = bench.run(plan(task("pay", timeoutSec=0.1)))
    assert (result.status, codes(result), len(bench.ledger(result, "TASK_OVERRAN"))) == (
        "succeeded",
        ["call-overran"],
        1,
    )


@pytest.mark.parametrize("is_async", [True, False])
def test_a_cancel_stops_a_hung_read(bench, gate, is_async):
    stopped = threading.Event()

    async def poll(_):
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    async def scenario():
        async with bench.runtime() as runtime:
            running = asyncio.create_task(runtime.run(chain(PAY | {"timeoutSec": 60}, task("poll")), key="job"))
            await asyncio.to_thread(until, lambda: "poll" in bench.called)
            await runtime.cancel("job")
            return await running

    bench.write("pay", {"id": "P1"})
    bench.write("refund")
    bench.read("poll", poll if is_async else lambda _: gate.wait(60))
    result = asyncio.run(scenario())
    assert (result.status, statuses(result)) == ("cancelled", {"pay": "compensated", "poll": "cancelled"})
    assert not is_async or stopped.wait(30)
