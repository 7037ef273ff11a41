"""Commands that record a decision or an event for a run. None needs tools or loads the run's history."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from acm_planner.cli import options, values
from acm_planner.cli.options import Decision, Place
from acm_planner.cli.output import Output, Reply
from acm_planner.cli.runs import resume_command, with_runtime

if TYPE_CHECKING:
    from acm_schemas.diagnostics import Diagnostic


def approve(
    out: Output,
    decision: Decision,
    place: Place,
    roles: options.Roles = None,
    edited: Annotated[
        str | None, Option("--input", metavar="JSON", help="Approve this whole input in place of the one shown.")
    ] = None,
) -> Reply:
    """Let a waiting task go ahead, with the input shown or given.

    \b
    Example:
      acm approve RUN t2 --by maria --role manager --reason "Checked the receipt"
    """
    change = {} if edited is None else {"input": values.json_value(edited, "--input")}
    keywords: dict[str, Any] = decision.keywords() | change | {"roles": roles or None}
    with_runtime(lambda runtime: runtime.approve(**keywords), **place.keywords())
    return _decided(out, "approved", decision.run_id, decision.task, place)


def reject(out: Output, decision: Decision, place: Place, roles: options.Roles = None) -> Reply:
    """Refuse a task that waits for approval.

    \b
    Example:
      acm reject RUN t2 --by maria --reason "No receipt"
    """
    with_runtime(lambda runtime: runtime.reject(**decision.keywords(), roles=roles or None), **place.keywords())
    return _decided(out, "rejected", decision.run_id, decision.task, place)


def settle(
    out: Output,
    decision: Decision,
    place: Place,
    output: Annotated[str | None, Option("--output", metavar="JSON", help="It happened, with this output.")] = None,
    failed: Annotated[bool, Option("--failed", help="It did not happen. Treat it as a failure.")] = False,
    retry: Annotated[bool, Option("--retry", help="It did not happen. Call it again.")] = False,
    force: Annotated[bool, Option("--force", help="Take --failed or --retry though the call is still alive.")] = False,
) -> Reply:
    """Say what became of a write whose outcome is unknown.

    \b
    Example:
      acm settle RUN t2 --output '{"refundId": "R1"}' --by operator
    """
    if [output is not None, failed, retry].count(True) != 1:
        raise values.wrong_call("The outcome is not clear.", "Give exactly one of --output JSON, --failed and --retry.")
    outcome: dict[str, Any] = (
        {"failed": failed, "retry": retry} if output is None else {"output": values.json_value(output, "--output")}
    )
    with_runtime(lambda runtime: runtime.settle(**decision.keywords(), **outcome, force=force), **place.keywords())
    return _decided(out, "settled", decision.run_id, decision.task, place)


def answer(
    out: Output,
    run_id: options.RunId,
    task: options.TaskId,
    value: Annotated[str, Option("--value", metavar="JSON", help="The answer. Text needs its JSON quotes.")],
    place: Place,
    by: options.By = None,
) -> Reply:
    """Answer the question that a task asks.

    \b
    Example:
      acm answer RUN t2 --value '"express"' --by maria
    """
    given = values.json_value(value, "--value")
    with_runtime(lambda runtime: runtime.answer(run_id, task, given, by=by), **place.keywords())
    return _decided(out, "answered", run_id, task, place)


def signal(
    out: Output,
    run_id: options.RunId,
    name: Annotated[str, Argument(metavar="NAME", help="The event's name, as wait_for gives it.")],
    place: Place,
    data: Annotated[str, Option("--data", metavar="JSON", help="What the event says.")] = "null",
    event_id: Annotated[
        str | None, Option("--id", metavar="ID", help="The sender's id for it. One that has come before is dropped.")
    ] = None,
    by: options.By = None,
) -> Reply:
    """Send a run an event. One that comes early is kept.

    \b
    Example:
      acm signal RUN build --data '{"green": true}' --id delivery-17
    """
    given = values.json_value(data, "--data")
    result, warnings = with_runtime(
        lambda runtime: runtime._signal(run_id, name, given, event_id, by), **place.keywords()
    )
    out.say(f"{'Already recorded' if result.reused else 'Recorded'}: the event {name} for {run_id}.")
    return _reply({"runId": result.run_id, "event": name, "reused": result.reused}, run_id, place, warnings)


def _decided(out: Output, outcome: str, run_id: str, task: str, place: Place) -> Reply:
    out.say(f"Recorded: {task} of {run_id} is {outcome}.")
    return _reply({"runId": run_id, "task": task, "decision": outcome}, run_id, place)


def _reply(said: dict[str, Any], run_id: str, place: Place, warnings: "Sequence[Diagnostic]" = ()) -> Reply:
    return Reply(said, diagnostics=list(warnings), next_commands=[resume_command(run_id, place, None)])
