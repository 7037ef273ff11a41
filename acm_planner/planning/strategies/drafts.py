"""A model's draft of a plan. It has few fields: retries, compensation and the like are not a model's to choose."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from acm_planner.llm.exchange import closed
from acm_planner.planning.strategies.describing import fields, required_fields, value_schema
from acm_planner.planning.strategies.steps import Step
from acm_schemas.diagnostics import AcmError, Diagnostic, child_path, near_matches
from acm_schemas.documents import Capability, Edge, JsonSchema
from acm_schemas.expressions import Expression, ExpressionError
from acm_schemas.expressions.templates import split

Shape = TypeVar("Shape", bound=BaseModel)

TOOL = "emit_plan"
_TEXT = {"type": "string"}
_TASK_FIELDS = {
    "id": _TEXT,
    "capability": _TEXT,
    "input": {"type": "object"},
    "when": _TEXT,
    "after": {"type": "array", "items": _TEXT},
}
_NEEDED = ["id", "capability", "input"]
DRAFT_SCHEMA: JsonSchema = {
    "description": "Submit one plan.",
    "type": "object",
    "properties": {
        "tasks": {"type": "array", "items": {"type": "object", "properties": _TASK_FIELDS, "required": _NEEDED}}
    },
    "required": ["tasks"],
}


def draft_grammar(offered: Iterable[Capability]) -> JsonSchema:
    """One variant of a task for each capability, so that a small model can misspell neither a name nor an argument."""
    return closed({"tasks": {"type": "array", "minItems": 1, "items": {"anyOf": list(map(_task_grammar, offered))}}})


def _task_grammar(capability: Capability) -> JsonSchema:
    root = capability.input_schema
    values = {name: {"anyOf": [_TEXT, value_schema(schema, root)]} for name, schema in fields(root).items()}
    required = [name for name in required_fields(root) if name in values]
    arguments = closed(values, required) if values or "properties" in root else {"type": "object"}
    own = {"capability": {"const": capability.name}, "input": arguments, "join": {"const": "any"}}
    return closed({**_TASK_FIELDS, **own}, _NEEDED)


class DraftTask(BaseModel):
    # An unknown key may be a condition under another name, so it is refused rather than dropped.
    model_config = ConfigDict(extra="forbid")

    id: str = Field(min_length=1)
    capability: str = Field(min_length=1)
    input: dict[str, Any] | None = None
    when: str | None = None
    after: list[str] | None = None
    join: Literal["all", "any"] = "all"
    title: str | None = None
    rationale: str | None = None

    def as_step(self, edges: list[Edge]) -> Step:
        order: dict[str, Any] = {"join": self.join} if self.join == "any" else {}
        order |= {"after": self.after or [], "edges": edges or None, "when": _as_condition(self.when or "")}
        return Step(id=self.id, capability=self.capability, input=self.input or {}, **order)


class Draft(BaseModel):
    """`edges` is not asked for, but models that know ACM write it."""

    tasks: list[DraftTask] = Field(min_length=1)
    edges: list[Edge] | None = None

    def as_steps(self) -> list[Step]:
        ids = [task.id for task in self.tasks]
        for index, edge in enumerate(self.edges or ()):
            if edge.target not in ids:
                message, path = f"There is no task {edge.target!r}.", child_path("edges", index, "to")
                raise AcmError.of("unknown-task", message, near_matches(edge.target, ids), path=path)
        return [task.as_step([edge for edge in self.edges or () if edge.target == task.id]) for task in self.tasks]


def read_as(shape: type[Shape], value: Any) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        faults = error.errors()
        raise AcmError(Diagnostic("schema", f"{f['msg']}.", path=child_path("", *f["loc"])) for f in faults) from None


def drafts_in(values: Iterable[Any]) -> list[Any]:
    if drafts := list(_drafts_in(values)):
        return drafts
    raise AcmError.of("no-plan", "The reply holds no plan.", f'Call {TOOL} with a list of "tasks".')


def _drafts_in(values: Iterable[Any]) -> Iterator[Any]:
    """The plans in a reply, whether it is tool calls, calls written out as text, or bare plans."""
    for value in values:
        if isinstance(value, list) and value and all(isinstance(item, dict) and "capability" in item for item in value):
            yield {"tasks": value}
        elif isinstance(value, list):
            yield from _drafts_in(value)
        elif isinstance(value, dict) and "tasks" in value:
            yield value
        elif isinstance(value, dict):
            yield from _drafts_in(value.values())


def _as_condition(text: str) -> str | None:
    """Models carry `${...}` over from inputs into conditions."""
    with suppress(ExpressionError):  # It is reported when the condition is parsed.
        text = "".join(f"({part.text})" if isinstance(part, Expression) else part for part in split(text))
    return None if text.strip() in ("", "true") else text.strip()
