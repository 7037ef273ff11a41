"""Tasks inside blocks are read as those outside are."""

import pytest
from jsonschema import Draft202012Validator

from acm_schemas import AcmError, Plan, load, validate
from acm_schemas.publish import json_schema

FAULTY = """\
tasks:
  - id: b
    block:
      tasks:
        - {id: a, capabilty: look}
        - {id: c, timeoutSec: 0}
        - {id: d, capability: look, compute: {code: x = 1}}
        - {id: e, blok: {}}
      edges:
        - {from: a, to: zz}
      handlers:
        - catch: KeyEror
          tasks: [{id: h, compute: {code: y = 2, givs: [y]}}]
"""


def faults_of(plan):
    with pytest.raises(AcmError) as caught:
        load(plan)
    return caught.value.diagnostics


def test_other_spellings_at_any_depth():
    call = {"id": "a", "capability": "look@2"}
    handler = {"Catch": "ToolError", "tasks": [{"id": "j", "Break": "b", "description": "Give up"}]}
    plan = load({"join": "any", "tasks": [{"id": "b", "block": {"FINALLY": {"tasks": [call]}, "handlers": [handler]}}]})
    block = plan.tasks[0].block
    assert (block.finally_.tasks[0].capability, block.finally_.tasks[0].capability_version) == ("look", "2")
    [jump] = block.handlers[0].tasks
    assert (block.handlers[0].catch, jump.break_, jump.metadata) == (["ToolError"], "b", {"description": "Give up"})
    assert {plan.tasks[0].join, jump.join, block.finally_.tasks[0].join} == {"any"}
    assert load({"tasks": [{"id": "b", "block": {"tasks": [call]}}]}).calls[0].capability == "look"
    assert load(plan.to_dict()) == plan


def test_every_fault_at_its_place(write):
    found = [fault for fault in validate(write("p.yaml", FAULTY)).diagnostics if fault.severity == "error"]
    assert [(each.line, each.column, each.code) for each in found] == [
        (5, 19, "unknown-field"),
        (6, 11, "schema"),
        (6, 31, "schema"),
        (7, 19, "conflicting-fields"),
        (8, 19, "unknown-field"),
        (10, 25, "unknown-task"),
        (12, 18, "unknown-exception"),
        (13, 50, "unknown-field"),
    ]
    hints = ["'capability'", "a compute, a block", "Raise", "two tasks", "'block'", "'a'", "'KeyError'", "'gives'"]
    assert [words for words, each in zip(hints, found, strict=True) if words not in each.hint] == []


@pytest.mark.parametrize("blank", ["while:", "edges:\n        - from: a\n          to: a\n          guard:"])
def test_a_condition_left_blank(write, blank):
    [fault] = faults_of(write("p.yaml", f"tasks:\n  - id: b\n    block:\n      {blank}\n"))
    assert "left blank" in fault.message


def test_a_field_on_the_wrong_side_of_block():
    found = faults_of({"tasks": [{"id": "b", "while": "true", "block": {"forEach": "${[1]}"}}]})
    assert sorted(fault.hint for fault in found) == [
        "That belongs to the task, beside its 'block'.",
        "That belongs under a task's 'block'.",
    ]


def test_limits_count_every_depth():
    half = {"tasks": [{}] * 50_000}
    assert [fault.code for fault in faults_of({"tasks": [{"id": "b", "block": half | {"else": half}}]})] == [
        "too-large"
    ]
    nested = {"id": "a", "capability": "look"}
    for depth in range(33):
        load({"tasks": [nested]})
        nested = {"id": f"b{depth}", "block": {"tasks": [nested]}}
    assert [fault.code for fault in faults_of({"tasks": [nested]})] == ["too-deep"]


def test_the_published_schema_states_the_kinds():
    validator = Draft202012Validator(json_schema(Plan))

    def accepts(**kinds):
        return validator.is_valid({"tasks": [{"id": "b", "block": {"tasks": [{"id": "a", **kinds}]}}]})

    assert accepts(capability="look")
    assert accepts(compute={"code": "x = 1"})
    assert not accepts()
    assert not accepts(capability="look", block={})
