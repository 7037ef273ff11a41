"""The command that serves an agent."""

from typing import Annotated

from typer import Option

import acm_runtime
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, given
from acm_planner.cli.output import Output, Reply


def mcp(
    out: Output,
    tools: options.NeededTools,
    place: Place,
    answering: options.RunModel,
    context: options.Context = None,
    policy: options.Policy = None,
    sign: options.Sign = None,
    concurrency: options.Concurrency = None,
    unattended: Annotated[
        bool, Option("--unattended", help="Let scripts write unasked. Policy still applies.")
    ] = False,
    ask: Annotated[bool, Option("--ask/--no-ask", help="Whether the client may ask its user to approve.")] = True,
) -> Reply:
    """Let an agent submit scripts over MCP, for a person to approve.

    \b
    Example:
      acm mcp --tools tools.py --policy policy.yaml --store .acm
    """
    from acm_planner.server.dispatcher import Dispatcher
    from acm_planner.server.mcp.transports import serve_streams
    from acm_schemas.system.blocking import wait_for

    keywords = given(policy=policy, sign=sign, concurrency=concurrency) | place.keywords() | answering.keywords()
    runtime = acm_runtime.Runtime(tools=tools, bundles="zip", **keywords)
    dispatcher = Dispatcher(runtime, context=values.read_context(context), unattended=unattended)
    wait_for(serve_streams(dispatcher, out.stream, may_ask=ask))
    return Reply()
