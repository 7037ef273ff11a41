"""What comes into a run from outside: how a built-in call waits for it, and whether it fits."""

from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError

from acm_runtime.answers.evaluation import schema_fault
from acm_runtime.answers.scopes import RunData
from acm_runtime.machine.commands import Receive
from acm_runtime.machine.events import BoundCall, Received
from acm_runtime.values.envelopes import unseal
from acm_runtime.values.masks import hidden_paths, reach, replaced_at
from acm_schemas.builtin_calls import SLEEP, WAIT_FOR
from acm_schemas.diagnostics import AcmError, child_path

_LONGEST_WAIT_SEC = 100 * 365 * 86_400  # Stores and Temporal can keep any date within it.


def describe_wait(data: RunData, capability: str, given: dict[str, Any], call: BoundCall) -> None:
    """The machine reads no values, so it is told how long a call waits, and for which event."""
    if (length := given.get("seconds" if capability == SLEEP else "timeout")) is not None:
        call.wait_ms = round(min(max(_seconds(length), 0), _LONGEST_WAIT_SEC) * 1000)
    if capability == WAIT_FOR:
        # A name may hold a secret, and the sender of an early event cannot know whether it does.
        call.event = data.masker.token(given["name"]) if data.sensitivity.any else given["name"]


def _seconds(length: float | str) -> float:
    try:
        return TypeAdapter(timedelta).validate_python(length).total_seconds() if isinstance(length, str) else length
    except ValidationError:
        raise AcmError.of("bad-duration", "The time to wait is no duration.", "Give seconds, or a timedelta.") from None


def receive(data: RunData, command: Receive) -> Received:
    value = unseal(data.values, command.data)
    if fault := schema_fault("data", data.output_validator(data.program.node(command.plan, command.job)), value):
        # The complaint quotes the data, and nobody can say which parts of a misfit are secret.
        told = "The data does not fit its schema." if data.sensitivity.any else fault
        return Received(ticket=command.ticket, fault=told)
    return Received(ticket=command.ticket, output=data.keep_output(command.plan, command.job, command.data, value))


def with_secrets_restored(data: RunData, edited: Any, earlier: str | None) -> Any:
    """An approver sees masks, and may leave them where they stood in the `earlier` input."""
    for path in list(hidden_paths(edited)) if data.sensitivity.any else ():
        if reach(data.values.shown(earlier), path) != reach(edited, path):
            message = f"{child_path('input', *path)} holds a mask that was changed or moved."
            raise AcmError.of("bad-input", message, "Leave a masked value as it is, or give the whole value.")
        edited = replaced_at(edited, [path], reach(data.values.real(earlier), path)[0])
    return edited
