"""What goes over the wire, and what stays off the disk."""

import asyncio

import pytest

from acm_planner.llm import Model, ModelError, TextModel
from acm_schemas import UsageError
from acm_schemas.reading import dump
from tests.models.server import Say, emit_plan, error
from tests.models.shop import GUARDED, direct, fallback_reason, planned

KEY = "sk-test-0123456789abcdef"


def test_ollama_gets_the_seed_the_limits_and_no_leave_to_cut(server, ollama):
    server.will(emit_plan(GUARDED))
    direct(ollama(context_tokens=4096, reply_tokens=300, temperature=0.5, options={"num_thread": 1}), seed=7)
    (request,) = server.seen
    options = {"seed": 7, "temperature": 0.5, "num_ctx": 4096, "num_predict": 300, "num_thread": 1}
    assert (request.path, request.body["options"]) == ("/api/chat", options)
    assert request.body["truncate"] is request.body["think"] is False
    assert (
        request.body["tools"][0]["function"]["name"]
        == request.body["format"]["properties"]["name"]["const"]
        == "emit_plan"
    )


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_an_openai_server_gets_the_same(server, suffix):
    server.will(emit_plan(GUARDED))
    direct(Model("openai:org/small:q4", reply_tokens=300, options={"top_k": 1}), base_url=server.url + suffix, seed=-1)
    (request,) = server.seen
    assert request.path == "/v1/chat/completions"
    sent = {"model": "org/small:q4", "seed": 2**31 - 1, "max_tokens": 300, "top_k": 1, "tool_choice": "required"}
    assert sent.items() <= request.body.items()


def test_fields_that_a_reasoning_model_refuses_are_left_out(server):
    refusals = ("Unsupported parameter: 'max_tokens'.", "Unsupported value: 'temperature' does not support 0.")
    server.will(*(error(400, {"message": text}) for text in refusals), emit_plan(GUARDED))
    assert direct("openai:small", base_url=server.url).chosen.id == "plan-a"
    body = server.seen[-1].body
    assert "max_completion_tokens" in body and not {"max_tokens", "temperature"} & body.keys()


def test_urls_and_settings_come_from_the_environment(server, route, monkeypatch):
    monkeypatch.setenv({"ollama": "OLLAMA_HOST", "openai": "OPENAI_BASE_URL"}[route], server.url)
    monkeypatch.setenv("ACM_MODEL_REPAIRS", "0")
    assert "in 1 try" in fallback_reason(direct(f"{route}:small"))
    assert len(server.seen) == 1


@pytest.mark.parametrize("answer", [error(401, f"Bad key {KEY[:12]}"), error(500, f"saw {KEY}"), Say(f"It is {KEY}")])
def test_a_key_reaches_the_server_and_nothing_else(server, model, route, monkeypatch, tmp_path, answer):
    monkeypatch.setenv(f"{route.upper()}_API_KEY", KEY)
    server.will(answer)
    events = []
    plans = direct(model(cache=tmp_path, repairs=0), on_event=events.append)
    assert server.seen[0].headers["authorization"] == f"Bearer {KEY}"
    kept = [dump(plans), str(events), *(path.read_text("utf-8") for path in tmp_path.rglob("*.json"))]
    assert not any(KEY[:12] in text for text in kept)


def test_a_password_in_the_url_is_not_stored(server, route):
    server.will(error(500, "refused long-password"))
    model = Model(f"{route}:small", base_url=server.url.replace("//", "//user:long-password@"), repairs=0)
    assert "long-password" not in dump(direct(model)) + repr(model)


def test_a_key_with_a_line_break_is_named_not_quoted(server, model, route, monkeypatch):
    monkeypatch.setenv(f"{route.upper()}_API_KEY", f"{KEY}\nmore")
    reason = fallback_reason(direct(model()))
    assert f"{route.upper()}_API_KEY" in reason and KEY not in reason


def test_facts_are_shown_by_name_only(server, ollama):
    server.will(emit_plan(GUARDED))
    direct(ollama())
    assert "facts.card: str" in server.seen[0].prompt
    assert "secret-card" not in str(server.seen[0].body)


def test_calls_are_announced(server, model):
    server.will(error(500, "oops"), emit_plan(GUARDED))
    events = []
    direct(model(), on_event=events.append)
    calls = [event for event in events if event.type.startswith("MODEL_CALL_")]
    assert [event.type.removeprefix("MODEL_CALL_") for event in calls] == ["STARTED", "FAILED", "STARTED", "COMPLETE"]
    assert {"promptTokens": 100, "replyTokens": 10, "cached": False}.items() <= calls[-1].details.items()


def test_the_cache_answers_the_same_call_only(server, model, tmp_path):
    server.will(emit_plan(GUARDED))
    assert dump(direct(model(cache=tmp_path))) == dump(direct(model(cache=tmp_path)))
    assert len(server.seen) == 1
    direct(model(cache=tmp_path), seed=1)
    direct(model(cache=tmp_path, temperature=1))
    assert len(server.seen) == 3


@pytest.mark.parametrize("damage", ["{", "[]", '{"text": 3}'])
def test_a_damaged_cache_entry_is_asked_for_again(server, ollama, tmp_path, damage):
    server.will(emit_plan(GUARDED))
    first = direct(ollama(cache=tmp_path))
    next(tmp_path.rglob("*.json")).write_text(damage, encoding="utf-8")
    assert direct(ollama(cache=tmp_path)) == first
    assert len(server.seen) == 2


def test_embeddings_are_cached_text_by_text(server, model, tmp_path):
    server.meanings = [["refund"], ["order"]]
    planned(None, "Refund the order", embed=model(cache=tmp_path))
    planned(None, "Cancel the order", embed=model(cache=tmp_path))
    assert server.seen[-1].body["input"] == ["Cancel the order"]


def test_a_cache_that_cannot_be_written_is_a_usage_error(server, ollama, tmp_path):
    (tmp_path / "file").touch()
    server.will(emit_plan(GUARDED))
    with pytest.raises(UsageError, match="bad-cache"):
        direct(ollama(cache=tmp_path / "file"))


@pytest.mark.parametrize("spec", ["llama3", "ollama:", "other:x", "", 3])
def test_a_malformed_name_is_a_usage_error(spec):
    with pytest.raises(UsageError, match="ollama:NAME"):
        planned(spec)


@pytest.mark.parametrize(
    "settings",
    [{"timeout_sec": 0}, {"repairs": 1.5}, {"temperature": float("nan")}, {"base_url": "localhost:1"}, {"options": 3}],
)
def test_a_bad_setting_is_a_usage_error(settings):
    with pytest.raises(UsageError):
        Model("ollama:small", **settings)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("ACM_MODEL_TIMEOUT_SEC", "soon")
    with pytest.raises(UsageError, match="ACM_MODEL_TIMEOUT_SEC"):
        planned("ollama:small")


def test_a_text_model_is_a_function_from_prompt_to_text(server, ollama):
    server.will(Say("<think>hm</think> 4 + 9"), error(404, "gone"))
    complete = TextModel(ollama())
    assert asyncio.run(complete("Next step?", temperature=0.7)) == "4 + 9"
    assert (server.seen[0].prompt, server.seen[0].body["options"]["temperature"]) == ("Next step?", 0.7)
    with pytest.raises(ModelError):
        asyncio.run(complete("Again?"))
