"""Guards, the checks of an output, and a run's own outputs."""

from typing import Any

from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine.commands import CheckOutput, EvaluateGuards, Invoke, Question, ReadClock
from acm_runtime.machine.events import Checked, Concluded, Guarded, Returned
from acm_runtime.timestamps import timestamp
from acm_schemas.checks import invariant_scope
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import parse, render
from acm_schemas.values import SchemaValidator

_FAULTS_NAMED = 5


def schema_fault(what: str, validator: SchemaValidator, value: Any) -> str | None:
    if not (faults := validator.faults(value)):
        return None
    named = " ".join(f"{path}: {message}" if path else message for path, message in faults[:_FAULTS_NAMED])
    return f"The {what} does not fit its schema. {named}"


def evaluate_guards(data: RunData, command: EvaluateGuards) -> Guarded:
    incoming, scope = data.program.node(command.plan, command.job).incoming, data.scope(command)
    guarded = Guarded(ticket=command.ticket, results=[])
    try:
        for position in command.edges:
            guarded.results.append(parse(incoming[position].guard or "").test(scope.real))
    except AcmError as error:
        guarded.fault = data.explain(error, scope)
    return guarded


def passes_at_once(data: RunData, command: Invoke, output: Any) -> bool:
    """Whether a schema is this output's only check, and it fits. Most are so, and are then checked as they arrive."""
    node = data.program.node(command.plan, command.job)
    if not node.contract.output_schema or node.contract.invariants or node.task.verification or data.sensitivity.any:
        return False
    return not data.output_validator(node).faults(output)


def check_output(data: RunData, command: CheckOutput) -> Checked:
    return Checked(ticket=command.ticket, fault=_output_fault(data, command))


def _output_fault(data: RunData, command: CheckOutput) -> str | None:
    node, call = data.program.node(command.plan, command.job), command.call
    if fault := schema_fault("output", data.output_validator(node), data.values.real(call.output)):
        return str(data.scrub(fault, call.output))
    if not (node.contract.invariants or node.task.verification):
        return None
    scope = data.scope(command, call)
    fields = invariant_scope(scope.real["input"], scope.real["output"])
    checks = [("invariant", text, fields) for text in node.contract.invariants]
    checks += [("verification", text, scope.real) for text in node.task.verification]
    for kind, text, roots in checks:
        try:
            if not parse(text).test(roots):
                return f"The {kind} {text} is false."
        except AcmError as error:
            return f"The {kind} {text} could not be evaluated: {data.explain(error, scope)}"
    return None


def read_clock(data: RunData, command: ReadClock) -> Returned:
    now = timestamp(command.now)
    return Returned(ticket=command.ticket, output=data.values.put(now, now))


def conclude(data: RunData, command: Question) -> Concluded:
    plan, scope = data.program.graphs[command.plan].plan, data.scope(command)
    try:
        outputs = render(plan.outputs, scope.real)
        return Concluded(
            ticket=command.ticket,
            outputs=data.values.put(outputs, data.shown_form(scope, plan.outputs, outputs)),
            goal_met=parse(plan.success_when).test(scope.real) if plan.success_when else None,
        )
    except AcmError as error:
        fault = f"Every task ended, but outputs or successWhen could not be evaluated: {data.explain(error, scope)}"
        return Concluded(ticket=command.ticket, fault=fault)
