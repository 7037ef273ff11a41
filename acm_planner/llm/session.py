"""All the model calls of one plan: each is announced, answered by a server or an earlier record, and recorded."""

import heapq
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from operator import mul
from typing import Any

from pydantic import TypeAdapter, ValidationError

from acm_planner.llm.client import Client
from acm_planner.llm.exchange import Form, ModelError, Reply, Request
from acm_planner.llm.record import Failure, ModelCall, Models, Record, read_record
from acm_planner.llm.settings import Model, ModelSource, as_model
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError
from acm_schemas.documents import PlanSet
from acm_schemas.events import OnEvent, emit

_RECORD_PREFIX = "record:"
_Answer = Callable[[], Awaitable[tuple[Reply, bool]]]


class Session:
    def __init__(
        self,
        chat: Model | None,
        embed: Model | None,
        *,
        seed: int = 0,
        on_event: OnEvent | None = None,
        earlier: Record | None = None,
    ) -> None:
        self._chat = Client(chat) if chat else None
        self._embed = Client(embed) if embed else None
        self._seed = seed
        self._on_event = on_event
        self._earlier = {call.prompt_digest: call for call in earlier.model_calls} if earlier else None
        self._calls: dict[str, ModelCall] = {}
        self.rejected_forms: set[Form] = set()

    @property
    def has_model(self) -> bool:
        return self._chat is not None

    @property
    def has_embed(self) -> bool:
        return self._embed is not None

    @property
    def model(self) -> Model:
        return self._chat_client().model

    async def ask(self, request: Request) -> Reply:
        client = self._chat_client()
        seed = self._seed % 2**31  # Servers keep 32 bits, and read a negative seed as "any".
        return await self._call(
            client.model, request.purpose, request.form, request.to_dict(), lambda: client.chat(request, seed)
        )

    async def nearest(self, queries: Sequence[str], texts: dict[str, str], count: int) -> list[dict[str, float]]:
        """For each query, the keys of the nearest texts with their cosines. Those, not vectors, are recorded."""
        client = self._embed
        if client is None or not queries or not texts:
            return [{} for _ in queries]

        async def compare() -> tuple[Reply, bool]:
            started = time.monotonic()
            vectors = await client.embed([*queries, *texts.values()])
            by_key = dict(zip(texts, vectors[len(queries) :], strict=True))
            found = [_closest(vector, by_key, count) for vector in vectors[: len(queries)]]
            return Reply(json.dumps(found, ensure_ascii=False), seconds=round(time.monotonic() - started, 3)), False

        reply = await self._call(client.model, "similarity", None, [list(queries), texts, count], compare)
        try:
            return TypeAdapter(list[dict[str, float]]).validate_json(reply.text)
        except ValidationError:
            raise UsageError.of("bad-record", "The recorded similarities cannot be read.", "Plan again.") from None

    def record(self) -> dict[str, Any]:
        """The keys for a plan file's `planner`."""
        chat, embed = (client.model if client else None for client in (self._chat, self._embed))
        models = Models.of(chat, embed) if chat or embed else None
        return Record(models=models, model_calls=list(self._calls.values())).to_dict()

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            for client in filter(None, (self._chat, self._embed)):
                stack.push_async_callback(client.close)

    def _chat_client(self) -> Client:
        if self._chat is None:
            raise UsageError.of("model-needed", "This needs a model.", "Name one, as in --model ollama:NAME.")
        return self._chat

    async def _call(self, model: Model, purpose: str, form: Form | None, question: Any, answer: _Answer) -> Reply:
        """A question that comes again gets its first outcome, so the record holds each once."""
        key = digest(question)
        if key not in self._calls:
            call = ModelCall(purpose=purpose, model=model.spec, seed=self._seed, prompt_digest=key, form=form)
            self._calls[key] = await self._make(call, answer)
        return self._calls[key].outcome()

    async def _make(self, call: ModelCall, answer: _Answer) -> ModelCall:
        about = {"model": call.model, "purpose": call.purpose, "promptDigest": call.prompt_digest}
        emit(self._on_event, "MODEL_CALL_STARTED", **about)
        try:
            reply, cached = await answer() if self._earlier is None else (self._recall(call, self._earlier), True)
        except ModelError as error:
            failure = Failure(code=error.fault.code, message=error.fault.message, hint=error.fault.hint)
            emit(self._on_event, "MODEL_CALL_FAILED", **about, code=failure.code, message=failure.message)
            return call.model_copy(update={"reply": "", "error": failure})
        usage = {"promptTokens": reply.prompt_tokens, "replyTokens": reply.reply_tokens, "seconds": reply.seconds}
        emit(self._on_event, "MODEL_CALL_COMPLETE", **about, **usage, cached=cached)
        return call.model_copy(update={"reply": reply.text, "cut_off": reply.cut_off or None})

    @staticmethod
    def _recall(call: ModelCall, earlier: dict[str, ModelCall]) -> Reply:
        found = earlier.get(call.prompt_digest)
        if found is None or found.seed != call.seed:
            raise ModelError.of(
                "model-not-recorded",
                f"The record has no reply to this {call.purpose} call.",
                "It serves only the same goal, context, capabilities, strategy, seed and release.",
            )
        return found.outcome()


@asynccontextmanager
async def open_session(
    model: ModelSource | None,
    *,
    embed: str | Model | None = None,
    base_url: str | None = None,
    seed: int = 0,
    on_event: OnEvent | None = None,
) -> AsyncIterator[Session]:
    """`model` may be a plan file or `record:PATH`, whose recorded calls then stand in for both models."""
    earlier = None
    if isinstance(model, PlanSet) or (isinstance(model, str) and model.startswith(_RECORD_PREFIX)):
        earlier = read_record(model.removeprefix(_RECORD_PREFIX) if isinstance(model, str) else model)
        models = (earlier.models or Models()).restore()
    else:
        models = (
            None if model is None else as_model(model, base_url),
            None if embed is None else as_model(embed, base_url),
        )
    session = Session(*models, seed=seed, on_event=on_event, earlier=earlier)
    try:
        yield session
    finally:
        await session.close()


def _closest(query: list[float], vectors: dict[str, list[float]], count: int) -> dict[str, float]:
    cosines = ((key, round(sum(map(mul, query, vector)), 3)) for key, vector in vectors.items())
    return dict(heapq.nsmallest(count, cosines, key=lambda pair: (-pair[1], pair[0])))
