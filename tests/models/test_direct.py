import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_runtime import simulate
from acm_schemas import UsageError, validate
from tests.models.server import Say, emit_plan, error
from tests.models.shop import (
    CATALOGUE,
    CONTEXT,
    GUARDED,
    LOOK,
    NUMBER,
    ORDER,
    REFUND,
    TEXT,
    contract,
    direct,
    planned,
    tasks_of,
)


def statuses(plans, total):
    outputs = {one["name"]: {} for one in CATALOGUE}
    outputs |= {"get_order": {"total": total, "email": "a@example.com"}, "refund_order": {"refund_id": "R"}}
    tasks = simulate(plans, context=CONTEXT, outputs=outputs).to_dict()["tasks"]
    return {task["capability"]: task["status"] for task in tasks.values()}


def test_code_draws_the_edges_and_guards(server, model):
    server.will(emit_plan(GUARDED))
    plans = direct(model())
    assert plans.chosen.to_dict()["edges"] == [{"from": "t1", "to": "t2", "guard": "outputs.t1.total < 100"}]
    assert validate(plans.to_dict(), context=CONTEXT).valid
    assert [statuses(plans, total)["refund_order"] for total in (99, 100)] == ["succeeded", "skipped"]


EDGES = [{"from": "t1", "to": "t2", "guard": "outputs.t1.total < 100"}]


@pytest.mark.parametrize(
    "answer",
    [
        Say(f"Here it is:\n```json\n{json.dumps({'tasks': GUARDED})}\n```"),
        Say(f"<tool_call>{json.dumps([{'name': 'emit_plan', 'arguments': {'tasks': GUARDED}}])}</tool_call>"),
        Say(json.dumps(GUARDED)),
        emit_plan({"plan": {"tasks": [LOOK, REFUND], "edges": EDGES}}),
        emit_plan([LOOK, {**REFUND, "when": "${outputs.t1.total} < 100"}]),
    ],
)
def test_the_usual_ways_to_write_a_plan_are_read(server, ollama, answer):
    server.will(answer)
    plans = direct(ollama(repairs=0))
    assert [statuses(plans, total)["refund_order"] for total in (99, 100)] == ["succeeded", "skipped"]


@pytest.mark.parametrize(
    ("task", "told"),
    [
        ({**REFUND, "when": "outputs.t1.totl < 100"}, "Did you mean 'total'"),
        ({**REFUND, "when": "total is low"}, "tasks[1].when"),
        ({**REFUND, "condition": "outputs.t1.total < 100"}, "tasks[1].condition"),
        ({**REFUND, "compensation": {"capability": "cancel_order"}}, "tasks[1].compensation"),
        ({**REFUND, "after": ["t9"]}, "t9"),
        ({**REFUND, "id": "t1"}, "t1"),
        ({**REFUND, "input": {"order_id": "${context.facts.order}"}}, "order_id"),
        ({**REFUND, "input": {"order_id": "${oops"}}, "never closed"),
    ],
)
def test_a_plan_is_repaired_from_its_diagnostics(server, ollama, task, told):
    server.will(emit_plan([LOOK, task]), emit_plan(GUARDED))
    assert direct(ollama()).chosen.id == "plan-a"
    first, second = (request.prompt for request in server.seen)
    assert second.startswith(first)
    assert told in second.partition("was refused")[2]


MAIL = {"id": "t3", "capability": "email_customer", "input": {"email": "${outputs.t1.email}"}}
SIDE_BY_SIDE, IN_TURN = [LOOK, REFUND, MAIL], [LOOK, REFUND, {**MAIL, "after": ["t2"]}]


@pytest.mark.parametrize(
    "script", [[emit_plan(SIDE_BY_SIDE), emit_plan(IN_TURN)], [emit_plan(SIDE_BY_SIDE, IN_TURN)]], ids=["two", "one"]
)
def test_plan_b_comes_from_a_further_tool_call(server, model, script):
    server.will(*script)
    plans = planned(model(), "Refund the order and email the customer", strategy="direct")
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-b", "plan-fallback"]
    assert len(server.seen) == len(script)


def test_a_failure_over_plan_b_keeps_plan_a(server, ollama):
    server.will(emit_plan(GUARDED), error(404, "gone"))
    plans = planned(ollama(), strategy="direct")
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-fallback"]
    assert any("No further plan" in note for note in plans.planner["notes"])


CREDIT = {"id": "t2", "capability": "issue_credit", "input": {**ORDER, "amount": 20}}


@pytest.mark.parametrize(
    ("goal", "draft"),
    [
        ("Refund the order if its total is under 100", [LOOK, REFUND]),
        ("Refund the order if its total is under 100", [LOOK, {**REFUND, "when": "outputs.t1.total > 100"}]),
        ("Look up the order", [LOOK, REFUND]),
        ("Look up the order but do not refund it", [LOOK, REFUND]),
        ("Refund the order", [{**REFUND, "id": "t1"}, REFUND]),
        ("Refund the order", [{**REFUND, "input": {"order_id": "O-99"}}]),
        ("Refund the order", [{**REFUND, "input": {"order_id": "${context.facts.card}"}}]),
        ("Issue store credit", [CREDIT]),
        ("Issue store credit of 5 if the total is over 20", [LOOK, {**CREDIT, "when": "outputs.t1.total > 20"}]),
    ],
    ids=["no guard", "inverted", "unasked", "negated", "twice", "other order", "other fact", "invented", "threshold"],
)
def test_a_write_that_the_words_do_not_bear_out_waits_for_a_person(server, ollama, goal, draft):
    server.will(emit_plan(draft))
    plans = direct(ollama(), goal)
    write = plans.chosen.tasks[-1]
    assert write.approval is True and "needs approval" in write.rationale
    assert statuses(plans, 500)[write.capability] == "waiting"


@pytest.mark.parametrize(("after", "approval"), [([], True), (["t1"], False)])
def test_so_does_one_that_does_not_wait_its_turn(server, ollama, after, approval):
    server.will(emit_plan([{**LOOK, "capability": "cancel_order"}, {**REFUND, "after": after}]))
    assert tasks_of(direct(ollama(), "Cancel the order, then refund it"))["refund_order"].approval is approval


def test_so_does_one_without_an_optional_input_that_the_goal_gives(server, ollama):
    partial = contract("refund_order", "Refund an order.", {"order_id": TEXT, "amount": NUMBER}, optional=["amount"])
    server.will(emit_plan([REFUND]))
    plans = direct(ollama(), "Refund the order with an amount of 20", capabilities=[partial])
    assert plans.chosen.tasks[0].approval is True


IDS = st.sampled_from(["t1", "t2", "t3", "", "a b", "__proto__"])
EXPRESSIONS = st.sampled_from(
    [
        "outputs.t1.total < 100",
        "$t2.refund_id",
        "outputs",
        "outputs[0]",
        "outputs['']",
        "params.x",
        "item",
        "false",
        "(",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | EXPRESSIONS.map("${{{}}}".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(IDS, inner, max_size=2),
    max_leaves=3,
)
TASKS = st.fixed_dictionaries(
    {
        "id": IDS,
        "capability": st.sampled_from([*(one["name"] for one in CATALOGUE), "other", "refund_order@1"]),
        "input": st.just(ORDER) | st.dictionaries(st.sampled_from(["order_id", "amount", "email", ""]), VALUES),
    },
    optional={"when": EXPRESSIONS, "after": st.lists(IDS, max_size=2), "join": st.just("any")},
)


@settings(max_examples=80)
@given(st.lists(TASKS, min_size=1, max_size=3))
def test_any_draft_gives_a_valid_file_with_no_unasked_write_unattended(server, ollama, draft):
    server.will(emit_plan(draft))
    plans = direct(ollama(repairs=0), "Look up the order")
    assert validate(plans.to_dict(), context=CONTEXT).valid
    assert all(task.capability == "get_order" or task.approval is True for task in plans.chosen.tasks)


def test_a_write_that_they_do_bear_out_does_not(server, ollama):
    server.will(emit_plan([CREDIT]))
    assert statuses(direct(ollama(), "Issue store credit of 20"), 0) == {"issue_credit": "succeeded"}


def test_a_precondition_that_the_model_dropped_is_put_back(server, ollama):
    careful = [CATALOGUE[0], {**CATALOGUE[1], "requires": ["outputs.get_order.total < 100"]}]
    server.will(emit_plan([REFUND]))
    plans = direct(ollama(), "Refund the order", capabilities=careful)
    assert statuses(plans, 500) == {"get_order": "succeeded", "refund_order": "skipped"}


def test_an_input_left_out_becomes_a_parameter(server, ollama):
    server.will(emit_plan([{**CREDIT, "input": ORDER}]))
    assert tasks_of(direct(ollama(), "Issue store credit"))["issue_credit"].input["amount"] == "${params.amount}"


@pytest.mark.parametrize(
    "options", [{"strategy": "direct"}, {"candidates": 2}, {"strategy": "direct", "candidates": 0}]
)
def test_wrong_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        planned(None, **options)
