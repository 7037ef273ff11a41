"""Clocks that step, calls that kill or hang their process, SIGTERM, tools that change, and jobs that recur."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from acm_planner import compile_script
from acm_runtime import RetryableError, capability
from acm_schemas import AcmError
from acm_schemas.checks import contract_differences
from acm_schemas.documents import Capability
from tests.runtime import crashing
from tests.runtime.kit import Bench, chain, codes, plan, retry, statuses, task
from tests.runtime.test_late import refusal, until

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture
def move_clock(monkeypatch):
    real, offset = time.time_ns, []
    monkeypatch.setattr(time, "time_ns", lambda: real() + sum(offset) * 10**9)
    return offset.append


@pytest.mark.parametrize("steps", [[-3600], [3600, -3600], [-2]])
def test_a_clock_that_steps_back_stalls_no_retry_and_no_sleep(bench, move_clock, steps):
    bench.read("move", lambda given: move_clock(given["by"]))
    bench.read("flaky", RetryableError("busy"), {})
    moves = [task(f"m{n}", "move", input={"by": by}) for n, by in enumerate(steps)]
    nap = task("nap", "acm:sleep", input={"seconds": 0.01})
    result = bench.run(chain(*moves, task("flaky", retry=retry(2)), nap))
    assert result.status == "succeeded"
    assert [round(entry["byMs"] / 1000) for entry in bench.ledger(result, "CLOCK_STEPPED")] == steps


@pytest.mark.parametrize("approved_in_time", [True, False])
def test_a_clock_that_steps_back_revives_no_approval(bench, move_clock, approved_in_time):
    bench.write("pay", approval={"expiresSec": 1 if approved_in_time else 0.05})
    run = bench.run(plan(task("pay")))
    if approved_in_time:
        bench.do("approve", run.run_id, "pay")
    time.sleep(1.1 if approved_in_time else 0.1)
    move_clock(-3600)
    if not approved_in_time:
        with pytest.raises(AcmError, match="approval-expired"):
            bench.do("approve", run.run_id, "pay")
    assert (bench.resume(run).tasks["pay"].error, bench.called) == ("REFUSED", [])


def test_a_clock_that_steps_back_spoils_no_approval(bench, move_clock):
    bench.write("pay", approval={"expiresSec": 600})
    run = bench.run(plan(task("pay")))
    move_clock(-3600)
    bench.do("approve", run.run_id, "pay")
    assert bench.resume(run).status == "succeeded"


def run_beside_a_killer(folder, plans, deaths):
    """`killer` dies on its first so many calls, and `slow` is under way whenever it does."""

    def killer(_):
        time.sleep(0.02)
        with (folder / "deaths").open("a") as record:
            record.write("x")
        if len((folder / "deaths").read_text()) <= deaths:
            os.kill(os.getpid(), signal.SIGKILL)

    bench = Bench(folder)
    bench.read("killer", killer)
    bench.read("slow", lambda _: time.sleep(0.2))
    bench.write("pay", killer)
    bench.run(plans, key="job")


def crashes_until_end(bench, plans, deaths=99, most=9):
    for count in range(most):
        child = crashing.processes(__name__).Process(
            target=run_beside_a_killer, args=(bench.store.parent, plans, deaths)
        )
        child.start()
        child.join(60)
        if child.exitcode != -signal.SIGKILL:
            assert child.exitcode == 0
            return count
    return most


@posix
@pytest.mark.parametrize(
    ("fields", "deaths", "crashes", "status"),
    [({}, 1, 1, "succeeded"), ({}, 99, 2, "failed"), ({"retry": retry(50)}, 99, 3, "failed")],
)
def test_a_read_that_kills_its_process_ends(bench, fields, deaths, crashes, status):
    assert crashes_until_end(bench, plan(task("killer", **fields)), deaths) == crashes
    assert bench.do("get", "job").status == status


@posix
def test_the_calls_beside_a_killer_do_not_fail(bench):
    plans = plan(task("a", "slow"), task("killer"), task("b", "slow"), onFailure="continue")
    assert crashes_until_end(bench, plans) == 3
    assert statuses(bench.do("get", "job")) == {"a": "succeeded", "killer": "failed", "b": "succeeded"}


@posix
def test_after_a_kill_settle_needs_no_resume(bench):
    assert crashes_until_end(bench, plan(task("pay")), most=1) == 1
    bench.do("settle", "job", "pay", output={"id": 1})
    bench.write("pay")
    assert (bench.do("resume", "job").tasks["pay"].output, bench.called) == ({"id": 1}, [])


def test_orderly_stops_are_no_crashes(bench):
    async def hang(_):
        await asyncio.sleep(60)

    async def stop_during_call(number):
        running = asyncio.create_task(bench.runtime().run(plan(task("poll")), key="job"))
        await asyncio.to_thread(until, lambda: len(bench.calls) > number)
        running.cancel()
        await asyncio.wait([running])

    bench.read("poll", hang, hang, hang, hang, {})
    for number in range(4):
        asyncio.run(stop_during_call(number))
    assert bench.do("resume", "job").status == "succeeded"


def test_a_result_that_has_come_is_not_settled_against(bench):
    gate = threading.Event()
    bench.write("pay", lambda _: gate.wait(60))
    run = bench.run(plan(task("pay", timeoutSec=0.05)))
    gate.set()
    until(lambda: "late-result" in codes(bench.do("get", run.run_id)))
    with pytest.raises(AcmError, match="call-ended"):
        bench.do("settle", run.run_id, "pay", retry=True, force=True)


def test_a_forced_retry_is_not_made_once_the_first_call_has_returned(bench):
    gate = threading.Event()
    bench.write("pay", lambda _: gate.wait(60))
    run = bench.run(plan(task("pay", timeoutSec=0.05)))
    bench.do("settle", run.run_id, "pay", retry=True, force=True)
    gate.set()
    until(lambda: "late-result" in codes(bench.do("get", run.run_id)))
    assert (bench.resume(run).status, bench.called) == ("succeeded", ["pay"])


def test_threads_that_hang_hold_up_neither_other_runs_nor_the_host_nor_the_loops_end(bench):
    gate = threading.Event()

    async def hang(_):
        await asyncio.to_thread(gate.wait, 60)

    async def healthy(_):
        return await asyncio.to_thread(lambda: "fine")

    async def scenario():
        async with bench.runtime() as runtime:
            await runtime.run(plan(*(task(f"t{n}", "hang", timeoutSec=0.1) for n in range(40))))
            result = await runtime.run(plan(task("healthy", timeoutSec=20)))
            return result.tasks["healthy"].output, await asyncio.to_thread(lambda: threading.current_thread().name)

    bench.read("hang", hang)
    bench.read("healthy", healthy)
    try:
        assert asyncio.run(scenario()) == ("fine", "asyncio_0")
        assert sum(thread.name == "acm-tool" and thread.daemon for thread in threading.enumerate()) >= 40
    finally:
        gate.set()


TOOLS = """
import pathlib, time

from acm_runtime import capability

@capability
def pay() -> None:
    pathlib.Path("begun").touch()
    time.sleep(0.5)
"""


@posix
def test_sigterm_lets_the_commands_write_end_and_starts_no_other(bench, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "plan.json").write_text(json.dumps(chain(task("a", "pay"), task("b", "pay"))))
    words = ["run", "plan.json", "--tools", "tools.py", "--key", "job", "--store", bench.store]
    with subprocess.Popen([Path(sys.executable).with_name("acm"), *words], cwd=tmp_path) as command:
        until((tmp_path / "begun").exists)
        command.terminate()
    assert (command.returncode, statuses(bench.do("get", "job"))) == (130, {"a": "succeeded", "b": "pending"})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process from a later one with its pid")
def test_a_program_that_outlives_a_killed_run_is_a_live_call(bench, tmp_path):
    wait = "read line; touch begun; for n in $(seq 3000); do [ -e go ] || sleep 0.02; done"
    (tmp_path / "tools.json").write_text(
        json.dumps({"commands": {"pay": {"command": ["sh", "-c", wait], "stdin": "x"}}})
    )
    (tmp_path / "plan.json").write_text(json.dumps(plan(task("pay"))))
    words = ["run", "plan.json", "--tools", "tools.json", "--key", "job", "--store", bench.store]
    with subprocess.Popen([Path(sys.executable).with_name("acm"), *words], cwd=tmp_path) as command:
        until(lambda: (tmp_path / "begun").exists() or command.poll() is not None)
        command.kill()
    assert refusal(bench, bench.do("get", "job"), retry=True) == ["call-alive"]
    (tmp_path / "go").touch()
    until(lambda: refusal(bench, bench.do("get", "job"), retry=True) is None)


def test_a_library_call_leaves_sigterm_alone(tmp_path):
    from acm_runtime import run

    @capability
    async def look() -> bool:
        return signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

    assert run(plan(task("look")), tools=[look], store=None).tasks["look"].output is True


class Parcel(BaseModel):
    to: str


def shipping(received):
    class Parcel(BaseModel):
        to: str
        tags: list[str] = Field(default_factory=lambda: ["new"])

    @capability(name="ship", approval=True)
    def ship(parcel: Parcel, express: bool = False) -> None:
        received.append((parcel.to, parcel.tags, express))

    return ship


@capability(name="ship", approval=True)
def ship_before(parcel: Parcel) -> None: ...


def test_a_waiting_run_and_a_plan_file_outlive_a_new_optional_argument(bench):
    plans, received = compile_script('ship(parcel={"to": "Oslo"})', tools=[ship_before]), []
    bench.tools = [ship_before]
    waiting = bench.run(plans)
    bench.tools = [shipping(received)]
    for run in (waiting, bench.run(plans, key="other")):
        bench.do("approve", run.run_id, run.waiting[0].task)
        assert bench.resume(run).status == "succeeded"
        assert [change["capability"] for change in bench.ledger(run, "CONTRACT_CHANGED")] == ["ship"]
    assert received == [("Oslo", ["new"], False)] * 2


def test_a_cancel_needs_only_the_tools_that_undo(bench):
    bench.write("release")
    bench.write("hold", compensation={"capability": "release", "input": {}})
    bench.write("ship", approval=True, compensation={"capability": "hold", "input": {}})
    run = bench.run(chain(task("hold"), task("ship")))
    tools, bench.tools = bench.tools, []
    assert bench.do("cancel", run.run_id).status == "waiting"
    bench.tools = tools[:1]
    assert (bench.resume(run).status, bench.called) == ("cancelled", ["hold", "release"])


def record(*required, closed=False, **properties):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": not closed}


TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}


@pytest.mark.parametrize(
    ("field", "old", "new", "fits"),
    [
        ("inputSchema", record(a=TEXT, closed=True), record(a=TEXT, b=TEXT, closed=True), True),
        ("inputSchema", record("a", a=TEXT), record(a={"anyOf": [TEXT, NULL], "default": None}), True),
        ("inputSchema", record(a={"enum": [1]}), record(a={"enum": [1, 2]}), True),
        ("inputSchema", record(a={"type": "integer", "maximum": 5}), record(a=NUMBER | {"maximum": 9}), True),
        ("inputSchema", record(a=TEXT), record("b", a=TEXT, b=TEXT), False),
        ("inputSchema", record(a=TEXT, b=TEXT), record(a=TEXT), False),
        ("inputSchema", record(a=NUMBER | {"default": 1}), record(a=NUMBER | {"default": 2}), False),
        ("inputSchema", record(a=NUMBER), record(a=NUMBER | {"maximum": 9}), False),
        ("inputSchema", record(a=TEXT), record(a=TEXT | {"x-sensitive": True}), False),
        ("outputSchema", record(a=TEXT), record("b", a=TEXT, b=TEXT), True),
        ("outputSchema", record(a=TEXT, closed=True), record(a=TEXT, b=TEXT, closed=True), False),
        ("outputSchema", record("a", a=TEXT), record(a=TEXT), False),
        ("outputSchema", record(a=TEXT), record(a={"anyOf": [TEXT, NULL]}), False),
        ("outputSchema", record(a=TEXT), record(a=TEXT, b=TEXT | {"x-sensitive": True}), False),
        ("version", "1.9.0", "1.10.0", True),
        ("version", "1.9.0", "2.0.0", False),
        ("approval", True, False, False),
    ],
)
def test_which_changes_are_compatible(field, old, new, fits):
    contracts = (Capability.model_validate({"name": "pay", field: value}) for value in (old, new))
    assert (contract_differences(*contracts) == []) == fits


def test_a_job_that_is_not_run_again_says_so(bench, caplog):
    bench.write("pay")
    first, second = bench.run(plan(task("pay"))), bench.run(plan(task("pay")))
    assert (codes(first), codes(second), bench.called) == ([], ["not-run-again"], ["pay"])
    assert "not run again" in caplog.text
    assert "--key" in second.diagnostics[0].hint
