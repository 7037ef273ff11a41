import json
import shutil

import pytest

from acm_schemas import Capability, Plan, UsageError, context_ref, validate
from acm_schemas.checks import contract_differences
from tests.checks.plans import CONTRACTS, NUMBER, TEXT, codes, fields, task

PLAN = """\
tasks:
  - {id: r, capability: risk}
  - id: a
    capability: step
    input:
      x: ${outputs.r.teir}
edges:
  - from: r
    to: a
    gaurd: outputs.r.tier === 'high'
"""


def plan_set(*plans, chosen="plan-a", **more):
    return {"kind": "PlanSet", "plans": list(plans), "selection": {"chosenPlanId": chosen}, **more}


def test_faults_of_reading_and_checking_come_together_with_their_places(tmp_path):
    path = tmp_path / "plan.yaml"
    path.write_text(PLAN, encoding="utf-8")
    report = validate(path, capabilities=CONTRACTS)
    assert [(d.code, d.file, d.line) for d in report.diagnostics] == [
        ("unknown-field", str(path), 6),
        ("unknown-field", str(path), 10),
        ("not-in-enum", str(path), 10),
    ]
    assert report.diagnostics[0].column == 10
    assert report.to_dict() == {"valid": False, "diagnostics": [d.to_dict() for d in report.diagnostics]}


def test_a_fault_in_a_contract_is_located_in_its_file_once(tmp_path):
    path = tmp_path / "capabilities.yaml"
    path.write_text("- name: unused\n  requires: ['+']\n- name: pay\n  requires: ['input.x >']\n", encoding="utf-8")
    plans = plan_set(*({"id": name, "tasks": [task("a", "pay")]} for name in ("plan-a", "plan-b")))
    [found] = validate(plans, capabilities=path).diagnostics
    assert (found.path, found.file, found.line) == ("capabilities[1].requires[0]", str(path), 4)


def test_without_contracts_it_warns_and_checks_the_rest():
    report = validate(Plan.model_validate({"tasks": [task("a", "anything")]}))
    assert report.valid
    assert codes(report.diagnostics) == ["no-contracts?"]
    assert not validate({"tasks": [task("a"), task("a")]}).valid


def test_all_plans_are_checked_against_the_files_own_contracts():
    plans = [{"id": "plan-a", "tasks": [task("a")]}, {"id": "plan-a", "tasks": [task("a", "nope")]}]
    found = validate(plan_set(*plans, chosen="plan-z", capabilities=[*CONTRACTS, CONTRACTS[0]])).diagnostics
    assert {(fault.code, fault.path) for fault in found} == {
        ("duplicate-id", "plans[1].id"),
        ("duplicate-capability", "capabilities[2].name"),
        ("unknown-plan", "selection.chosenPlanId"),
        ("unknown-capability", "plans[1].tasks[0].capability"),
    }


def test_a_changed_context_is_reported_once():
    context = {"id": "c", "facts": {"n": 1}}
    ref = context_ref(context)
    plans = plan_set({"tasks": [task("a")], "contextRef": ref}, contextRef=ref, capabilities=CONTRACTS)
    assert validate(plans, context=context).diagnostics == validate(plans).diagnostics == []
    assert codes(validate(plans, context={"id": "c", "facts": {"n": 2}}).diagnostics) == ["stale-context"]


def test_a_plan_made_for_no_context_has_no_facts():
    plan = {"contextRef": context_ref(None), "tasks": [task("a", input={"x": "${context.facts.x}"})]}
    assert codes(validate(plan, capabilities=CONTRACTS).diagnostics) == ["unknown-fact"]


def test_given_contracts_are_compared_with_the_files():
    plans = plan_set({"tasks": [task("a")]}, capabilities=CONTRACTS)
    [found] = validate(plans, capabilities=[{"name": "step"}]).diagnostics
    assert (found.code, found.path) == ("contract-mismatch", "capabilities[1].sideEffects")


@pytest.mark.parametrize(
    ("stated", "actual", "paths"),
    [
        ({}, {"requires": ["true"], "cost": 1}, []),
        ({"description": "a", "title": "a"}, {"description": "b"}, []),
        ({"inputSchema": fields(a=TEXT, b=TEXT)}, {"inputSchema": fields(b=TEXT, a=TEXT | {"title": "A"})}, []),
        ({"approval": {"when": "true"}, "cost": 1}, {"approval": {"when": "true"}, "cost": 1.0}, []),
        ({"idempotent": True, "requires": []}, {"requires": ["true"]}, ["idempotent", "requires"]),
        (
            {"inputSchema": fields(title=TEXT)},
            {"inputSchema": fields(title=NUMBER)},
            ["inputSchema.properties.title.type"],
        ),
        (
            {"outputSchema": {"const": {"title": 1}}},
            {"outputSchema": {"const": {"title": True}}},
            ["outputSchema.const.title"],
        ),
    ],
)
def test_contract_differences(stated, actual, paths):
    contracts = (Capability.model_validate({"name": "pay", **contract}) for contract in (stated, actual))
    assert [found.path for found in contract_differences(*contracts)] == paths


def test_only_an_unreadable_file_raises(tmp_path):
    assert not validate({"tasks": 3}, context={"facts": 1}, capabilities=[{"nmae": "x"}]).valid
    with pytest.raises(UsageError):
        validate(tmp_path / "absent.json")


def test_our_bundle_brings_its_context(tmp_path):
    context = {"id": "c", "facts": {"n": 1}}
    plans = plan_set({"tasks": [task("a")]}, contextRef=context_ref(context), capabilities=CONTRACTS)
    bundle = tmp_path / "bundle"
    for name, document in {"plans/plan-set.json": plans, "context/context.json": context}.items():
        (bundle / name).parent.mkdir(parents=True)
        (bundle / name).write_text(json.dumps(document), encoding="utf-8")
    assert validate(shutil.make_archive(str(bundle), "zip", bundle)).valid
    (bundle / "context/context.json").write_text('{"facts": {}}', encoding="utf-8")
    assert codes(validate(bundle).diagnostics) == ["stale-context"]


def test_the_reference_bundles(shared):
    reports = {path.name: validate(path) for path in (shared / "data/acm/bundles").iterdir()}
    assert len(reports) == 6
    assert [name for name, report in reports.items() if not report.valid] == ["refund"]
    assert reports["refund"].diagnostics[0].message.startswith("t5 can never run")
