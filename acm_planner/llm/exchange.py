"""What is asked of a model, what comes back, and how that fails."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol

from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import JsonSchema

# How a reply is held to its schema, from the strictest way to none. A server that rejects one is offered the next.
Form = Literal["tool", "schema", "json", "text"]

_BYTES_PER_TOKEN = 3  # Prose has about 4. Erring low keeps a prompt inside the window.
_TEMPLATE_TOKENS = 100


class ModelError(AcmError):
    """A model gave no usable answer. The text holds no clock time and no secret, since it reaches the plan file."""

    @property
    def fault(self) -> Diagnostic:
        return self.diagnostics[0]

    def __str__(self) -> str:
        return " ".join(f"{fault.message} {fault.hint}".rstrip() for fault in self.diagnostics)


class BusyError(ModelError):
    """The server may answer later: after `retry_after` seconds, if it said so."""

    retry_after: float | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """One question. In the `tool` form, `purpose` is the name of the tool and `schema` its parameters."""

    purpose: str
    system: str
    prompt: str
    max_tokens: int
    schema: JsonSchema | None = None
    form: Form = "text"

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    @property
    def messages(self) -> list[dict[str, str]]:
        """Never a longer dialogue: servers drop the middle of one that does not fit, and say nothing."""
        turns = (("system", self.system), ("user", self.prompt))
        return [{"role": role, "content": content} for role, content in turns if content]

    @property
    def tools(self) -> list[dict[str, Any]]:
        parameters = dict(self.schema or {})
        description = parameters.pop("description", "")
        function = {"name": self.purpose, "description": description, "parameters": parameters}
        return [{"type": "function", "function": function}]

    @property
    def prompt_tokens(self) -> int:
        """A generous estimate, for use before the server has counted."""
        tools = json.dumps(self.tools) if self.form == "tool" else ""
        return estimate_tokens(self.system + self.prompt + tools) + _TEMPLATE_TOKENS


@dataclass(frozen=True, slots=True)
class Reply:
    """`text` is the model's words or, when it called tools, a JSON list of each call's name and arguments."""

    text: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0


class Server(Protocol):
    """Both methods raise `ModelError` for whatever the server or the network does wrong."""

    async def chat(self, request: Request, seed: int, room: int) -> Reply:
        """`room` is the most tokens that a model which reasons unseen may take, for the reasoning and the answer."""
        ...

    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...

    async def close(self) -> None: ...


def closed(properties: dict[str, Any], required: Sequence[str] | None = None) -> JsonSchema:
    """An object with just these fields, all of them required unless said otherwise."""
    needed = list(properties if required is None else required)
    return {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


def reply_text(content: str | None, calls: Sequence[tuple[str, Any]]) -> str:
    if not calls:
        return content or ""
    return json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls], ensure_ascii=False)
