"""Plans, their tasks and blocks, and the file that holds them."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from acm_schemas.diagnostics import AcmError, near_matches
from acm_schemas.documents.base import METADATA, PINNED, Amount, Count, Document, JsonSchema, Name, Seconds
from acm_schemas.documents.capabilities import Approval, Capability, Compensation
from acm_schemas.documents.goals import Goal

API_VERSION = "acm.ddse.ai/v0.5"
FORMAT_VERSION = 2
FALLBACK_PLAN_ID = "plan-fallback"
BUILTIN_PREFIX = "acm:"
KIND_KEYS = ("block", "compute", "capability", "break", "continue")
DEFAULT_ROUNDS = 10_000


ErrorKind = Literal["RETRYABLE_ERROR", "FATAL_ERROR", "COMPENSATION_REQUIRED", "REFUSED"]
TaskKind = Literal["call", "compute", "block", "break", "continue"]

_CONTEXT_REF = "The digest of the context that was planned for. A run with another context is refused."


class Retry(Document):
    """How often a failed call is made again, and after what wait."""

    attempts: Count = Field(default=1, description="The most calls to make, counting the first.")
    backoff: Literal["fixed", "exp"] = Field(default="exp", description="Whether each wait is double the last.")
    base_ms: Amount = Field(default=1000, description="The first wait, in milliseconds.")
    jitter: StrictBool = Field(default=False, description="Whether waits are varied at random.")
    backoff_seconds: list[Amount] = Field(
        default_factory=list, description="The waits outright, in place of backoff and baseMs. The last one repeats."
    )


class Edge(Document):
    """`to` is decided after `from` has ended."""

    source: Name = Field(alias="from", description="The earlier task.")
    target: Name = Field(alias="to", description="The later task.")
    guard: str | None = Field(default=None, description="An expression. The edge is taken only when it is true.")
    on_error: ErrorKind | None = Field(default=None, description="The edge is taken when `from` fails this way.")
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)


class Compute(Document):
    """Python that calls no tool, run in a sandbox. The compute tasks of a plan share their variables."""

    code: str = Field(description="The statements. Each key of the task's `input` is a variable in them.")
    reads: list[Name] = Field(default_factory=list, description="The variables of earlier tasks that the code uses.")
    sets: list[Name] = Field(default_factory=list, description="The variables that it may assign or change.")
    gives: list[Name] = Field(default_factory=list, description="The variables that make up the task's output.")


class Body(Document):
    """Tasks inside a block. Their edges join only each other."""

    always_written = frozenset({"tasks"})

    tasks: list["Task"] = Field(default_factory=list, description="The tasks. Ids are unique in the whole plan.")
    edges: list[Edge] = Field(default_factory=list, description="Their order and conditions.")


class Handler(Body):
    """What to do about an exception. Its tasks may read `error`."""

    catch: list[Name] = Field(min_length=1, description="Exception types, such as ToolError, KeyError or Exception.")


class Block(Body):
    """Tasks that run once, for each item of the task's `forEach`, or `while` a condition holds."""

    test: Body | None = Field(default=None, description="Tasks that run before each evaluation of `while`.")
    while_: str | None = Field(default=None, alias="while", description="An expression, tested before each round.")
    rounds: Count = Field(default=DEFAULT_ROUNDS, description="The most rounds of a loop. One more fails the run.")
    outputs: dict[str, Any] = Field(
        default_factory=dict, description="Templates for the block's output. A loop gives a list, one for each round."
    )
    handlers: list[Handler] = Field(default_factory=list, description="The first that fits an exception takes it.")
    else_: Body | None = Field(default=None, alias="else", description="Runs after a body that nothing cut short.")
    finally_: Body | None = Field(default=None, alias="finally", description="Runs last, however the body ended.")

    def bodies(self) -> Iterator[tuple[tuple[str | int, ...], Body]]:
        """Each body with its path in the block, in the order in which they may run."""
        if self.test:
            yield ("test",), self.test
        yield (), self
        for position, handler in enumerate(self.handlers):
            yield ("handlers", position), handler
        if self.else_:
            yield ("else",), self.else_
        if self.finally_:
            yield ("finally",), self.finally_


def _state_kinds(schema: dict[str, Any]) -> None:
    del schema["properties"]["capability"]["default"]
    schema["oneOf"] = [{"required": [key], "properties": {key: {"not": {"type": "null"}}}} for key in KIND_KEYS]


class Task(Document):
    """One node of a plan: a call of a `capability`, a `compute`, a `block`, a `break` or a `continue`."""

    model_config = ConfigDict(json_schema_extra=_state_kinds)

    id: Name = Field(description="Unique in its plan. Expressions read the task's output as outputs.<id>.")
    capability: Name = Field(default="", description="The capability to call.")
    capability_version: str | None = Field(default=None, description=PINNED)
    title: str | None = Field(default=None, description="A name for people.")
    rationale: str | None = Field(default=None, description="Why the task is there.")
    milestone: str | None = Field(default=None, description="The milestone that it serves.")
    input: dict[str, Any] = Field(default_factory=dict, description="The arguments. Text may hold ${...} templates.")
    join: Literal["all", "any"] = Field(default="all", description="How many incoming edges must be taken.")
    retry: Retry | None = Field(default=None, description="Without it, the call is made once.")
    timeout_sec: Seconds | None = Field(default=None, description="The time allowed for each attempt.")
    idem_key: str | None = Field(default=None, description="A template for the idempotency key that the tool is given.")
    verification: list[str] = Field(default_factory=list, description="Expressions over `output` that must be true.")
    approval: StrictBool | Approval = Field(default=False, description="Whether a person must agree first.")
    compensation: Compensation | None = Field(default=None, description="How the call is undone.")
    policy_input: dict[str, Any] = Field(default_factory=dict, description="Templates for more to tell the policy.")
    for_each: str | None = Field(default=None, description="A template giving a list. `input` may then read `item`.")
    concurrency: Count | None = Field(default=None, description="The most items of forEach to run at once.")
    on_item_error: Literal["fail", "continue"] = Field(
        default="fail", description="With continue, a failed item gives null."
    )
    output_schema: JsonSchema | None = Field(default=None, description="The output of a compute or a built-in.")
    compute: Compute | None = Field(default=None, description="Code to run, in place of a call.")
    block: Block | None = Field(default=None, description="Tasks to run, in place of a call.")
    break_: Name | None = Field(default=None, alias="break", description="The id of an enclosing block to leave.")
    continue_: Name | None = Field(
        default=None, alias="continue", description="The id of an enclosing loop, whose round ends here."
    )
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        stated = (self.capability, self.compute, self.block, self.break_, self.continue_)
        if sum(map(bool, stated)) != 1:
            raise ValueError("A task has exactly one of capability, compute, block, break and continue")
        return self

    @property
    def kind(self) -> TaskKind:
        if self.capability:
            return "call"
        return "compute" if self.compute else "block" if self.block else "break" if self.break_ else "continue"

    @property
    def is_loop(self) -> bool:
        return self.block is not None and (self.for_each is not None or self.block.while_ is not None)

    @property
    def has_independent_rounds(self) -> bool:
        """Whether the rounds of a block may overlap, so that each has variables of its own."""
        overlap = self.on_item_error == "continue" or (self.concurrency or 1) > 1
        return self.block is not None and self.for_each is not None and overlap

    @property
    def line(self) -> int | None:
        """The line of the script that the task was compiled from."""
        line = self.metadata.get("line")
        return line if type(line) is int else None


def all_tasks(tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks, each followed by those that it holds."""
    for task in tasks:
        yield task
        if task.block:
            for _, body in task.block.bodies():
                yield from all_tasks(body.tasks)


class Plan(Document):
    """A graph of tasks without cycles."""

    always_written = frozenset({"id", "edges"})

    id: Name = Field(default="plan-a", description="Unique in its plan file.")
    context_ref: str | None = Field(default=None, description=_CONTEXT_REF)
    capability_map_version: str | None = Field(default=None, description="The version of the catalogue planned with.")
    rationale: str | None = Field(default=None, description="Why the plan has this shape.")
    uncovered: list[str] = Field(default_factory=list, description="The parts of the goal that no task serves.")
    parameters: dict[str, JsonSchema] = Field(
        default_factory=dict, description="Values given at run time: each name and its JSON Schema."
    )
    tasks: list[Task] = Field(description="The tasks. A block holds tasks of its own.")
    edges: list[Edge] = Field(default_factory=list, description="Their order and conditions.")
    outputs: dict[str, Any] = Field(default_factory=dict, description="The run's results: each name and its template.")
    success_when: str | None = Field(default=None, description="An expression that gives the run's goalMet.")
    on_failure: Literal["stop", "continue"] = Field(
        default="stop", description="After an unhandled failure: stop and compensate, or run the independent tasks."
    )
    needs_review: StrictBool = Field(
        default=False, description="A model wrote it. Its writes wait for a person, unless the run says otherwise."
    )
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)

    @property
    def degraded(self) -> bool:
        return self.id == FALLBACK_PLAN_ID or bool(self.uncovered)

    @property
    def calls(self) -> list[Task]:
        """Every task that calls a capability, at any depth."""
        return [task for task in all_tasks(self.tasks) if task.capability]

    @property
    def format_needed(self) -> Literal[1, 2]:
        """The oldest format that can say this plan."""
        names = {task.capability for task in self.tasks}
        has_roles = any(isinstance(task.approval, Approval) and task.approval.roles for task in self.tasks)
        has_new_tasks = any(not name or name.startswith(BUILTIN_PREFIX) for name in names)
        return 2 if self.needs_review or has_roles or has_new_tasks else 1


class Selection(Document):
    """Which plan runs, and why."""

    chosen_plan_id: Name = Field(description="The id of one of the plans.")
    method: str = Field(default="manual", description="What chose it.")
    rationale: str = Field(default="", description="Why it was chosen.")


class PlanSet(Document):
    """A plan file. A bare plan is read as a set of one, with no goal."""

    always_written = frozenset({"api_version", "kind", "format_version"})

    api_version: Literal["acm.ddse.ai/v0.5"] = Field(default="acm.ddse.ai/v0.5", description="The version of ACM.")
    kind: Literal["PlanSet"] = Field(default="PlanSet", description="The kind of document.")
    format_version: Literal[1, 2] = Field(default=1, description="The version of this file format.")
    goal: Goal | None = Field(default=None, description="The goal that was planned for.")
    context_ref: str | None = Field(default=None, description=_CONTEXT_REF)
    rationale: str | None = Field(default=None, description="How the plans came about.")
    capabilities: list[Capability] = Field(default_factory=list, description="The contracts that the plans use.")
    plans: list[Plan] = Field(min_length=1, description="Plan-A, its alternatives and the fallback.")
    selection: Selection = Field(description="Which plan runs.")
    planner: dict[str, Any] = Field(default_factory=dict, description="The strategy, seed, scores and model calls.")
    metadata: dict[str, Any] = Field(default_factory=dict, description=METADATA)

    @model_validator(mode="after")
    def _state_format(self) -> Self:
        self.__dict__["format_version"] = self._format()
        return self

    def _format(self) -> int:
        return max(self.format_version, *(plan.format_needed for plan in self.plans))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"formatVersion": self._format()}  # A copy may hold newer plans than its original.

    @property
    def chosen(self) -> Plan:
        return self.get(self.selection.chosen_plan_id)

    def get(self, plan_id: str) -> Plan:
        for plan in self.plans:
            if plan.id == plan_id:
                return plan
        hint = near_matches(plan_id, (plan.id for plan in self.plans))
        raise AcmError.of("unknown-plan", f"There is no plan {plan_id!r}.", hint)
