"""Bringing the release's stores up to date. That each run then opens and goes on is in `test_rules_1`."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock

from acm_runtime.stores import RunFilter, open_store
from acm_schemas import AcmError
from tests.project.test_rules_1 import CASES, frozen  # noqa: F401
from tests.temporal.kit import holds


@pytest.fixture
def released(frozen, tmp_path):  # noqa: F811
    return lambda engine: frozen.copy(engine, tmp_path / engine)


def folder_of(store, key):
    entries = store.glob("temporal/runs/*/entry.json")
    return next(file.parent for file in entries if json.loads(file.read_text())["key"] == key)


@pytest.mark.parametrize("engine", ["local", "temporal"])
def test_waits_due_times_and_secrets_come_along(released, frozen, engine):  # noqa: F811
    store = open_store(folder := released(engine))
    keys = {entry.run_id: entry.key for entry in store.entries()}
    expected = {
        (key, wait["task"]) for key, run in frozen.expected[engine].items() for wait in run["result"]["waiting"]
    }
    assert {(keys[wait.run_id], wait.task) for wait in store.waits()} == expected
    due = [entry.key for entry in store.entries(RunFilter(due_by=2**60))]
    assert due == ["waits-past-expiry", "unread-approval", "unread-rejection", "unread-secret-output"]
    assert [entry.key for entry in store.entries() if entry.bundle_due and entry.status != "running"] == []
    assert holds(folder, CASES["CARD"])
    for run_id in keys:
        store.purge(run_id)
    store.erase_deleted()
    assert not holds(folder, CASES["CARD"])


def test_a_store_is_left_alone_while_the_release_drives_a_run_in_it(released):
    folder = released("local")
    with closing(sqlite3.connect(folder / "store.sqlite3")) as db:
        (run_id,) = db.execute("SELECT run_id FROM runs WHERE key = 'cut-off-write'").fetchone()
        with FileLock(folder / "locks" / f"{run_id}.lock"), pytest.raises(AcmError, match="earlier release"):
            open_store(folder).entries()
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert open_store(folder).entry(run_id).status == "running"


def test_a_folder_with_both_kinds_is_merged_and_fit_to_be_shared(released, frozen):  # noqa: F811
    folder = released("local")
    shutil.move(released("temporal") / "temporal", folder)
    store = open_store(folder)
    assert len(store.entries()) == sum(map(len, frozen.expected.values()))
    assert (store.entry_by_key("approved").engine, store.entry_by_key("paused").engine) == ("temporal", "local")
    assert store.database.read("PRAGMA journal_mode") == [("delete",)]
    # All that is left tells a worker of the release to upgrade.
    assert [file.read_text() for file in (folder / "temporal").iterdir()] == ['{"formatVersion": 2}']


def test_an_import_that_was_cut_short_is_finished(released, frozen, monkeypatch):  # noqa: F811
    folder = released("temporal")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "rmtree", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt))
        open_store(folder).entries()
    assert [entry.key for entry in open_store(folder).entries()] == list(frozen.expected["temporal"])


def test_a_damaged_run_keeps_its_files_and_its_key_and_harms_no_other(released, caplog):
    run = folder_of(folder := released("temporal"), "approved")
    (run / "pages" / "1.json").write_text("{")
    store = open_store(folder)
    with pytest.raises(AcmError, match="bad-store"):
        store.load(store.entry_by_key("approved").run_id)
    assert store.load(store.entry_by_key("rejected").run_id)[0].state.status == "failed"
    assert ((folder / "temporal" / "damaged" / run.name / "spec.json").exists(), run.name in caplog.text) == (
        True,
        True,
    )
