"""Runs that the release made under rules 1 open, go on and replay. If one of these fails, mend the code."""

import asyncio
import json
import runpy
import shutil
import tarfile
from pathlib import Path

import pytest

from acm_runtime import Runtime, read_bundle, replay

FOLDER = Path(__file__).resolve().parents[2] / "fixtures" / "rules-1"
CASES = runpy.run_path(FOLDER / "cases.py")
OPEN = CASES["OPEN"] | CASES["LOCAL_OPEN"]
ENGINES = ["local", "temporal"]
KINDS = """
    APPROVAL_DECISION APPROVAL_EXPIRED APPROVAL_REQUESTED BRANCH_TAKEN COMPENSATION_ABANDONED COMPENSATION_APPLIED
    COMPENSATION_FAILED COMPENSATION_START ERROR FAILOVER GUARD_EVAL NUCLEUS_INFERENCE PLAN_SELECTED POLICY_DECISION
    REPLAN_TRIGGERED RETRY_SCHEDULED RUN_CANCELLED RUN_END RUN_HALTED RUN_INTERRUPTED RUN_PAUSED RUN_RESUMED RUN_STARTED
    RUN_WAITING TASK_END TASK_REUSED TASK_SETTLED TASK_SKIPPED TASK_START TASK_UNKNOWN VERIFICATION
"""


class Frozen:
    """The unpacked archive."""

    def __init__(self, folder):
        with tarfile.open(FOLDER / "runs.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        self.folder = folder
        self.expected = json.loads((folder / "expected.json").read_text())

    def copy(self, engine, place):
        store = shutil.copytree(self.folder / engine, place, ignore=shutil.ignore_patterns("bundles"))
        for entry in store.glob("temporal/runs/*/entry.json"):
            entry.write_text(entry.read_text().replace("/STORE", store.as_posix()))
        return store


@pytest.fixture(scope="session")
def frozen(tmp_path_factory):
    return Frozen(tmp_path_factory.mktemp("rules-1"))


def as_released(now, then):
    """`now` without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def outcome(result):
    """Hints are advice of the day, and no part of a run."""
    return result | {"bundle": None, "diagnostics": [diagnostic["code"] for diagnostic in result["diagnostics"]]}


def same_result(now, then):
    assert as_released(outcome(now.to_dict()), outcome(then)) == outcome(then)


def timeless(ledger):
    return [(entry["type"], entry["actor"], entry["details"] | {"decidedMs": 0}) for entry in ledger]


async def go_on(runtime, key, expected, calls):
    """Take an open run further, and see that it does and records what the release did."""
    for verb, arguments, keywords in OPEN[key][1]:
        result = await getattr(runtime, verb)(key, *arguments, **keywords)
    ledger, then = (await runtime.record(key)).ledger, expected["then"]
    assert [call for call in calls if call in then["calls"]] == then["calls"], key
    assert ledger[: len(expected["ledger"])] == expected["ledger"], key
    assert timeless(ledger) == timeless(then["ledger"]), key
    same_result(result, then["result"])
    audit = replay(result.bundle)
    assert audit.verified, (key, audit.diagnostics)


def test_they_hold_all_31_kinds_of_entry(frozen):
    kinds = {
        engine: {entry["type"] for run in runs.values() for entry in run["ledger"]}
        for engine, runs in frozen.expected.items()
    }
    assert sorted(kinds["local"]) == KINDS.split() and len(kinds["local"]) == 31
    assert kinds["local"] - kinds["temporal"] == {"RUN_PAUSED", "RUN_INTERRUPTED"}  # Only a local run has a holder.


@pytest.mark.parametrize("engine", ENGINES)
def test_every_run_opens_with_its_key_result_and_ledger(frozen, tmp_path, engine):
    expected = frozen.expected[engine]

    async def read():
        async with Runtime(store=frozen.copy(engine, tmp_path / "store")) as runtime:
            return await runtime.list(), {key: await runtime.record(key) for key in expected}

    listed, records = asyncio.run(read())
    assert [(run.key, run.status, run.engine) for run in listed] == [
        (key, run["result"]["status"], engine) for key, run in expected.items()
    ]
    for key, record in records.items():
        assert record.ledger == expected[key]["ledger"], key
        same_result(record.result, expected[key]["result"])
        assert CASES["CARD"] not in repr(record), key


@pytest.mark.parametrize("engine", ENGINES)
def test_every_bundle_replays(frozen, engine):
    rested = {key: run for key, run in frozen.expected[engine].items() if run["result"]["status"] != "running"}
    assert len(rested) > 60
    for key, run in rested.items():
        bundle = frozen.folder / engine / "bundles" / run["result"]["runId"]
        audit = replay(bundle)
        assert audit.verified, (key, audit.diagnostics)
        assert read_bundle(bundle).ledger == run["ledger"], key


def test_every_open_run_goes_on_as_it_did_in_the_release(frozen, tmp_path):
    tools = runpy.run_path(FOLDER / "tools.py")

    async def use():
        async with Runtime(tools=tools["TOOLS"], store=frozen.copy("local", tmp_path / "store")) as runtime:
            for key in OPEN:
                await go_on(runtime, key, frozen.expected["local"][key], tools["CALLS"])

    asyncio.run(use())
    assert tools["CALLS"] == [call for key in OPEN for call in frozen.expected["local"][key]["then"]["calls"]]
