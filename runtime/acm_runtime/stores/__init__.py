"""Where runs are kept: one `Store`, over memory, SQLite or PostgreSQL. Both engines use it.

Invariants:
- A run is its spec and its numbered commits. Each number is written once, so a history cannot fork.
- A commit under a lease is refused once another holder has the run.
- Every write may be repeated, so one whose fate is unknown is simply made again.
- The index and the open waits change in the same transaction as the commit that they describe.
"""

from acm_runtime.stores.locations import Location, open_store
from acm_runtime.stores.recorder import Recorder
from acm_runtime.stores.records import (
    Change,
    KeyTaken,
    Lease,
    NewRun,
    RunEntry,
    RunFilter,
    RunHeld,
    Signal,
    StaleCommit,
    StoreUnavailable,
    Wait,
    now_ms,
)
from acm_runtime.stores.store import Store

__all__ = [
    "Change",
    "KeyTaken",
    "Lease",
    "Location",
    "NewRun",
    "Recorder",
    "RunEntry",
    "RunFilter",
    "RunHeld",
    "Signal",
    "StaleCommit",
    "Store",
    "StoreUnavailable",
    "Wait",
    "now_ms",
    "open_store",
]
