"""A plan as a whole: it begins, and once nothing is under way it is undone, gives way to another, or ends the run."""

from acm_runtime.machine import commands as cmd
from acm_runtime.machine import edges
from acm_runtime.machine import events as ev
from acm_runtime.machine.calls import approvals, counting, outcomes
from acm_runtime.machine.core import Core
from acm_runtime.machine.state import Fault, Progress
from acm_runtime.results import RunStatus


def begin_plan(core: Core, method: str) -> None:
    plan = core.graph.plan
    core.note(
        "PLAN_SELECTED",
        planId=plan.id,
        method=method,
        contextRef=core.program.spec.context_ref,
        capabilityMapVersion=plan.capability_map_version,
    )
    edges.add_jobs(core, plan.tasks, None)
    if core.program.spec.policy is None:
        open_plan(core)
    else:
        core.issue(cmd.AskPolicy(action="plan.admit", tally=counting.tally(core)))


def open_plan(core: Core) -> None:
    if not approvals.waits_for_preview(core):
        edges.open_roots(core, list(core.progress.jobs.values()))


def wind_up(core: Core) -> None:
    """Nothing is under way: undo one more write, or fail over, or end."""
    progress, plan = core.progress, core.graph.plan
    if progress.to_undo and (progress.halt == "cancel" or (progress.halt and plan.on_failure == "stop")):
        task_id, index = progress.to_undo.pop()
        outcomes.begin_undo(core, progress.jobs[task_id], index)
    elif progress.halt == "cancel":
        _end(core, "cancelled")
    elif progress.faults and (target := _failover_target(core)):
        core.note("FAILOVER", **{"from": plan.id, "to": target}, cause=progress.faults[0].message)
        core.state.earlier_faults, core.state.recovered = progress.faults, True
        core.take_up(Progress(target))
        begin_plan(core, "failover")
    elif progress.faults:
        _end(core, "failed")
    elif plan.outputs or plan.success_when:
        core.issue(cmd.Conclude(reads=core.reads(core.graph.conclusion, None)))
    else:
        _end(core, "recovered" if core.state.recovered else "succeeded")


def _failover_target(core: Core) -> str | None:
    progress, target = core.progress, core.program.spec.failover_to
    if target == progress.plan or any(fault.code != "task-failed" for fault in progress.faults):
        return None
    # Also a refusal that an edge caught: the other plan might do what was refused, by other means.
    calls = [call for job in progress.jobs.values() for call in job.calls]
    errors = {job.error for job in progress.jobs.values()} | {call.error for call in calls}
    return None if "REFUSED" in errors or any(call.effect == "standing" for call in calls) else target


def on_concluded(core: Core, _job: None, _command: cmd.Conclude, event: ev.Concluded) -> None:
    """The work is done by now, so a broken `outputs` fails the run without undoing it."""
    if core.progress.halt:
        return
    core.state.outputs, core.state.goal_met = event.outputs, event.goal_met
    if event.fault:
        core.progress.faults.append(Fault("outputs-failed", event.fault))
        _end(core, "failed")
    else:
        _end(core, "recovered" if core.state.recovered else "succeeded")


def _end(core: Core, status: RunStatus) -> None:
    state = core.state
    state.status = status
    if status in ("failed", "cancelled") and core.graph.plan.success_when:
        state.goal_met = False
    core.note(
        "RUN_END", status=status, outputs=state.outputs, goalMet=state.goal_met, cost=round(state.cost, 9) or None
    )
