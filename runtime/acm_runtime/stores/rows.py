"""Records as rows of the tables, and back."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from acm_runtime.journal.history import Commit, History, event_line, open_history
from acm_runtime.machine.events import Answer
from acm_runtime.stores.database import Connection
from acm_runtime.stores.records import OPEN_STATUSES, IndexUpdate, RunEntry, Signal, Wait, now_ms
from acm_runtime.values.blobs import BlobStore, Values, blob_lines, blobs_from_lines
from acm_schemas.canonical import digest_bytes

T = TypeVar("T")

_ENTRY_FIELDS = [field.name for field in fields(RunEntry)]
_WAIT_FIELDS = [field.name for field in fields(Wait)]
ENTRY_COLUMNS = ", ".join(_ENTRY_FIELDS)
WAIT_COLUMNS = ", ".join(_WAIT_FIELDS)
_LONGEST_ID = 200
_PARAMETERS = 500

to_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def marks(count: int) -> str:
    return ", ".join("?" * count)


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """As many as one statement takes as parameters."""
    rest = iter(items)
    while batch := list(islice(rest, _PARAMETERS)):
        yield batch


def key_digest(key: str | None) -> str | None:
    """A key may be longer than an index allows."""
    return None if key is None else digest_bytes(key.encode(errors="surrogatepass"))


def signal_id(name: str) -> str:
    return name if len(name) <= _LONGEST_ID and name.isprintable() else str(key_digest(name))


def own_bundle(store_folder: Path, run_id: str) -> str:
    """Where a store keeps a run's bundle, less the `.zip`. Nothing else is written there, so it needs no claim."""
    return f"{store_folder}{os.sep}bundles{os.sep}{run_id}"


def stored_path(bundle: str | None, folder: Path | None) -> str | None:
    """A bundle within the store is kept by its relative path, so that the store can be moved."""
    if folder and bundle and bundle.startswith(inside := f"{folder}{os.sep}"):
        return bundle.removeprefix(inside).replace(os.sep, "/")
    return bundle


def insert_entry(db: Connection, entry: RunEntry, folder: Path | None, **more: object) -> bool:
    """False if its id or its key is taken."""
    row = {name: getattr(entry, name) for name in _ENTRY_FIELDS} | {
        "intent": entry.intent.replace("\0", " "),
        "bundle": stored_path(entry.bundle, folder),
        "waiting": to_text(entry.waiting),
        "updated": entry.updated or entry.started,
        "removed": int(entry.removed),
        "key_digest": key_digest(entry.key),
        **more,
    }
    statement = f"INSERT INTO acm_runs ({', '.join(row)}) VALUES ({marks(len(row))}) ON CONFLICT DO NOTHING"
    return bool(db.execute(statement, list(row.values())).rowcount)


def entry_from(row: Sequence[Any], folder: Path | None) -> RunEntry:
    found: dict[str, Any] = dict(zip(_ENTRY_FIELDS, row, strict=True))
    found["bundle"] = found["bundle"] and str((folder or Path()) / found["bundle"])
    found["waiting"], found["removed"] = json.loads(found["waiting"]), bool(found["removed"])
    return RunEntry(**found)


def wait_from(row: Sequence[Any]) -> Wait:
    found: dict[str, Any] = dict(zip(_WAIT_FIELDS, row, strict=True))
    found |= {name: json.loads(found[name]) for name in ("shown", "command")}
    found["answered"] = bool(found["answered"])
    return Wait(**found)


def free_key(db: Connection, key: str | None, unless: str, only_from: str | None = None) -> None:
    """Take a key from the run that has it, `unless` that run has this id."""
    statement = "UPDATE acm_runs SET key = NULL, key_digest = NULL WHERE key_digest = ? AND run_id <> ?"
    db.execute(f"{statement} AND run_id = coalesce(?, run_id)", (key_digest(key), unless, only_from))


def commit_texts(commit: Commit) -> list[str]:
    """Its events, ledger and blobs, and only the names of its private values."""
    return list(map("\n".join, (commit.events, commit.ledger, blob_lines(commit.public), commit.private)))


def commit_from(events: str, ledger: str, blobs: str) -> Commit:
    return Commit(_lines(events), _lines(ledger), blobs_from_lines(_lines(blobs)))


def history_from(spec: str, secrets: dict[str, str], commits: Iterable[Commit]) -> History:
    real, salt = json.loads(secrets.pop("spec", "null")), secrets.pop("salt", "")
    history = open_history(json.loads(spec), real, Values(private=BlobStore(secrets)), salt)
    for some in batches(commits):
        apply_commits(history, some)
    return history


def apply_commits(history: History, commits: list[Commit]) -> None:
    for commit in commits:
        history.add_values(commit)
    ledger = [line for commit in commits for line in commit.ledger]
    history.restore((line for commit in commits for line in commit.events), ledger)


def keep_secrets(db: Connection, run_id: str, secrets: Mapping[str, str]) -> None:
    if secrets:
        rows = [(run_id, *pair) for pair in secrets.items()]
        db.executemany("INSERT INTO acm_secrets VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)


def insert_signal(db: Connection, run_id: str, signal: Signal, sending: str) -> bool:
    """False if its id is taken. Its private values go among the run's secrets, where a purge finds them."""
    row = (run_id, signal_id(signal.id), sending, event_line(signal.event), *commit_texts(signal.values)[2:])
    statement = (
        "INSERT INTO acm_signals (run_id, id, sending, event, blobs, secret_names, taken) VALUES (?, ?, ?, ?, ?, ?, 0)"
    )
    if not db.execute(f"{statement} ON CONFLICT DO NOTHING", row).rowcount:
        return False
    now = now_ms()
    is_open = db.execute(
        "UPDATE acm_runs SET unread_signals = unread_signals + 1, due = CASE WHEN due < ? THEN due ELSE ? END"
        " WHERE run_id = ? AND status IN (?, ?)",
        (now, now, run_id, *OPEN_STATUSES),
    ).rowcount
    if is_open:
        keep_secrets(db, run_id, signal.values.private)
    if isinstance(signal.event, Answer):
        db.execute("UPDATE acm_waits SET answered = 1 WHERE run_id = ? AND ticket = ?", (run_id, signal.event.ticket))
    return True


def update_index(
    db: Connection, run_id: str, revision: int, index: IndexUpdate, updated: int, *, releases: bool = False
) -> None:
    """A run with signals that it has not taken stays due."""
    lease = " lease = NULL, holder = NULL, held_since = NULL," if releases else ""
    db.execute(
        f"UPDATE acm_runs SET status = ?, waiting = ?, revision = ?, updated = ?, size = ?,{lease}"
        " due = CASE WHEN unread_signals > 0 AND ? = 1 THEN coalesce(due, updated) ELSE ? END WHERE run_id = ?",
        (
            index.status,
            to_text(index.waiting),
            revision,
            updated,
            index.size,
            int(not index.ends),
            index.due,
            run_id,
        ),
    )
    if index.closed:
        db.executemany("DELETE FROM acm_waits WHERE run_id = ? AND ticket = ?", [(run_id, t) for t in index.closed])
    if index.opened:
        db.executemany(
            f"INSERT INTO acm_waits (run_id, ticket, task, reason, since, until, shown, command, event, answered)"
            f" VALUES ({marks(9)}, 0)",
            [_wait_row(run_id, wait) for wait in index.opened],
        )


def _wait_row(run_id: str, wait: Wait) -> tuple[Any, ...]:
    texts = to_text(wait.shown), to_text(wait.command), key_digest(wait.command.get("event"))
    return run_id, wait.ticket, wait.task, wait.reason, wait.since, wait.until, *texts


def _lines(text: str) -> list[str]:
    """Not `splitlines`, which also breaks at characters that JSON text may hold."""
    return text.split("\n") if text else []
