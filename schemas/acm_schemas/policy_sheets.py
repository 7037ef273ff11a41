"""A policy sheet: rules that allow a call, deny it, or hold it for a person."""

from typing import Annotated, Any, Literal

from pydantic import Field

from acm_schemas.documents import Document, Name

Action = Literal["plan.admit", "task.pre", "task.post"]
Effect = Literal["allow", "deny", "require-approval"]


class Rule(Document):
    """An effect, and the requests that it applies to."""

    id: Name | None = Field(default=None, description="Names the rule in the ledger. By default, its place.")
    effect: Effect = Field(description="What happens when the rule matches.")
    capability: Name | Annotated[list[Name], Field(min_length=1)] | None = Field(
        default=None, description="Names or patterns such as git_*. By default, every capability."
    )
    action: Action | Annotated[list[Action], Field(min_length=1)] | None = Field(
        default=None,
        description="By default task.post if `when` reads output, plan.admit if it reads plan, and otherwise task.pre.",
    )
    when: str | None = Field(default=None, description="An expression over the request. By default, true.")
    reason: str = Field(default="", description="Shown to people, and kept in the ledger.")
    limits: dict[str, Any] = Field(
        default_factory=dict, description="Data that the plan reads as policy.<task>.limits."
    )


class PolicySheet(Document):
    """Of the rules that match, the strictest decides. `default` decides a call that none matches."""

    kind: Literal["PolicySheet"] = Field(default="PolicySheet", description="The kind of document.")
    format_version: Literal[1] = Field(default=1, description="The version of this format.")
    id: Name | None = Field(default=None, description="The sheet's name.")
    description: str = Field(default="", description="A note for people.")
    default: Effect | None = Field(default=None, description="Needed with an allow rule. Otherwise it is allow.")
    rules: list[Rule] = Field(default_factory=list, description="The rules, in any order.")
