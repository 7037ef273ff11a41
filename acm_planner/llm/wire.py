"""What the two HTTP clients share: a bound on replies, and faults put into words that are safe to store."""

import os
import re
from collections.abc import AsyncIterator
from urllib.parse import unquote

import httpx

from acm_planner.llm.exchange import BusyError, ModelError
from acm_planner.llm.settings import Model
from acm_schemas.retry_after import retry_after

_MOST_BYTES = 16 * 2**20
_QUOTED_CHARACTERS = 300
_SHORTEST_SECRET = 8  # Local servers take placeholders such as "x" or "ollama", which also occur in honest replies.
_LOGIN = re.compile(r"\w+://([^:/]*):([^/]*)@")
_TOO_LONG = re.compile(
    r"context[ _-](length|size|window)|prompt (is )?too long|too many tokens|maximum context|input token count", re.I
)
_BAD_KEY = re.compile(r"API key not valid|valid API key", re.I)
_BUSY = (429, 502, 503, 504, 529)
_BAD_FORM = re.compile(r"schema|grammar|response_format|invalid format|support tools|tool[ _]choice", re.I)


class Wire:
    """One model's connection."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._place = "its server"
        self._retry_after: float | None = None
        self.key = os.environ.get(model.key_variable, "").strip()
        found = _LOGIN.match(model.url or "")
        self.login = (unquote(found[1]), unquote(found[2])) if found else None
        self._secrets = {self.key, *(self.login or ())[1:]}
        if not (self.key.isascii() and self.key.isprintable()):
            raise ModelError.of(
                "model-denied", f"{model.key_variable} holds characters that no key has.", "Set it to the key alone."
            )

    async def note_request(self, request: httpx.Request) -> None:
        self._place = f"{request.url.scheme}://{request.url.netloc.decode()}"
        self._secrets.add(request.headers.get("authorization", "").partition(" ")[2])

    async def bound_response(self, response: httpx.Response) -> None:
        self._retry_after = retry_after(response.headers)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Bounded(response.stream, self._model.spec)

    def clean(self, text: str) -> str:
        """A server's words with no secret that it echoed and no broken character."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[redacted]")
        return text.encode(errors="replace").decode()

    def unreachable(self) -> ModelError:
        start = "Start it with `ollama serve`" if self._model.route == "ollama" else "Start the server"
        return self._error("model-unreachable", f"could not be reached at {self._place}.", f"{start}, or set its URL.")

    def broken_off(self) -> ModelError:
        return self._error("model-server-error", "dropped the connection before its reply ended.")

    def malformed(self) -> ModelError:
        hint = f"Check that the URL is that of an {'Ollama' if self._model.route == 'ollama' else 'OpenAI-style'} API."
        return self._error("model-server-error", "sent something other than a model's reply.", hint)

    def declined(self, reason: str) -> ModelError:
        return self._error("model-declined", f"declined to answer: {self._quoted(reason)}.")

    def refusal(self, status: int, body: str) -> ModelError:
        if status in (401, 403) or _BAD_KEY.search(body):  # These bodies quote parts of the key.
            return self._error("model-denied", f"refused access ({status}).", f"Check {self._model.key_variable}.")
        message = f"answered {status}: {self._quoted(body) or 'no reason given'}."
        if status in _BUSY:
            busy = BusyError.of("model-busy", f"{self._model.spec} {message}", "Try again later.")
            busy.retry_after = self._retry_after
            return busy
        if status == 413 or _TOO_LONG.search(body):
            return self._error("model-context", message, "Set context_tokens to the size of its context window.")
        if status == 404:
            pull = f"Run `ollama pull {self._model.name}`."
            hint = pull if self._model.route == "ollama" else "Check its name, and that the URL ends in /v1."
            return self._error("model-missing", message, hint)
        if status in (400, 415, 422, 501) or _BAD_FORM.search(body):
            return self._error("model-rejected", message)
        return self._error("model-server-error", message)

    def _quoted(self, text: str) -> str:
        return " ".join(self.clean(text).split())[:_QUOTED_CHARACTERS].rstrip(".")

    def _error(self, code: str, predicate: str, hint: str = "") -> ModelError:
        return ModelError.of(code, f"{self._model.spec} {predicate}", hint)


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, spec: str) -> None:
        self._stream = stream
        self._spec = spec

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > _MOST_BYTES:
                raise ModelError.of("model-server-error", f"{self._spec} sent a reply that does not end.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
