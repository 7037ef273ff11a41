"""The contracts of tools."""

from typing import Any

from pydantic import (
    Field,
    StrictBool,
)

from acm_schemas.documents.base import METADATA, PINNED, Amount, Count, Document, JsonSchema, Name, Seconds


class Approval(Document):
    """A person must agree before the call."""

    when: str | None = Field(default=None, description="An expression. Approval is needed only when it is true.")
    expires_sec: Seconds | None = Field(default=None, description="How long the request stays open.")
    roles: list[Name] = Field(
        default_factory=list, description="The approver needs one of these, and cannot be who started the run."
    )

    def __hash__(self) -> int:
        return hash((self.when, self.expires_sec, *self.roles))


class Compensation(Document):
    """The call that undoes a write."""

    capability: Name = Field(description="The capability to call.")
    capability_version: str | None = Field(default=None, description=PINNED)
    input: dict[str, Any] = Field(
        default_factory=dict, description="Its arguments. Templates may read the write's `input` and `output`."
    )


class Rate(Document):
    """How often a tool may be called."""

    calls: Count = Field(description="The most calls that may begin in any period.")
    per_sec: Seconds = Field(default=1, description="The length of that period.")
    group: Name | None = Field(default=None, description="Tools that name one group count their calls together.")


class Capability(Document):
    """The contract of one tool: all that the planner and the checker know of it."""

    name: Name = Field(description="What tasks call it by.")
    version: str | None = Field(default=None, description="The contract's version.")
    title: str | None = Field(default=None, description="A name for people.")
    description: str = Field(default="", description="What it does. The planner matches this against the goal.")
    input_schema: JsonSchema = Field(default_factory=dict, description="The JSON Schema of its arguments.")
    output_schema: JsonSchema = Field(default_factory=dict, description="The JSON Schema of its result.")
    side_effects: StrictBool = Field(default=True, description="Whether a call may change anything.")
    idempotent: StrictBool = Field(default=False, description="Whether a second call with the same key is harmless.")
    requires: list[str] = Field(
        default_factory=list,
        description="Preconditions over `input`, `context`, `params` and `outputs.<capability name>`.",
    )
    invariants: list[str] = Field(default_factory=list, description="Postconditions over `input` and `output`.")
    approval: StrictBool | Approval = Field(default=False, description="Whether a person must agree to each call.")
    compensation: Compensation | None = Field(default=None, description="How a call is undone.")
    cost: Amount | None = Field(default=None, description="The expected cost of a call.")
    latency_sec: Amount | None = Field(default=None, description="The expected duration of a call.")
    rate: Rate | None = Field(default=None, description="How often all the runs of a process may call it.")
    concurrency: Count | None = Field(default=None, description="How many calls a process may have under way.")
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)


class Catalogue(Document):
    """The capabilities that plans may use."""

    always_written = frozenset({"version"})

    version: str = Field(default="v1", description="Plans record it as capabilityMapVersion.")
    capabilities: list[Capability] = Field(description="The contracts, each with a name of its own.")
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)
