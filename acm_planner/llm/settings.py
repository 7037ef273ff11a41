"""Which model to ask, and within what limits."""

import math
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from acm_schemas.diagnostics import UsageError
from acm_schemas.documents import PlanSet

_ROUTES = {"ollama": ("OLLAMA_HOST", "OLLAMA_API_KEY"), "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY")}
# Each number's type and least value.
_NUMBERS: dict[str, tuple[type[int] | type[float], float]] = {
    "timeout_sec": (float, 0.001),
    "deadline_sec": (float, 0.001),
    "context_tokens": (int, 256),
    "reply_tokens": (int, 1),
    "token_budget": (int, 1),
    "repairs": (int, 0),
    "temperature": (float, 0),
}
_LARGE_CONTEXT_TOKENS = 128_000
_LARGE_TIMEOUT_SEC = 300
_LONGEST_REPLY_TOKENS = 16_384


class _AtLeast(int):
    """A default that suits a small local model. Unlike a number that the user states, it grows for a large one."""


@dataclass(frozen=True)
class Model:
    """A model, as `ollama:NAME` or `openai:NAME`, with its limits.

    `timeout_sec` and `reply_tokens` bound one call; `deadline_sec` and `token_budget` bound all the calls of one plan.
    Limits that are not stated suit a small model on Ollama, and a large one elsewhere.
    `options` go to the server as they are: Ollama's `options`, or further fields of an OpenAI request.
    """

    spec: str
    _: KW_ONLY
    base_url: str | None = field(default=None, repr=False)
    timeout_sec: float = _AtLeast(120)
    deadline_sec: float = 900
    context_tokens: int = _AtLeast(8192)
    reply_tokens: int = _AtLeast(2048)
    token_budget: int = _AtLeast(200_000)
    repairs: int = 2
    temperature: float = 0
    cache: str | Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.spec, str) or self.route not in _ROUTES or not self.name.strip():
            raise UsageError.of(
                "bad-model",
                f"{self.spec!r} does not name a model.",
                "Write ollama:NAME, or openai:NAME for an OpenAI-compatible server, as in ollama:llama3.2.",
            )
        for setting, (kind, least) in _NUMBERS.items():
            value = getattr(self, setting)
            if type(value) not in (int, kind, _AtLeast) or not least <= value < math.inf:
                raise _bad_number(setting, setting, value)
        if not isinstance(self.options, Mapping):
            raise UsageError.of("bad-model-setting", "options is not a dict.", 'Write it as {"top_k": 1}.')
        if self.base_url is not None:
            _check_url(self.base_url)
        self._size_defaults()

    def _size_defaults(self) -> None:
        def grow(setting: str, wanted: int) -> None:
            if isinstance(least := getattr(self, setting), _AtLeast):
                object.__setattr__(self, setting, max(int(least), wanted))

        # Ollama sets memory aside for the whole window. Other servers have theirs already, and say when it is passed.
        large = self.route != "ollama" or self.name.endswith((":cloud", "-cloud"))
        grow("context_tokens", _LARGE_CONTEXT_TOKENS if large else 0)
        grow("timeout_sec", _LARGE_TIMEOUT_SEC if large else 0)
        grow("token_budget", self.context_tokens * 8)
        grow("reply_tokens", min(self.context_tokens // 8, self.token_budget // 8, _LONGEST_REPLY_TOKENS))

    @classmethod
    def from_environment(cls, spec: str) -> Self:
        """The model with the settings of `ACM_MODEL_TIMEOUT_SEC`, `ACM_MODEL_CACHE` and their like."""
        settings: dict[str, Any] = {"cache": os.environ.get("ACM_MODEL_CACHE") or None}
        for setting, (kind, _) in _NUMBERS.items():
            variable = f"ACM_MODEL_{setting.upper()}"
            if text := os.environ.get(variable):
                try:
                    settings[setting] = kind(text)
                except ValueError:
                    raise _bad_number(setting, variable, text) from None
        return cls(spec, **settings)

    @property
    def route(self) -> str:
        return self.spec.partition(":")[0]

    @property
    def name(self) -> str:
        return self.spec.partition(":")[2]

    @property
    def url(self) -> str | None:
        return self.base_url or os.environ.get(_ROUTES[self.route][0]) or None

    @property
    def key_variable(self) -> str:
        return _ROUTES[self.route][1]


ModelSource = str | Model | PlanSet


def as_model(source: str | Model, base_url: str | None = None) -> Model:
    """`base_url` serves a model that has none of its own."""
    model = source if isinstance(source, Model) else Model.from_environment(source)
    return model if model.base_url or not base_url else replace(model, base_url=base_url)


def answering_model(source: ModelSource | None, base_url: str | None = None) -> Model | None:
    """A model that plans also answers the plan's `llm` calls. A record of one cannot."""
    is_served = isinstance(source, Model) or (isinstance(source, str) and not source.startswith("record:"))
    return as_model(source, base_url) if is_served and isinstance(source, str | Model) else None


def _bad_number(setting: str, spelled: str, value: object) -> UsageError:
    kind, least = _NUMBERS[setting]
    wanted = "a whole number" if kind is int else "a number"
    return UsageError.of("bad-model-setting", f"{spelled} is {value!r}.", f"Give {wanted} of at least {least}.")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(str(url))
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:  # The message leaves the URL out, since it may hold a password.
        raise UsageError.of(
            "bad-base-url",
            "The model server's URL is not an http or https address.",
            "Write it as http://127.0.0.1:11434 for Ollama, or http://127.0.0.1:8000/v1 for other servers.",
        )
