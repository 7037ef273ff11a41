"""The command that plans and runs in one."""

from typing import Annotated, Any

from typer import Option

from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, PlanOptions, RunOptions, given
from acm_planner.cli.output import Output, Reply
from acm_planner.cli.runs import next_steps, report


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
    from acm_planner.solving import solver

    params = values.param_values(param, _input_schemas(tools)) if param else None
    keywords = given(context=context, capabilities=capabilities, params=params, max_replans=max_replans)
    keywords |= planning.keywords() | running.keywords() | place.keywords()
    with views.Progress() as on_event:
        solution = solver.solve(values.goal_source(goal), tools=tools, on_event=on_event, **keywords)
    steps = next_steps(solution, place, tools, running.sign)
    if solution.waiting and not running.again:  # `acm resume` would go on too, but would never plan again.
        steps[-1] = ("To go on:", ["acm", *out.arguments])
    return report(out, solution, steps)


def _input_schemas(tools: list[str]) -> dict[str, Any]:
    """There is no plan yet, so a value is read by the schema of the tool argument that has its name."""
    from acm_runtime.tools import read_contracts
    from acm_schemas.blocking import wait_for

    schemas = (contract.input_schema.get("properties", {}) for contract in wait_for(read_contracts(tools)))
    return {name: schema for each in schemas for name, schema in each.items() if isinstance(schema, dict)}
