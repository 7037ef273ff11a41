"""What cannot work is said so before any effect, and leaves the run's key unused."""

import asyncio
import socket
import sys
import threading

import pytest

from acm_runtime import RetryableError, Runtime, serve_worker
from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.connection import Target, connect
from acm_schemas import AcmError, UsageError
from tests.runtime.kit import Bench, chain, codes, plan, task
from tests.temporal.kit import TemporalBench, closed_address

PAY = plan(task("pay"))


def refusal(bench, **keywords):
    with pytest.raises(AcmError) as caught:
        bench.run(PAY, **keywords)
    assert (bench.calls, bench.do("list")) == ([], [])
    return caught.value


def test_a_server_that_is_down(tmp_path):
    bench = TemporalBench(tmp_path, closed_address())
    bench.write("pay")
    bench.workers = []
    error = refusal(bench)
    assert (codes(error), bench.place["address"] in str(error)) == (["temporal-unreachable"], True)
    with pytest.raises(AcmError, match="temporal-unreachable"):
        asyncio.run(serve_worker(tools=bench.tools, store=bench.store, **bench.place))


def test_a_queue_with_no_worker(bench, monkeypatch):
    bench.write("pay")
    bench.start_worker().stop()  # The server still lists it.
    with monkeypatch.context() as patch:
        patch.setattr(limits, "WORKER_PATIENCE_SEC", 1)
        error = refusal(bench, key="order-1")
    assert (codes(error), f"--queue {bench.place['queue']}" in str(error)) == (["no-worker"], True)
    bench.start_worker()
    assert bench.run(PAY, key="order-1").reused is False


def test_a_namespace_that_does_not_exist(bench):
    bench.write("pay")
    bench.workers, bench.options["namespace"] = [], "absent"
    assert "absent is not found" in str(refusal(bench))


def test_a_worker_with_another_store(bench, tmp_path):
    bench.write("pay")
    bench.start_worker(store=tmp_path / "elsewhere")
    error = refusal(bench)
    assert (codes(error), "elsewhere" in str(error)) == (["other-store"], True)


@pytest.mark.parametrize(
    ("name", "contract", "code"), [("pay", {"idempotent": True}, "contract-mismatch"), ("other", {}, "missing-tool")]
)
def test_a_worker_with_other_tools(bench, tmp_path, name, contract, code):
    bench.write("pay")
    (theirs := Bench(tmp_path)).write(name, **contract)
    bench.start_worker(tools=theirs.tools)
    assert (codes(refusal(bench)), theirs.calls) == ([code], [])


def test_a_worker_that_lacks_the_policy_function(bench):
    bench.write("pay")
    bench.start_worker()
    bench.options["policy"] = lambda _: True
    assert codes(refusal(bench)) == ["missing-policy"]


def test_a_worker_with_a_policy_serves_only_runs_under_it(bench):
    bench.write("pay")
    bench.start_worker(policy={"default": "allow", "rules": []})
    assert codes(refusal(bench)) == ["other-policy"]
    bench.options["policy"] = {"default": "allow", "rules": []}
    assert bench.run(PAY).status == "succeeded"


def test_an_unfit_worker_that_joins_in_mid_run_calls_nothing(bench, tmp_path):
    go = threading.Event()
    bench.read("gate", lambda _: go.wait(60))
    bench.write("pay")
    bench.start_worker()
    run_id = bench.start(chain(task("gate"), task("pay", forEach="${[1, 2, 3, 4, 5, 6]}")))
    (theirs := Bench(tmp_path)).write("pay", idempotent=True)
    bench.start_worker(tools=theirs.tools, concurrency=1)
    go.set()
    for _ in range(20):  # The unfit worker may be the one that answers the caller.
        try:
            result = bench.do("resume", run_id)
            break
        except AcmError as error:
            assert "contract-mismatch" in codes(error)
    assert (result.status, result.tasks["pay"].attempts, theirs.calls) == ("succeeded", 6, [])


def test_a_refusal_in_mid_run_reaches_the_caller_and_the_run_can_be_resumed(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OFFERS", 2)
    bench.write("pay", RetryableError("busy"), {})
    (theirs := Bench(tmp_path)).write("pay", idempotent=True)

    def replace_the_worker(event):
        if event.type == "RETRY_SCHEDULED":
            bench.stop_workers()
            bench.start_worker(tools=theirs.tools)

    with pytest.raises(AcmError) as caught:
        bench.run(plan(task("pay", retry={"attempts": 2, "baseMs": 2000})), key="k", on_event=replace_the_worker)
    assert (codes(caught.value), theirs.calls) == (["contract-mismatch", "run-not-ended"], [])
    bench.stop_workers()
    bench.start_worker()
    assert (bench.do("resume", "k").status, bench.called) == ("succeeded", ["pay", "pay"])


def test_tls_and_the_address_come_from_the_environment(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        heard = []

        def listen():
            with server.accept()[0] as connection:
                heard.append(connection.recv(2))

        (listener := threading.Thread(target=listen, daemon=True)).start()
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("TEMPORAL_API_KEY", "made-up-key")
        target = Target.of(None, None, None)
        assert target.address.endswith(f":{server.getsockname()[1]}")
        with pytest.raises(AcmError, match="temporal-unreachable") as caught:
            asyncio.run(connect(target))
        listener.join(10)
    assert (heard, "made-up-key" in str(caught.value)) == ([b"\x16\x03"], False)  # How a TLS handshake begins.


def test_wrong_options(tmp_path, monkeypatch):
    place = {"address": closed_address(), "store": tmp_path}
    with pytest.raises(UsageError, match="cannot be kept in memory"):
        Runtime(engine="temporal", store=None)
    with pytest.raises(UsageError, match="Did you mean 'temporal'"):
        Runtime(engine="temporl")
    with pytest.raises(UsageError, match="needs tools"):
        asyncio.run(serve_worker(tools=[], **place))
    with pytest.raises(UsageError, match="whole number"):
        asyncio.run(serve_worker(tools=[], concurrency=0, **place))
    monkeypatch.setitem(sys.modules, "temporalio", None)
    with pytest.raises(UsageError, match=r"\.\[temporal\]"):
        Runtime(engine="temporal", **place)
    with pytest.raises(UsageError, match=r"\.\[temporal\]"):
        asyncio.run(serve_worker(tools=[], **place))
