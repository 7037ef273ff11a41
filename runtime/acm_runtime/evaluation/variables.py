"""The variables that a plan's compute tasks share. They live in a sandbox, and are never stored.

A run that is resumed, or replayed, makes them again by running its recorded computes in their order.

Sensitive values are followed by running the code twice: on the real inputs, and in a *shadow* sandbox on the masked
ones. What comes out the same in both does not depend on a secret, and may be shown. A replay has only masked inputs,
so it is the shadow, and can check all that was shown.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from acm_runtime.evaluation.origins import origin_of, plain_read
from acm_runtime.evaluation.sandboxes import Session
from acm_runtime.evaluation.scopes import RunData, Scope
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.machine.messages import frozen_sentence
from acm_runtime.redaction.masks import MARK
from acm_runtime.sandbox import Caught, Input, Outcome, Round, SandboxLost
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import render, template_expressions

_TRIES = 3


@dataclass(frozen=True, slots=True)
class Evaluated:
    """`shadow` is None until a compute has met something masked."""

    real: Outcome
    shadow: Outcome | None


def evaluate(data: RunData, command: Compute) -> Evaluated | AcmError:
    """It blocks, and changes nothing but the sandboxes, so an engine may run it on another thread."""
    try:
        real = _run_after_recorded(data, command, masked=False)
        needs_shadow = not real.limit and has_met_masked(data, command)
        return Evaluated(real, evaluate_masked(data, command) if needs_shadow else None)
    except AcmError as error:  # An input could not be bound.
        return error


def evaluate_masked(data: RunData, command: Compute) -> Outcome:
    return _run_after_recorded(data, command, masked=True)


def has_met_masked(data: RunData, command: Compute) -> bool:
    """Whether this compute or an earlier one is given something masked, or holds it in its code."""
    kept = data.sandboxes[command.plan]
    if data.sensitivity.any and not kept.has_met_masked:
        for asked in (*(earlier for earlier, _ in kept.recorded[kept.looked_at :]), command):
            node = data.program.node(asked.plan, asked.job)
            kept.has_met_masked |= MARK in data.shown_code[asked.plan, node.task.id]
            kept.has_met_masked |= data.scope(asked).hides(node.expressions)
        kept.looked_at = len(kept.recorded)
    return kept.has_met_masked


def _run_after_recorded(data: RunData, command: Compute, *, masked: bool) -> Outcome:
    kept = data.sandboxes[command.plan]
    session = kept.shadow if masked else kept.real
    if session.ran and (session.ran > len(kept.recorded) or kept.recorded[session.ran - 1][0] is not session.last):
        session.reset()  # What it ran last was never recorded.
    for _ in range(_TRIES):
        with suppress(SandboxLost):
            for earlier, event in kept.recorded[session.ran :]:
                _run_again(data, session, earlier, event, masked)
            return Outcome(limit=session.lost) if session.lost else _run(data, session, command, masked, patient=False)
        session.reset()
    return Outcome(limit="lost")


def _run_again(data: RunData, session: Session, command: Compute, event: Computed, masked: bool) -> None:
    if session.lost:
        return
    if event.fault is not None and not event.raised:  # Its input could not be bound, so its code never ran.
        session.note(command, None)
        return
    outcome = _run(data, session, command, masked, patient=True)
    if not (masked or outcome.limit or event.raised or outcome.gives == data.values.real(event.output)):
        session.lost = "differs"


def _run(data: RunData, session: Session, command: Compute, masked: bool, *, patient: bool) -> Outcome:
    graph = data.program.graphs[command.plan]
    task = graph.node(command.job).task
    assert task.compute is not None
    code = task.compute.model_copy(update={"code": data.shown_code[command.plan, task.id]}) if masked else task.compute
    inputs = _inputs(data, command, masked)
    for key in command.spent_rounds:
        session.sandbox.forget(key)
    rounds = [Round(key, graph.variables_of_rounds(loop)) for key, loop in command.rounds.items()]
    outcome = session.sandbox.run(
        code, inputs, output_schema=task.output_schema, rounds=rounds, ref=command.ticket, patient=patient
    )
    session.note(command, outcome)
    return outcome


def _inputs(data: RunData, command: Compute, masked: bool) -> dict[str, Input | Caught]:
    graph, scope, error = data.program.graphs[command.plan], data.scope(command), command.reads.error
    node = graph.node(command.job)
    inputs: dict[str, Input | Caught] = {}
    for name, template in node.task.input.items():
        if error and (read := plain_read(template)) and (read.root, read.path) == ("error", ()):
            inputs[name] = Caught(error.type, frozen_sentence(error.message), error.ticket, error.task)
        else:
            schema, path = origin_of(graph, node, template) or (None, ())
            inputs[name] = Input(_masked(template, scope) if masked else render(template, scope.real), schema, path)
    return inputs


def _masked(template: Any, scope: Scope) -> Any:
    try:
        return render(template, scope.shown or scope.real)
    except AcmError:
        if scope.hides(template_expressions(template)):
            return MARK
        raise
