"""The public `plan`: planning, with contracts read from tools as well."""

from typing import TYPE_CHECKING, Any, Unpack

from acm_planner.planning.entry import GoalSource, PlanOptions, plan_contracts
from acm_schemas.documents import PlanSet
from acm_schemas.system.blocking import wait_for

if TYPE_CHECKING:
    from acm_runtime.tools import ToolSource


async def plan_async(
    goal: GoalSource, *, capabilities: Any = None, tools: "ToolSource | None" = None, **options: Unpack[PlanOptions]
) -> PlanSet:
    """Compile a goal into a plan file: Plan-A, Plan-B where there is one, and a read-only fallback.

    `capabilities` are contracts, catalogue files or `@capability` functions; `tools` is whatever `run` takes, and is
    read for its contracts without a call. The other options are `context`, `params`, `strategy`, `seed`, `iterations`,
    `capability_map_version`, `on_event`, and `model`, `embed` and `base_url`. Only with `try_reads` are any reads made.
    """
    if tools is not None and options.get("try_reads") is True:
        from acm_planner.solving.trials import previewer
        from acm_runtime.tools import open_tools

        async with open_tools(tools) as toolbox:
            options["try_reads"] = previewer(toolbox, options.get("context"))
            return await plan_async(goal, capabilities=capabilities, tools=toolbox, **options)
    if tools is not None:
        from acm_runtime.tools import read_contracts

        given = capabilities if isinstance(capabilities, list) else [] if capabilities is None else [capabilities]
        capabilities = [*given, *await read_contracts(tools)]
    return await plan_contracts(goal, capabilities, **options)


def plan(
    goal: GoalSource, *, capabilities: Any = None, tools: "ToolSource | None" = None, **options: Unpack[PlanOptions]
) -> PlanSet:
    """`plan_async`, for code that is not async."""
    return wait_for(plan_async(goal, capabilities=capabilities, tools=tools, **options))
