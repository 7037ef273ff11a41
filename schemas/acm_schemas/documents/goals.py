"""What is wanted, and the facts that it is wanted under."""

from copy import deepcopy
from typing import Any, Self

from pydantic import (
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    model_validator,
)

from acm_schemas.documents.base import METADATA, Amount, Document, Name, Seconds


class Constraints(Document):
    """Bounds on a plan. Other keys are free-form: they are kept, and expressions may read them."""

    model_config = ConfigDict(extra="allow")

    max_time_seconds: Seconds | None = Field(default=None, description="How long the work may take.")
    max_cost: Amount | None = Field(default=None, description="What it may cost, in the unit of the contracts' costs.")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """The file form has none, and a document must read back equal."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Acceptance(Document):
    """What a finished run should have produced."""

    must_include: list[str] = Field(default_factory=list, description="Results that the plan should give.")


class PolicyContext(Document):
    """What a goal demands of any run that serves it."""

    policy_sheet: str | None = Field(default=None, description="The policy meant. A run given no policy is refused.")
    approvals_required: list[str | dict[str, Any]] = Field(
        default_factory=list, description="Who should approve. If any is named, every write waits for an approval."
    )

    @property
    def roles(self) -> list[str]:
        """The roles that `approvalsRequired` names: as text, or under `role` or `roles`."""
        stated = [
            [entry] if isinstance(entry, str) else [entry.get("role"), entry.get("roles")]
            for entry in self.approvals_required
        ]
        names = (name for parts in stated for part in parts for name in (part if isinstance(part, list) else [part]))
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))


class Goal(Document):
    """What is wanted."""

    always_written = frozenset({"id"})

    id: Name = Field(default="goal-1", description="The goal's name.")
    intent: str = Field(description="The request, in words.")
    constraints: Constraints = Field(default_factory=Constraints, description="Bounds on time, cost and the like.")
    acceptance: Acceptance = Field(default_factory=Acceptance, description="What a run should produce.")
    policy_context: PolicyContext = Field(default_factory=PolicyContext, description="Policy and approvals demanded.")
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)


class Context(Document):
    """The facts that a plan is bound to. Other keys, such as `sources` and `assumptions`, are kept and hashed too."""

    model_config = ConfigDict(extra="allow")

    id: str | None = Field(default=None, description="The context's name.")
    facts: dict[str, Any] = Field(default_factory=dict, description="Values that expressions read as context.facts.")

    _key_order: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_parsed(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        context = handler({key: deepcopy(value) for key, value in data.items()})
        context._key_order = tuple(data)
        return context

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self._stated() == other._stated()

    def to_dict(self) -> dict[str, Any]:
        """The document as parsed, nulls and key order included, since that is what is hashed."""
        return deepcopy(self._stated())

    def _stated(self) -> dict[str, Any]:
        stated = {key: value for key, value in self if key in self.model_fields_set}
        return {key: stated[key] for key in self._key_order} | stated
