"""One suite of plans, on the local engine and on Temporal. Each yields a result whenever its run rests."""

import asyncio
from collections import Counter
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator

from acm_planner import compile_script
from acm_runtime import FatalError, RetryableError, Verdict, capability
from acm_runtime.replanning import Replan
from tests.runtime.kit import Bench, chain, edge, plan, plan_set, retry, task

SUITE = []


def case(*statuses):
    return lambda scenario: SUITE.append(pytest.param(scenario, list(statuses), id=scenario.__name__))


def undo(name):
    return {"capability": name, "input": {"id": "${output.id}"}}


async def hang(_):
    await asyncio.sleep(30)


@case("succeeded")
def branches_and_joins(bench):
    bench.read("risk", {"tier": "LOW"})
    bench.write("echo", lambda given: given)
    tasks = [task("risk"), task("low", "echo", input={"tier": "${outputs.risk.tier}"}), task("high", "echo")]
    tasks += [task("either", "echo", join="any"), task("both", "echo"), task("after", "echo")]
    edges = [edge("risk", name, guard=f"outputs.risk.tier === '{name.upper()}'") for name in ("low", "high")]
    edges += [edge("low", "either"), edge("high", "either"), edge("high", "after")]
    edges += [edge("risk", "both"), edge("either", "both")]
    yield bench.run(plan(*tasks, edges=edges, outputs={"tier": "${outputs.low?.tier}"}, successWhen="true"))


@case("waiting", "succeeded")
def stated_and_validated_inputs(bench):
    @capability(approval={"when": "input.amount > 100"})
    def wire(amount: Annotated[Decimal, AfterValidator(lambda amount: amount * 100)], to: int) -> str:
        return f"{amount} to {to}"

    bench.tools.append(wire)
    bench.write("put", lambda given: given, input_schema={"properties": {"active": {"default": True}}})
    yield (waiting := bench.run(chain(task("wire", input={"amount": "5", "to": 2**63 + 1}), task("put"))))
    bench.do("approve", waiting.run_id, "wire", by="ann")
    yield (result := bench.resume(waiting))
    assert [outcome.output for outcome in result.tasks.values()] == [f"500 to {2**63 + 1}", {}]


@case("failed")
def a_broken_guard(bench):
    bench.read("a")
    yield bench.run(plan(task("a"), task("b", "a"), edges=[edge("a", "b", guard="outputs.a.absent > 1")]))


@case("succeeded")
def retries(bench):
    bench.write("busy", RetryableError("busy"), RetryableError("busy"), {"n": 1})
    bench.write("safe", OSError("reset"), {"n": 2}, idempotent=True)
    slow = {"attempts": 2, "backoff": "fixed", "baseMs": 300}
    yield bench.run(plan(task("busy", retry=retry(3)), task("safe", retry=slow)))


@case("recovered")
def error_edges(bench):
    bench.write("spent", RetryableError("busy"))
    bench.write("fatal", FatalError("no"))
    bench.read("slow", hang)
    bench.read("tell")
    tasks = [task("spent", retry=retry(2)), task("fatal", retry=retry(2)), task("slow", timeoutSec=0.1)]
    kinds = {"spent": "RETRYABLE_ERROR", "fatal": "FATAL_ERROR", "slow": "RETRYABLE_ERROR"}
    edges = [edge(name, f"on_{name}", onError=kind) for name, kind in kinds.items()]
    yield bench.run(plan(*tasks, *(task(f"on_{name}", "tell") for name in kinds), edges=edges))


@case("waiting", "failed")
def compensation(bench):
    bench.write("hold", {"id": "H"}, compensation=undo("release"))
    bench.write("pay", {"id": "P", "ok": False}, compensation=undo("void"))
    bench.write("release", FatalError("closed"), {})
    bench.write("void")
    yield (waiting := bench.run(chain(task("hold"), task("pay", verification=["output.ok"]))))
    bench.do("settle", waiting.run_id, "hold", retry=True, by="operator")
    yield bench.resume(waiting)


@case("waiting", "waiting", "waiting", "waiting", "failed")
def approvals(bench):
    bench.write("pay", lambda given: given, approval=True)
    yield (waiting := bench.run(chain(task("a", "pay", input={"n": 1}), task("b", "pay", input={"n": 2}))))
    yield bench.resume(waiting)
    yield bench.do("approve", waiting.run_id, "a", by="manager")
    yield bench.resume(waiting)
    bench.do("reject", waiting.run_id, "b", by="manager", reason="Too much.")
    yield bench.resume(waiting)


@case("waiting", "succeeded")
def an_unknown_write(bench):
    bench.write("pay", OSError("reset"))
    bench.read("tell", lambda given: given)
    yield (waiting := bench.run(chain(task("pay", retry=retry(3)), task("tell", input={"id": "${outputs.pay.id}"}))))
    bench.do("settle", waiting.run_id, "pay", output={"id": "P1"}, by="operator")
    yield bench.resume(waiting)


@case("waiting", "recovered")
def for_each(bench):
    bench.read("list", {"ids": [1, 2, 0, 4], "none": []})
    bench.write("pay", lambda given: {"share": 8 // given["id"]} if given["id"] else _raise(FatalError("no id")))
    each = {"input": {"id": "${item}"}, "onItemError": "continue", "concurrency": 2}
    some = task("pay", forEach="${outputs.list.ids}", approval=True, **each)
    yield (waiting := bench.run(chain(task("list"), some, task("none", "pay", forEach="${outputs.list.none}", **each))))
    bench.do("approve", waiting.run_id, "pay", by="manager")
    yield bench.resume(waiting)


@case("waiting", "cancelled")
def a_cancel(bench):
    bench.write("hold", {"id": "H"}, compensation=undo("release"))
    bench.write("release")
    yield (waiting := bench.run(chain(task("hold"), task("ask", "release", approval=True))))
    yield bench.do("cancel", waiting.run_id, by="operator")


@case("recovered")
def a_failover(bench):
    bench.write("bad", FatalError("no"))
    bench.write("good", {"n": 1})
    yield bench.run(plan_set(plan(task("bad")), plan(task("good"), id="plan-b")), failover=True)


@case("failed", "succeeded")
def a_replan(bench):
    bench.write("pay", {"id": "P"})
    bench.read("tell", FatalError("no"), {})
    yield (failed := bench.run(chain(task("pay"), task("tell"))))
    yield bench.run(chain(task("pay"), task("again", "tell")), follows=Replan(failed.run_id, "tell failed"))


@case("failed")
def a_policy_sheet(bench):
    bench.write("pay")
    rule = {"id": "cap", "when": "input.n > 1", "effect": "deny", "reason": "Too much."}
    bench.options["policy"] = {"default": "allow", "rules": [rule]}
    yield bench.run(chain(task("a", "pay", input={"n": 1}), task("b", "pay", input={"n": 2})))


@case("waiting", "succeeded")
def a_policy_function(bench):
    bench.write("pay")
    bench.options["policy"] = lambda asked: Verdict("require-approval" if asked["action"] == "task.pre" else "allow")
    yield (waiting := bench.run(plan(task("pay", forEach="${[1, 2, 3]}"))))
    bench.do("approve", waiting.run_id, "pay", by="manager")
    yield bench.resume(waiting)


@case("failed")
def a_deadline(bench):
    bench.write("hold", {"id": "H"}, compensation=undo("release"))
    bench.write("release")
    bench.read("slow", hang)
    yield bench.run(plan_set(chain(task("hold"), task("slow")), constraints={"maxTimeSeconds": 3}))


SCRIPT = """
paid = []
for n in each([1, 2, 3], concurrency=1):
    hold(n=n)
    for attempt in range(2):
        try:
            paid.append(pay(n=n, attempt=attempt)["id"])
            break
        except ToolError:
            pass
    else:
        raise ValueError(f"{n} is unpaid")
tell(text=" ".join(paid))
output(paid=paid)
"""


@case("waiting", "recovered")
def a_script_with_nested_loops_under_a_preview(bench):
    def pay(given):
        return {"id": f"P{given['n']}"} if given["n"] + given["attempt"] > 2 else _raise(FatalError("declined"))

    bench.write("hold", {"id": "H"}, compensation=undo("release"))
    bench.write("release")
    bench.write("pay", pay)
    bench.write("tell")
    plans = compile_script(SCRIPT, tools=bench.tools)
    result = bench.run(plans, approved=bench.do("preview", plans), by="manager")
    yield result
    while result.waiting:
        for wait in result.waiting:
            bench.do("approve", result.run_id, wait.task, by="manager")
        result = bench.resume(result)
    assert result.outputs == {"paid": ["P2", "P3"]}
    yield result


@case("succeeded")
def a_script_sees_keys_in_their_order_and_whole_floats(bench):
    bench.read("stock", {"pears": 2.0, "apples": 1})
    bench.write("order")
    script = "for name, count in stock().items():\n    order(what=name, count=str(count))"
    yield bench.run(compile_script(script, tools=bench.tools))
    assert [list(given.values()) for _, given, _ in bench.calls[1:]] == [["pears", "2.0"], ["apples", "1"]]


def _raise(error):
    raise error


def observe(scenario, bench):
    rests = []
    for result in scenario(bench):
        seen = {key: value for key, value in result.to_dict().items() if key not in ("runId", "bundle", "diagnostics")}
        rests.append(seen | {"codes": [diagnostic.code for diagnostic in result.diagnostics]})
    calls = sorted((name, repr(given), context.attempt) for name, given, context in bench.calls)
    return rests, calls, Counter(entry["type"] for entry in bench.do("record", result.run_id).ledger)


@pytest.mark.parametrize(("scenario", "statuses"), SUITE)
def test_a_plan_means_the_same_on_both_engines(bench, tmp_path, scenario, statuses):
    local = observe(scenario, Bench(tmp_path / "local"))
    assert [rest["status"] for rest in local[0]] == statuses
    assert observe(scenario, bench) == local
    assert {run.engine for run in bench.do("list")} == {"temporal"}
