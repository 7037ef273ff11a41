"""Ollama, through its own client."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import ollama

from acm_planner.llm.exchange import Reply, Request, closed, reply_text
from acm_planner.llm.settings import Model
from acm_planner.llm.wire import Wire
from acm_schemas.system.tls import tls_context


class OllamaServer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._wire = Wire(model)
        # One URL may serve both routes, as when a chat model is `openai:` and the embedding model is `ollama:`.
        host = model.url and model.url.rstrip("/").removesuffix("/v1")
        with self._translated():
            self._client = ollama.AsyncClient(
                host,
                auth=self._wire.login,  # The client drops it from the URL.
                follow_redirects=False,
                verify=tls_context(),
                headers={"authorization": f"Bearer {self._wire.key}"} if self._wire.key else None,
                event_hooks={
                    "request": [self._wire.note_request, _forbid_cuts],
                    "response": [self._wire.bound_response],
                },
            )

    async def chat(self, request: Request, seed: int, room: int) -> Reply:
        model = self._model
        options = {"seed": seed, "temperature": model.temperature, "num_ctx": model.context_tokens, **model.options}
        with self._translated():
            response = await self._client.chat(
                model.name,
                request.messages,
                tools=request.tools if request.form == "tool" else None,
                format=_format(request),
                think=options.pop("think", False),  # Thinking can spend the whole budget before any answer.
                options={**options, "num_predict": request.max_tokens},
            )
        calls = [(call.function.name, dict(call.function.arguments)) for call in response.message.tool_calls or ()]
        return Reply(
            self._wire.clean(reply_text(response.message.content, calls)),
            cut_off=response.done_reason == "length",
            prompt_tokens=response.prompt_eval_count or 0,
            reply_tokens=response.eval_count or 0,
        )

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        with self._translated():
            response = await self._client.embed(self._model.name, texts, options=self._model.options)
        return [list(vector) for vector in response.embeddings]

    async def close(self) -> None:
        await self._client._client.aclose()  # ollama 0.6.0 has no `close` of its own.

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except ollama.ResponseError as error:
            raise self._wire.refusal(error.status_code, str(error.error)) from None
        except (ConnectionError, httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.ProxyError):
            raise self._wire.unreachable() from None
        except httpx.HTTPError:
            raise self._wire.broken_off() from None
        except (ValueError, TypeError, AttributeError, RecursionError):  # The client's ways to fail on a foreign body.
            raise self._wire.malformed() from None


def _format(request: Request) -> Any:
    if request.form == "tool":
        # Ollama has no `tool_choice`, and drops a call of an unknown tool in silence. A grammar forces the right call.
        arguments = request.tools[0]["function"]["parameters"] | {"additionalProperties": False}
        return closed({"name": {"const": request.purpose}, "arguments": arguments})
    return {"schema": request.schema, "json": "json"}.get(request.form)


async def _forbid_cuts(request: httpx.Request) -> None:
    """Make a prompt beyond the context window an error. The server has these fields; the client's `chat` has not."""
    if request.url.path.endswith("/api/chat"):
        body = json.dumps({**json.loads(request.content), "truncate": False, "shift": False}).encode()
        request.stream = httpx.ByteStream(body)
        request.headers["Content-Length"] = str(len(body))
