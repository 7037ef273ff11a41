"""Choosing runs by what users say of them, and taking old ones out of a store."""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import get_args

from acm_runtime.results import RunStatus
from acm_runtime.stores.records import OPEN_STATUSES, RunEntry, RunFilter, now_ms
from acm_runtime.stores.rows import own_bundle
from acm_runtime.stores.store import Store
from acm_schemas.canonical import is_plain
from acm_schemas.diagnostics import UsageError, near_matches

STATUSES: tuple[str, ...] = get_args(RunStatus)
_ENDED = [status for status in STATUSES if status not in OPEN_STATUSES]
_RUNS_A_QUERY = 500
_RUNS_TO_SUGGEST = 1000


def is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value) and is_plain(str.__str__(value))


def find(store: Store, name: str) -> RunEntry:
    """The run with this id, or else with this key."""
    if not is_name(name):
        raise UsageError.of("unknown-run", "A run is named by its id or its key, as text.", "Give result.run_id.")
    if found := store.entry(name) or store.entry_by_key(name):
        return found
    latest = store.entries(RunFilter(newest_first=True, limit=_RUNS_TO_SUGGEST))
    names = (known for entry in latest for known in (entry.run_id, entry.key))
    hint = near_matches(name, (known for known in names if known and not known.startswith("sha256-")))
    raise UsageError.of("unknown-run", f"There is no run {name!r} in {store.database.title}.", hint or "Check --store.")


def time_ago(age: timedelta | None, name: str) -> int | None:
    if age is not None and not isinstance(age, timedelta):
        raise UsageError.of("bad-option", f"{name} is a timedelta, not {age!r}.")
    return None if age is None else now_ms() - round(age.total_seconds() * 1000)


def run_filter(
    status: str | Collection[str] | None, key: str | None, after: str | None, limit: int | None
) -> RunFilter:
    statuses = [status] if isinstance(status, str) else list(status or ())
    for unknown in (stated for stated in statuses if stated not in STATUSES):
        raise UsageError.of("bad-option", f"A run has no status {unknown!r}.", near_matches(str(unknown), STATUSES))
    if limit is not None and (type(limit) is not int or limit < 1):
        raise UsageError.of("bad-option", f"limit is a whole number from 1 up, not {limit!r}.")
    if not all(text is None or is_name(text) for text in (key, after)):
        raise UsageError.of("bad-option", "A key, and the run to list after, are non-empty text.")
    wanted = RunFilter(statuses=statuses, after=after, limit=limit)
    return replace(wanted, key_prefix=key[:-1]) if key and key.endswith("*") else replace(wanted, key=key)


def purge(store: Store, run_ids: list[str]) -> list[str]:
    for run_id in run_ids:
        store.purge(run_id)
    if run_ids:
        store.erase_deleted()
    return run_ids


def ended_runs(store: Store, wanted: RunFilter) -> list[RunEntry]:
    return list(all_pages(store, replace(wanted, statuses=_ENDED)))


def all_pages(store: Store, wanted: RunFilter) -> Iterator[RunEntry]:
    while page := store.entries(replace(wanted, limit=_RUNS_A_QUERY)):
        yield from page
        if len(page) < _RUNS_A_QUERY:
            return
        wanted = replace(wanted, after=page[-1].run_id)


def remove(store: Store, entries: list[RunEntry]) -> list[str]:
    """With their bundles in the store's folder. Those go first, so that a removal that is cut short can be repeated."""
    for entry in entries:
        if store.database.folder:
            own = Path(own_bundle(store.database.folder, entry.run_id))
            shutil.rmtree(own, ignore_errors=True)
            Path(f"{own}.zip").unlink(missing_ok=True)
        store.remove(entry.run_id)
    if store.database.exists:
        store.erase_deleted()
    return [entry.run_id for entry in entries]
