"""Answering a script's `llm("prompt", type)`. The runtime may not import the planner, and looks this up by name."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from acm_planner.llm.exchange import Request, closed
from acm_planner.llm.session import open_session
from acm_planner.llm.settings import Model, as_model
from acm_planner.llm.structured import ask_in_accepted_form, given_up, json_values, reply_room, without_thinking
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import JsonSchema
from acm_schemas.values import SchemaValidator

_TEXT = {"type": "string"}
_SYSTEM = "Your answer is used by a program. Give only what is asked for, with no remarks."


def answerer(source: str | Model) -> Callable[[str, JsonSchema], Awaitable[Any]]:
    """Each call has the model's limits to itself, and raises `ModelError` if it gets no answer of the type."""
    model = as_model(source)

    async def answer(prompt: str, schema: JsonSchema) -> Any:
        async with open_session(model) as session:
            first = request = _request(prompt, schema, reply_room(session, model.reply_tokens))
            for attempt in range(1, model.repairs + 2):
                reply = await ask_in_accepted_form(session, request)
                text = without_thinking(reply.text)
                fault = (
                    "It is empty." if not text else "It was cut off at its limit of tokens." if reply.cut_off else ""
                )
                for value in () if fault else [text] if schema == _TEXT else _interpretations(text):
                    if not (faults := SchemaValidator(schema).faults(value)):
                        return value
                    fault = fault or " ".join(f"{path}: {message}".removeprefix(": ") for path, message in faults[:3])
                request = replace(first, prompt=f"{first.prompt}\n\nAnswer {attempt} was refused. {fault}")
            raise given_up(session, "model-bad-reply", "gave no answer of the type", [Diagnostic("wrong-type", fault)])

    return answer


def _request(prompt: str, schema: JsonSchema, max_tokens: int) -> Request:
    """Servers hold a reply only to the schema of an object, and do not show the model that schema."""
    if schema == _TEXT:
        return Request("llm", _SYSTEM, prompt, max_tokens)
    whole = schema if schema.get("type") == "object" else closed({"answer": schema})
    return Request("llm", f"{_SYSTEM} Answer in JSON: {json.dumps(whole)}", prompt, max_tokens, whole, "schema")


def _interpretations(text: str) -> Iterator[Any]:
    """What a reply may mean, the likeliest first."""
    values = list(json_values(text))
    yield from (value["answer"] for value in values if isinstance(value, dict) and value.keys() == {"answer"})
    yield from values
    with suppress(ValueError, RecursionError, AcmError):
        yield json.loads(canonical_json(json.loads(text)))
    if not values:
        yield text
