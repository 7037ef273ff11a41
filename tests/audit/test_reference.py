"""Bundles of ACM's reference implementation, as they are and after each kind of edit."""

import json
import random
import shutil

import pytest

from acm_runtime.audit.reference import audit_reference_bundle, is_reference_bundle, read_reference_bundle
from acm_schemas.javascript import fnv_hex, stringify
from tests.reading.test_properties import mutated

NAMES = ("coaching", "entitlement", "incidents", "invoices", "knowledge", "refund")
LEDGER = "memory-ledger/ledger.jsonl"


@pytest.fixture
def refund(shared, tmp_path):
    folder = tmp_path / "refund"
    for path in (source := shared / "data/acm/bundles/refund").rglob("*.json*"):
        (folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        (folder / path.relative_to(source)).write_bytes(path.read_bytes())
    return folder


def errors(folder):
    result = audit_reference_bundle(folder)
    found = [fault for fault in result.diagnostics if fault.severity == "error"]
    assert result.verified == (not found)
    return found


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def entries_of(folder):
    return [json.loads(line) for line in (folder / LEDGER).read_text(encoding="utf-8").splitlines()]


def write_ledger(folder, entries):
    (folder / LEDGER).write_text("\n".join(map(json.dumps, entries)), encoding="utf-8")


def forge(folder, entries):
    """Write a ledger with every number and digest made right."""
    renumbered = [
        {"id": f"ledger-{n}", "ts": entry["ts"], "type": entry["type"], "details": entry["details"]}
        for n, entry in enumerate(entries, 1)
    ]
    write_ledger(folder, [entry | {"digest": fnv_hex(stringify(entry))} for entry in renumbered])


@pytest.mark.parametrize("name", NAMES)
def test_a_true_record_verifies_and_says_what_it_cannot_prove(shared, name):
    folder = shared / "data/acm/bundles" / name
    result = audit_reference_bundle(folder)
    assert is_reference_bundle(folder)
    assert (result.verified, result.signed, result.run_id) == (True, False, f"run-{name}")
    assert result.entries == len(entries_of(folder))
    assert any("unchained" in gap for gap in result.unverified)
    assert not any(gap.startswith("the result of") for gap in result.unverified)
    assert len(result.diagnostics) == (2 if name == "refund" else 1)


def test_the_plans_fault_is_a_located_warning(refund):
    (found,) = (fault for fault in audit_reference_bundle(refund).diagnostics if "t5" in fault.message)
    assert (found.severity, found.file) == ("warning", str(refund / "plans/planA.json"))
    assert found.line > 1


def test_a_zip_is_audited_too(refund, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "run", "zip", tmp_path, "refund")
    assert is_reference_bundle(archive)
    assert errors(archive) == []


def test_our_own_bundles_are_not_taken_for_the_references(refund, tmp_path):
    (refund / "manifest.json").write_text("{}")
    assert not any(map(is_reference_bundle, (refund, tmp_path, tmp_path / "absent", refund / "metadata.json")))


@pytest.mark.parametrize(
    ("file", "old", "new", "code"),
    [
        ("task-io/t3.output.json", "49.99", "499.9", "record-mismatch"),
        ("task-io/t1.input.json", "O123", "O124", "record-mismatch"),
        ("task-specs/t4.json", "O123", "O124", "record-mismatch"),
        ("context/context.json", "49.99", "499.9", "stale-context"),
        ("context/context.json", "ctx-refund-1", "other", "record-mismatch"),
        ("plans/planA.json", '!== \\"HIGH', '!== \\"MEDIUM', "record-mismatch"),
        ("plans/planA.json", "create_refund_txn", "pay", "record-mismatch"),
        ("goal/goal.json", "REFUND-001", "other", "record-mismatch"),
        ("metadata.json", "run-refund", "other", "record-mismatch"),
        ("metadata.json", "plan-a", "plan-b", "unknown-plan"),
        ("engine-trace/run.json", "skipped", "completed", "record-mismatch"),
        (LEDGER, '"score":0.12', '"score":0.13', "bad-digest"),
        (LEDGER, '{"id":"ledger-9"', '{"id" "ledger-9"', "bad-bundle"),
    ],
)
def test_an_edit_is_caught(refund, file, old, new, code):
    edit(refund / file, old, new)
    assert code in {fault.code for fault in errors(refund)}


def test_a_missing_file_is_caught(refund):
    for path in refund.rglob("*.json*"):
        content = path.read_bytes()
        path.unlink()
        if path.name == "run.json":
            assert any("engine-trace/" in gap for gap in audit_reference_bundle(refund).unverified)
        else:
            assert errors(refund), path
        path.write_bytes(content)


def test_an_output_of_a_task_that_never_ran(refund):
    (refund / "task-io/t4.output.json").write_text("{}")
    assert errors(refund)[0].file.endswith("t4.output.json")


def test_dropped_swapped_and_cut_lines(refund):
    entries = entries_of(refund)
    for at in range(len(entries) - 1):
        swapped = [*entries[:at], entries[at + 1], entries[at], *entries[at + 2 :]]
        for changed in (entries[:at] + entries[at + 1 :], swapped):
            write_ledger(refund, changed)
            assert errors(refund)[0].line == at + 1
        write_ledger(refund, entries[: at + 1])
        result = audit_reference_bundle(refund)
        assert not result.verified or any("last entries" in gap for gap in result.unverified)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"risk": "LOW"', '"risk": "HIGH"', "The guard"),
        ('"transactionId": "TXN-O123"', '"other": 1', "recorded as verified"),
        ('"allow": true', '"allow": false', "denial"),
        ('"result": true', '"result": false', "should not have started"),
    ],
)
def test_a_forgery_with_every_digest_recomputed(refund, old, new, words):
    shutil.rmtree(refund / "task-io")
    forge(refund, json.loads(json.dumps(entries_of(refund)).replace(old, new)))
    found = errors(refund)
    assert any(fault.code == "wrong-decision" and words in fault.message for fault in found)
    assert "bad-digest" not in {fault.code for fault in found}


def test_a_guard_beyond_our_language_is_unverified(refund):
    guard, beyond = json.dumps('outputs.t2.risk === "HIGH"'), json.dumps("Math.random() > 1")
    edit(refund / "plans/planA.json", guard, beyond)
    forge(refund, json.loads(json.dumps(entries_of(refund)).replace(guard, beyond)))
    result = audit_reference_bundle(refund)
    assert result.verified
    assert any("Math.random()" in gap for gap in result.unverified)


def test_a_failed_run_is_a_true_record_too(refund):
    for folder in ("task-io", "engine-trace"):
        shutil.rmtree(refund / folder)
    failure = {"ts": 0, "type": "ERROR", "details": {"taskId": "t1", "message": "No such order"}}
    forge(refund, [*entries_of(refund)[:5], failure])
    result = read_reference_bundle(refund).result
    assert errors(refund) == []
    assert (result.status, result.tasks["t1"].status, result.tasks["t1"].reason) == (
        "failed",
        "failed",
        "No such order",
    )


def test_the_record_for_a_view(refund):
    record = read_reference_bundle(refund)
    tasks = record.result.tasks
    assert [task.status for task in tasks.values()] == ["succeeded"] * 3 + ["skipped"] * 2
    assert (tasks["t2"].output["risk"], tasks["t5"].reason) == ("LOW", "t4 did not finish.")
    assert (record.plans.goal.id, record.context["id"]) == ("REFUND-001", "ctx-refund-1")
    policy, guard = record.ledger[3], record.ledger[15]
    assert (policy["type"], policy["details"]["task"], policy["details"]["effect"]) == (
        "POLICY_DECISION",
        "t1",
        "allow",
    )
    assert (guard["details"]["from"], guard["details"]["to"], guard["timestamp"][-1]) == ("t2", "t3", "Z")


def test_any_damage_gives_a_verdict(refund):
    rng, entries = random.Random(0), entries_of(refund)
    files = sorted(refund.rglob("*.json"))
    for _ in range(100):
        path = rng.choice(files)
        content = path.read_bytes()
        path.write_text(json.dumps(mutated(rng, json.loads(content))))
        changed = rng.choice(entries)
        forge(refund, [e | {"details": mutated(rng, e["details"])} if e is changed else e for e in entries])
        assert all(fault.message for fault in errors(refund))
        path.write_bytes(content)
