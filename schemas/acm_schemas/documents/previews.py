"""A preview file: the writes that a run would make. Approving one approves exactly those."""

from typing import Any, Literal

from pydantic import Field, StrictBool

from acm_schemas.canonical import digest
from acm_schemas.documents.base import Document

KNOWN_LATER = "(known later)"


class PolicyNote(Document):
    """What policy says of a write."""

    effect: Literal["allow", "require-approval", "deny", "known-later"] = Field(description="The verdict.")
    rule: str | None = Field(default=None, description="The rule that decided.")
    reason: str | None = Field(default=None, description="Why.")


class PreviewedWrite(Document):
    """One call that would change something."""

    always_written = frozenset({"known_later"})

    task: str = Field(description="The task's path, such as t3[17].t2.")
    capability: str = Field(description="The tool.")
    input: dict[str, Any] = Field(description="Its arguments, with sensitive values masked.")
    known_later: list[str] = Field(
        default_factory=list, description="The paths in `input` whose values depend on the output of a write."
    )
    line: int | None = Field(default=None, description="Its line in the script.")
    undo: str | None = Field(default=None, description="The tool that would undo it. With none, it cannot be undone.")
    approval: str | None = Field(default=None, description="Why the plan or the contract wants a person to agree.")
    policy: PolicyNote | None = Field(default=None, description="What policy says, if there is one.")


class PossibleWrite(Document):
    """A write that the preview could not reach, and that the run may."""

    task: str = Field(description="The task's id.")
    capability: str = Field(description="The tool.")
    line: int | None = Field(default=None, description="Its line in the script.")


class StaleRead(Document):
    """Reads that came after a write which the preview skipped, so that the run may get other answers."""

    task: str = Field(description="The task's id.")
    capability: str = Field(description="The tool.")
    line: int | None = Field(default=None, description="Its line in the script.")
    count: int = Field(description="How many of its calls came after a skipped write.")
    likely_changed_by: list[str] = Field(default_factory=list, description="Skipped tools that touch what it reads.")


class Gap(Document):
    """A reason why the run may make other writes than those listed."""

    code: str = Field(description="The kind of reason.")
    message: str = Field(description="The reason.")
    task: str | None = Field(default=None, description="The first task that it arose at.")
    line: int | None = Field(default=None, description="Its line in the script.")


class FailingItem(Document):
    """An item of a batch that would fail, while the others go on."""

    task: str = Field(description="The item's path, such as t3[17].")
    message: str = Field(description="Why it would fail.")
    line: int | None = Field(default=None, description="The line in the script at which it would.")


class Preview(Document):
    """The writes that a run of one plan would make, for one context and its parameters, if each write succeeds."""

    always_written = frozenset(
        {"kind", "format_version", "params", "writes", "may_run", "stale_reads", "gaps", "outputs"}
    )

    kind: Literal["Preview"] = Field(default="Preview", description="The kind of document.")
    format_version: Literal[1] = Field(default=1, description="The version of this file format.")
    intent: str | None = Field(default=None, description="The goal, in words.")
    plan_id: str = Field(description="The plan that was previewed.")
    plan_digest: str = Field(description="The digest of its plan file, with sensitive values masked.")
    context_ref: str = Field(description="The digest of the context.")
    params: dict[str, Any] = Field(default_factory=dict, description="The parameters, with sensitive values masked.")
    made: str = Field(description="When the reads were made.")
    complete: StrictBool = Field(description="Whether there are no gaps.")
    reads: int = Field(default=0, description="How many reads were made.")
    writes: list[PreviewedWrite] = Field(default_factory=list, description="The writes, in order.")
    may_run: list[PossibleWrite] = Field(default_factory=list, description="What else may run, past the gaps.")
    stale_reads: list[StaleRead] = Field(default_factory=list, description="Reads that a write might have changed.")
    gaps: list[Gap] = Field(default_factory=list, description="Why the preview is not complete.")
    failing_items: list[FailingItem] = Field(default_factory=list, description="The items of batches that would fail.")
    outputs: dict[str, Any] = Field(default_factory=dict, description="The run's outputs, as far as they are known.")
    answers: dict[str, Any] = Field(
        default_factory=dict, description="What the model said to each llm call, by its digest. The run reuses it."
    )
    digest: str = Field(default="", description="The digest of all the rest but `salt`. The audit names it.")
    salt: str | None = Field(
        default=None, pattern="^[0-9a-f]{64}$", description="What masked the sensitive values. No bundle holds it."
    )

    def content_digest(self) -> str:
        return digest({key: value for key, value in self.to_dict().items() if key not in ("digest", "salt")})

    def without_salt(self) -> "Preview":
        """What may be shown to anyone: with the salt, a short secret could be found by trying each value."""
        return self.model_copy(update={"salt": None})
