"""Planning through a real Ollama with SmolLM2-360M, by both routes. `.ci/ollama.sh start` provides it.

So small a model writes poor plans, so these assert what must hold whatever it says.
"""

import asyncio
import os

import pytest

from acm_planner import compile_script
from acm_planner.llm import Model, ModelError, TextModel
from acm_planner.llm.exchange import Request
from acm_planner.llm.session import open_session
from acm_runtime import run, simulate
from acm_schemas import validate
from acm_schemas.reading import dump
from tests.models.shop import CATALOGUE, CONTEXT, TEXT, contract, direct, fallback_reason, planned, tasks_of

URL = os.environ.get("ACM_TEST_OLLAMA_URL")
pytestmark = pytest.mark.skipif(not URL, reason="needs ACM_TEST_OLLAMA_URL; see .ci/ollama.sh")

# Ollama's /v1 has a context of this size. With the same by both routes, the model is loaded once.
SETTINGS = {"context_tokens": 4096, "timeout_sec": 600}


def live(route, name="smollm2-360m", **settings):
    return Model(f"{route}:{name}", base_url=URL, **{**SETTINGS, **settings})


def replies(plans):
    return {call["purpose"]: call["reply"] for call in plans.planner["modelCalls"] if "error" not in call}


def test_the_search_takes_picks_and_literals(route):
    weather = contract("get_forecast", "Get the weather forecast.", {"city": TEXT}, writes=False)
    options = {"goal": "Get the forecast for Oslo", "capabilities": [weather, CATALOGUE[0]]}
    plans = planned(live(route), **options)
    assert tasks_of(plans)["get_forecast"].input == {"city": "Oslo"}
    assert "Oslo" in replies(plans)["literals"] and "tool" in replies(plans)["pick"]
    assert dump(planned(plans, **options)) == dump(plans)


def test_direct_gives_a_valid_file_and_no_unguarded_refund(route):
    options = {"capabilities": CATALOGUE[:2]}
    plans = direct(live(route, reply_tokens=80, repairs=0), **options)
    assert "emit_plan" in replies(plans)
    assert validate(plans.to_dict(), context=CONTEXT).valid
    if not plans.chosen.needs_review and "refund_order" in tasks_of(plans):
        outputs = {"get_order": {"total": 500, "email": "a@example.com"}, "refund_order": {"refund_id": "R"}}
        tasks = simulate(plans, context=CONTEXT, outputs=outputs).tasks
        assert tasks[tasks_of(plans)["refund_order"].id].status == "skipped"
    assert dump(direct(plans, **options)) == dump(plans)


def test_an_llm_step_gives_its_type(route):
    plans = compile_script('output(kind=llm("Is a cat an animal or a plant?", Literal["animal", "plant"]))')
    assert run(plans, model=live(route, reply_tokens=30), store=None).outputs["kind"] in ("animal", "plant")


def test_embeddings_find_the_nearest_capability(route):
    plans = planned(None, "Give the money back", embed=live(route, "all-minilm"))
    assert replies(plans)["similarity"].startswith('[{"refund_order"')


def test_a_model_that_the_server_lacks_gives_the_fallback(route):
    assert "not found" in fallback_reason(planned(live(route, "absent")))


def test_a_seed_repeats_a_sampled_reply():
    def story(seed):
        return asyncio.run(TextModel(live("ollama", reply_tokens=12), seed=seed)("Tell a story.", temperature=1.5))

    assert story(1) == story(1) != story(2)


def test_ollama_refuses_a_prompt_beyond_its_context():
    async def ask():
        # Each digit is a token, so this passes our estimate and is too long for the server.
        async with open_session(live("ollama")) as session:
            await session.ask(Request("text", "", "7" * 6000, 1))

    with pytest.raises(ModelError) as refused:
        asyncio.run(ask())
    assert (refused.value.fault.code, "answered 400" in str(refused.value)) == ("model-context", True)
