import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from acm_runtime import RetryableError, keygen, read_bundle, replay
from acm_runtime.audit import layout
from acm_runtime.audit.destinations import write_bundle
from acm_runtime.journal.history import open_history
from acm_runtime.machine import events as ev
from acm_runtime.values.blobs import BlobStore, Values, blobs_from_lines
from acm_schemas import AcmError, UsageError, context_ref
from acm_schemas.canonical import digest_bytes
from acm_schemas.reading import read_bundle_files
from tests.runtime.kit import codes, edge, plan, plan_set, retry, task

CONTEXT = {"id": "ctx-1", "facts": {"order": "O1", "amount": 40}}
REFUND = plan_set(
    plan(
        task("risk", retry=retry(2)),
        task("refund", input={"amount": "${context.facts.amount}"}, verification=["output.id !== ''"]),
        task("review"),
        edges=[
            edge("risk", "refund", guard="outputs.risk.tier !== 'HIGH'"),
            edge("risk", "review", guard="outputs.risk.tier === 'HIGH'"),
        ],
    ),
    contextRef=context_ref(CONTEXT),
    planner={"modelCalls": [{"promptDigest": "sha256-0", "model": "small", "seed": 0, "reply": "1"}]},
)
ASK = {"id": "ask", "capability": "refund", "when": "input.amount > 10", "effect": "require-approval"}


@pytest.fixture
def refund(bench):
    def run(**options):
        bench.options = {"policy": {"rules": [ASK]}, **options}
        waiting = bench.run(REFUND, context=CONTEXT, again=True)
        bench.do("approve", waiting.run_id, "refund", by="manager")
        bench.options.pop("sign", None)  # The run remembers its key.
        return bench.resume(waiting).bundle

    bench.read("risk", RetryableError("busy"), {"tier": "LOW", "note": "line\u2028break"})
    bench.write("refund", {"id": "R1"})
    bench.write("review")
    return run


def reseal(bundle):
    manifest = json.loads((bundle / layout.MANIFEST).read_bytes())
    manifest["files"] = {name: digest_bytes((bundle / name).read_bytes()) for name in manifest["files"]}
    (bundle / layout.MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def forge(bundle, target, change):
    """Rewrite a run with `change` applied to each event, and every hash made right."""
    files = read_bundle_files(bundle)
    values = Values(BlobStore(blobs_from_lines(layout.each_line(files[layout.VALUES]))))
    history = open_history(layout.read_spec(files), None, values, "")
    for line in layout.each_line(files[layout.EVENTS]):
        event = ev.event_from_json(json.loads(line))
        change(event, values.public)
        history.apply(event)
    write_bundle(history, target, None)
    return target


def swap_output(old_key, new):
    def change(event, blobs):
        if isinstance(event, ev.Returned) and old_key in blobs.get(event.output):
            event.output = blobs.put(new)

    return change


def test_a_bundle_holds_every_part_and_needs_nothing_else(refund, bench, tmp_path):
    bundle = shutil.copytree(refund(), tmp_path / "elsewhere")
    shutil.rmtree(bench.store)
    parts = "goal context plans capability-map task-specs policy/requests policy/responses verification"
    for folder in [*parts.split(), "memory-ledger", "engine-trace", "task-io", "planner"]:
        assert all(file.stat().st_size for file in (bundle / folder).iterdir()), folder
    assert list(json.loads((bundle / layout.CONTEXT).read_bytes())["facts"]) == ["order", "amount"]
    audit = replay(bundle)
    assert (audit.verified, audit.unverified, codes(audit)) == (True, [], ["no-public-key"])
    record = read_bundle(bundle)
    assert (record.result.tasks["refund"].output, len(record.ledger)) == ({"id": "R1"}, audit.entries)
    assert {entry["actor"] for entry in record.ledger} == {"engine", "policy", "human", "llm"}


def test_changing_removing_or_adding_any_file_is_caught(refund, tmp_path):
    bundle = refund(sign=keygen(tmp_path / "team")[0])
    for file in [path for path in bundle.rglob("*") if path.is_file()]:
        original = file.read_bytes()
        for changed in (original + b" ", original[:-2], original.replace(b"1", b"2", 1) + b"\n", b"[]"):
            file.write_bytes(changed)
            assert not verified(bundle), file
        file.unlink()
        assert not verified(bundle), file
        file.write_bytes(original)
        (extra := file.with_name("extra.json")).write_text("{}")
        assert not verified(bundle), extra
        extra.unlink()
    assert verified(bundle)


def verified(bundle):
    try:
        return replay(bundle).verified
    except UsageError as error:
        assert codes(error) == ["newer-format"]
        return False


def test_an_edit_of_any_file_is_caught_with_the_manifest_made_right(refund):
    bundle = refund()
    for file in [path for path in bundle.rglob("*") if path.is_file() and path.name != layout.MANIFEST]:
        original = file.read_bytes()
        for changed in {original.replace(b"1", b"7"), original.replace(b"e", b"a"), b"{}\n{}\n", b"null"} - {original}:
            file.write_bytes(changed)
            reseal(bundle)
            assert not verified(bundle), file
        file.write_bytes(original)
    reseal(bundle)
    assert verified(bundle)


def test_editing_dropping_swapping_or_cutting_ledger_lines_names_the_entry(refund):
    bundle = refund()
    lines = list(layout.each_line((bundle / layout.LEDGER).read_bytes()))
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        edited = line.replace('"timestamp":"2', '"timestamp":"1')
        swapped = [[*before, after[0], line, *after[1:]]] if after else []
        for changed in ([*before, edited, *after], before + after, before, *swapped):
            (bundle / layout.LEDGER).write_text("".join(f"{kept}\n" for kept in changed), encoding="utf-8")
            reseal(bundle)
            audit = replay(bundle)
            assert (audit.verified, audit.diagnostics[0].line) == (False, at + 1)


def test_a_forged_output_that_contradicts_the_branch_is_caught(refund, tmp_path):
    audit = replay(forge(refund(), tmp_path / "forged", swap_output("tier", {"tier": "HIGH"})))
    assert (audit.verified, codes(audit)) == (False, ["replay-differs"])
    assert "GUARD_EVAL" in audit.diagnostics[0].message


def test_forged_inputs_checks_and_verdicts_are_caught(refund, tmp_path):
    def more_money(event, blobs):
        larger = blobs.put({"amount": 4000})
        if isinstance(event, ev.Bound) and blobs.get(event.input):
            event.input = event.calls[0].input = larger
        if isinstance(event, ev.Reviewed):
            event.input = larger

    def other_rule(event, _):
        if isinstance(event, ev.Ruled) and event.verdict["rule"]:
            event.verdict["rule"] = "another"

    bundle = refund()
    for change, subject in [(more_money, "input"), (other_rule, "verdict"), (swap_output("id", {"id": ""}), "checks")]:
        audit = replay(forge(bundle, tmp_path / subject, change))
        assert not audit.verified
        assert f"{subject} of refund" in audit.diagnostics[0].message


def test_a_consistent_forgery_needs_the_key_to_be_caught(refund, tmp_path):
    (private, public), (_, other) = keygen(tmp_path / "team"), keygen(tmp_path / "other")
    bundle = refund(sign=private)
    audit = replay(bundle, public_key=public)
    assert (audit.verified, audit.signed, audit.diagnostics) == (True, True, [])
    assert codes(replay(bundle, public_key=other)) == ["bad-signature"]
    forged = forge(bundle, tmp_path / "forged", swap_output("id", {"id": "R2"}))
    assert "cannot be detected" in replay(forged).diagnostics[0].message
    assert codes(replay(forged, public_key=public)) == ["bad-signature"]
    signer = json.loads((bundle / layout.MANIFEST).read_bytes())["signedBy"]
    manifest = (forged / layout.MANIFEST).read_text().replace('"signedBy": null', f'"signedBy": "{signer}"')
    (forged / layout.MANIFEST).write_text(manifest)
    shutil.copy(bundle / layout.SIGNATURE, forged)
    assert codes(replay(forged, public_key=public)) == ["bad-signature"]


def test_a_bad_key_or_a_taken_path_is_refused_before_any_call(bench, tmp_path):
    bench.write("pay")
    private, public = keygen(tmp_path / "team")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("keep")
    for options, bundle in [({"sign": public}, None), ({}, tmp_path / "notes"), ({}, private), ({}, private / "x")]:
        bench.options = options
        with pytest.raises(UsageError):
            bench.run(plan(task("pay")), bundle=bundle)
    with pytest.raises(UsageError, match="never overwritten"):
        keygen(tmp_path / "team")
    assert (bench.calls, bench.do("list")) == ([], [])
    bench.run(plan(task("pay")), bundle=tmp_path / "out")
    with pytest.raises(AcmError, match="bundle of run"):
        bench.run(plan(task("pay")), bundle=tmp_path / "out", again=True)


def test_a_zip_replays_and_a_hostile_one_is_refused(bench, tmp_path):
    bench.write("pay")
    bundle = bench.run(plan(task("pay")), bundle=tmp_path / "run.zip").bundle
    for name, data in [("../outside", b"x"), ("/absolute", b"x"), ("task-io/huge", bytes(80 * 2**20))]:
        hostile = shutil.copy(bundle, tmp_path / "hostile.zip")
        with zipfile.ZipFile(hostile, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, data)
        assert codes(replay(hostile))[0] in ("bad-bundle", "too-large")


def test_a_lost_bundle_is_written_again_with_the_same_bytes(refund, bench):
    bundle = refund()
    before = read_bundle_files(bundle)
    shutil.rmtree(bundle)
    assert read_bundle_files(bench.do("resume", bundle.name).bundle) == before


def test_another_policy_names_the_calls_it_would_have_stopped(refund):
    bundle = refund()
    strict = {"rules": [{"id": "small", "capability": "refund", "when": "input.amount > 25", "effect": "deny"}]}
    audit = replay(bundle, policy=strict)
    assert audit.verified
    assert [(call["task"], call["effect"], call["rule"]) for call in audit.stopped] == [("refund", "deny", "small")]
    assert replay(bundle, policy=lambda request: True).stopped == []


def test_parallel_tasks_replay_under_another_hash_seed(bench):
    bench.write("work", lambda given: given)
    sources = [task(f"t{n}", "work", input={"n": n}) for n in range(12)]
    gather = task("all", "work", input={source["id"]: f"${{outputs.{source['id']}.n}}" for source in sources})
    bundle = bench.run(plan(*sources, gather, edges=[edge(source["id"], "all") for source in sources])).bundle
    check = "import sys, acm_runtime; sys.exit(not acm_runtime.replay(sys.argv[1]).verified)"
    for seed in "12":
        assert subprocess.call([sys.executable, "-c", check, bundle], env={**os.environ, "PYTHONHASHSEED": seed}) == 0


def test_replay_tells_the_ledger_to_on_event(refund):
    bundle, events = refund(), []
    replay(bundle, on_event=events.append)
    assert events == read_bundle(bundle).ledger


def test_reading_names_what_a_bundle_lacks(refund):
    bundle = refund()
    for name, code in ((layout.VALUES, "bad-bundle"), (layout.MANIFEST, "not-a-bundle")):
        (bundle / name).unlink()
        with pytest.raises(AcmError, match=name) as refusal:
            read_bundle(bundle)
        assert codes(refusal.value) == [code]


def test_a_forged_output_that_breaks_its_schema_is_caught(bench, tmp_path):
    bench.write("pay", {"id": "P1"}, output_schema={"properties": {"id": {"type": "string"}}})
    bundle = bench.run(plan(task("pay"))).bundle
    assert json.loads((bundle / "verification" / "results.jsonl").read_bytes())["passed"]
    audit = replay(forge(bundle, tmp_path / "forged", swap_output("id", {"id": 7})))
    assert (audit.verified, "the output checks of pay" in audit.diagnostics[0].message) == (False, True)
