import random
import subprocess
import sys

import networkx
import pytest

from acm_schemas import Plan, Task
from acm_schemas.checks import check_plan
from acm_schemas.checks.findings import MAX_FINDINGS
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.outline import Outline
from acm_schemas.limits import MAX_TASKS
from tests.checks.plans import check, codes, edge, task


def test_every_fault_is_reported_at_once():
    tasks = [task("a"), task("a"), task("b", "rsik"), task("c:undo"), task("d", input={"x": "${1 +}"})]
    found = check(tasks, [edge("a", "bb"), edge("b", "d"), edge("d", "b")])
    assert {(fault.code, fault.path) for fault in found} == {
        ("duplicate-id", "tasks[1].id"),
        ("bad-id", "tasks[3].id"),
        ("unknown-task", "edges[0].to"),
        ("cycle", "edges[2]"),
        ("unknown-capability", "tasks[2].capability"),
        ("expression-syntax", "tasks[4].input.x"),
    }
    assert "Did you mean 'risk'?" in [fault.hint for fault in found]


def test_each_cycle_is_spelt_out():
    edges = [edge("a", "b"), edge("b", "a"), edge("b", "c"), edge("c", "d"), edge("d", "d")]
    found = check([task(name) for name in "abcd"], edges)
    assert [fault.message.split(": ")[1] for fault in found] == ["a -> b -> a.", "d -> d."]


def test_useless_edges_and_settings_are_warned_of():
    tasks = [task("a", concurrency=2), task("b", compensation={"capability": "step"}), task("c")]
    edges = [edge("a", "c"), edge("a", "c"), edge("b", "c", onError="FATAL_ERROR")]
    assert sorted(codes(check(tasks, edges))) == ["duplicate-edge?", "no-effect?", "no-effect?", "unused-edge?"]


@pytest.mark.parametrize(("pinned", "expected"), [("v1.2", []), ("2.0", ["version-mismatch"])])
def test_a_pinned_version(pinned, expected):
    contracts = [{"name": "pay", "version": "1.2"}]
    assert codes(check([task("a", "pay", capabilityVersion=pinned)], contracts=contracts)) == expected


def test_an_unused_parameter():
    tasks, parameters = [task("a", input={"x": "${params.orderId}"})], {"orderId": {}, "ordrId": {}}
    [found] = check(tasks, parameters=parameters)
    assert (found.path, found.hint.split("? ")[0]) == ("parameters.ordrId", "Did you mean 'orderId'")
    assert check(tasks, parameters=parameters, id="plan-fallback") == []


def test_too_many_tasks_are_refused_unread():
    plan = Plan.model_construct(tasks=[Task(id="a", capability="step")] * (MAX_TASKS + 1))
    assert codes(check_plan(plan, {})) == ["too-large"]


def test_a_flood_of_faults_is_counted():
    found = check([task(f"t{n}", input={"x": f"${{outputs.u{n}.x}}"}) for n in range(MAX_FINDINGS + 5)])
    assert codes(found) == ["unknown-task"] * MAX_FINDINGS + ["too-many-faults"]
    assert found[-1].message.startswith("5 more errors")


def test_depth_needs_no_recursion():
    size = 3 * sys.getrecursionlimit()
    tasks = [task(f"t{n}", "risk") for n in range(size)] + [task("end", join="any", input={"x": "${$t2999.ok}"})]
    edges = [edge(f"t{n}", f"t{n + 1}", f"outputs.t{n}.ok") for n in range(size - 1)]
    assert codes(check(tasks, [*edges, edge("t0", "end"), edge(f"t{size - 1}", "end")])) == ["may-be-skipped"]


def test_ancestry_agrees_with_networkx():
    rng = random.Random(0)
    for _ in range(40):
        pairs = [(a, b) for b in range(30) for a in range(b) if rng.random() < 0.08]
        rng.shuffle(pairs)
        plan = {"tasks": [task(str(n)) for n in range(30)], "edges": [edge(str(a), str(b)) for a, b in pairs]}
        graph = Graph(Outline(Plan.model_validate(plan)))
        found = {(a, b) for a in range(30) for b in range(30) if graph.precedes(a, b)}
        assert found == set(networkx.transitive_closure(networkx.DiGraph(pairs)).edges)


def test_a_plain_plan_loads_no_heavy_library():
    script = """
import sys
from acm_schemas import Plan
from acm_schemas.checks import check_plan
tasks = [{"id": "a", "capability": "x"}, {"id": "b", "capability": "x", "input": {"n": "${outputs.a.n}"}}]
assert not check_plan(Plan(tasks=tasks, edges=[{"from": "a", "to": "b", "guard": "outputs.a.n !== 'HIGH'"}]), None)
print(*{"lark", "networkx"} & sys.modules.keys(), end="")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b""
