"""Faulty documents: every fault at once, each where it was written."""

import copy
import datetime
import enum
import gc

import pytest

from acm_schemas import Capability, Diagnostic, Goal, Task, load
from acm_schemas.policy_sheets import PolicySheet
from acm_schemas.reading import (
    FaultyDocument,
    as_catalogue,
    as_context,
    as_document,
    as_goal,
    as_plan_set,
    locate,
    origins,
)
from tests.reading.samples import CATALOGUE, CONTEXT, GOAL, PLAN, PLAN_SET, fault, faults, one_task

FAULTY = """\
tasks:
  - id: t1
    capabilty: assess
    retry: {attempts: "3", backoff: expo}
    approval: {wen: x}
  - id: 2
    timeoutSec: 0
    dependsOn: [t1]
edges:
  - {from: t1, to: t2, onError: FATAL}
"""


def test_every_fault_at_once(write):
    found = faults(load, write("p.yaml", FAULTY))
    assert [(each.line, each.column, each.code, each.path) for each in found] == [
        (3, 5, "unknown-field", "tasks[0].capabilty"),
        (4, 23, "schema", "tasks[0].retry.attempts"),
        (4, 37, "schema", "tasks[0].retry.backoff"),
        (5, 16, "unknown-field", "tasks[0].approval.wen"),
        (6, 5, "schema", "tasks[1].capability"),
        (6, 9, "schema", "tasks[1].id"),
        (7, 17, "schema", "tasks[1].timeoutSec"),
        (8, 5, "unknown-field", "tasks[1].dependsOn"),
        (10, 33, "schema", "edges[0].onError"),
    ]
    hints = ["'capability'", "no quotes", "'exp'", "'when'", "Add", "in quotes", "Raise", "edges", "'FATAL_ERROR'"]
    assert all(words in each.hint for words, each in zip(hints, found, strict=True))


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"timeoutSec": True}, "timeoutSec"),
        ({"timeoutSec": "5"}, "timeoutSec"),
        ({"concurrency": 1.5}, "concurrency"),
        ({"concurrency": 1e300}, "concurrency"),
        ({"retry": {"attempts": True}}, "retry.attempts"),
        ({"retry": {"jitter": 1}}, "retry.jitter"),
        ({"approval": "no"}, "approval"),
        ({"capability": ""}, "capability"),
        ({"capability": None}, "capability"),
        ({"input": []}, "input"),
        ({"verification": [True]}, "verification[0]"),
    ],
)
def test_no_value_is_coerced(fields, path):
    found = fault(as_plan_set, one_task(**fields))
    assert (found.code, found.path, found.file) == ("schema", f"tasks[0].{path}", None)


@pytest.mark.parametrize("value", [float("nan"), datetime.date(2026, 1, 2), {1, 2}, b"x", {1: 2}])
def test_a_dict_must_hold_only_json(value):
    found = fault(as_plan_set, one_task(input={"x": value}))
    assert (found.code, found.path) == ("not-json", "tasks[0].input.x")


def test_a_safeguard_that_is_left_blank_is_not_taken_as_absent(write):
    text = "tasks:\n- id: a\n  capability: a\n  approval:NULL\nedges:\n- from: a\n  to: a\n  guard:NULL # later\n"
    found = faults(load, write("p.yaml", text.replace("NULL", "")))
    assert [(each.path, each.line) for each in found] == [("tasks[0].approval", 4), ("edges[0].guard", 8)]
    assert load(write("p.yaml", text.replace("NULL", " null"))).edges[0].guard is None


def test_a_dict_that_contains_itself():
    facts = {}
    facts["a"] = facts["b"] = facts
    assert fault(as_context, {"facts": facts}).code == "too-deep"


def test_a_dict_may_hold_models_tuples_and_enums():
    tier = enum.Enum("Tier", {"HIGH": "high"}, type=str).HIGH
    plan = as_plan_set(
        {"tasks": (Task(id="t1", capability="a"), {"id": "t2", "capability": "a", "input": {"x": tier}})}
    )
    assert [task.input for task in plan.chosen.tasks] == [{}, {"x": "high"}]
    assert type(plan.chosen.tasks[1].input["x"]) is str


@pytest.mark.parametrize(
    ("read", "given"),
    [(as_plan_set, CONTEXT), (as_context, PLAN), (as_goal, CATALOGUE), (as_catalogue, GOAL), (as_plan_set, [1])],
)
def test_the_wrong_kind_of_document_is_one_fault(read, given):
    assert fault(read, given).code == "wrong-document"


def test_a_misspelt_key_still_tells_the_kind():
    assert fault(load, {"taks": []}).hint == "Did you mean 'tasks'?"
    assert "'intent' is missing" in fault(load, {"constraints": {}}).message
    assert fault(load, {"colour": "red"}).code == "wrong-document"


def test_facts_outside_facts_are_not_lost_silently():
    assert "'facts'" in fault(as_context, {"orderId": "O123"}).message


@pytest.mark.parametrize("goal", ["", " \n", {"intent": ""}, Goal(intent="")])
def test_a_goal_needs_words(goal):
    assert fault(as_goal, goal).code == "empty-goal"


def test_a_newer_format_gets_one_clear_message():
    found = fault(load, PLAN_SET | {"formatVersion": 3, "novelty": 1})
    assert (found.code, found.path) == ("unsupported-version", "formatVersion")
    assert "Upgrade" in found.hint
    assert fault(load, PLAN | {"formatVersion": 3}).code == "unsupported-version"
    assert load(PLAN | {"formatVersion": 1}) == load(PLAN | {"formatVersion": 2}) == load(PLAN)
    assert fault(load, PLAN_SET | {"apiVersion": "acm.ddse.ai/v0.9"}).code == "unsupported-version"
    assert fault(load, PLAN_SET | {"formatVersion": True}).code == "schema"


def test_two_contracts_under_one_name(write):
    found = fault(as_catalogue, write("c.yaml", "- name: a\n- name: b\n- name: a\n  cost: 1\n"))
    assert (found.code, found.line) == ("duplicate-capability", 3)


def test_a_function_without_a_contract():
    assert "@capability" in fault(as_catalogue, [Capability(name="a"), len], unreadable=True).hint


def test_slips_are_mended_for_the_checker_but_not_in_the_callers_data():
    plan = copy.deepcopy(PLAN)
    plan["edges"][0]["gaurd"] = plan["edges"][0].pop("guard")
    plan["tasks"][0]["retry"]["attempts"] = 0
    before = copy.deepcopy(plan)
    with pytest.raises(FaultyDocument) as caught:
        as_plan_set(plan)
    salvaged = caught.value.salvaged.chosen
    assert (salvaged.edges[0].guard, salvaged.tasks[0].retry.attempts) == (PLAN["edges"][0]["guard"], 1)
    assert plan == before


def test_nothing_is_salvaged_from_another_version():
    with pytest.raises(FaultyDocument) as caught:
        as_plan_set(one_task() | {"apiVersion": "acm.ddse.ai/v9"})
    assert caught.value.salvaged is None


def test_a_task_spec_is_not_taken_for_another_document():
    found = fault(as_plan_set, {"kind": "TaskSpec", "capabilityRef": "pay", "tools": []})
    assert (found.code, found.message) == ("wrong-document", "This is a TaskSpec, but a plan is expected.")


def test_a_policy_sheet_is_not_taken_for_a_plan():
    found = fault(as_plan_set, {"rules": []})
    assert (found.code, found.hint) == ("wrong-document", "Give it with --policy.")


def test_other_documents_get_the_same_reading(write):
    sheet = as_document(PolicySheet, write("p.yaml", "Rules:\n  - Effect: Require_Approval\n"))
    assert sheet.rules[0].effect == "require-approval"
    found = fault(as_document, PolicySheet, write("p.yaml", "rules:\n  - effect: deny\n    whem: x\n"))
    assert (found.line, found.hint) == (3, "Did you mean 'when'?")


@pytest.mark.parametrize("path", ["plans[0].tasks[1].input.orderId", "tasks[1].input.orderId"])
@pytest.mark.parametrize("read", [load, as_plan_set, lambda path: as_plan_set(load(path)), lambda path: path])
def test_a_checkers_diagnostic_is_located_in_a_bare_plan(write, read, path):
    file = write("p.yaml", "tasks:\n- {id: a, capability: a}\n- id: b\n  capability: b\n  Input:\n    orderId: x\n")
    (found,) = locate([Diagnostic("x", "m", path=path)], read(file))
    assert (found.file, found.line, found.column, found.path) == (str(file), 6, 14, path)


def test_an_absent_field_is_located_at_what_should_hold_it(write):
    plans = load(write("p.yaml", 'tasks:\n- id: a\n  capability: a\n  for_each: x\n  input: {"a.b": 1}\n'))
    paths = ["tasks[0].retry.attempts", "tasks[0].forEach", 'tasks[0].input["a.b"]']
    found = locate([Diagnostic("x", "m", path=path) for path in paths], plans)
    assert [(each.line, each.column) for each in found] == [(2, 3), (4, 13), (5, 18)]


def test_a_document_from_a_dict_has_no_place():
    given = [Diagnostic("x", "m", path="tasks[0]")]
    assert locate(given, as_plan_set(PLAN)) == given


def test_a_files_text_is_freed_with_its_document(write):
    plan = load(write("p.json", PLAN))
    key = id(plan)
    assert key in origins._ORIGINS
    del plan
    gc.collect()
    assert key not in origins._ORIGINS
