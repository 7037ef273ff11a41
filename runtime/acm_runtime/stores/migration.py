"""Bringing a store of format 1 up to date: its SQLite tables, and the files in which Temporal's runs were kept."""

import json
import logging
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from acm_runtime.journal.history import Commit
from acm_runtime.machine.events import Answer, Cancelled, event_from_json
from acm_runtime.stores import rows
from acm_runtime.stores.database import FORMAT_VERSION, refuse_newer
from acm_runtime.stores.processes import Process
from acm_runtime.stores.recorder import Recorder
from acm_runtime.stores.records import RunEntry, RunHeld, Signal
from acm_runtime.stores.rows import own_bundle
from acm_schemas.diagnostics import AcmError

_OLD_COLUMNS = ("run_id", "key", "fingerprint", "plan_id", "intent", "started", "status", "bundle", "sign")
_OLD_KEYS = ("runId", "key", "fingerprint", "planId", "intent", "started", "status", "bundle", "sign")
_DAMAGE = (FileNotFoundError, ValueError, LookupError, TypeError)


def convert_tables(db: sqlite3.Connection, folder: Path) -> None:
    """Within the transaction that made the new tables. A process of format 1 then finds none of its own."""
    db.execute("INSERT INTO acm_specs SELECT * FROM specs")
    db.execute("INSERT INTO acm_commits SELECT *, '' FROM pages")
    db.execute("INSERT INTO acm_secrets SELECT * FROM secrets")
    for row in db.execute(f"SELECT {', '.join(_OLD_COLUMNS)} FROM runs ORDER BY rowid").fetchall():
        entry = RunEntry(**dict(zip(_OLD_COLUMNS, row, strict=True)))
        _refuse_if_held(entry, folder)
        (count,) = db.execute("SELECT count(*) FROM pages WHERE run_id = ?", (entry.run_id,)).fetchone()
        unread = db.execute("SELECT event, shelf FROM letters WHERE run_id = ? AND NOT taken", (entry.run_id,))
        values = "SELECT name, entry FROM secrets WHERE run_id = ? AND name LIKE 'sha256-%'"
        private = dict(db.execute(values, (entry.run_id,)).fetchall())
        signals = [
            _signal(event, replace(rows.commit_from("", "", blobs), private=private if blobs else {}))
            for event, blobs in unread.fetchall()
        ]
        _add(db, replace(entry, revision=count, bundled=0 if entry.status == "running" else count), signals, folder)
    for table in ("runs", "specs", "pages", "secrets", "letters"):
        db.execute(f"DROP TABLE {table}")


def has_shared_runs(folder: Path) -> bool:
    return (folder / "temporal" / "runs").is_dir() or (folder / "temporal" / "importing").is_dir()


def group_access(folder: Path) -> int:
    """The permissions that a `temporal/` made for several users gives to their group."""
    with suppress(OSError):
        return (folder / "temporal").stat().st_mode & 0o060
    return 0


@contextmanager
def taking_shared_runs(folder: Path) -> Iterator[Callable[[sqlite3.Connection], None]]:
    """Gives the function that imports them, and deletes their files once that is committed. It may be cut short.

    They are first moved out of reach, so that a worker of format 1 can neither claim a call nor add to a run.
    """
    root, imported = folder / "temporal", list[Path]()
    with suppress(*_DAMAGE):
        refuse_newer(_read(root / "format.json")["formatVersion"], str(root))
    (root / "format.json").write_text(json.dumps({"formatVersion": FORMAT_VERSION}))
    if not (root / "importing").exists():
        (root / "runs").rename(root / "importing")

    def import_runs(db: sqlite3.Connection) -> None:
        for run in (root / "importing").iterdir():
            if not (run / "entry.json").exists() or _import_run(db, run, folder):
                imported.append(run)

    yield import_runs
    for run in imported:
        shutil.rmtree(run, ignore_errors=True)
    if any((root / "importing").iterdir()):
        (root / "importing").rename(root / "damaged")
    for name in ("importing", "runs", "probes", *([] if (root / "damaged").exists() else ["keys"])):
        shutil.rmtree(root / name, ignore_errors=True)


def _import_run(db: sqlite3.Connection, run: Path, folder: Path) -> bool:
    """False for a damaged run. Its key stays taken, and loading it says what is wrong."""
    if db.execute("SELECT 1 FROM acm_specs WHERE run_id = ?", (run.name,)).fetchone():
        return True
    entry = RunEntry(run_id=run.name, key=None, fingerprint="", plan_id="", intent="", started=0, engine="temporal")
    try:
        entry, bundled = _shared_entry(run, folder, db)
        commits = [_commit(run, run / "pages" / f"{number}.json") for number in range(_count(run / "pages"))]
        last = _read(run / "pages" / f"{len(commits) - 1}.json")
        secrets = _secrets(run, commits)
        signals = [_commit(run, file) for box in ("letters", "answers") for file in _numbered(run / box)]
        claims = {int(file.stem): _lost_worker(_read(file)) for file in _numbered(run / "claims")}
        spec = json.dumps(_read(run / "spec.json"))
    except _DAMAGE as error:
        message = "Run %s is damaged, and its files are left in %s: %r"
        logging.getLogger("acm_runtime").warning(message, run.name, folder / "temporal" / "damaged", error)
        rows.insert_entry(db, entry, folder)
        return False
    db.execute("INSERT INTO acm_specs VALUES (?, ?)", (run.name, spec))
    for number, commit in enumerate(commits):
        db.execute("INSERT INTO acm_commits VALUES (?, ?, ?, ?, ?, ?)", (run.name, number, *rows.commit_texts(commit)))
    rows.keep_secrets(db, run.name, secrets)
    for ticket, worker in claims.items():
        db.execute("INSERT INTO acm_calls VALUES (?, ?, '', ?, '', 1)", (run.name, ticket, worker))
    is_bundled = bool(bundled and last["ledger"] and bundled in last["ledger"][-1])
    entry = replace(entry, status=last["status"], revision=len(commits), bundled=len(commits) if is_bundled else 0)
    _add(db, entry, [_signal(signal.events[0], signal) for signal in signals], folder)
    return True


def _shared_entry(run: Path, folder: Path, db: sqlite3.Connection) -> tuple[RunEntry, str | None]:
    """With the hash of the last entry that its bundle holds. Of the runs that had one key, the latest keeps it."""
    stated = _read(run / "entry.json")
    place = {name: stated[name] for name in ("address", "namespace", "queue")}
    entry = RunEntry(**{new: stated[old] for new, old in zip(_OLD_COLUMNS, _OLD_KEYS, strict=True)}, **place)
    digest = rows.key_digest(entry.key)
    key_file = folder / "temporal" / "keys" / f"{digest}.json"
    later = db.execute("SELECT 1 FROM acm_runs WHERE key_digest = ? AND started > ?", (digest, entry.started))
    key = entry.key if key_file.exists() and _read(key_file) == run.name and not later.fetchone() else None
    rows.free_key(db, key, unless=run.name)
    # The folder may have had another path on the machine that began the run.
    is_default = entry.bundle and Path(entry.bundle).parts[-2:] == ("bundles", run.name)
    own = Path(own_bundle(folder, run.name))
    bundle = str(own) if is_default and (own.exists() or not Path(entry.bundle or "").exists()) else entry.bundle
    return replace(entry, key=key, bundle=bundle, engine="temporal"), stated["bundled"]


def _add(db: sqlite3.Connection, entry: RunEntry, signals: list[Signal], folder: Path) -> None:
    """Index a run whose commits are in place. Only an open one is loaded, for its waits."""
    run_id = entry.run_id
    texts = db.execute("SELECT events, ledger, blobs FROM acm_commits WHERE run_id = ? ORDER BY number", (run_id,))
    commits = [rows.commit_from(*row) for row in texts.fetchall()]
    with suppress(*_DAMAGE):
        entry = replace(entry, updated=json.loads(commits[-1].events[-1])["at"])
    rows.insert_entry(db, entry, folder)
    if entry.ended:
        return
    with suppress(AcmError, *_DAMAGE):  # Loading it will say what is wrong.
        (spec,) = db.execute("SELECT spec FROM acm_specs WHERE run_id = ?", (run_id,)).fetchone()
        secrets = dict(db.execute("SELECT name, entry FROM acm_secrets WHERE run_id = ?", (run_id,)).fetchall())
        history = rows.history_from(spec, secrets, commits)
        rows.update_index(db, run_id, entry.revision, Recorder(history, len(commits)).whole_index(), entry.updated)
        is_cancelled = history.state.progress.halt == "cancel"
        signals = [
            signal
            for signal in signals
            if history.machine.accepts(signal.event) and not (is_cancelled and isinstance(signal.event, Cancelled))
        ]
    for signal in signals:
        rows.insert_signal(db, run_id, signal, "")


def _refuse_if_held(entry: RunEntry, folder: Path) -> None:
    file = folder / "locks" / f"{entry.run_id}.lock"
    try:
        if not entry.ended and file.exists():
            FileLock(file).acquire(blocking=False).lock.release()
    except Timeout:
        message = f"The store needs upgrading, and an earlier release is still driving its run {entry.run_id}."
        raise RunHeld.of("run-held", message, "Let that finish, or stop it. Nothing was changed.") from None


def _signal(line: str, values: Commit) -> Signal:
    event = event_from_json(json.loads(line))
    assert isinstance(event, Answer | Cancelled)
    return Signal.once(event, Commit(public=values.public, private=values.private))


def _commit(run: Path, file: Path) -> Commit:
    stated, private = _read(file), {}
    if stated["secrets"] and (run / "secrets").exists():  # Not after a purge.
        private = _read(run / "secrets" / f"{stated['secrets']}.json")
    return Commit(stated["events"], stated["ledger"], stated["values"], private)


def _secrets(run: Path, commits: list[Commit]) -> dict[str, str]:
    found = {name: entry for commit in commits for name, entry in commit.private.items()}
    if (file := run / "secrets" / "run.json").exists():
        found |= {"salt": _read(file)["salt"], "spec": json.dumps(_read(file)["spec"])}
    return found


def _lost_worker(name: str) -> str:
    pid, _, host = name.partition("@")
    return Process("released", int(pid), host, None, None).to_text()


def _numbered(box: Path) -> list[Path]:
    return sorted((file for file in box.glob("*.json") if file.stem.isdecimal()), key=lambda file: int(file.stem))


def _count(box: Path) -> int:
    return int(_numbered(box)[-1].stem) + 1


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())
