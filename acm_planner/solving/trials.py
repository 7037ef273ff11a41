"""`try_reads`: previewing a model's scripts while it plans. Of what the reads give, only the shapes are passed on."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acm_planner.planning.strategies.direct.shapes import shape_of
from acm_planner.planning.strategies.direct.trials import Trial, TryReads
from acm_planner.solving.task_paths import task_id_of
from acm_runtime.api.service import Runtime
from acm_runtime.calls import TaskContext, Tool
from acm_runtime.policy import PolicySource
from acm_runtime.tools import Toolbox
from acm_runtime.values.outputs import output_as_json
from acm_schemas.compute import EXCEPTIONS
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Plan, PlanSet
from acm_schemas.documents.previews import Gap
from acm_schemas.reading import ContextSource

_MOST_KEPT = 20


def previewer(
    toolbox: Toolbox,
    context: ContextSource,
    params: Mapping[str, Any] | None = None,
    policy: PolicySource | None = None,
) -> TryReads:
    """The previews have no model, so what an `llm` call would say is known later, and no value reaches one."""

    async def try_reads(plans: PlanSet) -> Trial:
        results: defaultdict[str, list[Any]] = defaultdict(list)
        watched = {name: _watched(tool, results[name]) for name, tool in toolbox.tools.items()}
        async with Runtime(tools=replace(toolbox, tools=watched), store=None, policy=policy) as runtime:
            preview = await runtime.preview(plans, context=context, params=params)
        gap = next((gap for gap in preview.gaps if gap.code == "run-fails"), None)
        return Trial(
            writes=[(write.capability, write.input) for write in preview.writes],
            failure=_without_values(gap, plans.chosen) if gap else None,
            shapes={name: shape_of(toolbox.redact(kept)) for name, kept in results.items() if kept},
        )

    return try_reads


def _watched(tool: Tool, kept: list[Any]) -> Tool:
    def keep(result: Any) -> Any:
        if len(kept) >= _MOST_KEPT:
            return result
        output, fault = output_as_json(result)
        kept.append(output)
        return result if fault else output  # An iterator can be read only once.

    async def call(arguments: dict[str, Any], context: TaskContext) -> Any:
        return keep(await tool.function(arguments, context))

    def call_blocking(arguments: dict[str, Any], context: TaskContext) -> Any:
        return keep(tool.function(arguments, context))

    return replace(tool, function=call_blocking if tool.blocking else call)


def _without_values(gap: Gap, plan: Plan) -> Diagnostic:
    """An error's own words may quote any value, so they are only searched for the kind of error."""
    tools = {task.id: task.capability for task in plan.calls}
    called = tools.get(task_id_of(gap.task or "", tools))
    raised = next((word for word in re.findall(r"\w+Error\b", gap.message) if word in EXCEPTIONS), None)
    if called and "could not be bound" in gap.message:
        what = f"the arguments of {called} were absent or of the wrong type"
    elif called:
        what = f"the call of {called} failed"
    elif "exactly one item" in gap.message:
        what = "one() was given " + ("no item" if "there are 0" in gap.message else "several items")
    else:
        what = f"the code raised {raised}" if raised else "a value was absent or of another type"
    return Diagnostic("trial-failed", f"When its reads were tried, {what}.", line=gap.line)
