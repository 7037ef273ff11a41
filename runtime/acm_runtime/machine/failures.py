"""Where a failure goes: to an error edge, out through the blocks around it, or to the plan's faults."""

from acm_runtime.machine.core import Core
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.state import Failure, Fault, Frame, Job
from acm_schemas.compute import EXCEPTIONS
from acm_schemas.documents import Block, ErrorKind, Handler

TOOL_ERROR = ["ToolError", "Exception", "BaseException"]
TIMEOUT_ERROR = list(EXCEPTIONS["TimeoutError"])


def blame(core: Core, job: Job, error: ErrorKind, reason: Text, failure: Failure | None = None) -> None:
    """Record a job's first failure. With no edge to catch it, it leaves its body at once."""
    if job.error is not None:
        return
    job.error, job.reason, job.failure = error, reason, failure
    if job.undoes is None and not core.node(job).error_edges(error):
        leave_unhandled(core, job)


def leave_unhandled(core: Core, job: Job) -> None:
    if job.unhandled:
        return
    job.unhandled = True
    failure = job.failure or _failure_of(core, job)
    if job.frame is None:
        _report(core, failure)
    else:
        cut_short(core, core.progress.frames[job.frame], failure)


def _failure_of(core: Core, job: Job) -> Failure:
    """Only a call that changed nothing raises ToolError."""
    assert job.error is not None and job.reason is not None
    if any(call.timed_out for call in job.calls):
        return Failure(job.id, job.error, job.reason, TIMEOUT_ERROR, job.reason)
    effects = (call.effect == "standing" or call.in_doubt for call in job.calls if call.error)
    harmless = job.calls and job.error in ("FATAL_ERROR", "RETRYABLE_ERROR") and not any(effects)
    return Failure(job.id, job.error, job.reason, TOOL_ERROR if harmless else [], job.reason)


def cut_short(core: Core, frame: Frame, failure: Failure) -> None:
    """Start no more of the frame's body. The first failure stands, unless this is one that no handler may take."""
    if not isinstance(frame.exit, Failure) or (frame.exit.types and not failure.types):
        frame.exit = failure
    jobs = (core.progress.jobs[f"{frame.id}.{task_id}"] for task_id in frame.tasks)
    if any(job.phase not in ("blocked", "ended") and job.error is None for job in jobs):
        core.newly_stopped = True
    if not any(_may_take(core, around, failure) for around in core.frames_around(frame.id)):
        _report(core, failure)


def halt_at(core: Core, job: Job, code: str, reason: Text, line: int | None = None) -> Failure:
    """A limit was passed, which no edge, handler or item's isolation can take."""
    core.progress.faults.append(Fault(code, say("task-failed", task=job.id, cause=reason), job.id, line))
    core.halt("failure")
    return Failure(job.id, "FATAL_ERROR", reason, reported=True)


def handler_for(block: Block, failure: Failure) -> Handler | None:
    return next((handler for handler in block.handlers if not set(handler.catch).isdisjoint(failure.types)), None)


def _may_take(core: Core, frame: Frame, failure: Failure) -> bool:
    """Whether the frame's block has a say in the failure, so that the run must not halt yet."""
    node = core.graph.node(frame.block)
    block = node.task.block
    assert block is not None
    if node.error_edges(failure.error) or (frame.index is not None and node.task.on_item_error == "continue"):
        return True
    has_handler = frame.phase == "body" and handler_for(block, failure) is not None
    return has_handler or bool(failure.types and block.finally_ and frame.phase != "finally")


def _report(core: Core, failure: Failure) -> None:
    if failure.reported:
        return
    failure.reported = True
    code = "task-refused" if failure.error == "REFUSED" else "task-failed"
    message = say("task-failed", task=failure.task, cause=failure.reason)
    core.progress.faults.append(Fault(code, message, failure.task, failure.line))
    if core.graph.plan.on_failure == "stop":
        core.halt("failure")
