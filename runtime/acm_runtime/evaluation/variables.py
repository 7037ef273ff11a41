"""The variables that a plan's compute tasks share. They live in a sandbox, and are never stored.

A run that is resumed, or replayed, makes them again by running its recorded computes in their order.

Sensitive values are followed by running the code twice: on the real inputs, and in a *shadow* sandbox on the masked
ones. What comes out the same in both does not depend on a secret, and may be shown. A replay has only masked inputs,
so it is the shadow, and can check all that was shown.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from acm_runtime.evaluation.origins import origin_of, plain_read
from acm_runtime.evaluation.sandboxes import Foreseen, Sandboxes, Session
from acm_runtime.evaluation.scopes import RunData, Scope
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.machine.messages import frozen_sentence
from acm_runtime.redaction.masks import MARK
from acm_runtime.sandbox import Caught, Input, Outcome, Round, SandboxLost, Snippet
from acm_schemas import documents
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import render, template_expressions

_TRIES = 3


@dataclass(slots=True)
class Evaluated:
    """`shadow` is None until a compute has met something masked."""

    real: Outcome
    shadow: Outcome | None


def evaluate(data: RunData, command: Compute, foreseen: Sequence[Foreseen] = ()) -> Evaluated | AcmError:
    """It blocks, and changes nothing but the sandboxes, so an engine may run it on another thread."""
    try:
        real = _run_after_recorded(data, command, foreseen, masked=False)
        needs_shadow = not real.limit and has_met_masked(data, command)
        return Evaluated(real, evaluate_masked(data, command) if needs_shadow else None)
    except AcmError as error:  # An input could not be bound.
        return error


def evaluate_at_once(data: RunData, command: Compute) -> Evaluated | None:
    """None unless the outcome can be had with no trip to the sandbox. It never blocks."""
    if (session := _ready_session(data, command)) is None:
        return None
    if session.ahead:
        return Evaluated(_take_from_ahead(session, command), None) if _was_foreseen(session, command) else None
    if session.sandbox.may_hold(_code_of(data, command)):
        with suppress(AcmError):
            _forget_spent(session, command)
            if session.sandbox.hold(_snippet(data, session, command, masked=False)):
                session.note(command, outcome := Outcome({}))
                return Evaluated(outcome, None)
    return None


def evaluate_again(data: RunData, command: Compute, foreseen: Sequence[Foreseen]) -> Evaluated | None:
    """None unless it takes one trip, with code that the sandbox has run before."""
    session = _ready_session(data, command)
    if session is None or session.ahead or not session.sandbox.knows(_code_of(data, command)):
        return None
    with suppress(AcmError, SandboxLost):
        return Evaluated(_run(data, session, command, False, foreseen), None)
    return None


def _ready_session(data: RunData, command: Compute) -> Session | None:
    """The real one, if it has nothing to catch up on and needs no shadow."""
    kept = data.sandboxes[command.plan]
    session = kept.real
    is_ready = session.ran == len(kept.recorded) and not session.lost and _follows_record(session, kept)
    return session if is_ready and not has_met_masked(data, command) else None


def _code_of(data: RunData, command: Compute) -> documents.Compute:
    code = data.program.node(command.plan, command.job).task.compute
    assert code is not None
    return code


def evaluate_masked(data: RunData, command: Compute) -> Outcome:
    return _run_after_recorded(data, command, (), masked=True)


def has_met_masked(data: RunData, command: Compute) -> bool:
    """Whether this compute or an earlier one is given something masked, or holds it in its code."""
    kept = data.sandboxes[command.plan]
    if data.sensitivity.any and not kept.has_met_masked:
        for asked in (*(earlier for earlier, _ in kept.recorded.since(kept.looked_at)), command):
            node = data.program.node(asked.plan, asked.job)
            kept.has_met_masked |= MARK in data.shown_code[asked.plan, node.task.id]
            kept.has_met_masked |= data.scope(asked).hides(node.expressions)
        kept.looked_at = len(kept.recorded)
    return kept.has_met_masked


def _follows_record(session: Session, kept: Sandboxes) -> bool:
    """False if what it ran last was never recorded."""
    if not 0 < session.ran <= len(kept.recorded):
        return not session.ran
    recorded, _ = kept.recorded[session.ran - 1]
    return recorded is session.last or recorded == session.last


def _run_after_recorded(data: RunData, command: Compute, foreseen: Sequence[Foreseen], *, masked: bool) -> Outcome:
    kept = data.sandboxes[command.plan]
    session = kept.shadow if masked else kept.real
    if not _follows_record(session, kept):
        session.reset()
    if session.ahead:
        if session.ran == len(kept.recorded) and _was_foreseen(session, command):
            return _take_from_ahead(session, command)
        session.reset()
        session.may_run_ahead = False
    for _ in range(_TRIES):
        with suppress(SandboxLost):
            for earlier, event in kept.recorded.since(session.ran):
                _run_again(data, session, earlier, event, masked)
            return Outcome(limit=session.lost) if session.lost else _run(data, session, command, masked, foreseen)
    return Outcome(limit="lost")


def _was_foreseen(session: Session, command: Compute) -> bool:
    foreseen = session.ahead[0][0]
    return foreseen.job == command.job and foreseen.reads == command.reads and foreseen.rounds == command.rounds


def _take_from_ahead(session: Session, command: Compute) -> Outcome:
    _, outcome = session.ahead.popleft()
    _forget_spent(session, command)
    session.note(command, outcome)
    return outcome


def _forget_spent(session: Session, command: Compute) -> None:
    for key in command.spent_rounds:
        session.sandbox.forget(key)


def _run_again(data: RunData, session: Session, command: Compute, event: Computed, masked: bool) -> None:
    if session.lost:
        return
    if event.fault is not None and not event.raised:  # Its input could not be bound, so its code never ran.
        session.note(command, None)
        return
    outcome = _run(data, session, command, masked, patient=True)
    if not (masked or outcome.limit or event.raised or outcome.gives == data.values.real(event.output)):
        session.lost = "differs"


def _run(
    data: RunData,
    session: Session,
    command: Compute,
    masked: bool,
    foreseen: Sequence[Foreseen] = (),
    *,
    patient: bool = False,
) -> Outcome:
    snippets = [_snippet(data, session, command, masked)]
    with suppress(AcmError):  # An input that cannot be bound is told of when its turn comes.
        for following in foreseen if session.may_run_ahead else ():
            snippet = _snippet(data, session, following.command, masked)
            snippet.ref, snippet.if_given = session.ran + len(snippets), following.if_given
            snippets.append(snippet)
    _forget_spent(session, command)
    try:
        outcome, *later = session.sandbox.run_all(snippets, patient=patient)
    except SandboxLost:
        session.reset()
        session.may_run_ahead &= len(snippets) == 1  # Snippets that share a trip share its limits.
        raise
    session.note(command, outcome)
    session.ahead.extend(zip((following.command for following in foreseen), later, strict=False))
    return outcome


def _snippet(data: RunData, session: Session, command: Compute, masked: bool) -> Snippet:
    graph, error = data.program.graphs[command.plan], command.reads.error
    node = graph.node(command.job)
    task = node.task
    assert task.compute is not None
    code = task.compute.model_copy(update={"code": data.shown_code[command.plan, task.id]}) if masked else task.compute
    rounds = [Round(key, graph.variables_of_rounds(loop)) for key, loop in command.rounds.items()]
    inputs: dict[str, Input | Caught] = {}
    snippet = Snippet(code, inputs, task.output_schema, rounds, session.ran)
    if not task.input:
        return snippet
    scope, origins = data.scope(command), data.sandboxes[command.plan].origins
    if task.id not in origins:
        origins[task.id] = {name: origin_of(graph, node, template) for name, template in task.input.items()}
    for name, template in task.input.items():
        if error and (read := plain_read(template)) and (read.root, read.path) == ("error", ()):
            ref = session.raised.get(error.ticket)
            inputs[name] = Caught(error.type, frozen_sentence(error.message), ref, error.task)
        else:
            schema, path = origins[task.id][name] or (None, ())
            inputs[name] = Input(_masked(template, scope) if masked else render(template, scope.real), schema, path)
    return snippet


def _masked(template: Any, scope: Scope) -> Any:
    try:
        return render(template, scope.shown or scope.real)
    except AcmError:
        if scope.hides(template_expressions(template)):
            return MARK
        raise
