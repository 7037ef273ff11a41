"""`llm("prompt", type)` in a script: a read that the run's model serves."""

import asyncio
import json
from typing import Annotated

import pytest

from acm_planner import compile_script
from acm_runtime import Runtime, Sensitive, capability, preview, replay, run, simulate
from acm_schemas import AcmError
from tests.models.server import Say, error, say_json

TRIAGE = """
ticket = get_ticket()
if llm(f"Classify: {ticket['text']}", Literal["bug", "question"]) == "bug":
    reply(text=llm("Apologise."))
"""


class Desk:
    def __init__(self):
        self.sent = []

    @capability(side_effects=False)
    def get_ticket(self) -> dict[str, str]:
        return {"text": "It crashes."}

    @capability(side_effects=False)
    def get_pin(self) -> Annotated[str, Sensitive]:
        return "pin-83917264"

    @capability
    def reply(self, text: str) -> None:
        self.sent.append(text)


@pytest.fixture
def desk():
    return Desk()


def ran(script, desk, **options):
    return run(compile_script(script, tools=desk), tools=desk, **{"store": None, **options})


def test_answers_are_typed_recorded_and_replayed_with_no_model(server, model, desk, tmp_path):
    server.will(say_json({"answer": "bug"}), Say("Sorry."))
    result = ran(TRIAGE, desk, model=model(), bundle=tmp_path / "bundle")
    assert (result.status, desk.sent) == ("succeeded", ["Sorry."])
    assert [(seen.prompt, seen.form) for seen in server.seen] == [
        ("Classify: It crashes.", "schema"),
        ("Apologise.", "text"),
    ]
    assert replay(result.bundle).verified and len(server.seen) == 2


@pytest.mark.parametrize(
    ("kind", "use", "reply", "expected"),
    [
        ("bool", "not x", "true", False),
        ("int", "x + 1", '{"answer": 41}', 42),
        ("list[str]", "x[0]", '```json\n["a"]\n```', "a"),
        ('Literal["a", "b"]', "x", "b", "b"),
        ('{"due": date}', "x.due.year", '{"due": "2031-03-04"}', 2031),
    ],
)
def test_an_answer_has_its_type(server, ollama, desk, kind, use, reply, expected):
    server.will(Say(reply))
    assert ran(f'x = llm("?", {kind})\noutput(x={use})', desk, model=ollama(repairs=0)).outputs == {"x": expected}


@pytest.mark.parametrize("answer", [say_json({"answer": "spam"}), error(404, "gone")])
def test_no_answer_of_the_type_is_a_tool_error(server, ollama, desk, answer):
    server.will(answer)
    assert (ran(TRIAGE, desk, model=ollama()).status, desk.sent) == ("failed", [])
    careful = 'try:\n    llm("?", bool)\nexcept ToolError:\n    reply(text="Unsure.")'
    assert (ran(careful, desk, model=ollama()).status, desk.sent) == ("recovered", ["Unsure."])


def test_a_function_can_be_the_model_and_is_checked_too(desk):
    assert ran(TRIAGE, desk, model=lambda prompt, schema: "question").status == "succeeded"
    assert ran(TRIAGE, desk, model=lambda prompt, schema: "spam").status == "failed"


def test_a_run_with_no_model_is_refused_before_any_effect(desk):
    with pytest.raises(AcmError, match="model-needed"):
        ran('reply(text="Hello.")\nllm("?")', desk)
    assert desk.sent == []


def test_policy_can_keep_a_prompt_from_the_model(server, ollama, desk):
    policy = {"rules": [{"id": "no-model", "capability": "acm:llm", "effect": "deny"}], "default": "allow"}
    assert (ran(TRIAGE, desk, model=ollama(), policy=policy).status, server.seen) == ("failed", [])


def test_a_secret_is_masked_in_prompt_and_answer_and_kept_out_of_a_preview(desk):
    plans = compile_script('reply(text=llm(f"Repeat {get_pin()}"))', tools=desk)
    result = run(plans, tools=desk, store=None, model=lambda prompt, schema: prompt)
    assert desk.sent == ["Repeat pin-83917264"] and "83917264" not in json.dumps(result.to_dict())
    seen = preview(plans, tools=desk, model=lambda prompt, schema: prompt)
    assert (seen.writes[0].known_later, seen.answers) == (["text"], {})


def test_an_approved_preview_fixes_the_answers(server, ollama, desk):
    plans = compile_script(TRIAGE, tools=desk)
    server.will(Say("bug"), Say("Sorry."), Say("question"))
    seen = preview(plans, tools=desk, model=ollama())
    assert (seen.complete, [write.input for write in seen.writes]) == (True, [{"text": "Sorry."}])
    result = run(plans, tools=desk, store=None, model=ollama(), approved=seen, by="ann")
    assert (result.status, desk.sent, len(server.seen)) == ("succeeded", ["Sorry."], 2)


def test_a_preview_and_a_simulation_need_no_model(desk):
    plans = compile_script('reply(text=llm("Apologise."))', tools=desk)
    assert preview(plans, tools=desk).writes[0].known_later == ["text"]
    assert simulate(plans, outputs={"acm:llm": "Sorry.", "reply": None}).tasks["t2"].input == {"text": "Sorry."}


def test_a_resumed_run_keeps_its_answer(desk, tmp_path):
    answers = iter(["First.", "Second."])
    options = {"tools": desk, "store": tmp_path, "model": lambda prompt, schema: next(answers)}
    script = 'text = llm("?")\nwith options(approval=True):\n    reply(text=text)'
    waiting = run(compile_script(script, tools=desk), **options)

    async def go_on():
        async with Runtime(**options) as runtime:
            await runtime.approve(waiting.run_id, "t2", by="ann")
            return await runtime.resume(waiting.run_id)

    with pytest.raises(AcmError, match="model-needed"):
        asyncio.run(Runtime(tools=desk, store=tmp_path).resume(waiting.run_id))
    assert (asyncio.run(go_on()).status, desk.sent) == ("succeeded", ["First."])
