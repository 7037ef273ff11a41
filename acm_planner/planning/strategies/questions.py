"""The advisor's two questions. Each prompt starts with what many calls share, since servers cache a beginning."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from acm_planner.llm.exchange import Request, closed
from acm_planner.llm.session import Session
from acm_planner.llm.structured import ask_checked
from acm_planner.planning.strategies.describing import brief, choices, fields, summary, value_schema
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, JsonSchema

_NO_TOOL = "none"
_TOKENS_PER_ANSWER = 40

_PICKING = f"""\
You choose the one tool that does what a request asks. Choose "{_NO_TOOL}" if no tool does. Answer in JSON.

Example
Request: put the van on the road again
Tools:
- retire_vehicle: Take a vehicle out of the fleet.
- resume_service: Return a vehicle to service.
Answer: {{"tool": "resume_service"}}"""

_FILLING = """\
You fill in the arguments of a tool from a goal. Copy each value from the goal's own words, as briefly as possible. \
Give null when the goal does not state the value. Answer in JSON.

Example
Goal: Rent a small electric van in Lisbon for three days from March 4, 2031, with a child seat and a roof rack, then \
insure it.
Tool: rent_vehicle
- vehicle_type: the type of vehicle
- size: the size of the vehicle
- city: where to collect it
- days: length of the rental
- driver: name of the driver
- start_date: the first day
- extras: extra equipment
Answer: {"vehicle_type": "electric van", "size": "small", "city": "Lisbon", "days": 3, "driver": null, \
"start_date": "2031-03-04", "extras": ["child seat", "roof rack"]}"""


async def pick(session: Session, request: str, options: Sequence[Capability]) -> str | None:
    """Options are listed by name. Order sways a small model, so it must not echo the evidence that is weighed too."""
    listed = sorted(options, key=lambda option: option.name)
    names = [option.name for option in listed]
    prompt = "\n".join([f"Request: {request}", "Tools:", *(f"- {summary(option)}" for option in listed)])
    answers = list(dict.fromkeys([*names, _NO_TOOL]))
    asked = Request("pick", _PICKING, prompt, 2 * _TOKENS_PER_ANSWER, closed({"tool": {"enum": answers}}), "schema")
    chosen = await ask_checked(session, asked, partial(_chosen, answers))
    return chosen if chosen in names else None


async def fill(
    session: Session, goal: str, capability: Capability, arguments: Sequence[str], request: str | None = None
) -> dict[str, Any]:
    """The model's values for `arguments`, unchecked, with None where it finds none.

    `request` tells two uses of one capability apart.
    """
    root = capability.input_schema
    wanted = {name: schema for name, schema in fields(root).items() if name in arguments}
    lines = [f"Goal: {goal}", *([f"This part only: {request}"] if request else []), f"Tool: {capability.name}"]
    prompt = "\n".join([*lines, *(f"- {name}: {_meaning(schema)}" for name, schema in wanted.items())])
    schema = closed({name: {"anyOf": [value_schema(field, root), {"type": "null"}]} for name, field in wanted.items()})
    asked = Request("literals", _FILLING, prompt, _TOKENS_PER_ANSWER * (1 + len(wanted)), schema, "schema")
    return await ask_checked(session, asked, partial(_filled, list(wanted)))


def _meaning(schema: JsonSchema) -> str:
    return " ".join(filter(None, [brief(schema.get("description")), choices(schema)])) or schema.get("type", "any")


def _chosen(answers: Sequence[str], values: list[Any]) -> str:
    for value in values:
        if isinstance(value, dict) and value.get("tool") in answers:
            return str(value["tool"])
    raise AcmError.of(
        "not-an-option", "The answer names no listed tool.", f'Give "tool" as one of: {", ".join(answers)}.'
    )


def _filled(arguments: Sequence[str], values: list[Any]) -> dict[str, Any]:
    for value in values:
        if isinstance(value, dict) and (not value or value.keys() & arguments):
            return {name: value.get(name) for name in arguments}
    raise AcmError.of(
        "no-arguments", "The answer has none of the arguments.", f"Give an object with: {', '.join(arguments)}."
    )
