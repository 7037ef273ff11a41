"""Commands that carry out a plan, and those that act on a run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

import acm_runtime
from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Decision, Place, RunOptions, given
from acm_planner.cli.output import Exit, Output, Reply
from acm_planner.cli.scripts import at_lines, read_plans

if TYPE_CHECKING:
    from acm_runtime.results import RunResult

T = TypeVar("T")
Step = tuple[str, list[str]]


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
    unattended: options.Unattended = False,
) -> Reply:
    """Carry out a plan, and leave a bundle for audit.

    Only the context and policy that are named are used.

    \b
    Example:
      acm run plan.json --tools tools.py --context context.yaml --policy policy.yaml --param orderId=O123
    """
    if not tools and place.engine != "temporal":
        raise values.wrong_call(
            "There are no tools to call.", "Give --tools FILE. Only Temporal's workers bring their own."
        )
    facts = values.read_context(context)
    plans, warnings = read_plans(plan_file, tools, None, facts)
    params = values.params_for(plans, plan, param)
    keywords = given(context=facts, plan=plan, expect_digest=expect_digest, approved=approved, by=by)
    keywords |= {"unattended": unattended} | running.keywords() | place.keywords()
    with views.Progress() as on_event:
        result = acm_runtime.run(plans, tools=tools or (), params=params, on_event=on_event, **keywords)
    return report(out, at_lines(result, plans, plan_file, warnings), next_steps(result, place, tools, running.sign))


def resume(
    out: Output,
    run_id: options.RunId,
    place: Place,
    tools: options.Tools = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="FILE", help="Not needed: a run keeps its policy. Another is refused.")
    ] = None,
    bundle: options.Bundle = None,
    sign: options.Sign = None,
) -> Reply:
    """Go on with a run after a decision or a crash.

    \b
    Example:
      acm resume RUN --tools tools.py
    """
    keywords = given(tools=tools, policy=policy, sign=sign) | place.keywords()
    with views.Progress() as on_event:
        result = with_runtime(lambda runtime: runtime.resume(run_id, bundle=bundle), on_event=on_event, **keywords)
    return report(out, result, next_steps(result, place, tools, sign))


def approve(out: Output, decision: Decision, place: Place) -> Reply:
    """Let a waiting task go ahead, with exactly the input shown.

    \b
    Example:
      acm approve RUN t2 --by manager --reason "Checked the receipt"
    """
    with_runtime(lambda runtime: runtime.approve(**decision.keywords()), **place.keywords())
    return _decided(out, "approved", decision, place)


def reject(out: Output, decision: Decision, place: Place) -> Reply:
    """Refuse a task that waits for approval.

    \b
    Example:
      acm reject RUN t2 --by manager --reason "No receipt"
    """
    with_runtime(lambda runtime: runtime.reject(**decision.keywords()), **place.keywords())
    return _decided(out, "rejected", decision, place)


def settle(
    out: Output,
    decision: Decision,
    place: Place,
    output: Annotated[str | None, Option("--output", metavar="JSON", help="It happened, with this output.")] = None,
    failed: Annotated[bool, Option("--failed", help="It did not happen. Treat it as a failure.")] = False,
    retry: Annotated[bool, Option("--retry", help="It did not happen. Call it again.")] = False,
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
    with_runtime(lambda runtime: runtime.settle(**decision.keywords(), **outcome), **place.keywords())
    return _decided(out, "settled", decision, place)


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
    reply = report(out, result, next_steps(result, place, tools, sign))
    return replace(reply, code=Exit.WAITING if result.waiting else Exit.DONE)


def report(out: Output, result: "RunResult", steps: Sequence[Step] = ()) -> Reply:
    from acm_planner.views.reports import result_sheet

    out.print(result_sheet(result))
    return Reply(result.to_dict(), _exit_code(result), result.diagnostics, steps)


def next_steps(
    result: "RunResult", place: Place, tools: Sequence[str] | None = None, sign: Path | None = None
) -> list[Step]:
    from acm_planner.views.commands import decision_steps

    if result.status in ("waiting", "running"):
        return [*decision_steps(result, place.flags()), _resume_step(result.run_id, place, tools, sign)]
    subject = [str(result.bundle)] if result.bundle else [result.run_id, *Place(place.store).flags()]
    return [("To audit it:", ["acm", "replay", *subject])]


def _resume_step(run_id: str, place: Place, tools: Sequence[str] | None, sign: Path | None = None) -> Step:
    sources = tools or ([] if _has_workers(run_id, place) else ["FILE"])
    flags = [*(word for source in sources for word in ("--tools", source)), *(["--sign", str(sign)] if sign else [])]
    remark = "To go on, with the run's tools as FILE:" if sources and not tools else "To go on:"
    return remark, ["acm", "resume", run_id, *flags, *place.flags()]


def _has_workers(run_id: str, place: Place) -> bool:
    known = with_runtime(lambda runtime: runtime.list(key=run_id), **place.keywords())
    return any(run_id in (run.run_id, run.key) and run.engine == "temporal" for run in known)


def _decided(out: Output, outcome: str, decision: Decision, place: Place) -> Reply:
    run_id, task = decision.run_id, decision.task
    out.say(f"Recorded: {task} of {run_id} is {outcome}.")
    return Reply({"runId": run_id, "task": task, "decision": outcome}, next_steps=[_resume_step(run_id, place, None)])


def _exit_code(result: "RunResult") -> Exit:
    if result.status == "waiting":
        return Exit.WAITING
    if result.status not in ("succeeded", "recovered"):
        return Exit.FAILED
    return Exit.DEGRADED if result.degraded else Exit.DONE


def with_runtime(action: Callable[["acm_runtime.Runtime"], Awaitable[T]], **keywords: Any) -> T:
    from acm_schemas.blocking import wait_for

    async def once() -> T:
        async with acm_runtime.Runtime(**keywords) as runtime:
            return await action(runtime)

    return wait_for(once())
