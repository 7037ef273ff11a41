"""What waits, with all that a person needs to decide on it. A page costs the same however many runs are stored."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from acm_runtime.journal.history import History
from acm_runtime.journal.reporting import waiting_of
from acm_runtime.machine.program import UNDO
from acm_runtime.results import Waiting
from acm_runtime.stores import Store, StoreUnavailable, Wait
from acm_runtime.timestamps import timestamp
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability

FOR_PEOPLE = ("approval", "question", "unknown", "compensation")

log = logging.getLogger("acm_planner")


@dataclass(frozen=True, slots=True)
class Item:
    """`contract` is of the call that waits. A preview has none."""

    wait: Wait
    waiting: Waiting
    intent: str
    requester: str | None
    contract: Capability | None

    @property
    def is_undo(self) -> bool:
        return str(self.wait.command.get("job", "")).endswith(UNDO)

    def to_dict(self) -> dict[str, Any]:
        return self.waiting.to_dict() | {
            "runId": self.wait.run_id,
            "ticket": self.wait.ticket,
            "intent": self.intent,
            "requester": self.requester,
            "capability": self.contract and self.contract.name,
            "since": timestamp(self.wait.since),
        }


def page_of_waits(
    store: Store, reasons: Collection[str], after: int, limit: int, run_id: str | None = None
) -> tuple[list[Wait], int | None]:
    """The oldest that nobody has answered, and where the next page begins. Each reason has an index of its own."""
    found = [
        wait
        for reason in set(reasons)
        for wait in store.waits(run_id, reasons=[reason], answered=False, after=after, limit=limit + 1)
    ]
    found.sort(key=lambda wait: wait.position)
    return found[:limit], found[limit - 1].position if found[limit:] else None


def items_of(store: Store, waits: list[Wait]) -> list[Item]:
    """A run's events are read only for an input that is too large for the index."""
    large = {wait.run_id for wait in waits if "input" not in wait.shown and wait.command.get("job")}
    runs = {run_id: _load(store, run_id, run_id in large) for run_id in {wait.run_id for wait in waits}}
    return [item for wait in waits if (history := runs[wait.run_id]) and (item := _item(wait, history))]


def _load(store: Store, run_id: str, with_events: bool) -> History | None:
    """One run that cannot be read must not hide the others."""
    try:
        return store.load(run_id, events=with_events)[0]
    except StoreUnavailable:
        raise
    except AcmError as error:
        log.error("%s is left out of the inbox: %s", run_id, error)
        return None


def _item(wait: Wait, history: History) -> Item | None:
    spec, job = history.data.shown_spec, wait.command.get("job")
    if "input" in wait.shown or not job:
        waiting = Waiting(**{"input": spec.preview, **wait.shown})
    elif still_open := history.state.waiting.get(wait.ticket):
        waiting = waiting_of(history, still_open)
    else:
        return None
    contract = history.data.program.node(wait.command["plan"], job).contract if job else None
    return Item(wait, waiting, spec.plans.get("goal", {}).get("intent", ""), spec.requester, contract)
