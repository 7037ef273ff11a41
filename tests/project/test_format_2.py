"""What release 0.2.0 stored opens whole. If one of these fails, mend the code: the fixtures are never written again."""

import asyncio
import shutil
from pathlib import Path

import pytest

from acm_planner.server.users import read_accounts
from acm_runtime import Runtime, read_bundle, replay, run
from acm_schemas import load, validate
from acm_schemas.reading import read_data

FOLDER = Path(__file__).resolve().parents[2] / "fixtures" / "format-2"
PAID = {"paid": 2, "total": "40.50"}
SEEN = ["I1", "I2"]


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "released")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, released):
    if request.param == "sqlite":
        return released / "store"
    url = request.getfixturevalue("postgres")
    with pytest.importorskip("psycopg").connect(url) as connection:
        connection.execute((released / "postgres.sql").read_text(encoding="utf-8"))
    return url


def test_a_plan_with_blocks_opens_whole_and_runs_under_its_preview(released):
    file, approved = released / "plan.json", released / "preview.json"
    assert (load(file).to_dict() == read_data(file), load(file).format_version, validate(file).valid) == (True, 2, True)
    result = run(file, tools=released / "tools.py", params={"latest": "2026-01-03"}, approved=approved, store=None)
    assert (result.status, result.outputs) == ("recovered", PAID)


def test_a_signed_bundle_verifies(released):
    audit = replay(released / "bundle.zip", public_key=released / "signer.pub")
    assert (audit.verified, audit.signed, read_bundle(released / "bundle.zip").result.outputs) == (True, True, PAID)


def test_a_users_file_opens(released):
    assert [(account.name, account.roles) for account in read_accounts(released / "users.yaml")] == [
        ("manager", ["manager"])
    ]


def test_a_store_opens_and_a_run_in_each_kind_of_wait_goes_on(released, store):
    async def use():
        async with Runtime(tools=released / "tools.py", store=store) as runtime:
            tasks = {
                key: (await runtime.get(key)).waiting[0].task
                for key in ("approval", "unknown", "compensation", "question")
            }
            await runtime.approve("preview", "preview", by="manager")
            await runtime.approve("approval", tasks["approval"], by="manager", role="manager")
            await runtime.settle("unknown", tasks["unknown"], output=None)
            await runtime.settle("compensation", tasks["compensation"], failed=True)
            await runtime.signal("event", "confirmed", "2026-02-03")
            await runtime.answer("question", tasks["question"], 2)
            keys = [summary.key for summary in await runtime.list()]
            return {key: await runtime.resume(key, bundle=released / f"{key}.zip") for key in keys}

    results = asyncio.run(use())
    assert {key: (result.status, result.outputs) for key, result in results.items()} == {
        "ended": ("recovered", PAID),
        "preview": ("recovered", PAID),
        "approval": ("succeeded", {"seen": [*SEEN, "P-5.00"]}),
        "unknown": ("succeeded", {"seen": SEEN}),
        "compensation": ("failed", {}),
        "timer": ("succeeded", {"seen": SEEN}),
        "event": ("succeeded", {"seen": [*SEEN, "2026-02-03"]}),
        "question": ("succeeded", {"seen": [*SEEN, 3]}),
    }
    assert all(replay(result.bundle).verified for result in results.values())
