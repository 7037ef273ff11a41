"""On Temporal, items wait alone, limits and totals hold, and a run is retried."""

from tests.batches.kit import Billing
from tests.batches.test_items import items_of
from tests.batches.test_limits import HOURLY, Meter, shortest_span
from tests.batches.test_totals import paid, refunds
from tests.runtime.kit import plan
from tests.temporal.kit import until


def billing_on(bench):
    billing = Billing(bench.store.parent)
    bench.tools = billing.tools
    return billing


def test_a_batch_is_settled_and_retried_on_its_own_engine(bench):
    billing = billing_on(bench)
    billing.broken, billing.lost = {("send", "b")}, {("send", "a")}
    first = bench.run(items_of("call"))
    assert billing.done == [("send", "c")]
    bench.do("settle", first.run_id, "t1[0]", failed=True)
    assert bench.resume(first).status == "recovered"
    billing.mend()
    billing.tools = []
    assert billing.retry(first).status == "succeeded"
    assert billing.done == [("send", "a"), ("send", "b")]
    assert [run.engine for run in bench.do("list")] == ["temporal"] * 2


def test_totals(bench):
    billing = billing_on(bench)
    plans = refunds(billing, [180, 180, 20, 1])
    bench.options = billing.options
    assert (bench.run(plans).status, paid(billing)) == ("recovered", ["0", "2"])


def test_limits(bench):
    meter = Meter(0.02, concurrency=2, rate={"calls": 3, "perSec": 0.5})
    bench.tools = [meter.tool]
    assert bench.run(plan(meter.each(8))).status == "succeeded"
    assert (meter.most <= 2, shortest_span(meter.starts, 3) >= 0.45) == (True, True)


def test_a_write_that_waits_for_its_turn_outlives_its_worker_and_is_cancelled(bench):
    slow, quick = Meter(rate=HOURLY), Meter()
    bench.tools, bench.options = [slow.tool, quick.tool], {"concurrency": 1}
    waiting = bench.run(plan(slow.each(2, approval=True), quick.each(2, "t2", approval=True)))
    for task_id in ("t1", "t2"):
        bench.do("approve", waiting.run_id, task_id)
    until(lambda: len(quick.starts) == 2 and slow.starts)
    bench.stop_workers()
    bench.start_worker()
    items = bench.do("cancel", waiting.run_id).tasks["t1"].items
    assert [item.status for item in items] == ["succeeded", "cancelled"]
