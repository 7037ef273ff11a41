import asyncio

import pytest

from acm_planner.search import (
    Act,
    Branch,
    Evidence,
    Final,
    Judgement,
    Situation,
    ThoughtRequest,
    ToTConfig,
    Wait,
    prompt_agent,
    prompt_evaluator,
    prompt_generator,
    prompt_verifier,
    tree_of_thoughts,
)

SITUATION = Situation("Where?", {"look": "Look in a place."}, [Evidence("look()", "dust")], {"answer: x": "too low"})


@pytest.mark.parametrize(
    ("reply", "thoughts"),
    [
        ("Here you go:\n1. 4 + 9 = 13\n2) 10 - 4 = 6\n\n- -3 * 8", ["4 + 9 = 13", "10 - 4 = 6", "-3 * 8"]),
        ("4 + 9 = 13\n2.5 * 4 = 10\n-3 + 1", ["4 + 9 = 13", "2.5 * 4 = 10", "-3 + 1"]),
        ("1. a\n2. b\n3. c\n4. d", ["a", "b", "c"]),
        ("", []),
    ],
)
def test_list_markers_go_and_arithmetic_stays(reply, thoughts):
    assert asyncio.run(prompt_generator(lambda _: reply)(ThoughtRequest("p", [], 3, 0.7))) == thoughts


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Score: 0.8\nComplete: yes", Judgement(0.8, terminal=True)),
        ("This is no solution, and not complete. **Score:** 7/10", Judgement(0.7)),
        ("The score is 85%", Judgement(0.85)),
        ("0.4", Judgement(0.4)),
        ("Score: -1", Judgement(0)),
        ("4 + 9 is the solution", Judgement(0)),
    ],
)
def test_scores_and_endings_are_read(reply, expected):
    assert asyncio.run(prompt_evaluator(lambda _: reply)("p", ["step"])) == expected


def test_one_function_backs_a_whole_search():
    calls = []

    async def model(prompt, temperature):
        calls.append((prompt, temperature))
        if "Propose" in prompt:
            return "1. so 24" if "4 * 6" in prompt else "1. 4 + 6\n2. 4 * 6"
        return "Score: 0.1" if "4 + 6" in prompt else f"Score: 0.9\nComplete: {'yes' if 'so 24' in prompt else 'no'}"

    result = tree_of_thoughts(
        "Reach the target",
        ToTConfig(temperature=0.3),
        generator=prompt_generator(model),
        evaluator=prompt_evaluator(model),
    )
    assert (result.best_actions, result.finished) == (["4 * 6", "so 24"], True)
    assert "first steps" in calls[0][0] and "1. 4 * 6" in calls[3][0]
    assert [temperature for _, temperature in calls] == [0.3, 0, 0, 0.3, 0]


@pytest.mark.parametrize(
    ("reply", "decision"),
    [
        (
            'Sure {x}\n```json\n{"tool": "look", "input": {"answer": 1}}\n{"answer": "shed"}\n```',
            Branch([Act("look", {"answer": 1}), Final("shed")]),
        ),
        ('{"candidates": [{"tool": "look"}]}', Branch([Act("look")])),
        ('{"wait": "Which key?"}', Wait("Which key?")),
        ('{"tool": "look", "input": "shed"} {"tool": ', Branch([])),
    ],
)
def test_decisions_are_read(reply, decision):
    assert asyncio.run(prompt_agent(lambda _: reply)(SITUATION)) == decision


def test_the_verifier_is_shown_the_situation():
    prompts = []
    verifier = prompt_verifier(lambda prompt: prompts.append(prompt) or "Score: 0.25")
    assert asyncio.run(verifier(SITUATION, Final("the shed"))) == 0.25
    assert all(text in prompts[0] for text in ("Where?", "Look in a place.", "dust", "too low", "the shed"))
