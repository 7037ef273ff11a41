"""The command that plans and runs in one."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, PlanOptions, RunOptions, given
from acm_planner.cli.output import Output, Reply
from acm_planner.cli.runs import next_steps, report

if TYPE_CHECKING:
    from acm_planner.solving.outcome import Solution


def solve(
    out: Output,
    goal: options.Goal,
    tools: options.NeededTools,
    planning: PlanOptions,
    running: RunOptions,
    place: Place,
    context: options.Context = None,
    capabilities: options.Capabilities = None,
    param: options.Values = None,
    max_replans: Annotated[
        int | None, Option("--max-replans", metavar="N", min=0, help="How often to plan again after a failure.")
    ] = None,
) -> Reply:
    """Plan a goal, run it, and plan again on failure.

    The same command again repeats no write: it goes on where the last one stopped.

    \b
    Example:
      acm solve "Refund the order" --tools tools.py --param orderId=O123 --max-replans 2
    """
    from acm_schemas.blocking import wait_for

    keywords = given(context=context, capabilities=capabilities, max_replans=max_replans)
    keywords |= planning.keywords() | running.keywords() | place.keywords()
    with views.Progress() as on_event:
        solution = wait_for(_solve(goal, tools, param or [], on_event=on_event, **keywords))
    steps = next_steps(solution, place, tools, running.sign)
    if solution.waiting and not running.again:  # `acm resume` would go on too, but would never plan again.
        steps[-1] = ("To go on:", ["acm", *out.arguments])
    return report(out, solution, steps)


async def _solve(goal: str, tools: list[str], words: list[str], **keywords: Any) -> "Solution":
    """There is no plan yet, so a value is read by the schema of the tool argument that has its name."""
    from acm_planner.solving.solver import solve_async
    from acm_runtime.tools import open_tools

    async with open_tools(tools) as toolbox:
        inputs = (tool.contract.input_schema.get("properties", {}) for tool in toolbox.tools.values())
        schemas = {name: schema for each in inputs for name, schema in each.items() if isinstance(schema, dict)}
        params = values.param_values(words, schemas)
        return await solve_async(values.goal_source(goal), tools=toolbox, params=params, **keywords)
