"""Killed processes, Ctrl-C, several processes, and a store that is locked, full or damaged."""

import asyncio
import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from acm_runtime.engines import holding
from acm_runtime.stores import sqlite
from acm_schemas import AcmError
from tests.runtime import crashing, crashing_script
from tests.runtime.kit import chain, codes, plan, statuses, task

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def test_a_kill_at_every_boundary_repeats_no_write_and_loses_none(tmp_path):
    processes, settled = crashing.processes(), 0
    for number in itertools.count():
        folder = tmp_path / str(number)
        folder.mkdir()
        child = processes.Process(target=crashing.die_at_boundary, args=(folder, number))
        child.start()
        child.join(60)
        settled += crashing.recover(folder)
        if child.exitcode != -signal.SIGKILL:
            break
    assert (child.exitcode, number > 40, settled > 10) == (0, True, True)


def test_a_kill_at_every_boundary_of_a_script_with_nested_loops_repeats_no_write_and_loses_none(tmp_path):
    processes, settled, plans = crashing.processes(), 0, crashing_script.compiled(crashing_script.NESTED)
    for number in itertools.count():
        folder = tmp_path / str(number)
        folder.mkdir()
        child = processes.Process(target=crashing.die_at_boundary, args=(folder, number, crashing_script.run, plans))
        child.start()
        child.join(60)
        settled += crashing_script.recover(folder, crashing_script.NESTED)
        if child.exitcode != -signal.SIGKILL:
            break
    assert (child.exitcode, number > 20, settled >= 4 * len(crashing_script.CHARGES)) == (0, True, True)


SCRIPT = """
import pathlib, sys, time
from acm_runtime import capability, run

folder, key = pathlib.Path(sys.argv[1]), sys.argv[2]

@capability
def pay(name: str) -> None:
    with (folder / "effects").open("a") as record:
        record.write(f"{key} {name}\\n")
    while not (folder / "go").exists():
        time.sleep(0.01)

tasks = [{"id": name, "capability": "pay", "input": {"name": name}} for name in "ab"]
def on_event(event):
    print(event.type, flush=True)
plan = {"tasks": tasks, "edges": [{"from": "a", "to": "b"}]}
result = run(plan, tools=[pay], store=folder / "store", key=key, on_event=on_event)
print(result.status)
"""


def start(folder, key):
    command = [sys.executable, "-c", SCRIPT, folder, key]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for_effect(folder):
    give_up = time.monotonic() + 60
    while not (folder / "effects").exists():
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_ctrl_c_lets_the_write_end_and_starts_no_other(tmp_path):
    with start(tmp_path, "k") as first:
        wait_for_effect(tmp_path)
        first.send_signal(signal.SIGINT)
        assert "RUN_PAUSED\n" in first.stdout
        (tmp_path / "go").touch()
        assert "KeyboardInterrupt" in first.stdout.read()
    assert (tmp_path / "effects").read_text() == "k a\n"
    assert start(tmp_path, "k").communicate()[0].endswith("succeeded\n")
    assert (tmp_path / "effects").read_text() == "k a\nk b\n"


def test_a_second_process_is_told_who_holds_the_run(tmp_path):
    first = start(tmp_path, "k")
    wait_for_effect(tmp_path)
    assert f"is held by process {first.pid} " in start(tmp_path, "k").communicate()[0]
    (tmp_path / "go").touch()
    assert first.communicate()[0].endswith("succeeded\n")
    assert (tmp_path / "effects").read_text() == "k a\nk b\n"


def test_several_processes_create_and_share_one_store(tmp_path):
    (tmp_path / "go").touch()
    children = [start(tmp_path, key) for key in "xxyz"]
    said = [child.communicate()[0] for child in children]
    assert all(text.endswith("succeeded\n") or "run-held" in text for text in said), said
    assert sorted((tmp_path / "effects").read_text().splitlines()) == ["x a", "x b", "y a", "y b", "z a", "z b"]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SEC", 0.05)
    monkeypatch.setattr(holding, "STORE_PATIENCE_SEC", 0)


def lock(bench):
    connection = sqlite3.connect(bench.store / "store.sqlite3", isolation_level=None, check_same_thread=False)
    connection.execute("BEGIN IMMEDIATE")
    return connection


def test_a_lock_that_passes_only_delays_the_run(bench, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SEC", 0.05)
    bench.write("a", lambda _: threading.Timer(0.3, lock(bench).close).start())
    bench.write("b")
    assert bench.run(chain(task("a"), task("b"))).status == "succeeded"


def test_a_lock_that_stays_stops_the_run_before_its_next_write(bench, impatient):
    locks = []
    bench.write("a", lambda _: locks.append(lock(bench)))
    bench.write("b")
    for expected in (["store-unavailable", "run-stopped"], ["store-unavailable"]):
        with pytest.raises(AcmError) as error:
            bench.run(chain(task("a"), task("b")))
        assert codes(error.value) == expected
    locks[0].close()
    assert (statuses(bench.run(chain(task("a"), task("b")))), bench.called) == ({"a": "unknown", "b": "pending"}, ["a"])


def test_a_run_whose_first_commit_fails_is_not_begun_and_keeps_no_key(bench, impatient):
    bench.write("a")
    bench.run(plan(task("a")), key="first")
    with closing(lock(bench)), pytest.raises(AcmError) as error:
        bench.run(plan(task("a")), key="second")
    assert (codes(error.value), bench.called) == (["store-unavailable"], ["a"])
    assert (bench.run(plan(task("a")), key="second").reused, bench.called) == (False, ["a", "a"])


def test_a_full_disk_stops_the_run_before_its_next_write(bench, impatient):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    bench.read("a", lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1])) or "x" * 5_000_000, "x")
    bench.write("b")
    try:
        with pytest.raises(AcmError) as error:
            bench.run(chain(task("a"), task("b")))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (codes(error.value), bench.called) == (["store-unavailable", "run-stopped"], ["a"])
    assert (bench.run(chain(task("a"), task("b"))).status, bench.called) == ("succeeded", ["a", "a", "b"])


def test_a_write_is_on_disk_before_it_is_called(bench):
    def look(_):
        (run,) = asyncio.run(bench.runtime().list())
        return asyncio.run(bench.runtime().record(run.run_id)).ledger[-1]["type"]

    bench.write("pay", look)
    assert bench.run(plan(task("pay"))).tasks["pay"].output == "TASK_START"


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("PRAGMA user_version = 99", "newer-format"),
        ("PRAGMA application_id = 1", "bad-store"),
        ("UPDATE acm_commits SET events = replace(events, 'Returned', 'Woke')", "bad-store"),
        (None, "bad-store"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_named(bench, damage, code):
    bench.write("pay")
    result = bench.run(plan(task("pay")))
    if damage:
        connection = sqlite3.connect(bench.store / "store.sqlite3", isolation_level=None)
        connection.execute(damage)
        connection.close()
    else:
        (bench.store / "store.sqlite3").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(AcmError) as error:
        bench.do("get", result.run_id)
    assert codes(error.value) == [code]


def test_reading_creates_no_store(bench):
    assert (bench.do("list"), bench.store.exists()) == ([], False)


def test_a_store_that_was_moved_keeps_its_bundles_within_it(bench, tmp_path):
    bench.write("pay", approval=True)
    waiting = bench.run(plan(task("pay")))
    old, bench.store = bench.store, bench.store.rename(tmp_path / "moved")
    bench.do("approve", waiting.run_id, "pay")
    assert (bench.resume(waiting).bundle.parent, old.exists()) == (bench.store / "bundles", False)
