"""`requires` across the borders of blocks."""

import pytest

from acm_schemas import Capability, Plan
from acm_schemas.checks import suppliers
from tests.checks.plans import block, check, codes, compute, edge, in_turn, loop, task

PAY = {"name": "pay", "sideEffects": False, "requires": ["outputs.risk.tier !== 'HIGH'"]}
SAFE, RISKY = "outputs.r.tier !== 'HIGH'", "outputs.r.tier === 'HIGH'"
ORDERS = "${['a', 'b']}"


def risk(order="${item}"):
    return task("r", "risk", input={"order": order})


def pay(order="${item}", **more):
    return task("p", "pay", input={"order": order}, **more)


def found(*tasks, guard=None):
    plan = in_turn(*tasks)
    if guard:
        plan["edges"][-1]["guard"] = guard
    return codes(check(**plan, contracts=[PAY]))


def leaving(way_out, guard=RISKY, order="${item}"):
    """A group that assesses the order, and takes the way out under the guard."""
    return block("g", tasks=[risk(order), {"id": "out", **way_out}], edges=[edge("r", "out", guard)])


@pytest.mark.parametrize(("guard", "expected"), [(SAFE, []), (None, ["requires-unguarded"])])
def test_a_supplier_in_the_same_round_or_around_it(guard, expected):
    assert found(loop("l", ORDERS, tasks=[risk(), pay()], edges=[edge("r", "p", guard)])) == expected
    inner = loop("m", ORDERS, pay("${loops.l.item}"))
    assert found(loop("l", ORDERS, tasks=[risk(), inner], edges=[edge("r", "m", guard)])) == expected
    assert found(block("g", risk("a")), block("h", pay("a")), guard=guard) == expected


@pytest.mark.parametrize("way_out", [{"continue": "l"}, {"break": "l"}, {"compute": {"code": "raise ValueError('x')"}}])
def test_a_guard_before_a_way_out(way_out):
    assert found(loop("l", ORDERS, leaving(way_out), pay())) == []
    assert found(loop("l", ORDERS, leaving(way_out, "$r.tier === 'LOW'"), pay())) == ["requires-unguarded"]


def test_a_way_out_that_comes_back_guards_nothing():
    assert found(leaving({"break": "g"}, order="a"), pay("a")) == ["requires-unguarded"]
    raising = leaving({"compute": {"code": "raise KeyError('x')"}}, order="a")
    assert found(block("t", raising, handlers=[{"catch": ["LookupError"]}]), pay("a")) == ["requires-unguarded"]
    assert found(block("t", raising, handlers=[{"catch": ["ValueError"]}]), pay("a")) == []
    assert found(block("t", raising, **{"finally": in_turn(pay("a"))})) == ["missing-supplier"]


def test_a_supplier_whose_failure_is_caught():
    def trying(*handler):
        return block("t", risk("a"), handlers=[{"catch": ["ToolError"], **in_turn(*handler)}])

    assert found(trying(), pay("a"), guard="outputs.r?.tier !== 'HIGH'") == ["missing-supplier"]
    assert found(trying(), pay("a"), guard="outputs.r?.tier === 'LOW'") == []
    assert (
        found(block("all", tasks=[trying({"id": "j", "break": "all"}), pay("a")], edges=[edge("t", "p", SAFE)])) == []
    )


def test_no_supplier_or_one_for_another_order():
    assert found(loop("l", ORDERS, pay())) == ["missing-supplier"]
    assert found(loop("l", ORDERS, pay(), risk())) == ["missing-supplier"]
    assert found(block("g", risk("a")), pay("b"), guard=SAFE) == ["missing-supplier"]


def test_what_code_decides_is_left_to_the_run():
    pick, picked = compute("c", "order = 'a'.upper()", "order"), "${outputs.c.order}"
    assert found(pick, risk("A"), pay(picked), guard=SAFE) == []
    assert found(pick, risk("A"), pay(picked)) == ["requires-unguarded"]
    assert found(risk("a"), compute("c", "ok = r.tier < 'I'", "ok", r="${$r}"), pay("a"), guard="$c.ok") == []
    assert found(risk("a"), compute("c", "assert r.tier != 'HIGH'", r="${$r}"), pay("a")) == []
    assert found(risk("a"), compute("c", "note = r.name", r="${$r}"), pay("a")) == ["requires-unguarded"]
    assert found(risk("a"), compute("c", "ok = True", "ok"), pay("a"), guard="$c.ok") == ["requires-unguarded"]


def test_a_flag_that_a_branch_sets_is_left_to_the_run():
    branch = block("g", tasks=[risk("a"), compute("no", "ok = False")], edges=[edge("r", "no", RISKY)])
    steps = [compute("yes", "ok = True"), branch, compute("c", "go = ok", "go"), pay("a")]
    assert found(*steps, guard="$c.go") == []
    assert found(*steps) == ["requires-unguarded"]
    assert found(risk("a"), loop("l", ORDERS, pay("a")), guard="$r.tier !== 'LOW'") == ["requires-unguarded"]


def test_a_supplier_in_an_earlier_loop():
    assessed = loop("l", ORDERS, risk(), outputs={"order": "${item}", "tier": "${outputs.r.tier}"})
    paying = loop("m", "${outputs.l.filter(one => one.tier !== 'HIGH')}", pay("${item.order}"))
    assert found(assessed, paying) == []
    assert found(loop("l", ORDERS, risk()), loop("m", ORDERS, pay())) == ["requires-unguarded"]


@pytest.mark.parametrize(("lanes", "expected"), [(1, ["first", "later"]), (2, ["first"])])
def test_suppliers_are_the_calls_that_may_have_run_before(lanes, expected):
    rounds = loop("m", ORDERS, block("g", pay()), task("later", "risk")) | {"concurrency": lanes}
    plan = in_turn(loop("l", ORDERS, task("first", "risk")), rounds, task("last", "risk"))
    plan["tasks"].append(task("beside", "risk"))
    assert suppliers(Plan.model_validate(plan), {"pay": Capability(**PAY)}) == {"p": {"risk": expected}}
