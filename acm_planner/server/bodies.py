"""The bodies of the API's requests and answers, as its OpenAPI description gives them."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, model_validator
from pydantic.alias_generators import to_camel

from acm_runtime.results import RunStatus

LONGEST_REASON = 2000

_Task = Annotated[str, Field(description="A `task` of the run's `waiting`, such as `preview` or `t3[17].t2`.")]
_Reason = Annotated[str | None, Field(max_length=LONGEST_REASON, description="Why, for the ledger.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Job(Body):
    plan: str | None = Field(None, description="The name of a plan of /v1/plans.")
    script: str | None = Field(None, description="A Python script. If it writes, it waits with its preview.")
    params: dict[str, Any] | None = Field(None, description="A value for each parameter of the plan.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.plan is None) == (self.script is None):
            raise ValueError("Give either `plan` or `script`.")
        return self


class Submission(Job):
    key: str | None = Field(None, max_length=500, description="The same key again gives the same run.")
    again: StrictBool = Field(False, description="With no key: start a new run, though an equal one exists.")


class Decision(Body):
    task: _Task
    ticket: StrictInt | None = Field(None, description="From /v1/waits. It refuses a later wait of the same task.")


class Rejection(Decision):
    reason: _Reason = None


class Approval(Rejection):
    input: dict[str, Any] | list[Any] | None = Field(
        None, description="Another input, to approve in place of the one shown."
    )


class Settlement(Rejection):
    """Exactly one of `output`, `failed` and `retry`."""

    output: Any = Field(None, description="The call happened, and gave this.")
    failed: StrictBool = Field(False, description="It never happened, and has failed.")
    retry: StrictBool = Field(False, description="It never happened, and is to be made again.")


class Answer(Decision):
    value: Any = Field(description="The answer, which must fit the wait's `schema`.")


class Event(Body):
    name: str = Field(description="The name that the script gave to `wait_for`.")
    data: Any = None
    id: str | StrictInt | None = Field(None, description="An event whose name and id have come before is dropped.")


class Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Fault(Reply):
    code: str
    severity: str
    message: str
    hint: str
    path: str
    line: int | None = None


class Refusal(Reply):
    diagnostics: list[Fault]


class Waiting(Reply):
    task: str
    reason: str = Field(description="approval, unknown, compensation, question, event or timer.")
    message: str
    input: Any = Field(description="The call's exact input. For the task `preview`, the preview.")
    until: str | None = None
    roles: list[str] | None = None


class Run(Reply):
    """As `acm run --json` prints it."""

    run_id: str
    plan_id: str
    status: RunStatus
    reused: bool
    outputs: dict[str, Any]
    goal_met: bool | None
    degraded: bool
    waiting: list[Waiting]
    tasks: dict[str, dict[str, Any]]
    diagnostics: list[Fault]


class ListedRun(Reply):
    run_id: str
    plan_id: str
    status: RunStatus
    key: str | None
    intent: str
    started: str
    due: str | None
    waiting: dict[str, int]


class Runs(Reply):
    runs: list[ListedRun]
    next: str | None = Field(description="Give it as `after` for the next page.")


class ListedWait(Waiting):
    run_id: str
    ticket: int
    intent: str
    requester: str | None
    capability: str | None
    since: str


class Waits(Reply):
    waits: list[ListedWait]
    next: int | None = Field(description="Give it as `after` for the next page.")


class Receipt(Reply):
    """One who may read runs gets the whole run."""

    run_id: str
    reused: bool
    diagnostics: list[Fault]
