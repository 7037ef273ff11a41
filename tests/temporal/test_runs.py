"""Runs on a real server: who has to be there, what Temporal is told, and how much of it."""

import asyncio
import importlib
import threading
from datetime import timedelta

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollActivityTaskQueueRequest
from temporalio.worker import Replayer

from acm_runtime import FatalError, keygen, replay
from acm_runtime.engines.temporal import limits
from acm_runtime.engines.temporal.workflows import RunWorkflow
from acm_runtime.stores import open_store
from acm_schemas import AcmError
from tests.runtime.kit import Bench, chain, codes, edge, plan, plan_set, statuses, task
from tests.temporal.kit import closed_address, holds, until

CARD = "4000-1234-5678-9010"


@pytest.fixture
def go(bench):
    """The write `slow` returns once this is set."""
    event = threading.Event()
    bench.write("slow", lambda _: event.wait(60))
    yield event
    event.set()


def stored_values(bench, result):
    return [entry for commit in open_store(bench.store).commits(result.run_id) for entry in commit.public.values()]


def scheduled(history):
    name = "activity_task_scheduled_event_attributes"
    return [getattr(event, name) for event in history.events if event.HasField(name)]


def test_a_run_goes_on_by_itself_after_a_decision_and_resume_writes_its_bundle(bench, go):
    bench.write("pay")
    waiting = bench.run(chain(task("pay", approval=True), task("slow")))
    bench.do("approve", waiting.run_id, "pay")
    until(lambda: bench.called == ["pay", "slow"])
    go.set()
    until(lambda: bench.do("list")[0].status == "succeeded")
    bench.stop_workers()
    bench.options["address"] = closed_address()
    result = bench.resume(waiting)
    assert (result.status, bench.called) == ("succeeded", ["pay", "slow"])
    assert '"status": "succeeded"' in (result.bundle / "manifest.json").read_text()


def test_callers_with_one_key_share_one_run(bench):
    bench.write("pay")

    async def race():
        return await asyncio.gather(*(bench.runtime().run(plan(task("pay"))) for _ in range(4)))

    results = asyncio.run(race())
    assert (len({r.run_id for r in results}), sum(r.reused for r in results), bench.called) == (1, 3, ["pay"])
    assert replay(results[0].bundle).verified
    again = bench.run(plan(task("pay")), again=True)
    assert [(run.run_id, run.key is None) for run in bench.do("list")] == [
        (results[0].run_id, True),
        (again.run_id, False),
    ]


def test_a_key_is_unique_across_the_engines_of_a_store(bench, tmp_path):
    bench.write("pay")
    local = Bench(tmp_path / "temporal")
    local.tools = bench.tools
    first = bench.run(plan(task("pay")))
    assert (local.run(plan(task("pay"))).run_id, bench.called) == (first.run_id, ["pay"])
    waiting = local.run(plan(task("pay", approval=True)))
    with pytest.raises(AcmError, match="other-engine"):
        bench.resume(waiting)
    assert [run.engine for run in local.do("list")] == ["temporal", "local"]


def test_a_caller_needs_no_tools_and_hears_the_whole_ledger(bench, tmp_path):
    bench.read("look", {"n": 1}, output_schema={"type": "object"})
    bench.start_worker()
    events, (private, public) = [], keygen(tmp_path / "audit")
    bench.options = {"tools": [], "on_event": events.append, "sign": private}
    result = bench.run(plan(task("look")), bundle=tmp_path / "run.zip")
    assert events == bench.do("record", result.run_id).ledger
    assert replay(tmp_path / "run.zip", public_key=public).signed
    with pytest.raises(AcmError, match="Did you mean 'look'"):
        bench.run(plan(task("lok")))


def test_large_values_go_by_reference(bench):
    bench.read("big", {"text": "x" * 3_000_000})
    bench.read("echo", lambda given: given)
    tasks = [task(f"t{n}", "echo", input={"text": f"{n:03}" + "y" * 100_000}) for n in range(100)]
    copy = task("copy", "echo", input={"text": "${outputs.big.text}"})
    result = bench.run(plan(task("big"), copy, *tasks, edges=[edge("big", "copy")]))
    assert (result.status, result.tasks["copy"].output) == ("succeeded", {"text": "x" * 3_000_000})
    assert sum(event.ByteSize() for event in bench.histories(result.run_id)[0].events) < 300_000
    assert 3_000_000 < sum(len(entry) for entry in stored_values(bench, result) if "xxx" in entry) < 3_001_000


def test_dispatch_is_bounded_and_long_histories_continue_as_new(bench, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PENDING", 5)
    monkeypatch.setattr(limits, "MOST_ORDERS", 2)
    monkeypatch.setattr(limits, "EVENTS_BEFORE_RENEWAL", 60)
    bench.write("pay", lambda given: given)
    result = bench.run(plan(*(task(f"t{n}", "pay", input={"n": n}) for n in range(40))))
    assert (result.status, sorted(given["n"] for _, given, _ in bench.calls)) == ("succeeded", list(range(40)))
    histories = bench.histories(result.run_id)
    assert len(histories) > 2
    for history in histories:
        pending = 0
        for event in history.events:
            pending += event.HasField("activity_task_scheduled_event_attributes")
            pending -= event.HasField("activity_task_completed_event_attributes")
            assert pending <= 5
        asyncio.run(Replayer(workflows=[RunWorkflow]).replay_workflow(history))
    assert [call.retry_policy.maximum_attempts for history in histories for call in scheduled(history)] == [1] * 40


def test_sensitive_values_stay_in_the_store_until_purged(bench):
    bench.read("find", {"card": CARD}, output_schema={"properties": {"card": {"x-sensitive": True}}})
    takes = {"properties": {"card": {}, "pin": {"x-sensitive": True}}}
    bench.write("pay", FatalError(f"{CARD} was declined"), input_schema=takes)
    given = {"card": "${outputs.find.card}", "pin": "pin-1234-5678"}
    result = bench.run(chain(task("find"), task("pay", input=given, idemKey="pay-${outputs.find.card}")))
    _, arguments, context = bench.calls[1]
    assert (arguments, context.idempotency_key) == ({**given, "card": CARD}, f"pay-{CARD}")
    assert not any(b"1234-5678" in event.SerializeToString() for event in bench.histories(result.run_id)[0].events)
    assert holds(bench.store, CARD)
    assert bench.do("purge", older_than=timedelta()) == [result.run_id]
    assert not holds(bench.store, "1234-5678")
    assert bench.do("get", result.run_id).tasks == result.tasks


def test_a_call_that_was_delivered_but_never_begun_is_not_unknown(bench, go, monkeypatch):
    monkeypatch.setattr(limits, "HEARTBEAT_SEC", 0.2)
    monkeypatch.setattr(limits, "LOST_AFTER_SEC", 3)
    bench.start_worker(concurrency=1)
    run_id = bench.start(plan(task("a", "slow"), task("b", "slow")))
    until(lambda: bench.calls)
    poll = PollActivityTaskQueueRequest(namespace="default", task_queue=TaskQueue(name=bench.place["queue"]))
    assert bench.with_client(lambda client: client.workflow_service.poll_activity_task_queue(poll)).task_token
    go.set()
    result = bench.do("resume", run_id)
    assert (result.status, [outcome.attempts for outcome in result.tasks.values()]) == ("succeeded", [1, 1])
    assert (len(bench.calls), len(scheduled(bench.histories(run_id)[0]))) == (2, 3)


def test_a_cancel_stops_the_calls_that_are_still_queued(bench, go):
    bench.start_worker(concurrency=1)
    run_id = bench.start(plan(*(task(name, "slow") for name in "abc")))
    until(lambda: bench.calls)
    result = bench.do("cancel", run_id, on_event=lambda event: event.type == "RUN_CANCELLED" and go.set())
    assert (result.status, len(bench.calls), result.waiting) == ("cancelled", 1, [])


def test_a_write_that_queues_past_the_deadline_is_not_made(bench, go):
    bench.write("pay")
    bench.start_worker(concurrency=1)
    bench.start(plan(task("slow")))
    until(lambda: bench.calls)
    result = bench.run(
        plan_set(plan(task("pay")), constraints={"maxTimeSeconds": 0.2}),
        on_event=lambda event: event.type == "TASK_START" and threading.Timer(0.3, go.set).start(),
    )
    assert (result.status, statuses(result), bench.called) == ("failed", {"pay": "failed"}, ["slow"])
    assert "deadline passed" in result.tasks["pay"].reason


def test_a_worker_with_every_extra_loaded_starts_in_the_default_sandbox(bench, monkeypatch):
    importlib.import_module("mcp")
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # The public setter works once in a process.
    bench.write("pay")
    assert bench.run(plan(task("pay"))).status == "succeeded"
    assert {"acm.task", "acm.run"} <= {span.name for span in exporter.get_finished_spans()}


def test_a_terminated_workflow_is_resumed_without_repeating_its_write(bench, go):
    bench.write("pay")
    run_id = bench.start(chain(task("slow"), task("pay")))
    until(lambda: bench.calls)
    bench.with_client(lambda client: client.get_workflow_handle(f"acm-{run_id}").terminate())
    go.set()
    assert (bench.do("resume", run_id).status, bench.called) == ("succeeded", ["slow", "pay"])


def test_a_caller_is_told_when_the_last_worker_leaves(bench, monkeypatch):
    bench.read("look", OSError("reset"))
    run_id = bench.start(plan(task("look", retry={"attempts": 2, "backoff": "fixed", "baseMs": 600_000})))
    until(lambda: bench.do("get", run_id).tasks["look"].attempts and bench.calls)

    async def follow(patch):
        patch.setattr(limits, "SILENCE_SEC", 0.5)
        following = asyncio.create_task(bench.runtime().resume(run_id))
        await asyncio.sleep(1)
        await asyncio.to_thread(bench.stop_workers)
        patch.setattr(limits, "WORKER_PATIENCE_SEC", 1)
        await following

    with monkeypatch.context() as patch:
        with pytest.raises(AcmError, match="no-worker"):
            asyncio.run(follow(patch))
        assert codes(bench.do("cancel", run_id)) == ["decision-recorded"]
    bench.start_worker()
    assert bench.do("resume", run_id).status == "cancelled"
