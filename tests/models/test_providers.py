"""Hosted models, played by a local server that gives the answers which their users report."""

import asyncio
import json
import time
from email.utils import formatdate

import pytest

from acm_planner.llm import Model, ModelError
from acm_planner.llm.exchange import Request
from acm_planner.llm.session import open_session
from acm_schemas.retry_after import retry_after
from tests.models.server import Raw, Say, error

KEY = "key-0123456789abcdef"


def raw(status, body, **headers):
    return Raw(status, [json.dumps(body).encode()], tuple((k.replace("_", "-"), v) for k, v in headers.items()))


def completion(finish="stop", **message):
    return raw(200, {"choices": [{"message": message, "finish_reason": finish}]})


def ask(server, *prompts, tokens=48, path="", route="openai", **settings):
    async def main():
        async with open_session(Model(f"{route}:hosted", base_url=server.url + path, **settings)) as session:
            return [(await session.ask(Request("pick", "", prompt, tokens))).text for prompt in prompts or ["?"]]

    return asyncio.run(main())


def limit(seen):
    return seen.body.get("max_tokens") or seen.body["max_completion_tokens"]


FORBIDDEN = {"type": "extra_forbidden", "loc": ["body", "seed"], "msg": "Not permitted", "input": {"temperature": 0}}


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("temperature", error(400, {"message": "`temperature` is deprecated for this model."})),
        ("temperature", error(400, {"message": "Only the default is supported.", "param": "temperature"})),
        ("seed", raw(400, [{"error": {"message": 'Invalid JSON payload received. Unknown name "seed"'}}])),
        ("seed", raw(422, {"detail": [FORBIDDEN]})),
        ("seed", raw(422, {"object": "error", "message": {"detail": [FORBIDDEN]}})),
        ("max_tokens", error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")),
    ],
)
def test_a_refused_field_and_no_other_is_left_out_from_then_on(server, field, refusal):
    server.will(lambda seen: refusal if field in seen.body else Say("yes"))
    assert ask(server, "one", "two") == ["yes", "yes"]
    assert len(server.seen) == 3
    assert server.seen[0].body.keys() - server.seen[-1].body.keys() == {field}


def test_a_field_that_the_user_states_is_theirs(server):
    server.will(error(400, "`temperature` is deprecated."))
    with pytest.raises(ModelError, match="deprecated"):
        ask(server, options={"temperature": 1, "seed": None, "max_completion_tokens": 9})
    (seen,) = server.seen
    assert seen.body.keys() == {"model", "messages", "temperature", "max_completion_tokens"}


@pytest.mark.parametrize(
    "starved",
    [
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
        completion("length", content=""),
    ],
)
def test_a_model_that_reasons_gets_room_for_it(server, starved):
    server.will(lambda seen: starved if limit(seen) < 5000 else Say("yes"))
    assert ask(server, "one", "two") == ["yes", "yes"]
    assert list(map(limit, server.seen)) == [48, 16_000, 16_000]


def test_room_for_reasoning_stays_within_the_budget(server):
    server.will(completion("length"))
    assert ask(server, token_budget=1000) == [""]
    assert list(map(limit, server.seen)) == [48, 900]


@pytest.mark.parametrize(
    "complaint",
    [
        "max_tokens: {} > 4096, which is the maximum allowed number of output tokens",
        "This model's maximum context length is 4096 tokens. However, you requested {} in the completion.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
    ],
)
def test_a_small_model_gets_a_limit_that_it_takes(server, complaint):
    server.will(lambda seen: error(400, complaint.format(limit(seen))) if limit(seen) > 4096 else Say("yes"))
    assert ask(server, "one", "two", tokens=16_000) == ["yes", "yes"]
    assert list(map(limit, server.seen)) == [16_000, 8000, 4000, 4000]


def test_content_may_be_a_list_of_parts(server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    server.will(completion(content=[thought, {"type": "text", "text": "ye"}, {"type": "text", "text": "s"}]))
    assert ask(server) == ["yes"]


def test_a_refusal_is_quoted_and_not_asked_again(server):
    server.will(completion(content=None, refusal="I cannot help with that."))
    with pytest.raises(ModelError, match="declined to answer: I cannot help with that"):
        ask(server)
    assert len(server.seen) == 1


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_azure_keeps_its_query_and_gets_its_header(server, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.will(Say("yes"))
    ask(server, path=f"/openai/deployments/d{ending}?api-version=2024-10-21")
    (seen,) = server.seen
    assert seen.path == "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert (seen.headers["api-key"], seen.headers.get("authorization")) == (KEY, None)


def test_an_overloaded_server_gets_the_pause_that_it_asks_for(server, route):
    server.will(raw(529, {"error": "Overloaded"}, retry_after="0.8"), Say("yes"))
    began = time.monotonic()
    assert ask(server, route=route) == ["yes"]
    assert time.monotonic() - began >= 0.8


def test_a_pause_beyond_the_time_limit_is_not_waited_for(server):
    server.will(
        raw(429, {"error": "Too many tokens a minute"}, retry_after=formatdate(time.time() + 3600, usegmt=True))
    )
    with pytest.raises(ModelError, match="longer pause"):
        ask(server)
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT", "date": "Sun Nov  6 08:49:07 1994"}, 30),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
        *(({"retry-after": text}, None) for text in ("", "soon", "-1", "nan", "inf")),
    ],
)
def test_the_forms_of_retry_after(headers, seconds):
    assert retry_after(headers) == seconds


@pytest.mark.parametrize(
    ("model", "limits"),
    [
        (Model("ollama:small"), (8192, 2048, 200_000)),
        (Model("openai:large"), (128_000, 16_000, 1_024_000)),
        (Model("ollama:large:120b-cloud"), (128_000, 16_000, 1_024_000)),
        (Model("openai:small", context_tokens=8192), (8192, 2048, 200_000)),
        (Model("ollama:large", context_tokens=64_000, token_budget=200_000), (64_000, 8000, 200_000)),
    ],
)
def test_limits_that_are_not_stated_follow_the_model(model, limits):
    assert (model.context_tokens, model.reply_tokens, model.token_budget) == limits
