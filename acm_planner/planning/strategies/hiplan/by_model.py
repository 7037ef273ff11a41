"""HiPlan with a model: it is asked once for the milestones, and then for one part of a script for each."""

import ast
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, Field

from acm_planner.llm.exchange import Request, closed
from acm_planner.llm.session import Session
from acm_planner.llm.structured import ask_checked
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.direct.author import Attempt, Author
from acm_planner.planning.strategies.direct.exploring import Exploration
from acm_planner.planning.strategies.direct.trials import TryReads
from acm_planner.planning.strategies.hiplan.library import MilestoneLibrary
from acm_planner.planning.strategies.hiplan.milestones import Limits, Milestone, in_order, read_as
from acm_planner.planning.strategies.nesting import with_tasks_changed
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Plan, Retry, Task
from acm_schemas.events import emit

_OUTLINE_TOKENS = 600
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


class _Outlined(BaseModel):
    id: str = Field(min_length=1)
    description: str = Field(min_length=1)
    after: list[str] = Field(default_factory=list)


class _Outline(BaseModel):
    milestones: list[_Outlined]


class ScriptByMilestones:
    """Each part is compiled with those before it, and checked against the limits, so that the model can repair it."""

    def __init__(self, session: Session, problem: Problem, limits: Limits, library: MilestoneLibrary | None) -> None:
        self._session, self._problem, self._limits, self._library = session, problem, limits, library
        self._author = Author(session, problem)
        self._parts: list[str] = []
        self._calls = 0

    async def plan(self, try_reads: TryReads | None, *, adaptive: bool) -> Plan:
        prompt = f"Goal: {self._problem.goal.intent}"
        request = Request("milestones", _OUTLINING, prompt, _OUTLINE_TOKENS, _OUTLINE, "schema")
        milestones = await ask_checked(self._session, request, self._read_milestones)
        for milestone in milestones:
            plan = await self._add_part(milestone, try_reads)
        self._author.note_offer()
        parts = self._parts
        if adaptive:
            apart = list(_kept_apart(milestones, parts))
            if plans := self._author.compile("".join(apart)).plans:
                plan, parts = plans.chosen.model_copy(update={"on_failure": "continue"}), apart
            else:
                self._problem.notes.append("The script's parts cannot be kept apart, so a failure stops them all.")
        return self._by_milestone(plan, milestones, parts)

    def _read_milestones(self, values: list[Any]) -> list[Milestone]:
        outline = read_as(_Outline, values[0])
        return in_order([Milestone(**one.model_dump()) for one in outline.milestones], self._limits)

    async def _add_part(self, milestone: Milestone, try_reads: TryReads | None) -> Plan:
        build = partial(self._build, "".join(self._parts))
        exploration = Exploration(self._author, self._problem, self._task(milestone), build, 1, try_reads)
        await exploration.run()
        attempt = min(exploration.found, key=lambda one: len(one.faults))
        assert attempt.script and attempt.plans
        self._problem.notes += [f"Milestone {milestone.id} would fail. {one.message}" for one in attempt.faults]
        self._parts.append(attempt.script.rstrip() + "\n")
        steps, self._calls = len(attempt.plans.chosen.calls) - self._calls, len(attempt.plans.chosen.calls)
        emit(
            self._problem.on_event, "MILESTONE_PLANNED", id=milestone.id, description=milestone.description, steps=steps
        )
        return attempt.plans.chosen

    def _task(self, milestone: Milestone) -> str:
        lines = [f"Whole goal: {self._problem.goal.intent}"]
        for known in self._library.similar(milestone.description) if self._library else ():
            lines.append(f'"{known.description}" was once met by {", ".join(known.capabilities)}.')
            lines += [f"Earlier advice: {hint}" for hint in known.hints[:3]]
        if self._parts:
            lines.append(f"The script so far, whose variables you can use:\n```python\n{''.join(self._parts)}```")
        lines.append("Write only the lines for the part below. A comment above a call is kept as advice on it.")
        return "\n".join([*lines, f"Goal: {milestone.description}"])

    def _build(self, before: str, script: str) -> Attempt:
        part = _without_repeat(script, before)
        if not part.strip():
            hint = 'Give the lines that it adds, or cannot("why").'
            return Attempt(script, faults=[Diagnostic("empty-milestone", "The part adds nothing.", hint)])
        attempt = self._author.compile(part, before)
        if attempt.plans and (steps := len(attempt.plans.chosen.calls) - self._calls) > self._limits.steps:
            message = f"The part has {steps} calls, over the limit of {self._limits.steps}."
            return replace(attempt, plans=None, faults=[Diagnostic("too-many-steps", message, "Use a loop.")])
        return attempt

    def _by_milestone(self, plan: Plan, milestones: Sequence[Milestone], parts: Sequence[str]) -> Plan:
        """A helper's calls have its own lines, and belong to the milestone that the script has come to by then."""
        lines, limits, reached = plan.metadata["source"].split("\n"), self._limits, 0
        sizes = [part.count("\n") for part in parts]
        starts = list(
            accumulate(sizes[: len(milestones) - 1], initial=plan.metadata["source"].count("\n") - sum(sizes))
        )

        def placed(task: Task) -> Task:
            nonlocal reached
            if len(parts) > len(milestones) and task.line == len(lines) - 1:
                return task
            reached = max(reached, bisect_right(starts, (task.line or 0) - 1) - 1)
            changes: dict[str, Any] = {"milestone": milestones[reached].id}
            if task.capability in self._problem.contracts:
                changes["timeout_sec"] = task.timeout_sec or limits.step_timeout_sec
                if "retry=" not in plan.metadata["source"]:
                    changes["retry"] = Retry(attempts=limits.retries + 1) if limits.retries else None
                if task.line and (above := lines[task.line - 2].strip()).startswith("#"):
                    changes["metadata"] = {**task.metadata, "hints": [above.lstrip("# ")]}
            return task.model_copy(update=changes)

        outline = [{"id": one.id, "description": one.description, "after": one.after} for one in milestones]
        plan = with_tasks_changed(plan, placed)
        return plan.model_copy(update={"metadata": {**plan.metadata, "milestones": outline}})


def _without_repeat(script: str, before: str) -> str:
    """A model may give the script so far again, whose writes would then be made twice."""
    try:
        ours, earlier = ast.parse(script).body, ast.parse(before).body
    except (SyntaxError, ValueError, RecursionError):
        return script
    ours, earlier = ([one for one in body if not _is_docstring(one)] for body in (ours, earlier))
    if not earlier or list(map(ast.dump, ours[: len(earlier)])) != list(map(ast.dump, earlier)):
        return script
    return "\n".join(script.split("\n")[ours[len(earlier) - 1].end_lineno :])


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _kept_apart(milestones: Sequence[Milestone], parts: Sequence[str]) -> Iterator[str]:
    """The parts, each run only if those that it needs went well, and then a last one that fails if any did."""
    for milestone, part in zip(milestones, parts, strict=True):
        statements, lines = ast.parse(part).body, part.split("\n")[:-1]
        texts = (node for one in statements for node in ast.walk(one) if isinstance(node, ast.Constant | ast.JoinedStr))
        inside_text = {line for node in texts for line in range(node.lineno, node.end_lineno or 0)}
        bare = {one.lineno - 1 for one in statements if isinstance(one, ast.AnnAssign) and one.value is None}
        head = ["failed_milestones = []"] * (milestone is milestones[0]) + [lines[at] for at in sorted(bare)]
        body = [line if at in inside_text else f"    {line}" for at, line in enumerate(lines) if at not in bare]
        needs = [f"    assert {one!r} not in failed_milestones" for one in milestone.after]
        tail = ["except Exception:", f"    failed_milestones.append({milestone.id!r})"]
        yield "\n".join([*head, "try:", *needs, *body, "    pass", *tail, ""])
    yield 'assert not failed_milestones, f"These milestones were not met: {failed_milestones}"\n'
