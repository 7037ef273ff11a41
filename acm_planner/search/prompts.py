"""Generators, evaluators, agents and verifiers made from any `prompt -> text` function, sync or async."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from inspect import signature
from typing import Any

from acm_planner.search.decisions import Act, Agent, Branch, Decision, Final, Situation, Verifier, Wait
from acm_planner.search.thoughts import Evaluator, Generator, Judgement, ThoughtRequest
from acm_planner.search.waiting import awaited

Complete = Callable[..., str | Awaitable[str]]
"""Takes a prompt. If it has a `temperature` parameter, it is given one."""

# A dash is a marker only before a space, and a number only before "." or ")" and a space: "4 + 9" and "-3" stay.
_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\(?\d+[.)]|(?:thought|step|option) \d+:)\s+", re.IGNORECASE)
_NUMBER = r"(-?\d*\.?\d+)\s*(%|(?:/|out of)\s*(\d+))?"
_LABELLED_SCORE = re.compile(rf"score\W*?(?:is\s+)?{_NUMBER}", re.IGNORECASE)
_BARE_SCORE = re.compile(rf"\W*?{_NUMBER}[\s.*]*$", re.MULTILINE)
_COMPLETE = re.compile(r"^\W*complete\W*:\W*(?:yes|true)\b", re.IGNORECASE | re.MULTILINE)
_ASK_FOR_SCORE = "Reply with a line 'Score: ' and a number from 0 (useless or wrong) to 1 (surely right)."


async def ask(complete: Complete, prompt: str, temperature: float) -> str:
    options = {}
    with suppress(ValueError):  # Some built-in functions have no signature.
        options = {"temperature": temperature} if "temperature" in signature(complete).parameters else {}
    return await awaited(complete(prompt, **options))


def prompt_generator(complete: Complete) -> Generator:
    async def generate(request: ThoughtRequest) -> list[str]:
        wanted = "next steps" if request.path else "first steps"
        order = f"Propose {request.count} different {wanted}. Write each on one line, as a numbered list."
        reply = await ask(complete, f"{_progress(request.problem, request.path)}{order}", request.temperature)
        lines = [line for line in reply.splitlines() if line.strip()]
        items = [line for line in lines if _LIST_MARKER.match(line)] or lines
        return [_LIST_MARKER.sub("", item).strip() for item in items[: request.count]]

    return generate


def prompt_evaluator(complete: Complete) -> Evaluator:
    """A thought is terminal only when the reply says `Complete: yes`. A reply with no score counts as 0."""

    async def evaluate(problem: Any, path: list[Any]) -> Judgement:
        order = f"Judge the last step. {_ASK_FOR_SCORE} Add a line 'Complete: yes' if the problem is now fully solved, "
        reply = await ask(complete, f"{_progress(problem, path)}{order}or else 'Complete: no'.", 0)
        return Judgement(_score_in(reply), terminal=bool(_COMPLETE.search(reply)))

    return evaluate


def prompt_agent(complete: Complete) -> Agent:
    """Every JSON object in the reply that is a call or an answer becomes a candidate."""

    async def decide(situation: Situation) -> Decision:
        order = (
            "Propose up to 3 things to do next, each as a JSON object on its own line:\n"
            '{"tool": NAME, "input": {...}, "score": 0 to 1} calls a tool\n'
            '{"answer": TEXT, "score": 0 to 1} answers, once the evidence is enough\n'
            '{"wait": TEXT} asks a person for something that no tool can give'
        )
        objects = list(_objects_in(await ask(complete, _briefing(situation) + order, 0.7)))
        candidates = [candidate for each in objects if (candidate := _candidate(each))]
        waits = [str(each["wait"]) for each in objects if each.get("wait")]
        return Wait(waits[0]) if waits and not candidates else Branch(candidates)

    return decide


def prompt_verifier(complete: Complete) -> Verifier:
    async def verify(situation: Situation, candidate: Act | Final) -> float:
        test = "Does the evidence support this" if isinstance(candidate, Final) else "Would this call help"
        return _score_in(await ask(complete, f"{_briefing(situation)}{test}?\n{candidate}\n{_ASK_FOR_SCORE}", 0))

    return verify


def _progress(problem: Any, path: list[Any]) -> str:
    steps = "".join(f"{number}. {step}\n" for number, step in enumerate(path, 1))
    return f"Problem: {problem}\n\n" + (f"Steps so far:\n{steps}\n" if path else "")


def _briefing(situation: Situation) -> str:
    sections = {
        "Tools": [f"{name}: {description}" for name, description in situation.tools.items()],
        "Evidence": [
            f"{each.source} {'failed' if each.failed else 'gave'}: {each.text}" for each in situation.evidence
        ],
        "Rejected": [f"{candidate} ({reason})" for candidate, reason in situation.rejected.items()],
    }
    body = "".join(f"{title}:\n" + "\n".join(lines) + "\n\n" for title, lines in sections.items() if lines)
    return f"Question: {situation.question}\n\n{body}"


def _score_in(reply: str) -> float:
    """Reads "Score: 0.8", "8/10" and "80%". A number elsewhere in a sentence is no score."""
    if not (found := _LABELLED_SCORE.search(reply) or _BARE_SCORE.match(reply)):
        return 0.0
    value = float(found[1])
    scale = 100 if found[2] == "%" else int(found[3] or 0) or (1 if value <= 1 else 10 if value <= 10 else 100)
    return min(1.0, max(0.0, value / scale))


def _objects_in(reply: str) -> Iterator[dict[str, Any]]:
    position = 0
    while (position := reply.find("{", position)) >= 0:
        try:
            value, end = json.JSONDecoder().raw_decode(reply, position)
        except (ValueError, RecursionError):
            value = {}
        if value.keys() & {"tool", "answer", "wait"}:
            yield value
            position = end
        else:
            position += 1


def _candidate(found: dict[str, Any]) -> Act | Final | None:
    score = _score_in(str(found["score"])) if "score" in found else 0.5
    if isinstance(found.get("tool"), str) and isinstance(arguments := found.get("input") or {}, dict):
        return Act(found["tool"], arguments, score)
    return None if found.get("answer") in (None, "") else Final(str(found["answer"]), score)
