"""The run's model, as the tool behind `llm(...)`. As a tool, it is recorded, masked and judged like any other read."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, TypeAlias

from acm_runtime.calls import FatalError, RetryableError, TaskContext, Tool
from acm_runtime.tools.toolbox import Toolbox
from acm_schemas.builtin_calls import BUILTIN_CALLS, LLM
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import JsonSchema

ModelSource: TypeAlias = str | Callable[[str, JsonSchema], Any] | object
"""A name such as `ollama:NAME`, an `acm_planner.llm.Model`, or a function of the prompt and the answer's schema."""

_ANSWERER = "acm_planner.llm.answering:answerer"  # The clients lie above this package.
_MAY_PASS = ("model-busy", "model-timeout", "model-unreachable", "model-server-error")


def model_tool(model: ModelSource | None) -> Tool | None:
    """Its function is given the `prompt`, and the task's `schema`."""
    if model is None:
        return None
    answer = model if callable(model) else resolve_name(_ANSWERER)(model)

    async def call(arguments: dict[str, Any], _: TaskContext) -> Any:
        question = arguments["prompt"], arguments["schema"]
        try:
            given = (
                answer(*question) if inspect.iscoroutinefunction(answer) else await asyncio.to_thread(answer, *question)
            )
            return await given if inspect.isawaitable(given) else given
        except AcmError as error:
            raise (RetryableError if error.diagnostics[0].code in _MAY_PASS else FatalError)(str(error)) from None

    return Tool(BUILTIN_CALLS[LLM], call)


def with_model(toolbox: Toolbox, model: Tool | None) -> Toolbox:
    return toolbox if model is None else replace(toolbox, tools={**toolbox.tools, LLM: model})


def question_key(input_digest: str | None, schema: JsonSchema) -> str:
    """Under which a preview keeps the model's answer."""
    return digest([input_digest, schema])
