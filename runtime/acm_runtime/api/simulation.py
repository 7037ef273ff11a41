"""What a plan would do, given its tools' outputs. No tool is called and no time passes."""

import os
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acm_runtime.api.admission import PlanSource, Request, admit
from acm_runtime.evaluation.receiving import data_fault
from acm_runtime.journal.history import History
from acm_runtime.journal.observers import publish
from acm_runtime.journal.reporting import result_of, waiting_name
from acm_runtime.machine.calls.builtins import is_long_wait
from acm_runtime.machine.commands import AwaitPerson, Command, Invoke, Sleep
from acm_runtime.machine.events import Answered, Event, FailureKind, Raised, Resumed, Returned, Signalled, Started, Woke
from acm_runtime.redaction.envelopes import seal
from acm_runtime.results import RunResult
from acm_runtime.spec import SIMULATION
from acm_runtime.tools import ToolSource, read_contracts
from acm_runtime.values.given import plain_json
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.diagnostics import AcmError, UsageError, close_names, kind_in_words, near_matches
from acm_schemas.documents import Capability, PlanSet
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource, as_context, as_plan_set, read_data
from acm_schemas.reading.scripts import compile_file, is_script
from acm_schemas.system.blocking import wait_for

_FAILURES: dict[str, FailureKind] = {"RETRYABLE_ERROR": "retryable", "FATAL_ERROR": "fatal", "UNKNOWN": "exception"}
_TIMEOUT = {"$error": "TIMEOUT"}
_ABOUT_WRITES = ("irreversible-write", "writes-stand")


def simulate(
    plans: PlanSource,
    *,
    outputs: Mapping[str, Any] | str | os.PathLike[str],
    context: ContextSource = None,
    params: Mapping[str, Any] | None = None,
    plan: str | None = None,
    failover: bool = False,
    on_event: OnEvent | None = None,
    tools: ToolSource | None = None,
) -> RunResult:
    """`outputs` maps task ids or capability names to outputs, or to a failure such as `{"$error": "FATAL_ERROR"}`.

    An event's data may stand under its name too, and `{"$error": "TIMEOUT"}` lets a wait time out.
    The path of a script is compiled against the contracts of `tools`.
    """
    contracts = wait_for(read_contracts(tools)) if tools and is_script(plans) else None
    plan_set = compile_file(plans, contracts, context)[0] if is_script(plans) else as_plan_set(plans)
    file = str(outputs) if isinstance(outputs, str | os.PathLike) else None
    given = (
        read_data(file) if file else plain_json(dict(outputs) if isinstance(outputs, Mapping) else outputs, "outputs")
    )
    if not isinstance(given, dict):
        message = f"The outputs are {kind_in_words(given)}, not an object."
        raise UsageError.of("bad-outputs", message, "Map task ids or capability names to outputs.", file=file)
    known = None if context is None else as_context(context)
    request = Request(
        plans=plan_set, context=known, params=params or {}, plan_id=plan, failover=failover, engine=SIMULATION
    )
    admitted = admit(request, _stated_contracts(plan_set))
    history = History(admitted.data)
    events: list[Event] = [Started(spec=admitted.data.shown_spec.digest)]
    while events:
        _play(history, events, given)
        events = _end_waits(history, given)
    publish(history.ledger, on_event)
    result = result_of(history)
    # Nothing was run, so no remedy applies; and without contracts, nobody knows which tasks write.
    found = [replace(fault, hint="") for fault in result.diagnostics] + admitted.warnings
    known_to_hold = [fault for fault in found if plan_set.capabilities or fault.code not in _ABOUT_WRITES]
    return replace(result, run_id=SIMULATION, diagnostics=known_to_hold)


def _play(history: History, events: list[Event], given: dict[str, Any]) -> None:
    """Until the run ends or rests."""
    todo = deque(command for event in events for command in history.advance(event, max(event.at, history.state.now)))
    while todo:
        command, now = todo.popleft(), history.state.now
        if isinstance(command, Invoke):
            todo += history.advance(_pretend(history, command, given), now)
        elif isinstance(command, Sleep):
            todo += history.advance(Woke(ticket=command.ticket), max(now, command.until))


def _end_waits(history: History, given: dict[str, Any]) -> list[Event]:
    """The events and answers that the outputs have come at once. Failing those, time runs to the next timer."""
    events: list[Event] = []
    deadlines, now = [], history.state.now
    for wait in filter(is_long_wait, history.state.waiting.values()):
        output = _TIMEOUT if wait.reason == "timer" else _output_of_wait(history, wait, given)
        if output == _TIMEOUT and wait.expires_at is not None:
            deadlines.append(wait.expires_at + 1)
        elif output is not ...:
            events.append(_send(history, wait, output))
    return [*events, Resumed(at=now if events else min(deadlines))] if events or deadlines else []


def _output_of_wait(history: History, wait: AwaitPerson, given: dict[str, Any]) -> Any:
    """An event may also go by its name. With nothing for it, the task is left waiting, as one for an approval is."""
    node = history.data.program.node(wait.plan, wait.job)
    try:
        return _output_for(history, wait, waiting_name(history, wait), node.contract.name, given)
    except AcmError:
        return given.get(history.data.values.real(wait.input).get("name"), ...)


def _send(history: History, wait: AwaitPerson, output: Any) -> Event:
    data, task, now = history.data, waiting_name(history, wait), history.state.now
    if isinstance(output, dict) and "$error" in output:
        hint = 'Only {"$error": "TIMEOUT"} can end a wait, and only one that has a timeout.'
        raise UsageError.of("bad-outputs", f"{task} cannot fail like this.", hint, path=task)
    if fault := data_fault("output", data.output_validator(data.program.node(wait.plan, wait.job)), output):
        raise UsageError.of("bad-outputs", fault, "Give data of the type that the task waits for.", path=task)
    envelope = seal(data.values, output, data.masker if data.sensitivity.any else None)
    if wait.event:
        return Signalled(name=wait.event, data=envelope, by=SIMULATION, sent=now)
    return Answered(ticket=wait.ticket, by=SIMULATION, decided=now, value=envelope)


def _stated_contracts(plans: PlanSet) -> dict[str, Capability]:
    """The file's own contracts, for when no tool is at hand. A bare plan has only names."""
    if plans.capabilities:
        return {contract.name: contract for contract in plans.capabilities}
    calls = [call for plan in plans.plans for task in plan.calls for call in (task, task.compensation) if call]
    names = (call.capability for call in calls if call.capability not in BUILTIN_CALLS)
    return {name: Capability(name=name) for name in names}


def _pretend(history: History, command: Invoke, given: dict[str, Any]) -> Event:
    output = _output_for(history, command, command.name, command.capability, given)
    if not (isinstance(output, dict) and "$error" in output):
        kept = history.data.keep_output(command.plan, command.job, command.input, output)
        return Returned(ticket=command.ticket, output=kept)
    if (kind := str(output["$error"])) not in _FAILURES:
        raise UsageError.of(
            "bad-outputs", f"{kind!r} is not a failure.", near_matches(kind, _FAILURES), path=command.name
        )
    return Raised(
        ticket=command.ticket, failure=_FAILURES[kind], message=str(output.get("message", "Simulated failure."))
    )


def _output_for(history: History, command: Command, name: str, capability: str, given: dict[str, Any]) -> Any:
    """A list under the id of a task that has items, or lies in a loop, has an output for each item or round."""
    if name in given:
        return given[name]
    node = history.data.program.node(command.plan, command.job)
    of_task, position = given.get(node.task.id), command.index
    if node.loop and node.task.for_each is None:
        position = int(command.job.rpartition("[")[2].partition("]")[0])
    is_each = isinstance(of_task, list) and (node.loop or node.task.for_each)
    if is_each and position < len(given[node.task.id]):
        return given[node.task.id][position]
    if node.task.id in given and not is_each:
        return of_task
    if capability in given and of_task is None:
        return given[capability]
    message = f"{name} would call {capability}, and the outputs have nothing for it."
    hint = f"Add {name!r} or {capability!r} to the outputs."
    if close := close_names(capability, given):
        hint += f" Is {close[0]!r} misspelt?"
    raise AcmError.of("missing-output", message, hint)
