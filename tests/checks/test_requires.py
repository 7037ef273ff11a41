import pytest

from acm_schemas import Capability, Plan
from acm_schemas.checks import suppliers
from tests.checks.plans import NUMBER, TEXT, check, codes, edge, task

SAFE = "outputs.risk.tier !== 'HIGH'"
GUARD = "$r.tier !== 'HIGH'"
ORDER = {"order": "O1"}


def refund(*requires):
    return [{"name": "refund", "requires": list(requires or [SAFE])}]


def pair(guard=GUARD, *, assessed=ORDER, refunded=ORDER, requires=SAFE, **more):
    tasks = [task("r", "risk", input=assessed), task("w", "refund", input=refunded)]
    found = check(tasks, [edge("r", "w", guard)], contracts=refund(requires), **more)
    return [fault for fault in found if fault.code != "unused-parameter"]


@pytest.mark.parametrize("guard", [GUARD, "$r.tier === 'LOW'", f"$r.ok && !({GUARD.replace('!', '=')})"])
def test_any_guard_that_implies_the_condition_will_do(guard):
    assert pair(guard) == []


@pytest.mark.parametrize("guard", [None, "$r.tier !== 'LOW'", f"$r.ok || {GUARD}"])
def test_a_path_without_the_guard_is_refused(guard):
    [found] = pair(guard)
    assert (codes([found]), found.path) == (["requires-unguarded"], "tasks[1]")
    assert "outputs.r.tier is 'HIGH'" in found.message
    assert found.hint.endswith('outputs.r.tier !== "HIGH"')


@pytest.mark.parametrize(
    ("amount", "guard", "expected"),
    [
        ("${params.n}", "params.n <= $r.count", []),
        ("${params.n}", "$r.count > params.n", []),
        ("${$r.count}", None, []),
        (50, "$r.count > 100", []),
        (50, "$r.count > 10", ["requires-unguarded"]),
        ("${params.n}", None, ["requires-unguarded"]),
        ("${params.n}", "params.n <= 5 && $r.count >= 5", ["undecided?"]),
    ],
)
def test_the_input_is_put_into_the_condition(amount, guard, expected):
    requires = "input.amount <= outputs.risk.count"
    found = pair(guard, refunded=ORDER | {"amount": amount}, requires=requires, parameters={"n": NUMBER})
    assert codes(found) == expected


@pytest.mark.parametrize(
    ("assessed", "refunded", "facts", "expected"),
    [
        ("${params.a}", "${ params['a'] }", None, []),
        ("${context.facts.id}", "O1", {"id": "O1"}, []),
        ("${context.facts.id}", "O2", {"id": "O1"}, ["missing-supplier"]),
        ("O1", "O2", None, ["missing-supplier"]),
        ("${params.a}", "${params.b}", None, ["missing-supplier"]),
        ("${context.facts.id}", "O1", None, ["undecided?"]),
        ("O1", "${$r.name}", None, ["undecided?"]),
    ],
)
def test_the_supplier_must_be_given_the_same_inputs(assessed, refunded, facts, expected):
    parameters = {"a": TEXT, "b": TEXT}
    found = pair(assessed={"order": assessed}, refunded={"order": refunded}, facts=facts, parameters=parameters)
    assert codes(found) == expected


def test_no_name_in_common_is_a_warning():
    assert codes(pair(assessed={"customer": "C1"})) == ["unrelated-supplier?"]


def test_the_supplier_must_be_an_ancestor_on_every_path():
    tasks = [task("s"), task("r", "risk", input=ORDER), task("w", "refund", input=ORDER, join="any")]
    assert codes(check(tasks, contracts=refund())) == ["missing-supplier"]
    edges = [edge("s", "r", "$s.ok"), edge("r", "w", GUARD), edge("s", "w", "!$s.ok")]
    assert codes(check(tasks, edges, contracts=refund())) == ["missing-supplier"]
    assert codes(check(tasks, [edge("r", "w", onError="FATAL_ERROR")], contracts=refund())) == ["missing-supplier"]


def test_each_supplier_must_satisfy_it_and_other_orders_do_not_count():
    def with_second(order):
        tasks = [task("q", "risk", input={"order": order}), task("r", "risk", input=ORDER)]
        edges = [edge("q", "r"), edge("r", "w", GUARD)]
        return codes(check([*tasks, task("w", "refund", input=ORDER)], edges, contracts=refund()))

    assert with_second("O1") == ["requires-unguarded"]
    assert with_second("O2") == []


def test_each_branch_may_have_its_own_supplier():
    tasks = [
        task("s"),
        *(task(name, "risk", input=ORDER) for name in "qr"),
        task("w", "refund", input=ORDER, join="any"),
    ]
    edges = [
        edge("s", "q", "$s.ok"),
        edge("s", "r", "!$s.ok"),
        edge("q", "w", "$q.tier === 'LOW'"),
        edge("r", "w", GUARD),
    ]
    assert check(tasks, edges, contracts=refund()) == []


def test_verification_serves_as_a_guard():
    tasks = [task("r", "risk", input=ORDER, verification=["output.tier === 'LOW'"]), task("w", "refund", input=ORDER)]
    assert check(tasks, [edge("r", "w")], contracts=refund()) == []


def test_suppliers_by_item_are_left_to_the_run():
    each = {"forEach": "${['O1', 'O2']}", "input": {"order": "${item}"}}
    found = check([task("r", "risk", **each), task("w", "refund", **each)], [edge("r", "w")], contracts=refund())
    assert codes(found) == ["undecided?"]


def test_a_condition_on_the_input_alone_is_refused_only_when_it_is_false():
    def limited(amount, *edges):
        tasks = [task("w", "refund", input={"amount": amount}), task("h", input={"n": "${params.n}"})]
        return codes(check(tasks, edges, contracts=refund("input.amount <= 100"), parameters={"n": NUMBER}))

    assert limited(50) == limited(500, edge("w", "h", onError="REFUSED")) == []
    assert limited("${params.n}") == ["undecided?"]
    assert limited("${params.n}", edge("h", "w", "params.n < 10")) == []
    assert limited(500) == ["requires-false"]


def test_a_compensation_needs_a_supplier_somewhere():
    write = task("w", "pay", compensation={"capability": "refund"})
    contracts = [*refund(), {"name": "pay"}]
    assert codes(check([write], contracts=contracts)) == ["missing-supplier"]
    assert check([task("r", "risk"), write], [edge("r", "w")], contracts=contracts) == []


def test_suppliers_lists_the_ancestors_of_each_capability():
    tasks = [task("a", "risk"), task("b"), task("c", "risk"), task("aside", "risk"), task("w", "refund")]
    plan = Plan.model_validate({"tasks": tasks, "edges": [edge("a", "b"), edge("b", "w"), edge("c", "w")]})
    contracts = {"refund": Capability(name="refund", requires=[SAFE, "outputs.other.ok"])}
    assert suppliers(plan, contracts) == {"w": {"risk": ["a", "c"], "other": []}}
