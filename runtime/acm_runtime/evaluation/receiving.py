"""What comes into a run from outside: how a built-in call waits for it, and whether it fits."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from acm_runtime.evaluation.checks import schema_fault
from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine.commands import Receive
from acm_runtime.machine.events import BoundCall, Received
from acm_runtime.redaction.envelopes import unseal
from acm_runtime.redaction.masks import hidden_paths
from acm_schemas.builtin_calls import SLEEP, WAIT_FOR
from acm_schemas.diagnostics import AcmError, child_path
from acm_schemas.json_paths import leaves, reach, replaced_at
from acm_schemas.quantities import DURATION, QuantityText, read_quantity
from acm_schemas.values import SchemaValidator

_LONGEST_WAIT_SEC = 100 * 365 * 86_400  # Stores and Temporal can keep any date within it.


def describe_wait(data: RunData, capability: str, given: dict[str, Any], call: BoundCall) -> None:
    """The machine reads no values, so it is told how long a call waits, and for which event."""
    if (length := given.get("seconds" if capability == SLEEP else "timeout")) is not None:
        call.wait_ms = round(min(max(_seconds(length), 0), _LONGEST_WAIT_SEC) * 1000)
    if capability == WAIT_FOR:
        # A name may hold a secret, and the sender of an early event cannot know whether it does.
        call.event = data.masker.token(given["name"]) if data.sensitivity.any else given["name"]


def _seconds(length: float | str) -> float:
    if not isinstance(length, str):
        return length
    if isinstance(duration := read_quantity(str(length), DURATION), timedelta):
        return duration.total_seconds()
    raise AcmError.of("bad-duration", "The time to wait is no duration.", "Give seconds, or a timedelta.")


def data_fault(what: str, validator: SchemaValidator, value: Any) -> str | None:
    """Stricter than a schema, to which a `format` is only a hint: a plan will take such text for a date or amount."""
    if fault := schema_fault(what, validator, value):
        return fault
    for path, format_name in malformed_texts(validator, value):
        return f"The {what} does not fit its schema. {f'{path}: ' if path else ''}The text is no {format_name}."
    return None


def malformed_texts(validator: SchemaValidator, value: Any) -> Iterator[tuple[str, str]]:
    """The path and format of each text that is not the date, time, duration or amount that its schema says."""
    for path, text in leaves(validator.with_quantities(value)) if validator.has_quantities else ():
        if isinstance(text, QuantityText) and not _is_well_formed(text):
            yield child_path("", *path), text.format_name


def _is_well_formed(text: QuantityText) -> bool:
    """A year or a month is not enough for a moment, and a date has no time of day."""
    whole_day = len("2000-01-01")
    fits = {"date": len(text) == whole_day, "date-time": len(text) >= whole_day}.get(text.format_name, True)
    return fits and text.quantity is not None


def receive(data: RunData, command: Receive) -> Received:
    value = unseal(data.values, command.data)
    if fault := data_fault("data", data.output_validator(data.program.node(command.plan, command.job)), value):
        # The complaint names keys, and nobody can say which parts of a misfit are secret.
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
