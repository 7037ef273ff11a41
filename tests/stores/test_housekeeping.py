"""Listing, exporting and removing runs, and where their bundles go."""

import asyncio
import json
import zipfile
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from acm_runtime import Runtime, keygen, replay
from acm_runtime.audit import archives, destinations
from acm_schemas import AcmError, UsageError
from acm_schemas.reading import bundle_files
from tests.cli.conftest import acm  # noqa: F401
from tests.runtime.kit import Bench, codes, plan, task
from tests.temporal.kit import holds

PAY, ASKS = plan(task("pay")), plan(task("pay", approval=True))
HOUR = timedelta(hours=1)


@pytest.fixture
def local(tmp_path):
    return Bench(tmp_path)


def test_listing(bench):
    bench.write("pay")
    ids = [bench.run(job, key=key).run_id for job, key in [(PAY, "a1"), (ASKS, "a2"), (ASKS, "b1")]]
    bench.do("approve", "b1", "pay")

    def keys(**wanted):
        return [run.key for run in bench.do("list", **wanted)]

    assert (keys(status="waiting"), keys(key="a*"), keys(key=ids[1])) == (["a2", "b1"], ["a1", "a2"], ["a2"])
    assert (keys(older_than=HOUR), len(keys(newer_than=HOUR)), keys(due=True)) == ([], 3, ["b1"])
    assert (keys(limit=1, after=ids[0]), keys(newest_first=True, limit=1)) == (["a2"], ["b1"])
    assert keys(after="a2") == ["b1"]
    assert bench.do("list", key="a2")[0].waiting == {"approval": 1}


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"status": "wating"}, "'waiting'"),
        ({"limit": 0}, "from 1"),
        ({"older_than": 3}, "timedelta"),
        ({"after": "x"}, "no run"),
    ],
)
def test_a_bad_filter_is_named(local, wanted, said):
    with pytest.raises(UsageError, match=said):
        local.do("list", **wanted)


def test_gc_removes_ended_runs_and_their_keys_still_hold(bench, tmp_path):
    bench.write("pay", {"note": "to-be-forgotten"})
    ended, waiting = bench.run(PAY, key="k"), bench.run(ASKS)
    kept = bench.run(PAY, key="kept", bundle=tmp_path / "kept.zip")
    assert bench.do("gc", older_than=HOUR) == []
    assert bench.do("gc", older_than=timedelta()) == [ended.run_id, kept.run_id]
    assert ([run.run_id for run in bench.do("list")], holds(tmp_path / "store", "to-be-forgotten")) == (
        [waiting.run_id],
        0,
    )
    again = bench.run(PAY, key="k")
    assert (again.run_id, again.status, again.reused, codes(again)[:1]) == (
        ended.run_id,
        "succeeded",
        True,
        ["run-removed"],
    )
    assert (bench.called, replay(kept.bundle).verified) == (["pay", "pay"], True)
    with pytest.raises(AcmError, match="run-removed"):
        bench.do("export", "k", tmp_path / "k.zip")


def test_an_export_is_made_only_of_a_run_at_rest_and_verifies(bench, tmp_path):
    def export_meanwhile(_):
        with pytest.raises(AcmError) as error:
            bench.do("export", "k", tmp_path / "running")
        return codes(error.value)

    bench.write("pay", export_meanwhile)
    bench.do("approve", bench.run(ASKS, key="k").run_id, "pay")
    waiting = replay(bench.do("export", "k", tmp_path / "waiting"))
    assert (bench.do("resume", "k").tasks["pay"].output, (tmp_path / "running").exists()) == (["run-not-ended"], False)
    ended = replay(bench.do("export", "k", tmp_path / "ended.zip"))
    assert (waiting.verified, ended.verified, waiting.entries < ended.entries) == (True, True, True)


def test_a_signed_bundle_is_exported_without_its_key(bench, tmp_path):
    bench.write("pay")
    private, public = keygen(tmp_path / "audit")
    bench.options["sign"] = private
    bench.run(PAY, key="k")
    private.unlink()
    bench.options = {}
    assert replay(bench.do("export", "k", tmp_path / "out"), public_key=public).signed
    assert bench.run(PAY, key="k").reused


def test_zip_bundles_are_one_file_a_run(local):
    local.write("pay")
    local.options["bundles"] = "zip"
    result = local.run(PAY)
    assert [file.name for file in (local.store / "bundles").iterdir()] == [f"{result.run_id}.zip"]
    local.do("gc", older_than=timedelta())
    assert list((local.store / "bundles").iterdir()) == []
    with pytest.raises(UsageError, match="'folder' or 'zip'"):
        Runtime(bundles="tar")


def test_a_zip_that_packs_very_well_still_replays(local, tmp_path, monkeypatch):
    for module in (archives, bundle_files):
        monkeypatch.setattr(module, "INFLATION_FREE_BYTES", 1000)
    local.write("pay", "x" * 3_000_000)
    with zipfile.ZipFile(local.run(PAY, bundle=tmp_path / "b.zip").bundle) as archive:
        large = [info for info in archive.infolist() if info.file_size > 10_000]
        assert sum(info.compress_type == zipfile.ZIP_STORED for info in large) == 1


def test_a_bundle_too_large_to_replay_is_not_written(local, monkeypatch):
    monkeypatch.setattr(destinations, "MAX_BUNDLE_BYTES", 100_000)
    local.write("pay", "x" * 200_000)
    result = local.run(PAY)
    assert (result.status, result.bundle, codes(result)) == ("succeeded", None, ["bundle-too-large"])
    assert not (local.store / "bundles").exists()


@pytest.mark.parametrize("name", ["audit", "audit.zip"])
def test_two_runs_cannot_share_a_bundle_path_even_from_two_stores(local, tmp_path, name):
    async def start_another(_):
        with pytest.raises(UsageError, match="bundle-exists"):
            await local.runtime(store=None).run(plan(task("other")), bundle=tmp_path / name)
        return await asyncio.sleep(0, "refused")

    local.write("pay", start_another)
    local.write("other")
    assert (local.run(PAY, bundle=tmp_path / name).tasks["pay"].output, local.called) == ("refused", ["pay"])
    assert sorted(file.name for file in tmp_path.iterdir()) == [name, "store"]


@pytest.mark.parametrize("url", ["s3://audits/march.zip", Path("postgresql://acm:hunter2@db/acm")])
def test_a_url_is_no_place_for_a_bundle(local, tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    local.write("pay")
    local.run(PAY, key="k")
    for attempt in (lambda: local.run(PAY, key="other", bundle=url), lambda: local.do("export", "k", url)):
        with pytest.raises(UsageError, match="not to a URL") as error:
            attempt()
        assert "hunter2" not in str(error.value)
    assert (local.called, list(tmp_path.glob("*:"))) == (["pay"], [])


def test_a_run_with_its_own_key_is_not_told_to_add_again(local):
    local.write("pay")
    local.run(PAY, key="k")
    assert "--again" not in local.run(PAY, key="k").diagnostics[0].hint


def test_a_run_in_postgres_says_how_to_get_its_bundle(acm, postgres, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("tools.py").write_text("from acm_runtime import capability\n@capability\ndef pay() -> int:\n    return 1\n")
    Path("plan.json").write_text(json.dumps(PAY))
    ran = acm(f"run plan.json --tools tools.py --store '{postgres}'")
    assert "PGPASSWORD" in ran.err
    monkeypatch.setenv("PGPASSWORD", urlsplit(postgres).password)
    exported = acm(f"{ran.offered('export')[0]} --json")
    assert replay(exported.json["bundle"]).verified
    assert "PGPASSWORD" not in acm(ran.offered("replay")[0].replace("replay", "resume", 1)).err
