"""The command that plans and runs in one."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, PlanOptions, RunOptions, given
from acm_planner.cli.output import Output, Reply
from acm_planner.cli.runs import next_commands, report

if TYPE_CHECKING:
    from acm_planner.solving.outcome import Solution
    from acm_schemas.documents.previews import Preview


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
    unattended: options.Unattended = False,
) -> Reply:
    """Plan a goal, run it, and plan again on failure.

    A plan that a model wrote is previewed first. In a terminal you are asked once; elsewhere the run waits.

    The same command again repeats no write: it goes on where the last one stopped.

    \b
    Example:
      acm solve "Refund the order" --tools tools.py --param orderId=O123 --max-replans 2
    """
    from acm_schemas.system.blocking import wait_for

    keywords = given(context=context, capabilities=capabilities, max_replans=max_replans)
    keywords |= planning.keywords() | running.keywords() | place.keywords()
    with ExitStack() as display:
        on_event = display.enter_context(views.Progress())

        def review(preview: "Preview") -> bool | None:
            display.close()  # Its spinner would draw over the question.
            verdict = _review(out, preview)
            display.enter_context(on_event)
            return verdict

        keywords |= {"unattended": unattended, "review": review}
        solution = wait_for(_solve(goal, tools, param or [], on_event=on_event, **keywords))
    commands = next_commands(solution, place, tools, running.sign)
    if solution.waiting and not running.again:  # `acm resume` would go on too, but would never plan again.
        commands[-1] = ("To go on:", ["acm", *out.arguments])
    return report(out, solution, commands)


def _review(out: Output, preview: "Preview") -> bool | None:
    """Only a plain yes or no decides. Any other answer leaves the run waiting."""
    from acm_planner.views.preview_text import preview_sheet

    out.print(preview_sheet(preview).gap())
    if out.as_json or not (sys.stdin and sys.stdin.isatty() and out.stream.isatty()):
        return None
    print("Make these writes? [y]es, [n]o, or Enter to decide later: ", end="", file=out.stream, flush=True)
    return {"y": True, "yes": True, "n": False, "no": False}.get(sys.stdin.readline().strip().lower())


async def _solve(goal: str, tools: list[str], words: list[str], **keywords: Any) -> "Solution":
    """There is no plan yet, so a value is read by the schema of the tool argument that has its name."""
    from acm_planner.solving.solver import solve_async
    from acm_runtime.tools import open_tools

    async with open_tools(tools) as toolbox:
        inputs = (tool.contract.input_schema.get("properties", {}) for tool in toolbox.tools.values())
        schemas = {name: schema for each in inputs for name, schema in each.items() if isinstance(schema, dict)}
        params = values.param_values(words, schemas)
        return await solve_async(values.goal_source(goal), tools=toolbox, params=params, **keywords)
