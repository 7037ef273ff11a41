import asyncio
import json
import threading
from decimal import Decimal

import pytest

from acm_runtime import FatalError, RetryableError, run
from acm_runtime.calls import Tool
from acm_runtime.machine.calls.retries import backoff_ms
from acm_schemas.documents import Capability, Retry
from tests.runtime.kit import chain, codes, edge, plan, plan_set, retry, statuses, task

READ, WRITE, IDEMPOTENT = {"side_effects": False}, {}, {"idempotent": True}


def undo(name):
    return {"capability": name}


@pytest.mark.parametrize(
    ("contract", "script", "status", "error", "attempts"),
    [
        (WRITE, [RetryableError("busy"), {}], "succeeded", None, 2),
        (WRITE, [RetryableError("busy")], "failed", "RETRYABLE_ERROR", 3),
        (READ, [OSError("reset")], "failed", "RETRYABLE_ERROR", 3),
        (READ, [FatalError("no")], "failed", "FATAL_ERROR", 1),
        (WRITE, [FatalError("no")], "failed", "FATAL_ERROR", 1),
        (WRITE, [OSError("reset")], "unknown", None, 1),
        (WRITE, [SystemExit(1)], "unknown", None, 1),
        (IDEMPOTENT, [OSError("reset"), {}], "succeeded", None, 2),
        (IDEMPOTENT, [OSError("reset")], "unknown", None, 3),
        (IDEMPOTENT, [OSError("reset"), RetryableError("busy")], "unknown", None, 3),
        (IDEMPOTENT, [OSError("reset"), FatalError("no")], "unknown", None, 2),
        ({**READ, "output_schema": {"type": "string"}}, [{}], "failed", "FATAL_ERROR", 1),
        ({"invariants": ["amount > 0"]}, [{"amount": 0}], "failed", "COMPENSATION_REQUIRED", 1),
    ],
)
def test_the_table_of_failures(bench, contract, script, status, error, attempts):
    bench.write("a", *script, **contract)
    outcome = bench.run(plan(task("a", retry=retry(3)))).tasks["a"]
    assert (outcome.status, outcome.error, outcome.attempts) == (status, error, attempts)
    assert [context.attempt for *_, context in bench.calls] == list(range(1, attempts + 1))
    assert len({context.idempotency_key for *_, context in bench.calls}) == 1


def test_the_waits_between_attempts():
    def waits(jitter=1, **fields):
        return [backoff_ms(Retry(**fields), attempts, jitter) for attempts in (1, 2, 3)]

    assert waits(base_ms=100) == [100, 200, 400]
    assert waits(base_ms=100, backoff="fixed", jitter=0) == [100, 100, 100]
    assert waits(backoff_seconds=[1, 5]) == [1000, 5000, 5000]
    assert backoff_ms(Retry(base_ms=100, jitter=True), 1, 0) == 50
    assert backoff_ms(Retry(), 5000, 1) == 3_600_000


@pytest.mark.parametrize(
    ("error", "edges", "handlers"),
    [
        (RetryableError(), ["RETRYABLE_ERROR", "FATAL_ERROR"], ["RETRYABLE_ERROR"]),
        (RetryableError(), ["FATAL_ERROR"], ["FATAL_ERROR"]),
        (FatalError(), ["RETRYABLE_ERROR"], []),
    ],
)
def test_error_edges_match_by_type(bench, error, edges, handlers):
    bench.write("a", error)
    for name in edges:
        bench.read(name)
    result = bench.run(plan(task("a"), *map(task, edges), edges=[edge("a", name, onError=name) for name in edges]))
    assert (result.status, bench.called[1:]) == ("recovered" if handlers else "failed", handlers)


def test_an_error_edge_that_is_not_taken_handles_nothing(bench):
    bench.read("flag", {"on": False})
    bench.write("a", FatalError("no"))
    bench.read("b")
    edges = [edge("flag", "a"), edge("a", "b", onError="FATAL_ERROR", guard="outputs.flag.on")]
    assert bench.run(plan(task("flag"), task("a"), task("b"), edges=edges)).status == "failed"


def test_a_failure_undoes_finished_writes_in_reverse_and_still_fails(bench):
    bench.write("hold", {"id": "H1"}, compensation={"capability": "release", "input": {"id": "${output.id}"}})
    for name in ("charge", "email", "void", "release", "close"):
        bench.write(name)
    bench.write("ship", FatalError("no stock"))
    steps = task("hold"), task("charge", compensation=undo("void")), task("email"), task("ship"), task("close")
    result = bench.run(chain(*steps))
    assert bench.called == ["hold", "charge", "email", "ship", "void", "release"]
    assert bench.calls[-1][1] == {"id": "H1"}
    assert list(statuses(result).values()) == ["compensated", "compensated", "succeeded", "failed", "skipped"]
    assert (result.status, codes(result)) == ("failed", ["task-failed", "writes-stand"])


def test_running_tasks_finish_before_the_undoing_and_nothing_new_starts(bench):
    failed = threading.Event()
    bench.write("slow", lambda _: failed.wait(20), compensation=undo("void"))
    bench.read("bad", FatalError("no"))
    for name in ("next", "void", "ask"):
        bench.write(name)
    tasks = task("slow"), task("bad"), task("next"), task("ask", approval=True)
    result = bench.run(
        plan(*tasks, edges=[edge("slow", "next")]), on_event=lambda e: e.type == "RUN_HALTED" and failed.set()
    )
    assert statuses(result) == {"slow": "compensated", "bad": "failed", "next": "cancelled", "ask": "cancelled"}


def test_on_failure_continue_runs_the_rest_and_undoes_nothing(bench):
    bench.write("a", compensation=undo("void"))
    bench.write("bad", FatalError("no"))
    for name in ("void", "after", "other"):
        bench.write(name)
    bench.options["concurrency"] = 1
    tasks = task("a"), task("bad"), task("after"), task("other")
    result = bench.run(plan(*tasks, edges=[edge("bad", "after")], onFailure="continue"))
    assert (result.status, bench.called) == ("failed", ["a", "bad", "other"])


def test_a_write_that_fails_its_verification_is_undone_before_its_handler(bench):
    bench.write("pay", {"ok": False}, compensation=undo("void"))
    bench.write("void")
    bench.write("tell")
    tasks = task("pay", verification=["output.ok"], retry=retry(3)), task("tell")
    result = bench.run(plan(*tasks, edges=[edge("pay", "tell", onError="COMPENSATION_REQUIRED")]))
    assert (result.status, bench.called, result.tasks["pay"].status) == (
        "recovered",
        ["pay", "void", "tell"],
        "compensated",
    )


@pytest.mark.parametrize(
    ("decision", "status", "voids"),
    [({"retry": True}, "compensated", 2), ({"output": {}}, "compensated", 1), ({"failed": True}, "succeeded", 1)],
)
@pytest.mark.parametrize("error", [FatalError("closed"), OSError("reset")])
def test_a_failed_compensation_waits_for_a_person(bench, error, decision, status, voids):
    bench.write("pay", compensation=undo("void"))
    bench.write("void", error, {})
    bench.read("bad", FatalError("no"))
    waiting = bench.run(chain(task("pay"), task("bad")))
    assert (waiting.status, [(w.task, w.reason) for w in waiting.waiting]) == ("waiting", [("pay", "compensation")])
    bench.do("settle", waiting.run_id, "pay", **decision)
    result = bench.resume(waiting)
    assert (result.status, result.tasks["pay"].status, bench.called.count("void")) == ("failed", status, voids)


def test_compensation_waits_for_an_unknown_write(bench):
    bench.write("a", compensation=undo("void"))
    bench.write("b", OSError("reset"), compensation=undo("void"))
    bench.read("bad", FatalError("no"))
    bench.write("void")
    waiting = bench.run(plan(task("a"), task("b"), task("bad"), edges=[edge("a", "bad")]))
    assert (waiting.status, bench.called.count("void")) == ("waiting", 0)
    bench.do("settle", waiting.run_id, "b", output={})
    assert statuses(bench.resume(waiting)) == {"a": "compensated", "b": "compensated", "bad": "failed"}


@pytest.mark.parametrize("kind", ["sync", "async", "stubborn"])
def test_a_write_that_overruns_is_unknown_and_gets_no_second_call_while_it_lives(bench, kind):
    released = threading.Event()

    async def hang(_):
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            while kind == "stubborn" and not released.is_set():
                await asyncio.sleep(0.01)
            raise

    bench.write("pay", (lambda _: released.wait(60)) if kind == "sync" else hang, idempotent=kind != "async")

    async def scenario():
        result = await bench.runtime().run(plan(task("pay", timeoutSec=0.1, retry=retry(3))))
        released.set()
        return result

    result = asyncio.run(scenario())
    assert (result.status, result.tasks["pay"].status, bench.called) == ("waiting", "unknown", ["pay"])


async def never(_):
    await asyncio.sleep(60)


def test_a_read_that_overruns_is_tried_again(bench):
    bench.read("look", never, {})
    assert bench.run(plan(task("look", timeoutSec=0.05, retry=retry(2)))).tasks["look"].attempts == 2


def test_after_the_deadline_compensation_still_has_time(bench):
    async def unhurried(_):
        await asyncio.sleep(0.1)

    bench.write("pay", compensation=undo("void"))
    bench.read("look", never)
    bench.write("void", unhurried)
    result = bench.run(plan_set(chain(task("pay"), task("look", retry=retry(9))), constraints={"maxTimeSeconds": 1}))
    assert (result.status, bench.called, result.tasks["pay"].status) == (
        "failed",
        ["pay", "look", "void"],
        "compensated",
    )
    assert codes(result)[0] == "deadline-exceeded"


def test_a_wait_that_would_pass_the_deadline_is_not_begun(bench):
    bench.read("look", RetryableError("busy"))
    slow = task("look", retry={"attempts": 2, "baseMs": 600_000})
    assert codes(bench.run(plan_set(plan(slow), constraints={"maxTimeSeconds": 60})))[-1] == "deadline-exceeded"


def test_the_budget_stops_a_call_that_would_pass_it_and_counts_reported_costs(bench):
    bench.read("a", cost=1)
    bench.read("b", lambda _: bench.calls[-1][2].report_cost(3.5), cost=1)
    result = bench.run(plan_set(chain(task("a"), task("b"), task("c", "a")), constraints={"maxCost": 5}))
    assert (result.status, result.cost, bench.called, codes(result)) == ("failed", 4.5, ["a", "b"], ["budget-exceeded"])


@pytest.mark.parametrize(
    ("first", "policy", "failover", "status", "plan_id"),
    [
        ({"compensation": undo("void")}, None, True, "recovered", "plan-b"),
        ({"compensation": undo("void")}, None, False, "failed", "plan-a"),
        ({}, None, True, "failed", "plan-a"),
        ({"compensation": undo("void")}, lambda request: request.get("capability") != "card", True, "failed", "plan-a"),
    ],
)
def test_failover_needs_every_write_undone_and_no_refusal(bench, first, policy, failover, status, plan_id):
    for name in ("hold", "void", "invoice"):
        bench.write(name)
    bench.write("card", FatalError("declined"))
    bench.options["policy"] = policy
    plans = plan_set(chain(task("t1", "hold", **first), task("t2", "card")), plan(task("t1", "invoice"), id="plan-b"))
    result = bench.run(plans, failover=failover)
    assert (result.status, result.plan_id, "invoice" in bench.called) == (status, plan_id, plan_id == "plan-b")
    assert len({context.idempotency_key for *_, context in bench.calls}) == len(bench.calls)


def test_a_tool_may_reject_its_own_output(bench):
    bench.write("pay", lambda _: bench.calls[-1][2].reject_output("short by 5") or {"id": 1}, compensation=undo("void"))
    bench.write("void")
    outcome = bench.run(plan(task("pay", retry=retry(3)))).tasks["pay"]
    assert (outcome.status, outcome.output, outcome.reason) == ("compensated", {"id": 1}, "short by 5")


def test_an_error_that_quotes_a_secret_of_the_environment_is_redacted(bench, monkeypatch):
    monkeypatch.setenv("BANK_API_KEY", "k-0123456789abcdef")
    bench.write("pay", FatalError("k-0123456789abcdef was refused"))
    assert bench.run(plan(task("pay"))).tasks["pay"].reason == "[redacted BANK_API_KEY] was refused"


def test_a_refusal_that_an_edge_caught_still_rules_out_failover(bench):
    bench.write("refund", approval=True)
    bench.read("tell", FatalError("down"))
    bench.write("credit")
    first = plan(task("refund"), task("tell"), edges=[edge("refund", "tell", onError="REFUSED")])
    waiting = bench.run(plan_set(first, plan(task("credit"), id="plan-b")), failover=True)
    bench.do("reject", waiting.run_id, "refund")
    assert (bench.resume(waiting).status, bench.called) == ("failed", ["tell"])


def test_the_fallback_does_not_fail_over_to_a_plan_that_writes(bench):
    bench.read("look", FatalError("down"))
    bench.write("refund")
    plans = plan_set(plan(task("refund")), plan(task("look"), id="plan-fallback"))
    assert (bench.run(plans, plan="plan-fallback", failover=True).status, bench.called) == ("failed", ["look"])


def test_a_cost_may_be_a_decimal(bench):
    bench.tools.append(Tool(Capability(name="pay", cost=0.5), lambda _, call: call.report_cost(Decimal("1.25")), True))
    assert bench.run(plan(task("pay"))).cost == 1.25


def test_a_tools_own_bug_is_placed_in_its_file():
    def parse_reply():
        return json.loads("not JSON")

    reason = run(plan(task("parse_reply")), tools=[parse_reply], store=None).tasks["parse_reply"].reason
    assert reason.endswith(f"(at test_failure.py:{parse_reply.__code__.co_firstlineno + 1})")
