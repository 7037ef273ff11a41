"""A run goes on by itself: after its time, a lost signal, a renewal and an outage, and with no shared folder."""

import asyncio
import socket
import threading
import time
from contextlib import suppress

import pytest

from acm_planner import compile_script
from acm_runtime import replay
from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.engine import TemporalEngine
from tests.runtime.kit import chain, plan, statuses, task
from tests.temporal.kit import until


def status(bench):
    return bench.do("list")[0].status


@pytest.fixture
def no_sweep(monkeypatch):
    monkeypatch.setattr(limits, "SWEEP_SEC", 600)


def test_an_approval_expires_on_a_timer_of_temporal(bench, no_sweep):
    bench.write("pay", approval={"expiresSec": 1.5})
    waiting = bench.run(plan(task("pay")))
    until(lambda: status(bench) == "failed")
    assert (waiting.status, bench.calls, len(bench.ledger(waiting, "APPROVAL_EXPIRED"))) == ("waiting", [], 1)
    assert any(event.HasField("timer_fired_event_attributes") for event in bench.histories(waiting.run_id)[0].events)


def test_with_postgresql_nothing_is_on_disk_and_a_signal_carries_the_run_on(bench, postgres, tmp_path, no_sweep):
    bench.store = postgres
    bench.write("pay", lambda given: given)
    waiting = bench.run(chain(task("a", "pay", approval={"expiresSec": 600}), task("b", "pay", input={"n": 2})))
    bench.do("approve", waiting.run_id, "a")
    until(lambda: status(bench) == "succeeded")
    assert (bench.resume(waiting).tasks["b"].output, list(tmp_path.iterdir())) == ({"n": 2}, [])
    assert replay(bench.do("export", waiting.run_id, tmp_path / "run.zip")).verified
    bench.stop_workers()


SCRIPT = """
amount = wait_for("paid", int) * 2
try:
    wait_for("never", int, timeout=1)
except TimeoutError:
    pay(n=sum([amount, 1]))
"""


def test_a_script_goes_on_after_an_event_and_then_after_its_time(bench, no_sweep):
    bench.write("pay", input_schema={"type": "object", "properties": {"n": {"type": "integer"}}})
    waiting = bench.run(compile_script(SCRIPT, tools=bench.tools))
    bench.do("signal", waiting.run_id, "paid", 20)
    until(lambda: status(bench) not in ("running", "waiting"))
    assert ([wait.reason for wait in waiting.waiting], [call[1] for call in bench.calls]) == (["event"], [{"n": 41}])
    assert bench.resume(waiting).status in ("succeeded", "recovered")


def test_a_decision_whose_sender_died_before_signalling_is_found(bench, monkeypatch):
    monkeypatch.setattr(limits, "SWEEP_SEC", 0.1)
    monkeypatch.setattr(TemporalEngine, "notify", lambda *_: asyncio.sleep(0))
    bench.write("pay", approval=True)
    bench.do("approve", bench.run(plan(task("pay"))).run_id, "pay")
    until(lambda: status(bench) == "succeeded")
    assert bench.called == ["pay"]


def test_a_run_with_an_open_workflow_moves_to_another_queue(bench):
    bench.write("pay", approval={"expiresSec": 600})
    waiting = bench.run(plan(task("pay")))
    bench.stop_workers()
    bench.do("approve", waiting.run_id, "pay")
    bench.place["queue"] += "-new"
    bench.start_worker()
    assert bench.resume(waiting).status == "succeeded"


def test_a_long_call_holds_up_no_renewal(bench, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS_BEFORE_RENEWAL", 40)
    monkeypatch.setattr(limits, "SWEEP_SEC", 0.1)
    others_done = asyncio.Event()

    async def long(_):
        await asyncio.wait_for(others_done.wait(), 60)

    async def last(_):
        others_done.set()

    bench.write("long", long)
    bench.write("last", last)
    bench.write("pay")
    quick = chain(*(task(f"t{n}", "pay") for n in range(12)), task("last"))
    result = bench.run(plan(task("long"), *quick["tasks"], edges=quick["edges"]))
    assert (set(statuses(result).values()), len(bench.calls)) == ({"succeeded"}, 14)
    assert len(bench.histories(result.run_id)) > 2


class Relay:
    """Passes a worker's connections on to the server, and nothing while it is not `up`."""

    def __init__(self, address):
        host, _, port = address.rpartition(":")
        self._server, self._listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address, self.up = f"127.0.0.1:{self._listener.getsockname()[1]}", threading.Event()
        self.up.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = (self._listener.accept()[0], socket.create_connection(self._server))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError), source:
            while (data := source.recv(65536)) and self.up.wait():
                target.sendall(data)

    def close(self):
        self._listener.close()


def test_an_outage_longer_than_the_heartbeats_patience_costs_no_write(bench, monkeypatch):
    monkeypatch.setattr(limits, "HEARTBEAT_SEC", 0.2)
    monkeypatch.setattr(limits, "LOST_AFTER_SEC", 1)
    relay, ended = Relay(bench.place["address"]), []

    async def pay(given):
        await asyncio.sleep(given["sec"])
        ended.append(given["sec"])
        return given

    bench.write("pay", pay)
    bench.start_worker(address=relay.address)
    run_id = bench.start(plan(task("during", "pay", input={"sec": 1}), task("after", "pay", input={"sec": 5})))
    until(lambda: len(bench.calls) == 2)
    relay.up.clear()
    time.sleep(3.5)
    relay.up.set()
    result = bench.do("resume", run_id)
    bench.stop_workers()
    relay.close()
    assert (result.status, ended, len(bench.calls)) == ("succeeded", [1, 5], 2)
    events = bench.histories(run_id)[0].events
    assert any(event.HasField("activity_task_timed_out_event_attributes") for event in events)
