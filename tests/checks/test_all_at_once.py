"""One fault neither hides another nor is reported again as its consequences."""

import copy
import json
import random

import pytest

from acm_schemas import validate
from tests.checks.plans import CONTRACTS, NUMBER, TEXT, check, codes, diamond, edge, fields, task
from tests.reading.samples import DOCUMENTS
from tests.reading.test_properties import mutated

PAY = {
    "name": "pay",
    "sideEffects": False,
    "inputSchema": fields(amount=NUMBER),
    "requires": ["outputs.risk.tier !== 'HIGH'"],
}
SAFE = "$r.tier === 'LOW'"
PAYING = task("payment", "pay", input={"amount": "${$r.score}"})


def errors(tasks, edges, capabilities=(*CONTRACTS, PAY)):
    report = validate({"tasks": tasks, "edges": edges}, capabilities=list(capabilities))
    return sorted(found.code for found in report.diagnostics if found.severity == "error")


@pytest.mark.parametrize(
    ("tasks", "edges", "expected"),
    [
        ([task("x"), task("x")], [], ["duplicate-id"]),
        ([task("x"), task("y")], [edge("x", "y"), edge("y", "x")], ["cycle"]),
        ([], [edge("r", "nowhere", "$r.okk")], ["unknown-field", "unknown-task"]),
        ([task("x", colour="red")], [], ["unknown-field"]),
        ([task("x", join="some", retry={"attempts": 0}, input=[1])], [], ["schema"] * 3),
        ([{"id": 1}, "x"], [{"from": "r"}], ["schema"] * 4),
        ([task("x", nucleusRef="n")], [], ["unsupported-field"]),
    ],
)
def test_paths_and_requires_are_checked_beside_other_faults(tasks, edges, expected):
    branches, forks = diamond("$r.ok", "!$r.ok")
    found = errors([*branches, PAYING, *tasks], [*forks, edge("r", "payment"), *edges])
    assert found == sorted([*expected, "never-runs", "requires-unguarded"])


@pytest.mark.parametrize(
    ("paying", "edges", "expected"),
    [
        (PAYING, [edge("r", "paymnet", SAFE)], ["unknown-task"]),
        (PAYING, [edge("q", "payment", SAFE)], ["unknown-task"]),
        (PAYING, [edge("r", "payment", condition=SAFE)], ["unknown-field"]),
        (PAYING, [edge("r", "payment", [SAFE])], ["schema"]),
        (PAYING | {"dependsOn": ["r"]}, [], ["unknown-field"]),
        (task("payment", "pay", args={"amount": 1}), [edge("r", "payment", SAFE)], ["unknown-field"]),
        (task("payment", "pay", inputRef="pay.yaml"), [edge("r", "payment", SAFE)], ["bad-reference"]),
    ],
)
def test_what_follows_from_a_fault_is_not_reported(paying, edges, expected):
    assert errors([task("r", "risk"), paying], edges) == expected


def test_a_faulty_input_does_not_hide_requires():
    tasks = [task("r", "risk"), task("p", "pay", input={"amount": "${1 +}"})]
    assert errors(tasks, [edge("r", "p")]) == ["expression-syntax", "requires-unguarded"]


def test_an_unknown_task_does_not_hide_the_rest_of_its_expression():
    tasks = [task("r", "risk"), task("a")]
    assert errors(tasks, [edge("r", "a", "$q.ok && $r.teir")]) == ["unknown-field", "unknown-task"]


def test_a_faulty_catalogue_is_still_used():
    assert errors([task("a", "rsik")], [], [*CONTRACTS, {"name": "z", "cost": "1"}]) == ["schema", "unknown-capability"]
    assert codes(validate({"tasks": [task("a")]}, capabilities={"facts": {}}).diagnostics) == ["wrong-document"]


def test_a_fault_is_located_among_several_catalogues(tmp_path):
    paths = [tmp_path / "first.json", tmp_path / "second.yaml"]
    paths[0].write_text(json.dumps(CONTRACTS), encoding="utf-8")
    paths[1].write_text("- name: pay\n  requires: ['1 +']\n", encoding="utf-8")
    [found] = validate({"tasks": [task("a", "pay")]}, capabilities=paths).diagnostics
    assert (found.code, found.file, found.line, found.column) == ("expression-syntax", str(paths[1]), 2, 14)


def test_tasks_that_look_alike_are_each_judged_in_their_place():
    def reading(task_id, source):
        return task(task_id, "take", input={"x": f"${{outputs.{source}.score}}"})

    contracts = [
        {"name": "take", "sideEffects": False, "inputSchema": fields(x=NUMBER)},
        {"name": "word", "sideEffects": False, "outputSchema": fields(score=TEXT)},
    ]
    sources = [task("r", "risk"), task("maybe", "risk"), task("w", "word"), task("each", "risk", forEach="${[1]}")]
    readers = [reading("a", "r"), reading("b", "r"), reading("c", "w"), reading("d", "each"), reading("e", "maybe")]
    edges = [edge("r", "a"), edge("w", "c"), edge("each", "d"), edge("r", "maybe", "$r.ok"), edge("maybe", "e")]
    readers[-1]["join"] = "any"
    found = check([*sources, *readers], [*edges, edge("a", "e")], contracts=contracts)
    assert {(fault.path, fault.code) for fault in found} == {
        ("tasks[5].input.x", "not-an-ancestor"),
        ("tasks[6].input.x", "type-mismatch"),
        ("tasks[7].input.x", "unknown-field"),
        ("tasks[8].input.x", "may-be-skipped"),
    }


def test_only_a_run_refuses_a_bare_plan_that_reads_its_goal():
    tasks = [task("a", idemKey="${goal.id}")]
    assert codes(check(tasks)) == ["no-goal"]
    assert codes(check(tasks, goal={"id": "g"})) == []
    assert codes(validate({"tasks": tasks}, capabilities=CONTRACTS).diagnostics) == ["no-goal?"]


def test_any_damage_gives_a_report_and_leaves_the_callers_data():
    rng = random.Random(0)
    tasks, edges = diamond("$r.ok", "!$r.ok", join="any")
    seeds = [*DOCUMENTS.values(), {"plans": [{"tasks": [*tasks, PAYING], "edges": edges}], "capabilities": [PAY]}]
    for _ in range(1000):
        plans = mutated(rng, mutated(rng, rng.choice(seeds[-2:] + seeds)))
        before = copy.deepcopy(plans)
        report = validate(plans, capabilities=mutated(rng, {"capabilities": [*CONTRACTS, PAY]}))
        assert all(found.code and found.message for found in report.diagnostics)
        assert plans == before
