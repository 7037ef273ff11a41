"""Holders that are killed, stalled or robbed of their locks, on each store that processes share."""

import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from acm_runtime.api import service, sessions
from acm_runtime.stores import Lease, RunHeld, StaleCommit, open_store, sqlite
from acm_schemas import AcmError
from tests.runtime.kit import Bench, chain, codes, plan, statuses, task
from tests.stores.kit import Run
from tests.temporal.kit import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and /proc")

HOLDER = """
import sys
from acm_runtime.api import service, sessions
from acm_runtime.stores import Lease, open_store

store = open_store(sys.argv[1])
if sys.argv[1].startswith("postgresql"):
    sys.modules["acm_runtime.stores.postgres"].LEASE_SEC = float(sys.argv[3])
store.hold(Lease(sys.argv[2]))
store.begin_call(sys.argv[2], 7, "pay")
print("held", flush=True)
input()
"""


@pytest.fixture
def holder():
    """Starts a process that holds a run and has begun a call."""
    started = []

    def start(location, run_id, lease_sec=60):
        command = [sys.executable, "-c", HOLDER, str(location), run_id, str(lease_sec)]
        started.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert process.stdout.readline() == "held\n"
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_a_hold_and_a_call_last_exactly_as_long_as_their_process(bench, holder):
    run = Run(store := open_store(bench.store))
    other = holder(bench.store, run.id)
    if store.database.folder:
        shutil.rmtree(store.database.folder / "locks")
    with pytest.raises(RunHeld, match=f"process {other.pid} "):
        store.hold(Lease(run.id))
    assert [call.process.partition("@")[0] for call in store.live_calls(run.id)] == [str(other.pid)]
    other.kill()
    other.wait()
    store.hold(lease := Lease(run.id))
    assert store.live_calls(run.id) == []
    store.release(lease)
    store.close()


def test_a_stalled_holder_loses_its_lease(postgres, holder, monkeypatch):
    monkeypatch.setattr("acm_runtime.stores.postgres.LEASE_SEC", 1)
    run = Run(store := open_store(postgres))
    holder(postgres, run.id, lease_sec=1).send_signal(signal.SIGSTOP)
    until(lambda: not store.calls(run.id, [7])[7].alive)
    store.hold(lease := Lease(run.id))
    assert len(store.live_calls(run.id)) == 1  # Its machine knows that it could still make that call.
    store.release(lease)
    store.close()


def test_a_holder_that_was_taken_for_dead_makes_no_further_call(bench, monkeypatch):
    thief = open_store(bench.store)
    monkeypatch.setattr(thief.database, "lives", lambda _: False)

    def take_over(_):
        thief.hold(lease := Lease(thief.entry_by_key("k").run_id))
        thief.release(lease)

    bench.write("a", take_over)
    bench.write("b")
    with pytest.raises(StaleCommit) as error:
        bench.run(chain(task("a"), task("b")), key="k")
    thief.close()
    assert (codes(error.value), bench.called) == (["lease-lost"], ["a"])
    assert statuses(bench.do("resume", "k")) == {"a": "unknown", "b": "pending"}


def test_a_tool_that_backs_the_store_up_does_not_end_the_hold(tmp_path):
    def back_up(_):
        shutil.copytree(bench.store / "locks", tmp_path / "backup")  # Closing a file drops the process's locks on it.
        script = (
            "import sys, acm_runtime.stores as s; a = s.open_store(sys.argv[1]); a.hold(s.Lease(a.entries()[0].run_id))"
        )
        return subprocess.run([sys.executable, "-c", script, bench.store], capture_output=True, text=True).stderr

    (bench := Bench(tmp_path)).write("back_up", back_up)
    assert "run-held" in bench.run(plan(task("back_up"))).tasks["back_up"].output


def test_a_hold_that_could_not_be_released_is_released_later(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SEC", 0.01)
    run, other = Run(open_store(tmp_path), held=True), open_store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        run.store.release(run.lease)
    until(lambda: other.database.read("SELECT lease FROM acm_runs") == [(None,)])
    other.hold(Lease(run.id))


def test_a_call_keeps_its_store_open(bench):
    run = Run(store := open_store(bench.store))
    other = open_store(bench.store)
    assert store.begin_call(run.id, 1, "pay")
    store.close()
    assert len(other.live_calls(run.id)) == 1
    store.end_call(run.id, 1)
    assert other.live_calls(run.id) == []
    other.close()


def test_live_runs_hold_no_file_descriptors(bench, tmp_path):
    counts, go = [], asyncio.Event()

    async def wait(_):
        counts.append(len(list(os.scandir("/proc/self/fd"))))
        if len(counts) == 40:
            go.set()
        await go.wait()

    async def many():
        async with bench.runtime(bundles="zip") as runtime:
            paths = [tmp_path / f"{n}.zip" if n % 2 else None for n in range(40)]
            return await asyncio.gather(*(runtime.run(plan(task("wait")), bundle=path) for path in paths))

    bench.read("wait", wait)
    before = len(list(os.scandir("/proc/self/fd")))
    assert {result.status for result in asyncio.run(many())} == {"succeeded"}
    assert counts[-1] - before < 20


@pytest.mark.parametrize("loss", ["truncated", "deleted"])
def test_an_emptied_store_is_not_taken_for_a_new_one(tmp_path, loss):
    (bench := Bench(tmp_path)).write("pay")
    bench.run(plan(task("pay")), bundle=tmp_path / "elsewhere")
    file = bench.store / "store.sqlite3"
    file.write_bytes(b"") if loss == "truncated" else file.unlink()
    for attempt in (lambda: bench.run(plan(task("pay"))), lambda: bench.do("list")):
        with pytest.raises(AcmError, match="empty or gone"):
            attempt()
    shutil.rmtree(bench.store)
    assert (bench.called, bench.run(plan(task("pay"))).reused) == (["pay"], False)


@pytest.mark.parametrize("has_other_task", [True, False])
def test_a_run_is_checked_stored_and_reported_off_a_loop_that_has_other_work(bench, monkeypatch, has_other_task):
    seen, store_type = {}, type(open_store(bench.store).database)

    def watch(owner, name):
        def watched(*arguments, **keywords):
            seen.setdefault(name, set()).add(threading.current_thread() is threading.main_thread())
            return work(*arguments, **keywords)

        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    for place in [(service, "admit"), (sessions, "result_of"), (store_type, "write"), (store_type, "read")]:
        watch(*place)
    bench.write("pay", approval=True)
    batch = plan(task("pay", forEach="${params.items}"), parameters={"items": {"default": [*range(40)]}})

    async def host():
        others = [asyncio.create_task(asyncio.sleep(60))] if has_other_task else []
        runtime = bench.runtime()
        await runtime.approve((await runtime.run(batch, key="k")).run_id, "pay")
        assert (await runtime.resume("k")).status == "succeeded"
        for other in others:
            other.cancel()

    asyncio.run(host())
    assert seen == {name: {not has_other_task} for name in ("admit", "result_of", "write", "read")}
