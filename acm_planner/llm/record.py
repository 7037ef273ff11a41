"""The record of model calls in a plan file. Failures are in it too, so that it alone can give the same plan again."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from acm_planner.llm.exchange import ModelError, Reply
from acm_planner.llm.settings import Model
from acm_schemas.diagnostics import UsageError, child_path
from acm_schemas.documents import Document, PlanSet


class Failure(Document):
    code: str
    message: str
    hint: str = ""


class ModelCall(Document):
    purpose: str
    model: str
    seed: int
    prompt_digest: str
    form: str | None = None
    reply: str = ""
    cut_off: bool | None = None
    error: Failure | None = None

    def outcome(self) -> Reply:
        if self.error is not None:
            raise ModelError.of(self.error.code, self.error.message, self.error.hint)
        return Reply(self.reply, bool(self.cut_off))


class ChatSettings(Document):
    """The settings that decide what is asked. The URL, options and cache are not stored."""

    spec: str
    context_tokens: int
    reply_tokens: int
    repairs: int
    temperature: float


class Models(Document):
    always_written = frozenset({"format_version"})

    format_version: Literal[1] = 1
    chat: ChatSettings | None = None
    embed: str | None = None

    @classmethod
    def of(cls, chat: Model | None, embed: Model | None) -> Self:
        settings = chat and ChatSettings(**{name: getattr(chat, name) for name in ChatSettings.model_fields})
        return cls(chat=settings, embed=embed and embed.spec)

    def restore(self) -> tuple[Model | None, Model | None]:
        return (Model(**self.chat.model_dump()) if self.chat else None, Model(self.embed) if self.embed else None)


class Record(Document):
    """The keys that a session adds to a plan file's `planner`."""

    models: Models | None = None
    model_calls: list[ModelCall] = Field(default_factory=list)


def read_record(source: str | PlanSet) -> Record:
    from acm_schemas.reading import as_plan_set

    file = source if isinstance(source, str) else None
    planner: dict[str, Any] = (as_plan_set(Path(source)) if isinstance(source, str) else source).planner
    hint = "Use a plan file that this release made with a model, unedited."
    if "models" not in planner:
        raise UsageError.of("no-record", "The plan file has no record of a model.", hint, path="planner", file=file)
    try:
        return Record.model_validate({key: planner.get(key) for key in ("models", "modelCalls")})
    except ValidationError as error:
        fault = error.errors()[0]
        message = f"The record of model calls cannot be read: {fault['msg']}."
        raise UsageError.of("bad-record", message, hint, path=child_path("planner", *fault["loc"]), file=file) from None
