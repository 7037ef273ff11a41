"""Whatever a model or its server does wrong, planning ends with a plan file and says why."""

import itertools
import socket
import time

import pytest

from acm_planner.llm import Model
from tests.models.server import Raw, Say, emit_plan, error, fenced, say_json
from tests.models.shop import CATALOGUE, GUARDED, LOOK, TEXT, contract, direct, fallback_reason, planned, tasks_of

BAD_ANSWERS = {
    "prose": (Say("I would [first] look at the order."), "holds no script"),
    "off-schema": (say_json({"answer": 42}), "holds no script"),
    "only thinking": (Say(thinking="Let me see", cut_off=True), "holds no answer"),
    "thinking in the text": (Say('<think>maybe {"tasks": []}'), "holds no answer"),
    "spaces": (Say(" " * 100_000, cut_off=True), "holds no answer"),
    "cut off": (Say(f"```python\n{LOOK}", cut_off=True), "limit"),
    "cut off with no fence": (Say(LOOK, cut_off=True), "limit"),
    "two blocks": (Say(f"```python\n{LOOK}```\nor\n```python\n{GUARDED}```"), "several blocks"),
    "too deep": (Say("[" * 5000), "holds no script"),
    "bad tool call": (error(500, "error parsing tool call: invalid character"), "error parsing tool call"),
    "error under 200": (error(200, "runner stopped"), "small"),
    "a web page": (Raw(200, [b"<html>Welcome</html>"]), "other than a model's reply"),
    "a list": (Raw(200, [b"[1]"]), "other than a model's reply"),
    "dropped": (Raw(None), "dropped the connection"),
}


@pytest.mark.parametrize("case", BAD_ANSWERS)
def test_a_bad_answer_is_repaired_a_bounded_number_of_times(server, model, case):
    answer, reason = BAD_ANSWERS[case]
    server.will(answer)
    plans = direct(model(repairs=1))
    assert reason in fallback_reason(plans)
    assert len(server.seen) == len(plans.planner["modelCalls"]) == 2


@pytest.mark.parametrize("case", ["prose", "only thinking", "bad tool call"])
def test_a_good_answer_after_a_bad_one_is_taken(server, model, case):
    server.will(BAD_ANSWERS[case][0], fenced(GUARDED))
    assert list(tasks_of(direct(model()))) == ["get_order", "refund_order"]
    assert [request.form for request in server.seen] == ["tool", "text"]


def test_a_body_that_trickles_for_ever_meets_the_time_out(server, model):
    def trickle():
        while not server.closing.wait(0.01):
            yield b" "

    server.will(Raw(200, trickle()))
    assert "did not answer within 0.3 s" in fallback_reason(direct(model(timeout_sec=0.3)))


def test_a_body_that_floods_is_not_kept(server, model):
    server.will(Raw(200, itertools.repeat(b" " * 2**20)))
    assert "does not end" in fallback_reason(direct(model(repairs=0)))


def test_the_deadline_covers_all_repairs(server, model):
    server.will(lambda _: time.sleep(0.1) or Say("hm"))
    assert "0.35 s allowed for all its calls" in fallback_reason(direct(model(deadline_sec=0.35, repairs=50)))
    assert len(server.seen) <= 4


def test_the_token_budget_stops_the_next_call(server, model):
    server.will(Say("hm", prompt_tokens=2000))
    assert "budget of 4000 tokens" in fallback_reason(direct(model(token_budget=4000, repairs=9)))
    assert len(server.seen) == 1


def test_the_same_bad_plan_again_ends_planning_with_its_diagnostics(server, model):
    server.will(emit_plan(LOOK.replace("get_order", "get_ordre")))
    reason = fallback_reason(direct(model(repairs=9)))
    assert "same faulty answer again" in reason
    assert "get_ordre" in reason and "Did you mean 'get_order'" in reason
    assert len(server.seen) == 2


@pytest.mark.parametrize("accepted", ["json", "text"])
def test_a_rejected_schema_gives_way_to_a_simpler_one_on_the_record(server, model, accepted):
    server.will(lambda seen: say_json({"tool": "none"}) if seen.form == accepted else error(400, "unsupported"))
    plans = planned(model())
    *refused, last = plans.planner["modelCalls"]
    forms = ["schema", "json", "text"]
    assert [call["form"] for call in (*refused, last)] == forms[: forms.index(accepted) + 1]
    assert all(call["error"]["code"] == "model-rejected" for call in refused)
    assert plans.chosen.id == "plan-a"
    assert "in this schema" in server.seen[-1].prompt


def test_a_server_without_tools_is_asked_for_a_block_of_code_from_then_on(server, ollama):
    server.will(error(400, "small does not support tools"), fenced(GUARDED))
    assert direct(ollama(), candidates=2).chosen.id == "plan-a"
    assert [request.form for request in server.seen] == ["tool", "text", "text"]


LARGE = [
    *(contract(f"polish_lens_{n}", "Polish a lens of a telescope with care. " * 3, {"lens": TEXT}) for n in range(200)),
    *CATALOGUE,
]


def test_a_catalogue_beyond_the_window_is_offered_in_part(server, model):
    server.will(emit_plan(GUARDED))
    plans = direct(model(context_tokens=2048, reply_tokens=400), capabilities=LARGE)
    (request,) = server.seen
    assert "refund_order(" in request.prompt and "get_order(" in request.prompt
    assert sum(len(message["content"]) for message in request.body["messages"]) < 3 * (2048 - 400)
    assert any("of 205 capabilities" in note for note in plans.planner["notes"])


@pytest.mark.parametrize(
    "refusal", ["the input length exceeds the context length", "This model's maximum context length is 2048 tokens"]
)
def test_a_server_that_finds_the_prompt_too_long_is_offered_fewer(server, model, refusal):
    server.will(lambda seen: error(400, refusal) if len(seen.prompt) > 2000 else emit_plan(GUARDED))
    assert direct(model(), capabilities=LARGE).chosen.id == "plan-a"
    assert len(server.seen) > 1


def test_a_prompt_cut_in_silence_is_noticed(server):
    wordy = [{**one, "name": one["name"] + "_and_then_some" * 8} for one in LARGE[:200]] + CATALOGUE
    server.will(Say(calls=({"script": LOOK},), prompt_tokens=2048), emit_plan(GUARDED))
    plans = direct(Model("openai:small", base_url=server.url), capabilities=wordy)
    assert plans.planner["modelCalls"][0]["error"]["code"] == "model-context"
    assert "refund_order" in tasks_of(plans)


def test_a_goal_beyond_the_window_is_never_sent(server, model):
    assert "Raise context_tokens" in fallback_reason(direct(model(context_tokens=512)))
    assert not server.seen


def test_no_server(route):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert f"could not be reached at {url}" in fallback_reason(direct(f"{route}:small", base_url=url))


@pytest.mark.parametrize("strategy", ["mcts", "tot", "hiplan"])
def test_a_model_that_is_absent_is_noticed_even_where_the_words_are_sure(server, ollama, strategy):
    server.will(error(404, "model 'small' not found"))
    assert "ollama pull small" in fallback_reason(planned(ollama(), "Refund the order", strategy=strategy))
    assert len(server.seen) == 1


def test_a_failing_embedding_model_gives_the_fallback(server, model):
    server.will(Raw(200, [b'{"embeddings": [], "data": []}']))
    assert "one embedding for each text" in fallback_reason(planned(None, embed=model()))


def test_a_busy_server_is_asked_again(server, ollama):
    server.will(error(503, "loading"), emit_plan(GUARDED))
    plans = direct(ollama())
    assert plans.chosen.id == "plan-a"
    assert (len(server.seen), len(plans.planner["modelCalls"])) == (2, 1)


def test_the_fallback_is_the_one_made_without_a_model(server, ollama):
    server.will(Say("no"))
    assert direct(ollama()).chosen == planned(None).get("plan-fallback")
