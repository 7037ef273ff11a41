"""A plan file's record gives the same bytes again, with no model."""

import pytest

from acm_schemas import UsageError, validate
from acm_schemas.reading import dump
from tests.models.server import Say, emit_plan, error, say_json
from tests.models.shop import GUARDED, direct, fallback_reason, planned

SCRIPTS = {
    "at once": [emit_plan(GUARDED)],
    "repaired": [error(400, "no tools"), Say("hm"), emit_plan("x()"), emit_plan(GUARDED)],
    "failed": [error(500, "oops")],
    "odd characters": [Say("\ud83d ${context} é")],
}


@pytest.mark.parametrize("case", SCRIPTS)
def test_planning_again_from_the_file(server, model, tmp_path, case):
    server.will(*SCRIPTS[case])
    first = dump(direct(model(context_tokens=3000, repairs=3), seed=3, candidates=2))
    (tmp_path / "plan.json").write_text(first, encoding="utf-8")
    asked = len(server.seen)
    assert dump(direct(f"record:{tmp_path / 'plan.json'}", seed=3, candidates=2)) == first
    assert len(server.seen) == asked
    assert validate(tmp_path / "plan.json").valid


def test_a_time_out_is_on_the_record_too(server, ollama):
    server.will(lambda _: (server.closing.wait(5), Say())[1])
    first = direct(ollama(timeout_sec=0.1))
    assert dump(direct(first)) == dump(first)


def test_the_record_stands_in_for_embeddings(server, model):
    server.meanings = [["refund", "money"], ["cancel"]]
    server.will(say_json({"tool": "refund_order"}))
    first = planned(model(), "Send the money back", embed=model())
    assert {call["purpose"] for call in first.planner["modelCalls"]} == {"similarity", "pick"}
    assert dump(planned(first, "Send the money back")) == dump(first)


def test_a_call_is_recorded_with_digest_model_seed_and_reply(server, ollama):
    server.will(emit_plan(GUARDED))
    plans = direct(ollama(), seed=5)
    (call,) = plans.planner["modelCalls"]
    assert (call["model"], call["seed"], call["promptDigest"][:7]) == ("ollama:small", 5, "sha256-")
    assert "order.total < 100" in call["reply"]
    assert server.url not in dump(plans)


@pytest.mark.parametrize("change", [{"goal": "Cancel the order"}, {"seed": 1}])
def test_a_record_answers_no_other_question(server, ollama, change):
    server.will(emit_plan(GUARDED))
    assert "The record has no reply" in fallback_reason(direct(direct(ollama()), **change))


def test_a_file_with_no_record_or_a_newer_one_is_refused(server, ollama):
    with pytest.raises(UsageError, match="no-record"):
        direct(planned(None))
    server.will(emit_plan(GUARDED))
    plans = direct(ollama())
    plans.planner["models"]["formatVersion"] = 2
    with pytest.raises(UsageError, match=r"planner\.models\.formatVersion"):
        direct(plans)
