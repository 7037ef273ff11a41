"""The generator that asks a model: once for the milestones, then for each one's steps, and for each step's hint."""

import json
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from acm_planner.llm.exchange import Request, closed
from acm_planner.llm.session import Session
from acm_planner.llm.structured import ask_checked, reply_room, without_thinking
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.describing import brief, signature
from acm_planner.planning.strategies.drafting import ask_for_draft, require_valid
from acm_planner.planning.strategies.drafts import Draft, drafts_in, read_as
from acm_planner.planning.strategies.hiplan.compiling import compile_milestones
from acm_planner.planning.strategies.hiplan.milestones import Briefing, Limits, Milestone, in_order
from acm_planner.planning.strategies.steps import Step

_OUTLINE_TOKENS = 600
_HINT_TOKENS = 48
_TEXT = {"type": "string"}
_MILESTONE = closed({"id": _TEXT, "description": _TEXT, "after": {"type": "array", "items": _TEXT}})
_OUTLINE = closed({"milestones": {"type": "array", "items": _MILESTONE}})

_OUTLINING = """\
You divide a goal into as few milestones as it needs. Each is a part of the goal in the goal's own words, with its \
conditions. "after" lists the milestones whose results it needs. Answer in JSON.

Example
Goal: Count the lamps and order 20 if fewer than 5 are left, then tell the buyer.
Answer: {"milestones": [{"id": "m1", "description": "Count the lamps and order 20 if fewer than 5 are left", \
"after": []}, {"id": "m2", "description": "tell the buyer", "after": ["m1"]}]}"""

_HINTING = "You give one short sentence of advice on what to check when a step of a plan is carried out."


class _Outlined(BaseModel):
    id: str = Field(min_length=1)
    description: str = Field(min_length=1)
    after: list[str] = Field(default_factory=list)


class _Outline(BaseModel):
    milestones: list[_Outlined]


class ModelGenerator:
    """Each answer is checked at once, limits included, so that the model can repair it."""

    def __init__(self, session: Session, problem: Problem, limits: Limits) -> None:
        self._session, self._problem, self._limits = session, problem, limits

    async def milestones(self, briefing: Briefing) -> list[Milestone]:
        request = Request(
            "milestones", _OUTLINING, f"Goal: {briefing.goal.intent}", _OUTLINE_TOKENS, _OUTLINE, "schema"
        )
        return await ask_checked(self._session, request, self._read_milestones)

    async def steps(self, milestone: Milestone, briefing: Briefing) -> list[Step]:
        earlier = [f"{step.id} = {step.capability}" for done in briefing.planned for step in done.steps]
        lines = [
            f"Whole goal: {briefing.goal.intent}",
            *(f'"{known.description}" was once met by {", ".join(known.capabilities)}.' for known in briefing.similar),
            *([f"Planned already, not to be repeated: {', '.join(earlier)}."] if earlier else []),
            f"Plan only the part below, numbering its tasks from t{len(earlier) + 1}.",
            f"Goal: {milestone.description}",
        ]
        read = partial(self._read_steps, milestone, briefing)
        return await ask_for_draft(self._session, self._problem, "\n".join(lines), read)

    async def hints(self, step: Step, milestone: Milestone, briefing: Briefing) -> list[str]:
        lines = [
            f"Milestone: {milestone.description}",
            f"Step: {signature(briefing.capabilities[step.capability])}",
            f"Input: {json.dumps(step.input, ensure_ascii=False)}",
            *(f"Earlier advice: {brief(hint)}" for known in briefing.similar[:1] for hint in known.hints[:3]),
        ]
        request = Request("hint", _HINTING, "\n".join(lines), reply_room(self._session, _HINT_TOKENS))
        hint = brief(without_thinking((await self._session.ask(request)).text).partition("\n")[0])
        return [hint] if hint else []

    def _read_milestones(self, values: list[Any]) -> list[Milestone]:
        outline = read_as(_Outline, values[0])
        return in_order([Milestone(**one.model_dump()) for one in outline.milestones], self._limits)

    def _read_steps(self, milestone: Milestone, briefing: Briefing, values: list[Any]) -> list[Step]:
        steps = read_as(Draft, drafts_in(values)[0]).as_steps()
        so_far = [*briefing.planned, milestone.model_copy(update={"steps": steps})]
        plan = compile_milestones(so_far, capabilities=briefing.capabilities, limits=self._limits)
        require_valid(plan, self._problem)
        return steps
