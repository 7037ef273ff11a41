"""In `direct` a model writes scripts, repairs them, and asks for tools; the search ranks what compiles."""

import json

import pytest

from acm_planner.compiler import language_in_brief
from acm_runtime import simulate
from acm_schemas import UsageError, validate
from acm_schemas.reading import dump
from tests.models.server import Say, emit_plan, error, fenced
from tests.models.shop import (
    CATALOGUE,
    CONTEXT,
    GUARDED,
    LOOK,
    MAIL,
    REFUND,
    TEXT,
    contract,
    direct,
    fallback_reason,
    planned,
    tasks_of,
)

BOTH = "Refund the order and email the customer"
LENSES = [
    contract(f"polish_lens_{n}", "Polish a lens of a telescope with care. " * 3, {"lens": TEXT}) for n in range(99)
]
LARGE = [*LENSES, *CATALOGUE, contract("tally_bottles", "Tally the wine bottles.", {}, writes=False)]


def statuses(plans, total):
    outputs = {"get_order": {"total": total, "email": "a@example.com"}, "refund_order": {"refund_id": "R"}}
    tasks = simulate(plans, context=CONTEXT, outputs=outputs).to_dict()["tasks"]
    return {task.get("capability"): task["status"] for task in tasks.values()}


@pytest.mark.parametrize(
    "answer",
    [
        emit_plan(GUARDED),
        fenced(GUARDED),
        Say(GUARDED),
        Say(f"<think>```python\ncancel_order()\n```</think>```\n{GUARDED}```\nThat is all."),
        Say(f"<tool_call>{json.dumps([{'name': 'emit_plan', 'arguments': {'script': GUARDED}}])}</tool_call>"),
        Say(f"```json\n{json.dumps({'script': GUARDED})}\n```"),
        emit_plan(f"```python\n{GUARDED}```"),
    ],
)
def test_the_usual_ways_to_give_a_script_are_read(server, ollama, answer):
    server.will(answer)
    plans = direct(ollama(repairs=0))
    assert plans.chosen.metadata["source"] == GUARDED
    assert validate(plans.to_dict(), context=CONTEXT).valid
    assert [statuses(plans, total)["refund_order"] for total in (99, 100)] == ["succeeded", "skipped"]


def test_the_model_sees_the_language_then_every_stub_then_the_facts_and_the_goal(server, model):
    server.will(emit_plan(GUARDED))
    direct(model(context_tokens=32_000), capabilities=LARGE)
    (request,) = server.seen
    assert request.body["messages"][0]["content"].startswith(language_in_brief())
    assert request.prompt.count("def ") == len(LARGE) and "more_tools" not in request.prompt
    places = [request.prompt.index(text) for text in ("total: float", "def refund_order(", "facts.card: str", "Goal:")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("script", "told"),
    [
        (GUARDED.replace("total", "totl"), "line 2"),
        (GUARDED.replace("get_order", "get_ordr"), "Did you mean 'get_order'"),
        (REFUND.replace("facts.order_id", "facts.order"), "order_id"),
        ("if True print(1)", "line 1"),
        ("x = 1", "calls nothing"),
    ],
)
def test_a_script_is_repaired_from_its_diagnostics(server, ollama, script, told):
    server.will(emit_plan(script), emit_plan(GUARDED))
    assert direct(ollama()).chosen.id == "plan-a"
    first, second = (request.prompt for request in server.seen)
    assert second.startswith(first) and script.strip() in second
    assert told in second.partition("was refused")[2]


def test_a_diagnostic_gives_no_fact_away(server, ollama):
    choosy = contract("charge", "Charge.", {"card": {"type": "string", "enum": ["a", "b"]}})
    server.will(emit_plan("charge(card=facts.card)"))
    direct(ollama(), capabilities=[choosy])
    assert not any("secret-card" in str(request.body) for request in server.seen)


def test_a_dropped_precondition_is_a_fault_to_repair(server, ollama):
    careful = [CATALOGUE[0], {**CATALOGUE[1], "requires": ["outputs.get_order.total < 100"]}]
    server.will(emit_plan(REFUND), emit_plan(GUARDED))
    assert statuses(direct(ollama(), "Refund the order", capabilities=careful), 500)["refund_order"] == "skipped"
    assert "get_order" in server.seen[1].prompt.partition("was refused")[2]


def test_the_model_may_decline(server, ollama):
    server.will(emit_plan('cannot("No tool paints.")'))
    plans = direct(ollama(), "Paint the fence")
    assert (plans.chosen.uncovered, plans.chosen.degraded, len(server.seen)) == (["No tool paints."], True, 1)


@pytest.mark.parametrize("first", ['more_tools("wine bottles")', 'cannot("Nothing counts wine bottles.")'])
def test_the_model_gets_more_tools_when_it_lacks_one(server, ollama, first):
    server.will(emit_plan(first), emit_plan("tally_bottles()"))
    plans = direct(ollama(context_tokens=3000, repairs=0), "Check the cellar", capabilities=LARGE)
    assert ["def tally_bottles" in request.prompt for request in server.seen] == [False, True]
    assert list(tasks_of(plans)) == ["tally_bottles"]


def test_asking_for_more_tools_ends(server, ollama):
    server.will(emit_plan('more_tools("a time machine")'))
    assert "No other tool fits" in fallback_reason(direct(ollama(context_tokens=3000), capabilities=LARGE))
    assert len(server.seen) <= 5


def test_the_callers_parameters_need_no_declaring(server, ollama):
    server.will(emit_plan("issue_credit(order_id=facts.order_id, amount=amount)"))
    params = {"amount": {"type": "number", "maximum": 50}, "unused": "string"}
    plans = direct(ollama(), "Issue store credit", params=params)
    assert tasks_of(plans)["issue_credit"].input["amount"] == "${params.amount}"
    assert plans.chosen.parameters == {"amount": params["amount"], "unused": {"type": "string"}}


RIGHT, DROPPED, REORDERED = LOOK + REFUND + MAIL, LOOK + MAIL, LOOK + MAIL + REFUND


@pytest.mark.parametrize("answers", [[emit_plan(RIGHT), emit_plan(DROPPED)], [emit_plan(RIGHT, DROPPED)]])
def test_dropping_a_write_is_no_merit(server, model, answers):
    server.will(*answers)
    plans = planned(model(), BOTH, strategy="direct")
    assert [plan.metadata.get("source") for plan in plans.plans] == [RIGHT, DROPPED, None]
    assert len(server.seen) == len(answers) and plans.planner["search"]["method"] == "tot"
    assert any("disagree" in note for note in plans.planner["notes"])


def test_among_many_candidates_agreement_decides(server, ollama):
    server.will(*map(emit_plan, (DROPPED, "oops()", RIGHT, REORDERED)))
    plans = direct(ollama(), BOTH, candidates=3)
    assert {plan.metadata.get("source") for plan in plans.plans} == {RIGHT, REORDERED, None}
    assert (plans.planner["search"]["method"], len(server.seen)) == ("mcts", 4)
    assert dump(direct(plans, BOTH, candidates=3)) == dump(plans)


def test_many_candidates_share_the_repairs_of_two(server, ollama):
    server.will(lambda _: emit_plan(f"oops{len(server.seen)}()"))
    assert "no usable answer" in fallback_reason(direct(ollama(repairs=2), candidates=4))
    assert len(server.seen) == 4 + 2 * 2


def test_a_script_that_does_all_beats_one_that_declines_a_part(server, ollama):
    server.will(emit_plan(DROPPED + 'cannot("No refunds.")'), emit_plan(RIGHT))
    plans = direct(ollama(), BOTH, candidates=2)
    assert [plan.metadata.get("source") for plan in plans.plans] == [RIGHT, None]


def test_the_same_script_again_is_no_plan_b(server, ollama):
    server.will(emit_plan(GUARDED), emit_plan("# Again.\n" + GUARDED))
    assert [plan.id for plan in direct(ollama(), candidates=2).plans] == ["plan-a", "plan-fallback"]


def test_a_failure_over_plan_b_keeps_plan_a(server, ollama):
    server.will(emit_plan(GUARDED), error(404, "gone"))
    plans = planned(ollama(), strategy="direct")
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-fallback"]
    assert any("No further plan" in note for note in plans.planner["notes"])


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "direct"},
        {"candidates": 2},
        {"strategy": "direct", "candidates": 0},
        {"strategy": "direct", "model": "ollama:small", "try_reads": True},
        {"tools": [], "try_reads": True},
    ],
)
def test_wrong_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        planned(**{"model": None, **options})
