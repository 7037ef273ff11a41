"""A live model behind its cache and its limits of time and tokens."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from acm_planner.llm.cache import Cache
from acm_planner.llm.exchange import BusyError, ModelError, Reply, Request, Server, estimate_tokens
from acm_planner.llm.settings import Model

T = TypeVar("T")

_BUSY_WAITS_SEC = (0.5, 2)
_EMBED_BATCH = 64
_CHARACTERS_PER_TOKEN_AT_MOST = 16
_SPEED_OPTIONS = ("num_thread", "num_gpu")


class Client:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._cache = Cache(model.cache)
        self._server: Server | None = None
        self._seconds_left = model.deadline_sec
        self._tokens_left = model.token_budget
        self._vectors: dict[str, list[float]] = {}

    async def chat(self, request: Request, seed: int) -> tuple[Reply, bool]:
        """The reply, and whether the cache had it. It counts against the budget either way, so both give one plan."""
        self._check_room(request)
        key = self._key(request.to_dict(), seed, self.model.temperature)
        reply = self._cached_reply(key)
        cached = reply is not None
        if reply is None:
            reply = await self._fresh_reply(request, seed)
            self._cache.put(key, asdict(reply))
        self._tokens_left -= reply.prompt_tokens + reply.reply_tokens
        return reply, cached

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Vectors of length one."""
        for text in texts:
            if text not in self._vectors and _is_vector(vector := self._cache.get(self._key(text))):
                self._vectors[text] = vector
        absent = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        for start in range(0, len(absent), _EMBED_BATCH):
            await self._embed_batch(absent[start : start + _EMBED_BATCH])
        vectors = [self._vectors[text] for text in texts]
        if len(set(map(len, vectors))) > 1:
            message = f"{self.model.spec} gave embeddings of different sizes."
            raise ModelError.of("model-bad-reply", message, "If the model has changed, empty the cache.")
        return vectors

    async def close(self) -> None:
        if self._server is not None:
            await self._server.close()

    def _key(self, *question: object) -> list[object]:
        options = {name: value for name, value in self.model.options.items() if name not in _SPEED_OPTIONS}
        # As text, since the order of a schema's fields is the order in which a model writes them.
        return [self.model.spec, options, json.dumps(question)]

    def _cached_reply(self, key: object) -> Reply | None:
        if (entry := self._cache.get(key)) is None:
            return None
        try:
            return TypeAdapter(Reply).validate_python(entry)
        except ValidationError:
            return None

    def _check_room(self, request: Request) -> None:
        model, needed = self.model, request.prompt_tokens + request.max_tokens
        if needed > model.context_tokens:
            message = (
                f"A call needs about {needed} tokens, and the context of {model.spec} holds {model.context_tokens}."
            )
            raise ModelError.of("model-context", message, "Raise context_tokens, or shorten the goal.")
        if needed > self._tokens_left:
            message = f"The next call to {model.spec} could pass the budget of {model.token_budget} tokens."
            raise ModelError.of("model-budget", message, "Raise token_budget.")

    async def _fresh_reply(self, request: Request, seed: int) -> Reply:
        server = self._connect()
        started = time.monotonic()
        room = min(self.model.reply_tokens, min(self.model.context_tokens, self._tokens_left) - request.prompt_tokens)
        reply = await self._in_time(partial(server.chat, request, seed, room))
        whole = reply.text.strip()
        text = whole[: request.max_tokens * _CHARACTERS_PER_TOKEN_AT_MOST]  # For servers that ignore the limit.
        return replace(
            reply,
            text=text,
            cut_off=reply.cut_off or text != whole,
            prompt_tokens=reply.prompt_tokens or request.prompt_tokens,
            reply_tokens=reply.reply_tokens or estimate_tokens(text),
            seconds=round(time.monotonic() - started, 3),
        )

    async def _embed_batch(self, texts: Sequence[str]) -> None:
        vectors = await self._in_time(partial(self._connect().embed, texts))
        if len(vectors) != len(texts) or not all(map(_is_vector, vectors)):
            message = f"{self.model.spec} did not give one embedding for each text."
            raise ModelError.of("model-bad-reply", message, "Check that it is an embedding model.")
        for text, vector in zip(texts, vectors, strict=True):
            length = math.hypot(*vector) or 1
            self._vectors[text] = [round(part / length, 6) for part in vector]
            self._cache.put(self._key(text), self._vectors[text])

    async def _in_time(self, call: Callable[[], Awaitable[T]]) -> T:
        model, started = self.model, time.monotonic()
        last_call = self._seconds_left < model.timeout_sec
        seconds = self._seconds_left if last_call else model.timeout_sec
        try:
            async with asyncio.timeout(seconds):
                return await _when_not_busy(call, until=started + seconds)
        except TimeoutError:
            if last_call:
                message, setting = f"used up the {model.deadline_sec:g} s allowed for all its calls", "deadline_sec"
            else:
                message, setting = f"did not answer within {model.timeout_sec:g} s", "timeout_sec"
            hint = f"Raise {setting} (ACM_MODEL_{setting.upper()}), or use a faster model."
            raise ModelError.of("model-timeout", f"{model.spec} {message}.", hint) from None
        finally:
            self._seconds_left -= time.monotonic() - started

    def _connect(self) -> Server:
        if self._server is None:
            if self.model.route == "ollama":
                from acm_planner.llm.ollama_server import OllamaServer

                self._server = OllamaServer(self.model)
            else:
                from acm_planner.llm.openai_server import OpenAIServer

                self._server = OpenAIServer(self.model)
        return self._server


async def _when_not_busy(call: Callable[[], Awaitable[T]], until: float) -> T:
    for wait in _BUSY_WAITS_SEC:
        try:
            return await call()
        except BusyError as error:
            if error.retry_after and time.monotonic() + error.retry_after >= until:
                hint = "It asked for a longer pause than timeout_sec or deadline_sec allows. Try again later."
                raise ModelError.of("model-busy", error.fault.message, hint) from None
            pause = max(wait, error.retry_after or 0)
        await asyncio.sleep(pause)
    return await call()


def _is_vector(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(x) is float and math.isfinite(x) for x in value)
