"""An event from outside as a signal for the run. It may come before, during or after the wait that it is meant for."""

import re
import secrets
from typing import Any

from acm_runtime.decisions.signals import masker_of, sealed
from acm_runtime.evaluation.receiving import data_fault
from acm_runtime.machine.events import Signalled
from acm_runtime.redaction.masks import MARK, Masker
from acm_runtime.redaction.sensitivity import compiled
from acm_runtime.spec import stated_tasks
from acm_runtime.stores import RunEntry, Signal, Store, now_ms
from acm_runtime.stores.housekeeping import is_name
from acm_runtime.values.given import plain_json
from acm_schemas.builtin_calls import WAIT_FOR
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, near_matches

_COMPUTED_PART = re.compile(rf"\$\{{.*\}}|{MARK}.*>", re.DOTALL)


def event(
    store: Store, entry: RunEntry, name: str, data: Any, event_id: str | int | None, by: str
) -> tuple[Signal, list[Diagnostic]]:
    """The signal, and warnings for its sender."""
    if not is_name(name):
        raise UsageError.of("bad-option", f"An event's name is non-empty text, not {name!r}.")
    if event_id is not None and not (type(event_id) is int or is_name(event_id)):
        raise UsageError.of("bad-option", f"An event's id is non-empty text or a whole number, not {event_id!r}.")
    data, masker = plain_json(data, "data"), masker_of(store, entry)
    if entry.ended and not masker and store.load(entry.run_id, events=False)[0].data.sensitivity.any:
        masker = Masker(secrets.token_hex(32))  # A purge took the run's own salt.
    key = masker.token(name) if masker else name
    envelope, values = sealed(data, masker)
    sent = Signalled(name=key, data=envelope, by=by, sent=now_ms(), id=None if event_id is None else str(event_id))
    signal = Signal(sent, values) if sent.id is None else Signal(sent, values, f"event:{digest([key, sent.id])}")
    if entry.ended or (sent.id is not None and store.has_signal(entry.run_id, signal.id)):
        return signal, []
    return signal, _check(store, entry, name, key, data)


def _check(store: Store, entry: RunEntry, name: str, key: str, data: Any) -> list[Diagnostic]:
    """An early event must fit one of the tasks that may come to wait for its name."""
    schemas = [wait.shown["schema"] for wait in store.waits(entry.run_id, event=key, limit=1)]
    if not schemas:
        expected = _expected_events(store.shown_spec(entry.run_id))
        schemas = [schema for pattern, schema in expected if _may_give(pattern, name)]
        if not schemas:
            message = f"The event is kept, but no task of this run waits for one named {name!r}."
            hint = near_matches(name, (_COMPUTED_PART.sub("...", pattern) for pattern, _ in expected))
            return [Diagnostic("unknown-event", message, hint, severity="warning")]
    faults = [data_fault(f"data of {name!r}", compiled(schema), data) for schema in schemas]
    if all(faults):
        raise AcmError.of("bad-event", str(faults[0]), "Nothing was recorded. Send it again with data that fits.")
    return []


def _expected_events(spec: dict[str, Any]) -> list[tuple[str, Any]]:
    """The template for the name, and the data's schema, of each task that waits for an event."""
    plans = (plan for plan in spec["plans"]["plans"] if plan["id"] in (spec["planId"], spec["failoverTo"]))
    tasks = (task for plan in plans for _, task in stated_tasks(plan) if task.get("capability") == WAIT_FOR)
    return [(str(task["input"]["name"]), task.get("outputSchema", {})) for task in tasks]


def _may_give(template: str, name: str) -> bool:
    start, *rest = _COMPUTED_PART.split(template)
    return name.startswith(start) and name.endswith(rest[-1]) if rest else name == start
