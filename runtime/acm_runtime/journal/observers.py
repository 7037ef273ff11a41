"""Handing ledger entries to a caller's `on_event`."""

import logging
from collections.abc import Iterable

from acm_runtime.wording import worded_entry
from acm_schemas.events import Event, OnEvent


def publish(lines: Iterable[str], on_event: OnEvent | None) -> None:
    if on_event is None:
        return
    for line in lines:
        try:
            on_event(Event(worded_entry(line)))
        except Exception:  # A broken progress display must not stop a run between a write and its record.
            logging.getLogger("acm_runtime").exception("on_event raised; the run goes on")
