import asyncio
import time

from acm_runtime import decisions
from acm_runtime.engines import driver
from acm_runtime.stores import open_store
from acm_runtime.stores.signals import SIGNAL_STALE_SEC
from tests.runtime.kit import chain, task


def test_a_cancel_that_comes_during_one_call_stops_the_next(bench, monkeypatch):
    def cancel_meanwhile(_):
        (run,) = asyncio.run(bench.runtime().list())
        open_store(bench.store).send(run.run_id, decisions.cancellation("manager"))
        time.sleep(2 * SIGNAL_STALE_SEC)

    monkeypatch.setattr(driver, "SIGNAL_POLL_SEC", 60)
    bench.read("look", cancel_meanwhile)
    bench.write("pay")
    assert (bench.run(chain(task("look"), task("pay"))).status, bench.called) == ("cancelled", ["look"])
