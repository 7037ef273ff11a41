"""Servers that speak OpenAI's chat API: vLLM, llama.cpp, LM Studio, Ollama's `/v1`, and OpenAI's own."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, Field, ValidationError

from acm_planner.llm.exchange import ModelError, Reply, Request, reply_text
from acm_planner.llm.settings import Model
from acm_planner.llm.wire import Wire

_DEFAULT_URL = "https://api.openai.com/v1"
_Body = TypeVar("_Body", bound=BaseModel)


class _Function(BaseModel):
    name: str
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _Function


class _Message(BaseModel):
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Embedding(BaseModel):
    embedding: list[float]
    index: int = 0


class _Embeddings(BaseModel):
    data: list[_Embedding]


class OpenAIServer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._wire = Wire(model)
        self._refused_fields: set[str] = set()
        try:
            url = httpx.URL(model.url or _DEFAULT_URL)
        except httpx.InvalidURL:
            raise self._wire.unreachable() from None
        if model.url is None and not self._wire.key:
            hint = "Give the base URL of your server, or set OPENAI_API_KEY to use OpenAI's."
            raise ModelError.of("model-unreachable", f"{model.spec} has neither a server nor a key.", hint)
        self._client = httpx.AsyncClient(
            base_url=url.copy_with(path="/v1") if url.path == "/" else url,
            headers={"Authorization": f"Bearer {self._wire.key}"} if self._wire.key else None,
            timeout=None,  # The session limits the whole call, which a trickle of bytes cannot prolong.
            event_hooks={"request": [self._wire.note_request], "response": [self._wire.bound_response]},
        )

    async def chat(self, request: Request, seed: int) -> Reply:
        completion = await self._complete(request, seed)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if _was_cut(request, usage.prompt_tokens or 0):
            message = f"{self._model.spec} read only {usage.prompt_tokens} tokens of a longer prompt."
            raise ModelError.of("model-context", message, "Give the server a larger context window.")
        calls = [(call.function.name, _decoded(call.function.arguments)) for call in choice.message.tool_calls or ()]
        return Reply(
            self._wire.clean(reply_text(choice.message.content, calls)),
            cut_off=choice.finish_reason == "length",
            prompt_tokens=usage.prompt_tokens or 0,
            reply_tokens=usage.completion_tokens or 0,
        )

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        body = await self._post("embeddings", {"model": self._model.name, "input": list(texts)}, _Embeddings)
        return [item.embedding for item in sorted(body.data, key=lambda item: item.index)]

    async def close(self) -> None:
        await self._client.aclose()

    async def _complete(self, request: Request, seed: int) -> _Completion:
        """Reasoning models refuse some usual fields by name. Each such field is left out from then on."""
        tuning = {"max_tokens": request.max_tokens, "temperature": self._model.temperature, "seed": seed}
        while True:
            sent = {name: value for name, value in tuning.items() if name not in self._refused_fields}
            limit = {} if "max_tokens" in sent else {"max_completion_tokens": request.max_tokens}
            body = {"model": self._model.name, "messages": request.messages, **sent, **limit, **_form_fields(request)}
            try:
                return await self._post("chat/completions", {**body, **self._model.options}, _Completion)
            except ModelError as error:
                named = {name for name in sent if f"'{name}'" in error.fault.message}
                if error.fault.code != "model-rejected" or not named:
                    raise
                self._refused_fields |= named

    async def _post(self, path: str, body: dict[str, Any], shape: type[_Body]) -> _Body:
        try:
            response = await self._client.post(path, json=body)
        except (httpx.ConnectError, httpx.UnsupportedProtocol, httpx.ProxyError):
            raise self._wire.unreachable() from None
        except httpx.HTTPError:
            raise self._wire.broken_off() from None
        if response.is_success:
            with suppress(ValidationError):
                return shape.model_validate_json(response.content)
        complaint = _complaint(response)
        if response.is_success and complaint is None:
            raise self._wire.malformed()
        raise self._wire.refusal(response.status_code, complaint or response.text)


def _form_fields(request: Request) -> dict[str, Any]:
    if request.form == "tool":
        return {"tools": request.tools, "tool_choice": "required"}
    if request.form == "schema":
        schema = request.grammar or request.schema
        named = {"name": request.purpose, "schema": schema, "strict": _is_closed(schema)}
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    return {"response_format": {"type": "json_object"}} if request.form == "json" else {}


def _is_closed(schema: Any) -> bool:
    """Whether strict mode takes the schema: every object requires all its fields and allows no other."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, schema.values()))


def _was_cut(request: Request, counted: int) -> bool:
    """Some servers cut a prompt to their window in silence. Their count then stops at a power of two."""
    window = 1 << max(counted - 1, 0).bit_length()
    return window >= 2048 and window - counted <= 1 and request.prompt_tokens > window


def _decoded(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            return json.loads(arguments)
    return arguments


def _complaint(response: httpx.Response) -> str | None:
    body = _decoded(response.text)
    error = body.get("error") or body.get("message") if isinstance(body, dict) else None
    if isinstance(error, dict):
        error = error.get("message") or error
    return None if error is None else str(error)
