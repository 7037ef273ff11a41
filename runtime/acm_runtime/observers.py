"""Handing ledger entries to a caller's `on_event`."""

import logging
from collections.abc import Iterable

from pydantic_core import from_json

from acm_schemas.events import Event, OnEvent


def publish(lines: Iterable[str], on_event: OnEvent | None) -> None:
    if on_event is None:
        return
    for line in lines:
        try:
            on_event(Event(from_json(line)))
        except Exception:  # A broken progress display must not stop a run between a write and its record.
            logging.getLogger("acm_runtime").exception("on_event raised; the run goes on")
