"""Servers that speak OpenAI's chat API: OpenAI, Anthropic, Gemini, Mistral, Azure, vLLM, llama.cpp and others."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, Field, ValidationError

from acm_planner.llm.exchange import ModelError, Reply, Request, reply_text
from acm_planner.llm.openai_dialect import Dialect
from acm_planner.llm.settings import Model
from acm_planner.llm.wire import Wire
from acm_schemas.system.tls import tls_context

_DEFAULT_URL = "https://api.openai.com/v1"
_COMPLAINT_KEYS = ("error", "message", "detail", "loc", "msg", "param")
_COMPLAINT_DEPTH = 8
_Body = TypeVar("_Body", bound=BaseModel)


class _Function(BaseModel):
    name: str
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    tool_calls: list[_ToolCall] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content if part.type in ("text", "output_text"))
        return self.content or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def was_spent_on_reasoning(self) -> bool:
        choice, details = self.choices[0], self.usage and self.usage.completion_tokens_details
        answered = choice.message.text.strip() or choice.message.tool_calls
        return choice.finish_reason == "length" and (not answered or bool(details and details.reasoning_tokens))


class _Embedding(BaseModel):
    embedding: list[float]
    index: int = 0


class _Embeddings(BaseModel):
    data: list[_Embedding]


class OpenAIServer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._wire = Wire(model)
        self._dialect = Dialect(model.options)
        try:
            url = httpx.URL(model.url or _DEFAULT_URL)
        except httpx.InvalidURL:
            raise self._wire.unreachable() from None
        if model.url is None and not self._wire.key:
            hint = "Give the base URL of your server, or set OPENAI_API_KEY to use OpenAI's."
            raise ModelError.of("model-unreachable", f"{model.spec} has neither a server nor a key.", hint)
        self._url = url
        self._client = httpx.AsyncClient(
            headers=_key_headers(url, self._wire.key),
            verify=tls_context(),
            timeout=None,  # The session limits the whole call, which a trickle of bytes cannot prolong.
            event_hooks={"request": [self._wire.note_request], "response": [self._wire.bound_response]},
        )

    async def chat(self, request: Request, seed: int, room: int) -> Reply:
        completion, wasted_tokens = await self._complete(request, seed, room)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if _was_cut(request, usage.prompt_tokens or 0):
            message = f"{self._model.spec} read only {usage.prompt_tokens} tokens of a longer prompt."
            raise ModelError.of("model-context", message, "Give the server a larger context window.")
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise self._wire.declined(choice.message.refusal or "its content filter stopped the reply")
        calls = [(call.function.name, _decoded(call.function.arguments)) for call in choice.message.tool_calls or ()]
        return Reply(
            self._wire.clean(reply_text(choice.message.text, calls)),
            cut_off=choice.finish_reason == "length",
            prompt_tokens=usage.prompt_tokens or 0,
            reply_tokens=(usage.completion_tokens or 0) + wasted_tokens,
        )

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        response = await self._post("embeddings", {"model": self._model.name, "input": list(texts)})
        body = self._read(response, _Embeddings)
        return [item.embedding for item in sorted(body.data, key=lambda item: item.index)]

    async def close(self) -> None:
        await self._client.aclose()

    async def _complete(self, request: Request, seed: int, room: int) -> tuple[_Completion, int]:
        """The completion, and the tokens of one given up before it. It asks again while the dialect changes."""
        model, dialect, wasted_tokens = self._model, self._dialect, 0
        wanted: dict[str, Any] = {"temperature": model.temperature, "seed": seed}
        if request.form == "tool":
            wanted["tool_choice"] = "required"
        stated = {"model": model.name, "messages": request.messages, **_form_fields(request), **model.options}
        stated = {name: value for name, value in stated.items() if value is not None}
        while True:
            sent = dialect.fields(wanted, request.max_tokens, room)
            response = await self._post("chat/completions", stated | sent)
            if response.status_code in (httpx.codes.BAD_REQUEST, 422):
                dialect.learn(_complaint(_decoded(response.text)) or response.text, sent)
                if dialect.fields(wanted, request.max_tokens, room) != sent:
                    continue
            completion = self._read(response, _Completion)
            dialect.reasons |= completion.was_spent_on_reasoning
            if not completion.was_spent_on_reasoning or dialect.fields(wanted, request.max_tokens, room) == sent:
                return completion, wasted_tokens
            wasted_tokens += request.max_tokens

    async def _post(self, path: str, body: dict[str, Any]) -> httpx.Response:
        base = self._url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")
        try:
            return await self._client.post(self._url.copy_with(path=f"{base or '/v1'}/{path}"), json=body)
        except (httpx.ConnectError, httpx.UnsupportedProtocol, httpx.ProxyError):
            raise self._wire.unreachable() from None
        except httpx.HTTPError:
            raise self._wire.broken_off() from None

    def _read(self, response: httpx.Response, shape: type[_Body]) -> _Body:
        if response.is_success:
            with suppress(ValidationError):
                return shape.model_validate_json(response.content)
        complaint = _complaint(_decoded(response.text))
        if response.is_success and not complaint:
            raise self._wire.malformed()
        raise self._wire.refusal(response.status_code, complaint or response.text)


def _key_headers(url: httpx.URL, key: str) -> dict[str, str]:
    """Azure's classic API has a header of its own for keys. A Microsoft Entra token, a JWT, goes the usual way."""
    if "api-version" in url.params and key and not key.startswith("eyJ"):
        return {"api-key": key}
    return {"Authorization": f"Bearer {key}"} if key else {}


def _form_fields(request: Request) -> dict[str, Any]:
    if request.form == "tool":
        return {"tools": request.tools}
    if request.form == "schema":
        named = {"name": request.purpose, "schema": request.schema, "strict": _is_closed(request.schema)}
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


def _complaint(body: Any, depth: int = _COMPLAINT_DEPTH) -> str:
    """The words of an error, however a server nests them. Whatever it echoes of the request is left out."""
    if isinstance(body, dict):
        body = [body.get(key) for key in _COMPLAINT_KEYS]
    if isinstance(body, list) and depth:
        return " ".join(filter(None, (_complaint(item, depth - 1) for item in body)))
    return body if isinstance(body, str) and depth < _COMPLAINT_DEPTH else ""
