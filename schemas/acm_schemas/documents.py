"""The ACM documents, in the one spelling that we write. Keys are camelCase in files and snake_case here."""

from copy import deepcopy
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator
from pydantic.alias_generators import to_camel

from acm_schemas.diagnostics import AcmError, near_matches

JsonSchema = dict[str, Any]
Name = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0)]
ErrorKind = Literal["RETRYABLE_ERROR", "FATAL_ERROR", "COMPENSATION_REQUIRED", "REFUSED"]

FALLBACK_PLAN_ID = "plan-fallback"


class Document(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )

    always_written: ClassVar[frozenset[str]] = frozenset()

    def model_post_init(self, _: Any, /) -> None:
        self.__pydantic_fields_set__.update(self.always_written)

    def to_dict(self) -> dict[str, Any]:
        """The file form: the fields that were stated, and no defaults."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)


class Constraints(Document):
    max_time_seconds: Seconds | None = None
    max_cost: Annotated[float, Field(ge=0)] | None = None


class Acceptance(Document):
    must_include: list[str] = []


class Goal(Document):
    always_written = frozenset({"id"})

    id: Name = "goal-1"
    intent: str
    constraints: Constraints = Field(default_factory=Constraints)
    acceptance: Acceptance = Field(default_factory=Acceptance)
    metadata: dict[str, Any] = {}


class Context(Document):
    """The facts that a plan is bound to. It keeps the document as parsed, since that is what is hashed."""

    model_config = ConfigDict(extra="allow")

    id: str | None = None
    facts: dict[str, Any] = {}

    _parsed: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_parsed(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        parsed = deepcopy(data)
        context = handler(parsed)
        context._parsed = parsed
        return context

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._parsed)


class Approval(Document):
    when: str | None = None
    expires_sec: Seconds | None = None


class Compensation(Document):
    """The call that undoes a write. Its `input` templates may read that write's `input` and `output`."""

    capability: Name
    input: dict[str, Any] = {}


class Capability(Document):
    name: Name
    version: str | None = None
    title: str | None = None
    description: str = ""
    input_schema: JsonSchema = {}
    output_schema: JsonSchema = {}
    side_effects: bool = True
    idempotent: bool = False
    requires: list[str] = []
    invariants: list[str] = []
    approval: bool | Approval = False
    compensation: Compensation | None = None
    cost: Annotated[float, Field(ge=0)] | None = None
    latency_sec: Annotated[float, Field(ge=0)] | None = None


class Catalogue(Document):
    always_written = frozenset({"version"})

    version: str = "v1"
    capabilities: list[Capability]


class Retry(Document):
    """`attempts` counts the first call. `backoffSeconds` lists the waits outright; its last one repeats."""

    attempts: Annotated[int, Field(ge=1)] = 1
    backoff: Literal["fixed", "exp"] = "exp"
    base_ms: Annotated[float, Field(ge=0)] = 1000
    jitter: bool = False
    backoff_seconds: list[Annotated[float, Field(ge=0)]] = []


class Task(Document):
    id: Name
    capability: Name
    title: str | None = None
    rationale: str | None = None
    milestone: str | None = None
    input: dict[str, Any] = {}
    join: Literal["all", "any"] = "all"
    retry: Retry | None = None
    timeout_sec: Seconds | None = None
    idem_key: str | None = None
    verification: list[str] = []
    approval: bool | Approval = False
    compensation: Compensation | None = None
    policy_input: dict[str, Any] = {}
    for_each: str | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    on_item_error: Literal["fail", "continue"] = "fail"
    metadata: dict[str, Any] = {}


class Edge(Document):
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    guard: str | None = None
    on_error: ErrorKind | None = None


class Plan(Document):
    always_written = frozenset({"id", "edges"})

    id: Name = "plan-a"
    context_ref: str | None = None
    capability_map_version: str | None = None
    rationale: str | None = None
    uncovered: list[str] = Field(default=[], description="The parts of the goal that no task serves.")
    parameters: dict[str, JsonSchema] = {}
    tasks: list[Task]
    edges: list[Edge] = []
    outputs: dict[str, Any] = {}
    success_when: str | None = None
    on_failure: Literal["stop", "continue"] = "stop"
    metadata: dict[str, Any] = {}

    @property
    def degraded(self) -> bool:
        return self.id == FALLBACK_PLAN_ID or bool(self.uncovered)


class Selection(Document):
    chosen_plan_id: Name
    method: str = "manual"
    rationale: str = ""


class PlanSet(Document):
    """A plan file. A bare plan is read as a set of one, with no goal."""

    always_written = frozenset({"api_version", "kind", "format_version"})

    api_version: Literal["acm.ddse.ai/v0.5"] = "acm.ddse.ai/v0.5"
    kind: Literal["PlanSet"] = "PlanSet"
    format_version: Literal[1] = 1
    goal: Goal | None = None
    context_ref: str | None = None
    rationale: str | None = None
    capabilities: list[Capability] = []
    plans: Annotated[list[Plan], Field(min_length=1)]
    selection: Selection
    planner: dict[str, Any] = {}
    metadata: dict[str, Any] = {}

    @property
    def chosen(self) -> Plan:
        return self.get(self.selection.chosen_plan_id)

    def get(self, plan_id: str) -> Plan:
        for plan in self.plans:
            if plan.id == plan_id:
                return plan
        hint = near_matches(plan_id, (plan.id for plan in self.plans))
        raise AcmError.of("unknown-plan", f"There is no plan {plan_id!r}.", hint)
