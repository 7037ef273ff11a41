import asyncio
import datetime
import threading

import pytest

from acm_runtime import FatalError, run, simulate
from acm_schemas import AcmError, context_ref
from tests.runtime.kit import chain, codes, edge, plan, statuses, task

DIAMOND = plan(
    task("risk"),
    task("refund"),
    task("review"),
    task("notify", join="any", input={"ref": "${outputs.refund?.id ?? outputs.review?.id}"}),
    edges=[
        edge("risk", "refund", guard="outputs.risk.tier !== 'HIGH'"),
        edge("risk", "review", guard="outputs.risk.tier === 'HIGH'"),
        edge("refund", "notify"),
        edge("review", "notify"),
    ],
)


@pytest.mark.parametrize(("tier", "branch"), [("LOW", "refund"), ("HIGH", "review")])
def test_guards_pick_a_branch_and_the_join_runs_once(bench, tier, branch):
    bench.read("risk", {"tier": tier})
    for name in ("refund", "review", "notify"):
        bench.write(name, {"id": name})
    result = bench.run(DIAMOND)
    assert result.status == "succeeded"
    assert bench.called == ["risk", branch, "notify"]
    assert bench.calls[-1][1] == {"ref": branch}
    assert [entry["to"] for entry in bench.ledger(result, "BRANCH_TAKEN")] == [branch]
    outputs = {"risk": {"tier": tier}, branch: {"id": branch}, "notify": {}}
    assert statuses(simulate(DIAMOND, outputs=outputs)) == statuses(result)


def test_a_skip_spreads_names_its_cause_and_binds_nothing(bench):
    for name in "abc":
        bench.read(name, {"go": False})
    tasks = task("a"), task("b"), task("c", input={"x": "${outputs.b.go}"})
    result = bench.run(plan(*tasks, edges=[edge("a", "b", guard="outputs.a.go"), edge("b", "c", guard="outputs.b.go")]))
    assert (result.status, statuses(result)) == ("succeeded", {"a": "succeeded", "b": "skipped", "c": "skipped"})
    assert "outputs.a.go" in result.tasks["b"].reason
    assert result.tasks["c"].reason == "b was skipped."


def test_a_broken_guard_fails_the_run_and_no_error_edge_catches_it(bench):
    for name in "abc":
        bench.read(name)
    edges = [edge("a", "b", guard="outputs.a.tier !== 'HIGH'"), edge("b", "c", onError="FATAL_ERROR")]
    result = bench.run(plan(task("a"), task("b"), task("c"), edges=edges))
    assert (result.status, bench.called) == ("failed", ["a"])
    assert "outputs.a.tier" in result.diagnostics[0].message


def test_absent_is_an_error_and_null_is_a_value(bench):
    bench.read("a", {"none": None})
    bench.read("b")
    assert bench.run(chain(task("a"), task("b", input={"x": "${outputs.a.none}"}))).tasks["b"].input == {"x": None}
    absent = bench.run(chain(task("a"), task("b", input={"x": "${outputs.a.gone}"}))).tasks["b"]
    assert (absent.status, absent.error, absent.attempts) == ("failed", "FATAL_ERROR", 0)
    assert "outputs.a.gone" in absent.reason


def test_text_from_a_tool_stays_data(bench):
    text = '${context.facts.x} / " } $${'
    bench.read("a", {"text": text})
    bench.read("b")
    bench.run(chain(task("a"), task("b", input={"whole": "${outputs.a.text}", "part": "<${outputs.a.text}>"})))
    assert bench.calls[-1][1] == {"whole": text, "part": f"<{text}>"}


@pytest.mark.parametrize("limit", [1, 3])
def test_ready_tasks_run_together_up_to_the_limit(bench, limit):
    together, under_way, peak = threading.Barrier(limit), [], []

    def work(_):
        under_way.append(1)
        together.wait(20)
        peak.append(len(under_way))
        together.wait(20)
        under_way.pop()

    bench.read("work", work)
    bench.options["concurrency"] = limit
    assert bench.run(plan(*(task(f"t{n}", "work") for n in range(6)))).status == "succeeded"
    assert max(peak) == limit


def test_parameters_outputs_and_the_goal(bench):
    bench.read("price", lambda given: {"total": given["count"] * 2})
    priced = plan(
        task("price", input={"count": "${params.count}"}),
        parameters={"count": {"type": "integer"}, "unit": {"type": "string", "default": "EUR"}},
        outputs={"total": "${outputs.price.total} ${params.unit}"},
        successWhen="outputs.price.total < 10",
    )
    small, large = (bench.run(priced, params={"count": count}) for count in (2, 6))
    assert (small.outputs, small.goal_met, small.degraded) == ({"total": "4 EUR"}, True, False)
    assert (large.status, large.goal_met, large.degraded) == ("succeeded", False, True)
    for params, code in [({}, "missing"), ({"count": "2"}, "bad"), ({"count": 1, "cuont": 1}, "unknown")]:
        with pytest.raises(AcmError) as refusal:
            bench.run(priced, params=params)
        assert codes(refusal.value) == [f"{code}-parameter"]


def test_broken_outputs_fail_the_run_without_undoing_it(bench):
    bench.write("pay", compensation={"capability": "void"})
    bench.write("void")
    result = bench.run(plan(task("pay"), outputs={"id": "${outputs.pay.id}"}))
    assert (result.status, codes(result), bench.called) == ("failed", ["outputs-failed", "writes-stand"], ["pay"])


def test_a_refused_run_calls_no_tool_and_leaves_no_store(bench):
    bench.write("pay")
    context = {"id": "c", "facts": {"amount": 5}}
    bound = plan(task("pay"), contextRef=context_ref(context))
    for refused, options, code in [
        (chain(task("pay"), task("last", "pya")), {}, "unknown-capability"),
        (bound, {"context": {"id": "c", "facts": {"amount": 500}}}, "stale-context"),
        (bound, {}, "stale-context"),
        (bound, {"context": context, "expect_digest": "sha256-0"}, "unexpected-digest"),
        (bound, {"context": context, "plan": "plan-z"}, "unknown-plan"),
    ]:
        with pytest.raises(AcmError) as refusal:
            bench.run(refused, **options)
        assert code in codes(refusal.value)
    assert (bench.calls, bench.store.exists()) == ([], False)


def test_results_become_the_same_json_live_and_resumed(bench):
    bench.read("a", {"pair": (1, 2.0), "day": datetime.date(2026, 1, 2)})
    bench.write("live")
    bench.write("later", approval=True)
    readers = [task(name, input={"x": "${outputs.a}"}) for name in ("live", "later")]
    waiting = bench.run(plan(task("a"), *readers, edges=[edge("a", "live"), edge("a", "later")]))
    bench.do("approve", waiting.run_id, "later")
    bench.resume(waiting)
    assert repr(bench.calls[1][1]) == repr(bench.calls[2][1]) == "{'x': {'day': '2026-01-02', 'pair': [1, 2]}}"


@pytest.mark.parametrize("result", [object(), {"n": [10**4001]}], ids=["object", "digits"])
def test_what_cannot_be_stored_is_an_error_and_the_write_is_not_repeated(bench, result):
    bench.write("pay", lambda _: result)
    paying = plan(task("pay", retry={"attempts": 3}))
    outcome = bench.run(paying).tasks["pay"]
    assert (outcome.status, outcome.error) == ("failed", "COMPENSATION_REQUIRED")
    assert "cannot be stored" in outcome.reason
    assert bench.run(paying).reused
    assert bench.called == ["pay"]


def test_a_large_value_is_stored_once(bench):
    large = "x" * 200_000
    bench.read("source", {"data": large})
    bench.read("relay", lambda given: given)
    relays = [task(f"t{n}", "relay", input={"data": f"${{outputs.t{n - 1}.data}}", "n": n}) for n in range(1, 40)]
    result = bench.run(chain(task("t0", "source"), *relays))
    assert result.tasks["t39"].output == {"data": large, "n": 39}
    assert sum(path.stat().st_size for path in bench.store.rglob("*") if path.is_file()) < 4 * len(large)


def test_run_works_in_memory_and_inside_an_event_loop(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench.read("a", {"n": 1})
    seen = []

    async def notebook_cell():
        return run(plan(task("a")), tools=bench.tools, store=None, on_event=seen.append)

    result = asyncio.run(notebook_cell())
    assert (result.status, result.bundle, list(tmp_path.iterdir())) == ("succeeded", None, [])
    assert [event.type for event in seen] == ["RUN_STARTED", "PLAN_SELECTED", "TASK_START", "TASK_END", "RUN_END"]


def test_a_broken_observer_does_not_stop_the_run(bench):
    bench.write("pay")
    assert bench.run(plan(task("pay")), on_event=lambda event: 1 / 0).status == "succeeded"


def test_simulation_names_a_missing_output_and_can_fail_a_task():
    with pytest.raises(AcmError, match="refund would call refund"):
        simulate(DIAMOND, outputs={"risk": {"tier": "LOW"}})
    failed = simulate(DIAMOND, outputs={"risk": {"$error": "FATAL_ERROR"}})
    assert (failed.status, failed.tasks["risk"].error) == ("failed", "FATAL_ERROR")
    assert simulate(plan(task("a", approval=True)), outputs={}).tasks["a"].status == "waiting"


def each(**fields):
    return plan(task("send", forEach="${params.to}", input={"to": "${item}"}, **fields), parameters={"to": {}})


def test_for_each_gives_a_list_with_a_key_for_each_item(bench):
    bench.write("send", lambda given: given["to"].upper())
    result = bench.run(
        each(idemKey="batch-1", verification=["output === item.toUpperCase()"]), params={"to": ["a", "b"]}
    )
    assert result.tasks["send"].output == ["A", "B"]
    assert {(c.task_id, c.idempotency_key) for *_, c in bench.calls} == {
        ("send[0]", "batch-1[0]"),
        ("send[1]", "batch-1[1]"),
    }


def test_for_each_over_nothing_succeeds_and_over_no_list_fails(bench):
    bench.write("send")
    empty = bench.run(each(approval=True), params={"to": []})
    assert (empty.status, empty.tasks["send"].output, bench.calls) == ("succeeded", [], [])
    assert "needs a list" in bench.run(each(), params={"to": "a"}).tasks["send"].reason


def test_a_failed_item_gives_null_or_stops_the_rest(bench):
    bench.write("send", "sent", FatalError("no such address"), "sent", "sent", FatalError("again"))
    tolerant = bench.run(each(concurrency=1, onItemError="continue"), params={"to": [1, 2, 3]})
    assert (tolerant.status, tolerant.tasks["send"].output) == ("recovered", ["sent", None, "sent"])
    bench.write("unsend")
    undo = {"capability": "unsend", "input": {"to": "${item}", "at": "${index}"}}
    strict = bench.run(each(concurrency=1, compensation=undo), params={"to": [4, 5, 6]})
    assert strict.status == "failed"
    assert [item.status for item in strict.tasks["send"].items] == ["compensated", "failed", "cancelled"]
    assert bench.calls[-1][:2] == ("unsend", {"to": 4, "at": 0})


def test_one_approval_covers_all_items_and_an_unknown_item_holds_a_sequence(bench):
    bench.write("send", "sent", OSError("reset"), "sent")
    waiting = bench.run(each(concurrency=1, approval={"when": "item > 2"}), params={"to": [1, 2, 3]})
    assert [(w.task, w.input) for w in waiting.waiting] == [("send", [{"to": 1}, {"to": 2}, {"to": 3}])]
    bench.do("approve", waiting.run_id, "send")
    assert [(w.task, w.reason) for w in bench.resume(waiting).waiting] == [("send[1]", "unknown")]
    assert len(bench.calls) == 2
    bench.do("settle", waiting.run_id, "send[1]", output="found")
    assert bench.resume(waiting).tasks["send"].output == ["sent", "found", "sent"]


def test_simulation_claims_nothing_about_writes_that_it_does_not_know():
    bare = chain(task("t1", "get_order"), task("t2", "pay"))
    result = simulate(bare, outputs={"t1": {}, "t2": {"$error": "FATAL_ERROR"}})
    assert [(fault.code, fault.hint) for fault in result.diagnostics] == [("task-failed", "")]
    with pytest.raises(AcmError, match="Is 'get_ordr' misspelt"):
        simulate(bare, outputs={"get_ordr": {}})
