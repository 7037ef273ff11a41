"""Commands that carry out a plan, and those that act on a run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

import acm_runtime
from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, RunOptions, given
from acm_planner.cli.output import Exit, Output, Reply
from acm_planner.cli.scripts import at_lines

if TYPE_CHECKING:
    from acm_runtime.results import RunResult

T = TypeVar("T")
NextCommand = tuple[str, list[str]]


def simulate(
    out: Output,
    plan_file: options.PlanFile,
    outputs: Annotated[
        Path, Option("--outputs", metavar="FILE", help="Maps task ids or capability names to their outputs.")
    ],
    context: options.Context = None,
    param: options.Values = None,
    plan: options.PlanId = None,
    failover: options.Failover = False,
    tools: options.Tools = None,
    capabilities: options.Capabilities = None,
) -> Reply:
    """See which path a plan would take, calling no tool.

    \b
    Example:
      acm simulate plan.json --outputs outputs.yaml --context context.yaml --param orderId=O123
    """
    from acm_planner.solving.scripts import read_plans

    facts = values.read_context(context)
    plans, warnings = read_plans(plan_file, tools, capabilities, facts)
    params = values.params_for(plans, plan, param)
    result = acm_runtime.simulate(plans, outputs=outputs, context=facts, params=params, plan=plan, failover=failover)
    return report(out, at_lines(result, plans, plan_file, warnings))


def run(
    out: Output,
    plan_file: options.PlanFile,
    running: RunOptions,
    place: Place,
    answering: options.RunModel,
    tools: options.Tools = None,
    context: options.Context = None,
    param: options.Values = None,
    plan: options.PlanId = None,
    expect_digest: Annotated[
        str | None, Option("--expect-digest", metavar="D", help="Refuse a plan file whose digest is another.")
    ] = None,
    approved: Annotated[
        Path | None, Option("--approved", metavar="PREVIEW", help="Make this preview's writes, and hold any other.")
    ] = None,
    by: options.By = None,
    roles: options.Roles = None,
    requester: Annotated[
        str | None,
        Option(
            "--requester", metavar="NAME", help="Who starts the run, and so can give no approval that names a role."
        ),
    ] = None,
    unattended: options.Unattended = False,
) -> Reply:
    """Carry out a plan, and leave a bundle for audit.

    Only the context and policy that are named are used.

    \b
    Example:
      acm run plan.json --tools tools.py --context context.yaml --policy policy.yaml --param orderId=O123
    """
    from acm_planner.solving.scripts import read_plans
    from acm_schemas.reading.scripts import is_script

    if not tools and place.engine != "temporal":
        raise values.wrong_call(
            "There are no tools to call.", "Give --tools FILE. Only Temporal's workers bring their own."
        )
    facts = values.read_context(context)
    contracts = None
    if not tools and is_script(plan_file):
        contracts = with_runtime(lambda runtime: runtime.workers_contracts(), **place.keywords())
    plans, warnings = read_plans(plan_file, tools, contracts, facts)
    params = values.params_for(plans, plan, param)
    keywords = given(context=facts, plan=plan, expect_digest=expect_digest, approved=approved, by=by)
    keywords |= given(roles=roles or None, requester=requester)
    keywords |= {"unattended": unattended} | running.keywords() | place.keywords() | answering.keywords()
    with views.Progress() as on_event:
        result = acm_runtime.run(plans, tools=tools or (), params=params, on_event=on_event, **keywords)
    commands = next_commands(result, place, tools, running.sign, answering.flags())
    return report(out, at_lines(result, plans, plan_file, warnings), commands)


def resume(
    out: Output,
    place: Place,
    answering: options.RunModel,
    run_id: Annotated[str | None, Argument(metavar="[RUN]", help="A run's id or key, as `acm runs` lists it.")] = None,
    due: Annotated[
        bool, Option("--due", help="Every run whose timer or deadline has come, or that has news to act on.")
    ] = False,
    tools: options.Tools = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="FILE", help="Not needed: a run keeps its policy. Another is refused.")
    ] = None,
    bundle: options.Bundle = None,
    sign: options.Sign = None,
) -> Reply:
    """Go on with a run after a wait or a crash.

    \b
    Example:
      acm resume RUN --tools tools.py
      acm resume --due --tools tools.py
    """
    if due == (run_id is not None) or (due and bundle):
        raise values.wrong_call("It is not clear what to resume.", "Give either RUN, or --due with no --bundle.")
    keywords = given(tools=tools, policy=policy, sign=sign) | place.keywords() | answering.keywords()
    if run_id is None:
        return _report_due(out, with_runtime(lambda runtime: runtime.resume_due(), **keywords))
    with views.Progress() as on_event:
        result = with_runtime(lambda runtime: runtime.resume(run_id, bundle=bundle), on_event=on_event, **keywords)
    return report(out, result, next_commands(result, place, tools, sign, answering.flags()))


def retry(
    out: Output,
    run_id: options.RunId,
    place: Place,
    answering: options.RunModel,
    tools: options.Tools = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="FILE", help="A policy to take the place of the run's own.")
    ] = None,
    bundle: options.Bundle = None,
    sign: options.Sign = None,
    by: options.By = None,
) -> Reply:
    """Run only what failed again, repeating no write that stands.

    The retry is a new run, linked to this one. Retry that in turn if it leaves failures.

    \b
    Example:
      acm retry RUN --tools tools.py
    """
    keywords = given(tools=tools, policy=policy, sign=sign) | place.keywords() | answering.keywords()
    with views.Progress() as on_event:
        result = with_runtime(lambda rt: rt.retry(run_id, by=by, bundle=bundle), on_event=on_event, **keywords)
    return report(out, result, next_commands(result, place, tools, sign, answering.flags()))


def _report_due(out: Output, results: "list[RunResult]") -> Reply:
    """A run that waits again is no fault here, since this is called again and again."""
    for result in results:
        out.say(f"{result.run_id}  {result.status}")
    if not results:
        out.say("No run is due.")
    errors = [(result, fault) for result in results for fault in result.diagnostics if fault.severity == "error"]
    faults = [replace(fault, message=f"{result.run_id}: {fault.message}") for result, fault in errors]
    return Reply({"runs": [result.to_dict() for result in results]}, Exit.FAILED if faults else Exit.DONE, faults)


def cancel(
    out: Output,
    run_id: options.RunId,
    place: Place,
    tools: options.Tools = None,
    sign: options.Sign = None,
    by: options.By = None,
) -> Reply:
    """Stop a run, and undo its writes.

    Undoing needs the tools: give them here, or to `acm resume` afterwards.

    \b
    Example:
      acm cancel RUN --tools tools.py
    """
    keywords = given(tools=tools, sign=sign) | place.keywords()
    with views.Progress() as on_event:
        result = with_runtime(lambda runtime: runtime.cancel(run_id, by=by), on_event=on_event, **keywords)
    reply = report(out, result, next_commands(result, place, tools, sign))
    return replace(reply, code=Exit.WAITING if result.waiting else Exit.DONE)


def report(out: Output, result: "RunResult", commands: Sequence[NextCommand] = ()) -> Reply:
    from acm_planner.views.reports import result_sheet

    out.print(result_sheet(result))
    return Reply(result.to_dict(), _exit_code(result), result.diagnostics, commands)


def next_commands(
    result: "RunResult",
    place: Place,
    tools: Sequence[str] | None = None,
    sign: Path | None = None,
    model_flags: Sequence[str] = (),
) -> list[NextCommand]:
    from acm_planner.views.commands import decision_commands

    if result.status in ("waiting", "running"):
        remark, words = resume_command(result.run_id, place, tools, sign)
        return [*decision_commands(result, place.flags()), (remark, [*words, *model_flags])]
    if any(note.code == "run-removed" for note in result.diagnostics):
        return []
    return [*_retry_commands(result, place, tools), *_audit_commands(result, place)]


def _audit_commands(result: "RunResult", place: Place) -> list[NextCommand]:
    if result.bundle:
        return [("To audit it:", ["acm", "replay", str(result.bundle)])]
    if any(note.code == "bundle-too-large" for note in result.diagnostics):
        return []
    stored = [result.run_id, *Place(place.store).flags()]
    return [
        ("To audit it:", ["acm", "replay", *stored]),
        ("Its bundle is in the store. To write it to a file:", ["acm", "export", *stored]),
    ]


def _retry_commands(result: "RunResult", place: Place, tools: Sequence[str] | None) -> list[NextCommand]:
    items = (item for task in result.tasks.values() for item in task.items or ())
    if result.status != "recovered" or not any(item.error for item in items):
        return []
    return [("To run the failed items again:", ["acm", "retry", *resume_command(result.run_id, place, tools)[1][2:]])]


def resume_command(run_id: str, place: Place, tools: Sequence[str] | None, sign: Path | None = None) -> NextCommand:
    sources = tools or ([] if _has_workers(run_id, place) else ["FILE"])
    flags = [*(word for source in sources for word in ("--tools", source)), *(["--sign", str(sign)] if sign else [])]
    remark = "To go on, with the run's tools as FILE:" if sources and not tools else "To go on:"
    return remark, ["acm", "resume", run_id, *flags, *place.flags()]


def _has_workers(run_id: str, place: Place) -> bool:
    known = with_runtime(lambda runtime: runtime.list(key=run_id), **place.keywords())
    return any(run_id in (run.run_id, run.key) and run.engine == "temporal" for run in known)


def _exit_code(result: "RunResult") -> Exit:
    if result.status == "waiting":
        return Exit.WAITING
    if result.status not in ("succeeded", "recovered"):
        return Exit.FAILED
    return Exit.DEGRADED if result.degraded else Exit.DONE


def with_runtime(action: Callable[["acm_runtime.Runtime"], Awaitable[T]], **keywords: Any) -> T:
    from acm_schemas.system.blocking import wait_for

    async def once() -> T:
        async with acm_runtime.Runtime(**keywords) as runtime:
            return await action(runtime)

    return wait_for(once())
