"""`solve`, from a goal's words to the tools' own record of their calls."""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from acm_planner import plan, solve, solve_async
from acm_planner.planning.strategies.hiplan import MilestoneLibrary
from acm_runtime import FatalError, RunResult, Runtime, Sensitive, capability, keygen, replay, run
from acm_schemas import AcmError, UsageError, context_ref
from tests.runtime.kit import codes
from tests.solving import shop
from tests.solving.shop import CONTEXT, GOAL, act, calls, fail, notify_by_sms, notify_customer, refund_order

NO_STAND_IN = [refund_order, notify_customer]


@dataclass
class Order:
    status: Literal["paid", "refunded"]


def solved(goal=GOAL, **options):
    solution = solve(goal, **{"context": CONTEXT, "tools": shop, **options})
    for attempt in solution.attempts:
        assert attempt.result.bundle is None or replay(attempt.result.bundle).verified
    return solution


def act_on(verb, *arguments, **keywords):
    return asyncio.run(getattr(Runtime(tools=shop), verb)(*arguments, **keywords))


def triggers(solution):
    entries = (entry for attempt in solution.attempts for entry in attempt.ledger)
    return [entry["details"] for entry in entries if entry["type"] == "REPLAN_TRIGGERED"]


def test_a_goal_that_works_is_one_run():
    solution = solved()
    assert isinstance(solution, RunResult) and solution.result.run_id == solution.run_id
    assert (solution.status, solution.stop_reason, solution.degraded) == ("succeeded", "finished", False)
    assert (calls(), triggers(solution)) == (["refund_order", "notify_customer"], [])
    assert solution.plans == plan(GOAL, context=CONTEXT, tools=shop)


def test_a_failure_is_worked_around_and_the_write_reused():
    fail("notify_customer", "fatal")
    events = []
    solution = solved(on_event=events.append)
    first, second = solution.attempts
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms"]
    assert (first.result.status, solution.status, solution.cost) == ("failed", "succeeded", 5)
    (trigger,) = triggers(solution)
    assert trigger["previousRunId"] == first.result.run_id and "notify_customer is down." in trigger["cause"]
    assert (trigger["difference"]["removed"], trigger["difference"]["added"]) == (
        ["notify_customer"],
        ["notify_by_sms"],
    )
    assert [event.type for event in events].count("REPLAN_TRIGGERED") == 1
    assert "replanned" in codes(solution)
    assert second.plans.context_ref == context_ref(second.context) != context_ref(CONTEXT)


def test_the_json_has_the_runs_keys_and_the_attempts():
    fail("notify_customer", "fatal")
    solution = solved()
    data = json.loads(json.dumps(solution.to_dict()))
    assert data.keys() == solution.result.to_dict().keys() | {"attempts", "stopReason"}
    assert [attempt["status"] for attempt in data["attempts"]] == ["failed", "succeeded"]


def test_lessons_are_a_new_context_version_and_never_facts():
    fail("notify_customer", "fatal")
    given = CONTEXT | {"augmentations": [{"type": "summary"}]}
    context = solved(context=given).attempts[1].context
    own, write, failure, version = context["augmentations"]
    assert (context["facts"], own, given["augmentations"]) == (CONTEXT["facts"], {"type": "summary"}, [own])
    assert (write["capability"], write["output"]["refundId"]) == ("refund_order", "R1")
    assert (failure["error"], failure["input"]["refundId"]) == ("FATAL_ERROR", "R1")
    assert version == {"type": "replan", "number": 1, "previousContextRef": context_ref(given)}


def test_a_lesson_is_not_bound_to_an_input_of_the_same_name():
    @capability(name="notify_by_sms")
    def needs_error(error: str) -> None:
        """Notify the customer by text message."""
        act("notify_by_sms", error)

    fail("notify_customer", "fatal")
    solution = solved(tools=[*NO_STAND_IN, needs_error])
    assert solution.stop_reason == "no_alternative" and "notify_by_sms" not in calls()
    assert "needs a value for error" in solution.diagnostics[-1].message


@pytest.mark.parametrize(("limit", "reason"), [(0, "max_replans"), (1, "max_replans"), (2, "finished")])
def test_replans_are_bounded(limit, reason):
    fail("notify_customer", "fatal")
    fail("notify_by_sms", "fatal")
    solution = solved(max_replans=limit)
    assert (len(solution.attempts), solution.stop_reason) == (limit + 1, reason)
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms", "send_letter"][: limit + 2]


def test_a_higher_bound_or_a_new_tool_goes_on_from_the_last_run():
    fail("notify_customer", "fatal")
    assert solved(max_replans=0).stop_reason == "max_replans"
    assert solved(tools=NO_STAND_IN).stop_reason == "no_alternative"
    assert (solved().status, calls()) == ("succeeded", ["refund_order", "notify_customer", "notify_by_sms"])


def test_a_fatal_call_is_not_repeated_and_a_lesser_plan_is_not_run():
    fail("refund_order", "fatal")
    solution = solved()
    assert (solution.status, solution.stop_reason, calls()) == ("failed", "no_alternative", ["refund_order"])
    assert "the same call of refund_order" in solution.diagnostics[-1].message


def test_a_tool_with_a_new_version_is_tried_again():
    @capability(name="notify_customer", version="2")
    def mended(orderId: str, refundId: str) -> None:
        """Notify the customer by email."""
        act("notify_customer")

    fail("notify_customer", "fatal")
    assert solved(tools=NO_STAND_IN).stop_reason == solved(tools=NO_STAND_IN).stop_reason == "no_alternative"
    assert not any("--again" in fault.hint for fault in solved(tools=NO_STAND_IN).diagnostics)
    assert solved(tools=[refund_order, mended]).status == "succeeded"
    assert calls() == ["refund_order", "notify_customer", "notify_customer"]


def test_a_passing_fault_is_tried_again_where_there_is_no_other_way():
    fail("notify_customer", "retryable", "retryable")
    solution = solved(tools=NO_STAND_IN)
    assert (solution.status, calls()) == ("succeeded", ["refund_order", *["notify_customer"] * 3])
    assert triggers(solution)[1]["difference"]["retried"] == ["notify_customer"]


def test_a_passing_fault_is_returned_to_when_its_stand_in_fails_for_good():
    fail("notify_customer", "retryable")
    fail("notify_by_sms", "fatal")
    assert solved(tools=[*NO_STAND_IN, notify_by_sms]).status == "succeeded"
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms", "notify_customer"]


@pytest.mark.parametrize("rule", [{"capability": "notify_customer"}, {"action": "plan.admit"}])
def test_a_denial_is_not_planned_around(rule):
    solution = solved(policy={"rules": [{"id": "no", "effect": "deny", **rule}]})
    assert (solution.status, solution.stop_reason) == ("failed", "refused")
    assert set(calls()) <= {"refund_order"}


def test_a_rejection_is_not_planned_around():
    policy = {"rules": [{"id": "ask", "effect": "require-approval", "capability": "notify_customer"}]}
    waiting = solved(policy=policy)
    act_on("reject", waiting.run_id, waiting.waiting[0].task)
    assert (waiting.stop_reason, solved(policy=policy).stop_reason, calls()) == ("waiting", "refused", ["refund_order"])


def test_an_unknown_write_waits_and_is_replanned_once_settled_as_failed():
    fail("notify_customer", "unknown")
    waiting = solved()
    assert (waiting.status, waiting.waiting[0].reason, solved().status) == ("waiting", "unknown", "waiting")
    act_on("settle", waiting.run_id, waiting.waiting[0].task, failed=True)
    assert (solved().status, calls()) == ("succeeded", ["refund_order", "notify_customer", "notify_by_sms"])


@pytest.mark.parametrize(
    "go_on", [lambda _: solved(), lambda run_id: act_on("resume", run_id)], ids=["solve", "resume"]
)
def test_a_replan_that_waits_goes_on_later(go_on):
    fail("notify_customer", "fatal")
    waiting = solved(policy={"rules": [{"id": "ask", "effect": "require-approval", "capability": "notify_by_sms"}]})
    assert (waiting.status, len(waiting.attempts)) == ("waiting", 2)
    act_on("approve", waiting.run_id, waiting.waiting[0].task)
    assert go_on(waiting.run_id).status == "succeeded"
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms"]


@capability(side_effects=False)
def get_order(orderId: str) -> Order:
    """Look up an order."""
    return Order("refunded" if "refund_order" in calls() else "paid")


def test_a_branch_that_the_first_runs_write_closed_is_no_plain_success():
    fail("notify_customer", "fatal")
    goal = "Look up the order. If the status is paid, refund the order and then notify the customer."
    solution = solved(goal, tools=[shop, get_order])
    assert (len(solution.attempts), calls()) == (2, ["refund_order", "notify_customer"])
    assert (solution.degraded, solution.goal_met, codes(solution)[-1]) == (True, False, "branch-abandoned")


def test_a_branch_that_the_first_runs_write_opened_needs_approval():
    @capability
    def escalate_order(orderId: str) -> None:
        """Escalate an order."""
        act("escalate_order")

    fail("notify_customer", "fatal")
    goal = "Look up the order. If the status is paid, refund the order and then notify the customer. "
    solution = solved(goal + "Otherwise escalate the order.", tools=[shop, get_order, escalate_order])
    assert [solution.tasks[wait.task].capability for wait in solution.waiting] == ["escalate_order"]
    assert calls() == ["refund_order", "notify_customer"]


def test_a_cancelled_run_is_left_alone():
    waiting = solved(policy={"rules": [{"id": "ask", "effect": "require-approval", "capability": "refund_order"}]})
    act_on("cancel", waiting.run_id)
    assert (solved().stop_reason, calls()) == ("cancelled", [])


def test_the_budget_covers_every_attempt():
    fail("notify_customer", "fatal")
    solution = solved({"intent": GOAL, "constraints": {"maxCost": 4.5}})
    assert (solution.stop_reason, solution.cost, calls()) == ("limit_reached", 3, ["refund_order", "notify_customer"])


@pytest.mark.parametrize("key", [None, "ticket-1"])
def test_solving_twice_calls_nothing_and_plans_nothing(key):
    fail("notify_customer", "fatal")
    first, events = solved(key=key), []
    second = solved(key=key, seed=7, on_event=events.append)
    assert (first.reused, second.reused, second.run_id, len(second.attempts)) == (False, True, first.run_id, 2)
    assert (len(calls()), events) == (3, [])


def test_again_is_a_new_job_and_later_calls_find_it():
    solved()
    second = solved(again=True)
    assert (calls().count("refund_order"), solved().run_id) == (2, second.run_id)


def test_a_key_with_other_inputs_is_refused():
    solved(key="ticket-1")
    with pytest.raises(AcmError, match="run-exists"):
        solved(key="ticket-1", context={"facts": {"orderId": "O9", "amount": 1}})
    assert len(calls()) == 2


def test_solve_takes_over_from_a_failed_run():
    fail("notify_customer", "fatal")
    failed = run(plan(GOAL, context=CONTEXT, tools=shop), context=CONTEXT, tools=shop)
    solution = solved()
    assert (solution.attempts[0].result.run_id, solution.status) == (failed.run_id, "succeeded")
    assert calls().count("refund_order") == 1


def test_a_killed_solve_goes_on_without_repeating_a_write():
    fail("notify_customer", "fatal")
    fail("notify_by_sms", "crash")
    script = "from acm_planner import solve; from tests.solving import shop as s; "
    script += "solve(s.GOAL, context=s.CONTEXT, tools=s)"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 9
    waiting = solved()
    assert (len(waiting.attempts), waiting.waiting[0].reason) == (2, "unknown")
    act_on("settle", waiting.run_id, waiting.waiting[0].task, output=None)
    assert (solved().status, calls()) == ("succeeded", ["refund_order", "notify_customer", "notify_by_sms"])


class Stop(BaseException):
    pass


@pytest.mark.parametrize("nth", [1, 2])
def test_a_solve_cut_off_between_two_runs_goes_on(nth):
    fail("notify_customer", "fatal")
    fail("notify_by_sms", "fatal")
    planned = []

    def stop(event):
        planned.extend([event] * (event.type == "PLANNING_COMPLETE"))
        if len(planned) > nth:
            raise Stop

    with pytest.raises(Stop):
        solved(on_event=stop)
    assert solved().status == "succeeded"
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms", "send_letter"]


def test_two_at_once_make_each_write_once():
    fail("notify_customer", "fatal")

    async def both():
        jobs = (solve_async(GOAL, context=CONTEXT, tools=shop) for _ in range(2))
        return await asyncio.gather(*jobs, return_exceptions=True)

    outcomes = [codes(one)[0] if isinstance(one, AcmError) else one.status for one in asyncio.run(both())]
    assert "succeeded" in outcomes and set(outcomes) <= {"succeeded", "run-held"}
    assert calls() == ["refund_order", "notify_customer", "notify_by_sms"]


def test_reads_are_replanned_and_never_answered_from_an_old_run():
    @capability(side_effects=False)
    def get_delivery_status(orderId: str) -> str:
        """Get the delivery status of an order."""
        act("get_delivery_status")
        return "fresh"

    @capability(side_effects=False)
    def ask_carrier(orderId: str) -> str:
        """Get the delivery status of an order from the carrier."""
        return "from the carrier"

    fail("get_delivery_status", "fatal")
    answers = [solved("Get the delivery status", tools=[get_delivery_status, ask_carrier]) for _ in range(2)]
    assert [answer.tasks["t1"].output for answer in answers] == ["from the carrier", "fresh"]


def test_a_fallback_is_degraded_and_does_not_take_the_key():
    solution = solved("Launch the rocket.", key="job")
    assert (solution.plan_id, solution.degraded, solution.goal_met) == ("plan-fallback", True, False)
    assert {"fallback-chosen", "goal-not-covered"} <= set(codes(solution))
    assert solved(key="job").status == "succeeded"


def test_a_partial_plan_has_not_met_its_goal():
    solution = solved(tools=[refund_order])
    assert (solution.status, solution.degraded, solution.goal_met) == ("succeeded", True, False)


def test_an_open_parameter_is_refused_before_any_call_and_can_then_be_given():
    with pytest.raises(AcmError, match=r"amount.*missing-parameter"):
        solved(context=None, params={"orderId": "O1"})
    assert calls() == []
    fail("notify_customer", "fatal")
    params = {"orderId": "O1", "amount": 5, "tags": [1, "a"], "note": None}
    assert solved(context=None, params=params).status == "succeeded"
    assert solved(context=None, params=params | {"orderId": "O2"}).reused is False


def test_capabilities_narrow_what_is_planned_with():
    solved(capabilities=[refund_order, notify_by_sms])
    assert calls() == ["refund_order", "notify_by_sms"]


def test_failover_comes_first_and_its_failure_is_learnt_too():
    tools = [status_tool(name) for name in ("get_order_status", "fetch_order_status", "read_order_status")]
    for tool in tools:
        fail(tool.contract.name, "fatal")
    solution = solved("Get the order status", tools=tools, failover=True)
    assert (len(solution.attempts), len(calls()), len(set(calls()))) == (2, 3, 3)


def status_tool(name):
    @capability(name=name, side_effects=False)
    def tool(orderId: str) -> None:
        """Get the status of an order."""
        act(name)

    return tool


@pytest.mark.parametrize(("first", "second"), [("audit", "audit-replan-1"), ("a.zip", "a-replan-1.zip")])
def test_each_attempt_has_a_signed_bundle(first, second):
    fail("notify_customer", "fatal")
    private, public = keygen("auditor")
    for _ in range(2):
        bundles = [attempt.result.bundle for attempt in solved(bundle=first, sign=private).attempts]
        assert [bundle.name for bundle in bundles] == [first, second]
        assert all(replay(bundle, public_key=public).verified for bundle in bundles)


def test_in_memory_nothing_is_stored():
    fail("notify_customer", "fatal")
    assert solved(store=None).status == "succeeded"
    assert calls().count("refund_order") == 1 and not Path(".acm").exists()


@pytest.mark.parametrize("given", ["context", "params"])
def test_a_secret_stays_masked_when_its_tool_is_dropped(given):
    @capability(name="notify_customer")
    def quoting(emailAddress: Sensitive[str]) -> None:
        """Notify the customer by email."""
        raise FatalError(f"{emailAddress} bounced.")

    values = CONTEXT["facts"] | {"emailAddress": "private@example.com"}
    options = {"context": {"facts": values}} if given == "context" else {"context": None, "params": values}
    for _ in range(2):
        solution = solved(tools=[refund_order, quoting, notify_by_sms], key="job", **options)
        assert (solution.status, len(solution.attempts)) == ("succeeded", 2)
    written = [file.read_text(encoding="utf-8") for file in Path(".acm/bundles").rglob("*") if file.is_file()]
    assert "private@" not in "".join(written) + json.dumps(solution.to_dict()) + repr(solution.attempts)


def test_a_large_output_is_only_named_in_the_context():
    @capability(name="refund_order")
    def wordy(orderId: str) -> shop.Refund:
        """Refund an order."""
        return shop.Refund("R1", "x" * 100_000)

    fail("notify_customer", "fatal")
    solution = solved(tools=[wordy, notify_customer, notify_by_sms])
    assert len(json.dumps(solution.attempts[1].context)) < 2000 < len(solution.tasks["t1"].output["message"])


def test_the_library_is_fed():
    solved(strategy="hiplan", library="library")
    assert MilestoneLibrary("library").similar("Refund the order")[0].capabilities == ["refund_order"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_replans": -1}, "max_replans"),
        ({"max_replans": True}, "max_replans"),
        ({"max_replan": 1}, "Did you mean 'max_replans'"),
        ({"key": "k", "again": True}, "excludes"),
        ({"tools": []}, "nothing to solve"),
        ({"strategy": "mtcs"}, "mcts"),
        ({"params": {"when": object()}}, "not-json"),
    ],
)
def test_a_wrong_call_is_named(options, words):
    with pytest.raises(UsageError, match=words):
        solved(**options)
    assert calls() == []
