"""Plans with blocks and compute tasks, written by hand."""

import asyncio
import json
from itertools import pairwise

import pytest

from acm_runtime import FatalError, read_bundle, simulate
from tests.runtime.kit import chain, codes, edge, plan, statuses, task


def body(*tasks, **fields):
    return {"tasks": list(tasks), "edges": [edge(a["id"], b["id"]) for a, b in pairwise(tasks)], **fields}


def block(task_id, *tasks, **fields):
    return {"id": task_id, "block": body(*tasks, **fields)}


def each(task_id, items, *tasks, outputs=None, **fields):
    return block(task_id, *tasks, **({"outputs": outputs} if outputs else {})) | {"forEach": items, **fields}


def compute(task_id, code, gives=(), **inputs):
    return {"id": task_id, "compute": {"code": code, "gives": list(gives)}, "input": inputs}


def say(task_id, text):
    return task(task_id, "say", input={"text": text})


def said(bench):
    return [arguments["text"] for name, arguments, _ in bench.calls if name == "say"]


def fails_for(*bad):
    def step(arguments):
        if arguments["n"] in bad:
            raise FatalError(f"no {arguments['n']}")
        return {"n": arguments["n"]}

    return step


def test_rounds_run_in_order_and_have_paths(bench):
    bench.write("say")
    inner = each("inner", "${['a', 'b']}", say("t1", "${loops.outer.item}${item}${index}"))
    result = bench.run(plan(each("outer", "${[1, 2]}", inner, say("t2", "end ${item}"))))
    assert said(bench) == ["1a0", "1b1", "end 1", "2a0", "2b1", "end 2"]
    assert result.tasks["outer[1].inner[0].t1"].input == {"text": "2a0"}
    assert [round_.input for round_ in result.tasks["outer"].items] == [1, 2]
    assert len({context.idempotency_key for _, _, context in bench.calls}) == 6


def test_a_loop_over_nothing_succeeds_and_runs_its_else(bench):
    bench.write("say")
    loop = block("loop", say("t1", "round"), **{"else": body(say("t2", "else"))}) | {"forEach": "${[]}"}
    result = bench.run(plan(loop))
    assert (result.status, result.tasks["loop"].output, said(bench)) == ("succeeded", [], ["else"])


def test_a_while_loop_pages_with_previous(bench):
    bench.read("page", {"next": "b"}, {"next": "c"}, {"next": None})
    fetch = task("page", input={"cursor": "${previous?.next ?? null}"})
    loop = block("loop", fetch, outputs={"next": "${outputs.page.next}"})
    loop["block"]["while"] = "index === 0 || previous.next !== null"
    result = bench.run(plan(loop, outputs={"pages": "${outputs.loop.length}"}))
    assert [arguments["cursor"] for _, arguments, _ in bench.calls] == [None, "b", "c"]
    assert result.outputs == {"pages": 3}


@pytest.mark.parametrize(("polls", "status"), [(3, "succeeded"), (4, "failed")])
def test_the_bound_counts_bodies_and_no_handler_takes_it(bench, polls, status):
    bench.read("poll", *[{"busy": True}] * polls, {"busy": False})
    bench.write("say")
    loop = block("loop", say("t1", "busy"), test=body(task("poll")), rounds=3, **{"while": "outputs.poll.busy"})
    handlers = [body(say("t2", "caught"), catch=["Exception"])]
    result = bench.run(plan(block("try", loop, handlers=handlers)))
    assert (result.status, said(bench)) == (status, ["busy"] * 3)
    assert ("loop-bound" in codes(result)) == (status == "failed")


def test_jumps_run_finally_on_their_way_out(bench):
    bench.write("say")
    attempt = {
        "tasks": [say("t1", "try ${item}"), {"id": "skip", "continue": "loop"}, {"id": "stop", "break": "loop"}],
        "edges": [edge("t1", "skip", guard="item === 1"), edge("t1", "stop", guard="item === 3")],
        "else": body(say("t2", "else ${item}")),
        "finally": body(say("t3", "finally ${item}")),
    }
    loop = each("loop", "${[1, 2, 3, 4]}", {"id": "try", "block": attempt}, say("t4", "after ${item}"))
    loop["block"]["else"] = body(say("t5", "never"))
    result = bench.run(chain(loop, say("t6", "end")))
    assert result.status == "succeeded"
    assert said(bench) == ["try 1", "finally 1", "try 2", "else 2", "finally 2", "after 2", "try 3", "finally 3", "end"]


def test_a_handler_takes_a_tool_error_and_reads_it(bench):
    bench.write("pay", FatalError("card declined"))
    bench.write("say")
    handlers = [
        body(say("t1", "wrong handler"), catch=["KeyError"]),
        body(say("t2", "${error.type} in ${error.task}: ${error.message}"), catch=["ToolError"]),
    ]
    result = bench.run(chain(block("try", task("pay"), say("t3", "paid"), handlers=handlers), say("t4", "end")))
    assert (result.status, said(bench)) == ("recovered", ["ToolError in try.pay: card declined", "end"])
    assert statuses(result)["try.t3"] == "skipped"


def test_an_uncaught_failure_runs_finally_and_then_compensation(bench):
    bench.write("hold", compensation={"capability": "release"})
    bench.write("release")
    bench.write("pay", FatalError("card declined"))
    bench.write("say")
    pay = task("pay", metadata={"line": 7})
    result = bench.run(plan(block("try", task("hold"), pay, **{"finally": body(say("t1", "finally"))})))
    assert (result.status, bench.called) == ("failed", ["hold", "pay", "say", "release"])
    assert (result.diagnostics[0].line, result.diagnostics[0].message) == (7, "Line 7, try.pay: card declined")


def test_no_handler_or_finally_runs_past_a_refusal_or_an_unknown_write(bench):
    bench.write("pay", ConnectionError("reset"))
    bench.write("say")
    arms = {"handlers": [body(say("t1", "caught"), catch=["Exception"])], "finally": body(say("t2", "finally"))}
    asked = bench.run(plan(block("try", task("pay", approval=True), **arms)))
    bench.do("reject", asked.run_id, "try.pay")
    assert (bench.resume(asked).status, said(bench)) == ("failed", [])
    unknown = bench.run(plan(block("try", task("pay"), **arms)))
    assert ([(wait.task, wait.reason) for wait in unknown.waiting], said(bench)) == ([("try.pay", "unknown")], [])
    bench.do("settle", unknown.run_id, "try.pay", failed=True)
    assert (bench.resume(unknown).status, said(bench)) == ("recovered", ["caught", "finally"])


def test_a_failed_item_is_undone_alone_and_its_outcome_can_be_read(bench):
    bench.write("hold", compensation={"capability": "release", "input": {"n": "${input.n}"}})
    bench.write("release")
    bench.write("pay", fails_for(2))
    steps = task("hold", input={"n": "${item}"}), task("pay", input={"n": "${item}"})
    loop = each("loop", "${[1, 2, 3]}", *steps, outputs={"n": "${outputs.pay.n}"}, onItemError="continue")
    result = bench.run(plan(loop, outputs={"paid": "${outputs.loop}", "how": "${outcomes.loop}"}))
    assert result.status == "recovered"
    assert [arguments for name, arguments, _ in bench.calls if name == "release"] == [{"n": 2}]
    assert result.outputs["paid"] == [{"n": 1}, None, {"n": 3}]
    assert result.outputs["how"][:2] == [
        {"status": "succeeded", "error": None, "message": None},
        {"status": "failed", "error": "FATAL_ERROR", "message": "loop[1].pay failed: no 2"},
    ]


def test_a_waiting_item_holds_up_no_other_and_resumed_ones_keep_to_their_lanes(bench):
    active, most = set(), []

    async def pay(arguments):
        active.add(arguments["n"])
        most.append(len(active))
        await asyncio.sleep(0.005)
        active.remove(arguments["n"])
        return {}

    bench.write("pay", pay, approval={"when": "input.n < 5"})
    loop = each("loop", "${[0, 1, 2, 3, 4, 5, 6]}", task("pay", input={"n": "${item}"}))
    result = bench.run(plan(loop | {"onItemError": "continue", "concurrency": 2}))
    assert [wait.task for wait in result.waiting] == [f"loop[{n}].pay" for n in range(5)]
    assert (len(bench.calls), statuses(result)["loop"]) == (2, "waiting")
    for wait in result.waiting:
        bench.do("approve", result.run_id, wait.task)
    assert (bench.resume(result).status, len(bench.calls), max(most)) == ("succeeded", 7, 2)


def test_requires_is_met_by_this_round_or_by_the_latest_call_of_an_earlier_loop(bench):
    bench.read("check", lambda arguments: {"ok": arguments["n"] != 2})
    bench.write("pay", requires=["outputs.check.ok"])
    bench.write("say")
    checks = each("checks", "${[1, 2]}", task("check", input={"n": "${item}"}), say("t1", "fine"))
    checks["block"]["edges"][0]["guard"] = "outputs.check.ok"
    pays = each("pays", "${[1, 2, 3]}", task("pay", input={"n": "${item}"}), onItemError="continue")
    result = bench.run(chain(checks, pays))
    assert [(round_.status, round_.error) for round_ in result.tasks["pays"].items] == [
        ("succeeded", None),
        ("failed", "REFUSED"),
        ("failed", "REFUSED"),
    ]


def test_variables_keep_their_aliases_across_a_wait(bench):
    bench.read("get", lambda arguments: {"n": arguments["n"] * 10})
    bench.write("say")
    gather = each(
        "loop",
        "${[1, 2]}",
        task("get", input={"n": "${item}"}),
        compute("add", "alias.append(got.n)", got="${outputs.get}"),
    )
    waiting = bench.run(
        chain(
            compute("begin", "found = []\nalias = found"),
            gather,
            say("ask", "go on") | {"approval": True},
            compute("end", "text = str(found)", ["text"]),
            say("tell", "${outputs.end.text}"),
        )
    )
    bench.do("approve", waiting.run_id, "ask")
    assert (bench.resume(waiting).status, said(bench)) == ("succeeded", ["go on", "[10, 20]"])


def test_independent_rounds_have_variables_of_their_own(bench):
    async def slow(arguments):
        await asyncio.sleep(0.03 / arguments["n"])
        return {}

    bench.read("slow", slow)
    steps = compute("a", "mine = n * 2", n="${item}"), task("slow", input={"n": "${item}"})
    last = compute("b", "result = mine + 1", ["result"])
    loop = each("loop", "${[1, 2, 3]}", *steps, last, outputs={"r": "${outputs.b.result}"}, concurrency=3)
    assert bench.run(plan(loop)).tasks["loop"].output == [{"r": 3}, {"r": 5}, {"r": 7}]


def test_an_exception_in_code_is_caught_by_its_base_or_names_its_line(bench):
    bench.write("say")
    broken = compute("code", "table = {}\nvalue = table['x']") | {"metadata": {"line": 3, "lines": [3, 9]}}
    describe = compute("describe", "text = repr(e.args)", ["text"], e="${error}")
    handlers = [body(describe, say("t1", "${outputs.describe.text}"), catch=["LookupError"])]
    assert (bench.run(plan(block("try", broken, handlers=handlers))).status, said(bench)) == ("succeeded", ["('x',)"])
    assert bench.run(plan(broken)).diagnostics[0].message == "Line 9, code: KeyError: 'x'"


def test_a_limit_of_the_sandbox_fails_the_run_whatever_would_catch_it(bench):
    bench.write("say")
    handlers = [body(say("t1", "caught"), catch=["Exception"])]
    result = bench.run(plan(block("try", compute("code", "big = 'x' * 10**10"), handlers=handlers)))
    assert (result.status, codes(result), said(bench)) == ("failed", ["sandbox-limit"], [])


def test_the_clock_is_recorded_and_cannot_degrades_the_run(bench):
    steps = task("t1", "acm:now"), task("t2", "acm:sleep", input={"seconds": 0.02}), task("t3", "acm:now")
    gap = compute("gap", "ms = (b - a).total_seconds() * 1000", ["ms"], a="${outputs.t1}", b="${outputs.t3}")
    result = bench.run(chain(*steps, gap, task("t4", "acm:cannot", input={"reason": "No tool prints"})))
    assert (result.status, result.degraded, codes(result)) == ("succeeded", True, ["uncovered"])
    assert result.tasks["gap"].output["ms"] >= 19


def bundle_text(result):
    return "".join(path.read_text("utf-8") for path in result.bundle.rglob("*") if path.is_file())


def test_what_code_derives_from_a_secret_stays_masked_and_the_rest_is_shown(bench):
    fields = {"name": {"type": "string"}, "pin": {"type": "string", "x-sensitive": True}}
    bench.read("get", {"name": "Acme", "pin": "zqxwvu"}, output_schema={"type": "object", "properties": fields})
    bench.write("say")
    result = bench.run(
        chain(
            task("get"),
            compute("keep", "box = []\nalias = box\nalias.append(c)", c="${outputs.get}"),
            compute("use", "derived = box[0].pin[::-1].upper()\nplain = box[0].name.lower()", ["derived", "plain"]),
            say("t1", "${outputs.use.derived}"),
            say("t2", "${outputs.use.plain}"),
            compute("fail", "int(box[0].pin[1:])"),
        )
    )
    assert said(bench) == ["UVWXQZ", "acme"]
    assert result.tasks["t2"].input == {"text": "acme"}
    assert not any(secret in bundle_text(result) for secret in ("UVWXQZ", "qxwvu"))


def test_what_code_makes_a_secret_from_is_masked_too(bench):
    takes = {"type": "object", "properties": {"auth": {"type": "string", "x-sensitive": True}}}
    bench.write("login", input_schema=takes)
    steps = (
        compute("first", "token = given.strip()", given="${context.facts.token}"),
        compute("join", "auth = token + 'pepper-7731'", ["auth"]),
        task("login", input={"auth": "${outputs.join.auth}"}),
    )
    result = bench.run(chain(*steps), context={"id": "c", "facts": {"token": " tok-99812 "}})
    assert bench.calls[0][1] == {"auth": "tok-99812pepper-7731"}
    assert not any(secret in bundle_text(result) for secret in ("tok-99812", "pepper-7731"))


def test_a_secret_in_a_loops_items_is_masked_where_it_first_appears(bench):
    takes = {"type": "object", "properties": {"pin": {"type": "string", "x-sensitive": True}}}
    bench.read("users", [{"name": "first", "pin": "pin-4471"}])
    bench.write("login", input_schema=takes)
    loop = each("loop", "${outputs.users}", task("login", input={"pin": "${item.pin}"}))
    result = bench.run(chain(task("users"), loop))
    assert (bench.calls[1][1], "pin-4471" in bundle_text(result)) == ({"pin": "pin-4471"}, False)
    assert result.tasks["loop"].items[0].input["name"] == "first"


def test_ledgers_hold_codes_and_readers_get_sentences(bench):
    bench.write("say")
    result = bench.run(plan(say("t1", "a"), say("t2", "b"), edges=[edge("t1", "t2", guard="1 > 2")]))
    lines = (result.bundle / "memory-ledger/ledger.jsonl").read_text("utf-8").splitlines()
    (stored,) = [entry for entry in map(json.loads, lines) if entry["type"] == "TASK_SKIPPED"]
    (worded,) = [entry for entry in read_bundle(result.bundle).ledger if entry["type"] == "TASK_SKIPPED"]
    arguments = {"source": "t1", "target": "t2", "guard": "1 > 2"}
    assert stored["details"]["reason"] == {"code": "guard-false", "args": arguments}
    assert worded["details"]["reason"] == "The guard on t1 -> t2 is false: 1 > 2"


def test_simulate_takes_an_output_for_each_round_or_for_one_instance():
    loop = each("loop", "${[1, 2, 3]}", task("get"), outputs={"n": "${outputs.get.n}"})
    total = compute("sum", "total = sum(row.n for row in rows)", ["total"], rows="${outputs.loop}")
    outputs = {"get": [{"n": 1}, {"n": 2}, {"n": 3}], "loop[1].get": {"n": 20}}
    assert simulate(chain(loop, total), outputs=outputs).tasks["sum"].output == {"total": 24}
