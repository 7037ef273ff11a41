"""Blocks: the rounds of a loop, handlers, `else` and `finally`, and the jumps that leave them.

A frame runs one body at a time. When the last job of that body has ended, the frame is idle, and `advance_frame` picks
what comes next from how the body ended: normally, by a jump, or by a failure.
"""

from acm_runtime.machine import edges, failures, jobs, lanes
from acm_runtime.machine.calls import outcomes
from acm_runtime.machine.commands import Collect, EvaluateWhile, ItemOutcome, ListItems, RenderOutputs
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Collected, Guarded, Listed, Rendered
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.phases import FramePhase, move
from acm_runtime.machine.state import Failure, Frame, Job, Jump, Loop
from acm_schemas.documents import Block, Body
from acm_schemas.expressions import parse, template_expressions


def jump(core: Core, job: Job) -> None:
    task = core.node(job).task
    job.jump = Jump("break", task.break_, job.id) if task.break_ else Jump("continue", task.continue_ or "", job.id)
    _pass_on(core, job, job.jump)
    jobs.end(core, job, "succeeded")


def _pass_on(core: Core, job: Job, jump: Jump) -> None:
    assert job.frame is not None
    frame = core.progress.frames[job.frame]
    frame.exit = frame.exit or jump


def advance(core: Core, job: Job) -> None:
    if job.phase == "blocked":
        _begin(core, job)
    elif job.phase == "open" and job.id not in core.progress.frames:
        _advance_loop(core, job)


def _begin(core: Core, job: Job) -> None:
    node = core.node(job)
    if node.task.for_each is not None:
        move(job, "listing")
        core.issue(ListItems(job=job.id, reads=core.reads(node.expressions, job.frame)))
        return
    move(job, "open")
    if node.task.is_loop:
        job.loop = Loop(None)
        _advance_loop(core, job)
    else:
        _open_body(core, _new_frame(core, Frame(job.id, job.id)), "body", _block(core, job))


def on_listed(core: Core, job: Job, _: ListItems, event: Listed) -> None:
    if event.fault is not None:
        _end(core, job, Failure(job.id, "FATAL_ERROR", event.fault))
        return
    move(job, "open")
    job.loop = Loop(event.items)
    if core.node(job).task.has_independent_rounds and len(event.items) > _block(core, job).rounds:
        job.loop.exit = _pass_bound(core, job)
    _advance_loop(core, job)


def _advance_loop(core: Core, job: Job) -> None:
    loop = job.loop
    assert loop is not None
    while loop.held_rounds and lanes.has_free_lane(core, job):
        lanes.take_lane(core, core.progress.frames[loop.held_rounds.popleft()])
    loop.finished |= loop.items is not None and loop.begun == len(loop.items)
    while not (loop.finished or loop.exit or core.stops(job)):
        if not lanes.has_free_lane(core, job):
            return
        _begin_round(core, job, loop)
    if loop.open_rounds == 0:
        _conclude_loop(core, job, loop)


def _begin_round(core: Core, job: Job, loop: Loop) -> None:
    block, index = _block(core, job), loop.begun
    if loop.items is not None and index == block.rounds:
        loop.exit = _pass_bound(core, job)
        return
    item = None if loop.items is None else loop.items[index]
    frame = _new_frame(core, Frame(f"{job.id}[{index}]", job.id, index, item))
    loop.begun += 1
    loop.open_rounds += 1
    lanes.take_lane(core, frame)
    if loop.items is not None:
        loop.finished = loop.begun == len(loop.items)
        _open_body(core, frame, "body", block)
    elif block.test:
        _open_body(core, frame, "test", block.test)
    else:
        _ask_while(core, frame, block)


def _pass_bound(core: Core, job: Job) -> Failure:
    return failures.halt_at(core, job, "loop-bound", say("loop-bound", rounds=_block(core, job).rounds))


def _ask_while(core: Core, frame: Frame, block: Block) -> None:
    assert frame.index is not None
    move(frame, "condition")
    if block.while_ == "true":
        _follow_while(core, frame, True)
    else:
        reads = core.reads([parse(block.while_ or "")], frame.id)
        core.issue(EvaluateWhile(job=frame.block, index=frame.index, reads=reads))


def on_while_evaluated(core: Core, job: Job, command: EvaluateWhile, event: Guarded) -> None:
    frame, condition = core.progress.frames[f"{job.id}[{command.index}]"], _block(core, job).while_
    result = event.results[0] if event.fault is None else None
    core.note("LOOP_TEST", task=frame.id, guard=condition, result=result, error=event.fault)
    if event.fault is not None:
        _fail_frame(core, frame, say("condition-broken", cause=event.fault))
    _follow_while(core, frame, bool(result))


def _follow_while(core: Core, frame: Frame, holds: bool) -> None:
    job = core.progress.jobs[frame.block]
    block = _block(core, job)
    assert job.loop is not None
    if holds and frame.index == block.rounds:
        frame.exit = _pass_bound(core, job)
    if frame.exit or core.stops(job):
        _end_frame(core, frame)
    elif holds:
        _open_body(core, frame, "body", block)
    else:
        job.loop.finished = True
        _close_round(core, frame, job.loop)


def _new_frame(core: Core, frame: Frame) -> Frame:
    core.progress.frames[frame.id] = frame
    return frame


def _open_body(core: Core, frame: Frame, phase: FramePhase, body: Body) -> None:
    move(frame, phase)
    frame.tasks, frame.open_jobs = tuple([task.id for task in body.tasks]), len(body.tasks)
    if not body.tasks:
        core.idle_frames.append(frame)
    edges.open_body(core, body.tasks, frame.id)


def _fail_frame(core: Core, frame: Frame, reason: Text) -> None:
    failures.cut_short(core, frame, Failure(frame.block, "FATAL_ERROR", reason))


def advance_frame(core: Core, frame: Frame) -> None:
    job = core.progress.jobs[frame.block]
    block, failure = _block(core, job), frame.exit if isinstance(frame.exit, Failure) else None
    if frame.phase == "undoing":
        _undo_next(core, frame)
    elif core.stops(job) or (frame.phase == "test" and frame.exit):
        _end_frame(core, frame)
    elif frame.phase == "test":
        _ask_while(core, frame, block)
    elif job.loop:
        _conclude_frame(core, frame, block)
    elif frame.phase == "body" and failure and (handler := failures.handler_for(block, failure)):
        core.note("ERROR_CAUGHT", task=job.id, source=failure.task, type=failure.types[0])
        core.state.recovered |= core.graph.node(failure.task).kind == "call" and failure.types == failures.TOOL_ERROR
        frame.exit, frame.caught = None, failure
        _open_body(core, frame, "handler", handler)
    elif frame.phase == "body" and frame.exit is None and block.else_:
        _open_body(core, frame, "else", block.else_)
    elif frame.phase != "finally" and block.finally_ and (failure is None or failure.types):
        frame.exit, frame.postponed = None, frame.exit
        _open_body(core, frame, "finally", block.finally_)
    else:
        frame.exit, frame.postponed = frame.exit or frame.postponed, None
        _conclude_frame(core, frame, block)


def _conclude_frame(core: Core, frame: Frame, block: Block) -> None:
    is_loops_else = frame.index is None and core.progress.jobs[frame.block].loop is not None
    if block.outputs and not is_loops_else and not isinstance(frame.exit, Failure):
        move(frame, "outputs")
        reads = core.reads(template_expressions(block.outputs), frame.id)
        core.issue(RenderOutputs(job=frame.block, frame=frame.id, reads=reads))
    else:
        _end_frame(core, frame)


def on_rendered(core: Core, _: Job, command: RenderOutputs, event: Rendered) -> None:
    frame = core.progress.frames[command.frame]
    frame.output = event.output
    if event.fault is not None:
        _fail_frame(core, frame, event.fault)
    _end_frame(core, frame)


def _end_frame(core: Core, frame: Frame) -> None:
    job = core.progress.jobs[frame.block]
    if frame.index is None:
        move(frame, "ended")
        job.output = job.output or frame.output
        _end(core, job, frame.exit or frame.postponed)
    elif isinstance(frame.exit, Failure) and core.node(job).task.on_item_error == "continue" and not core.stops(job):
        core.state.recovered = True
        move(frame, "undoing")
        _undo_next(core, frame)
    else:
        _end_round(core, frame)


def _undo_next(core: Core, frame: Frame) -> None:
    while frame.to_undo:
        job_id, index = frame.to_undo.pop()
        if outcomes.begin_undo(core, core.progress.jobs[job_id], index):
            return
    _end_round(core, frame)


def _end_round(core: Core, frame: Frame) -> None:
    job, exit_ = core.progress.jobs[frame.block], frame.exit
    loop, failure = job.loop, exit_ if isinstance(exit_, Failure) else None
    assert loop is not None
    frame.outcome = "failed" if failure else "cancelled" if core.stops(job) else "succeeded"
    error, reason = (failure.error, _blamed(failure, job)) if failure else (None, None)
    core.note("ROUND_END", task=frame.id, status=frame.outcome, item=frame.item, error=error, message=reason)
    goes_on = isinstance(exit_, Jump) and (exit_.kind, exit_.target) == ("continue", core.node(job).task.id)
    if exit_ and not goes_on and frame.phase != "undoing" and not isinstance(loop.exit, Failure):
        loop.exit = exit_
    loop.previous = frame.output
    if frame.to_undo and (outer := next(lanes.isolated_rounds(core, job.frame), None)):
        outer.to_undo = outer.to_undo or []
        outer.to_undo += frame.to_undo
    _close_round(core, frame, loop)


def _close_round(core: Core, frame: Frame, loop: Loop) -> None:
    job = core.progress.jobs[frame.block]
    move(frame, "ended")
    frame.tasks, frame.to_undo = (), None
    loop.open_rounds -= 1
    if core.graph.has_computes and core.node(job).task.has_independent_rounds:
        core.progress.spent_rounds.append(frame.id)
    if frame.has_lane:
        lanes.free_lane(core, frame)
    else:
        core.changed.append(job)


def rounds_of(frames: dict[str, Frame], job: Job) -> list[Frame]:
    """A loop's rounds so far, without the one whose `while` was false."""
    begun = (frames[f"{job.id}[{index}]"] for index in range(job.loop.begun if job.loop else 0))
    return [frame for frame in begun if frame.outcome or frame.phase != "ended"]


def round_failure(frame: Frame, job: Job) -> tuple[str | None, Text | None]:
    """The kind of error that a round failed with, and the reason."""
    return (frame.exit.error, _blamed(frame.exit, job)) if isinstance(frame.exit, Failure) else (None, None)


def _conclude_loop(core: Core, job: Job, loop: Loop) -> None:
    if isinstance(loop.exit, Failure) or core.stops(job):
        _end(core, job, loop.exit)
        return
    move(job, "collecting")
    rounds, outcomes = rounds_of(core.progress.frames, job), None
    if core.node(job).task.id in core.graph.outcomes_read:
        outcomes = [ItemOutcome(str(frame.outcome), *round_failure(frame, job)) for frame in rounds]
    outputs = [frame.output if frame.outcome == "succeeded" else None for frame in rounds]
    core.issue(Collect(job=job.id, outputs=outputs, outcomes=outcomes))


def on_collected(core: Core, job: Job, _: Collect, event: Collected) -> None:
    job.output, job.outcomes = event.output, event.outcomes
    if job.loop is None:
        jobs.end(core, job, "succeeded")
    elif job.loop.exit is None and (body := _block(core, job).else_):
        move(job, "open")
        _open_body(core, _new_frame(core, Frame(job.id, job.id)), "else", body)
    else:
        _end(core, job, job.loop.exit)


def _end(core: Core, job: Job, exit_: Failure | Jump | None) -> None:
    if isinstance(exit_, Failure):
        job.output = None
        failures.blame(core, job, exit_.error, _blamed(exit_, job), exit_)
        jobs.end(core, job, "failed")
    elif core.stops(job):
        job.output = None
        jobs.cancel(core, job)
    else:
        if exit_ and (exit_.kind, exit_.target) != ("break", core.node(job).task.id):
            job.jump = exit_
            _pass_on(core, job, exit_)
        jobs.end(core, job, "succeeded")


def _blamed(failure: Failure, job: Job) -> Text:
    return failure.reason if failure.task == job.id else say("block-failed", task=failure.task, cause=failure.reason)


def _block(core: Core, job: Job) -> Block:
    block = core.node(job).task.block
    assert block is not None
    return block
