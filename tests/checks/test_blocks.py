"""Blocks, jumps, compute tasks and built-in calls: their form, what they can read, and the advice on them."""

import pytest

from acm_schemas import validate
from acm_schemas.expressions import escape
from tests.checks.plans import NUMBER, TEXT, block, check, codes, compute, edge, fields, in_turn, loop, task

RISK = task("r", "risk")
TAGS = "${outputs.r.tags}"
COUNT = {"name": "count", "sideEffects": False, "inputSchema": fields(n=NUMBER)}


def reads(expression, task_id="z"):
    return task(task_id, input={"x": f"${{{expression}}}"})


def found(*tasks, **more):
    return codes(check(**in_turn(*tasks), **{"contracts": [COUNT], **more}))


def handling(*tasks, catch="ToolError"):
    return [{"catch": [catch], **in_turn(*tasks)}]


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([block("b")], []),
        ([task("a"), block("b", task("a"))], ["duplicate-id"]),
        ([block("b", task("a.b"))], ["bad-id"]),
        ([task("a.b")], []),
        ([block("b", {"id": "j", "break": "b"})], []),
        ([block("b"), block("c", {"id": "j", "break": "b"})], ["bad-jump"]),
        ([block("b", {"id": "j", "continue": "b"})], ["bad-jump"]),
        ([loop("b", "${[1]}", **{"else": in_turn({"id": "j", "continue": "b"})})], ["bad-jump"]),
        ([loop("b", "${[1]}", {"id": "j", "continue": "b"}) | {"concurrency": 2}], []),
        ([loop("b", "${[1]}", {"id": "j", "break": "b"}) | {"concurrency": 2}], ["bad-jump"]),
        ([block("o", loop("b", "${[1]}", {"id": "j", "break": "o"}) | {"onItemError": "continue"})], ["bad-jump"]),
        ([block("b", {"id": "j", "break": "b"}, task("a"))], ["never-runs"]),
        ([loop("b", "${[1]}", **{"while": "index < 2"})], ["bad-block"]),
        ([block("b", test=in_turn(task("a")))], ["bad-block"]),
        ([loop("b", "${[1]}", handlers=handling())], ["bad-block"]),
        ([block("b", rounds=3)], ["no-effect?"]),
        ([block("b") | {"retry": {"attempts": 2}}], ["no-effect?"]),
        ([block("b") | {"approval": True}], ["misplaced-field"]),
        ([compute("c", "x = 1") | {"forEach": "${[1]}"}], ["misplaced-field"]),
        ([task("a", outputSchema=TEXT)], ["no-effect?"]),
        ([block("b", task("a"), handlers=handling(catch="ToolEror"))], ["unknown-exception"]),
        ([block("b", task("a"), handlers=handling(catch="LookupError") + handling(catch="KeyError"))], ["no-effect?"]),
        ([task("a", "acm:sleep", input={"seconds": -1})], ["bad-value"]),
        ([task("a", "acm:slep")], ["unknown-capability"]),
    ],
)
def test_form(tasks, expected):
    assert found(*tasks) == expected


def test_an_edge_stays_in_its_body_and_a_cycle_names_only_its_tasks():
    inner = block("b", task("x"), block("y", task("deep")))
    [fault] = check([task("a"), inner], [edge("a", "x")])
    assert (fault.code, fault.path) == ("edge-across-blocks", "edges[0].to")
    inner["block"]["edges"].append(edge("y", "x"))
    [fault] = check([inner])
    assert (fault.path, fault.message[-12:]) == ("tasks[0].block.edges[1]", "x -> y -> x.")


def test_blocks_nest_only_so_deep():
    nested = task("a")
    for depth in range(33):
        assert found(nested) == []
        nested = block(f"b{depth}", nested)
    assert found(nested) == ["too-deep"]


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([RISK, block("b", block("c", reads("outputs.r.tier")))], []),
        ([block("b", block("c", RISK)), reads("outputs.r.tier")], []),
        ([block("b", RISK), reads("outputs.r.teir")], ["unknown-field"]),
        ([loop("b", "${[1]}", RISK), reads("outputs.r.tier")], ["not-visible"]),
        ([loop("b", "${[1]}", **{"else": in_turn(RISK)}), reads("outputs.r.tier")], []),
        ([block("b", reads("outputs.b"))], ["not-an-ancestor"]),
        ([block("b", test=in_turn(RISK), **{"while": "outputs.r.ok"}, outputs={"n": "${outputs.r.count}"})], []),
        ([block("b", RISK, **{"while": "outputs.r.ok"})], ["not-an-ancestor"]),
        ([block("b", RISK, handlers=handling(reads("outputs.r.tier")))], ["may-be-skipped"]),
        ([block("b", RISK, handlers=handling(reads("error.message")), **{"else": in_turn(reads("$r.ok", "y"))})], []),
        ([block("b", RISK, **{"finally": in_turn(reads("outputs.r.tier"))})], ["may-be-skipped"]),
        ([block("b", RISK, handlers=handling()), reads("outputs.r.tier")], ["may-be-skipped"]),
        ([block("b", RISK, handlers=handling(compute("c", "raise ValueError"))), reads("outputs.r.tier")], []),
        ([block("b", RISK, handlers=handling(catch="KeyError")), reads("outputs.r.tier")], []),
        ([block("b", RISK, handlers=handling(reads("error.mesage")))], ["unknown-field"]),
        ([block("b", reads("error.message"))], ["unknown-name"]),
        ([RISK, loop("b", TAGS, loop("c", "${[1]}", reads("loops.b.item.length + item + loops.c.index")))], []),
        ([RISK, loop("b", TAGS, reads("loops.c.item"))], ["unknown-field"]),
        ([RISK, loop("b", TAGS, task("n", "count", input={"n": "${item}"}))], ["type-mismatch"]),
        ([RISK, loop("b", "${outputs.r.name}")], ["type-mismatch"]),
        ([RISK, loop("b", TAGS, **{"else": in_turn(reads("item"))})], ["unknown-name"]),
        ([block("b", outputs={"n": "${index}"}, **{"while": "(previous?.n ?? 0) < 3"})], []),
        ([block("b", outputs={"count": "${index}"}, **{"while": "(previous?.cont ?? 0) < 3"})], ["unknown-field"]),
        ([RISK, loop("b", TAGS, block("c", reads("item"), **{"while": "index < 1"}))], ["unknown-name"]),
        ([RISK, loop("b", TAGS, reads("previous"))], ["unknown-name"]),
        ([RISK, loop("b", TAGS, outputs={"tag": "${item}"}), reads("outputs.b.map(one => one.tag.length)")], []),
        ([RISK, loop("b", TAGS, outputs={"tag": "${item}"}), reads("outputs.b.tag")], ["unknown-field"]),
        ([block("b", RISK, outputs={"n": "${$r.name}"}), reads("outputs.b.n * 2")], ["type-mismatch"]),
        ([RISK, loop("b", TAGS), reads("outcomes.b.filter(one => one.status === 'failed')")], []),
        ([RISK, reads("outcomes.r")], ["not-visible"]),
        ([block("b"), reads("policy.b.allow")], ["not-visible"]),
        ([task("n", "acm:now"), reads("outputs.n * 2")], ["type-mismatch"]),
        ([task("n", "acm:now", outputSchema=NUMBER), reads("outputs.n * 2")], []),
    ],
)
def test_what_is_in_sight_and_its_type(tasks, expected):
    assert found(*tasks) == expected


def test_the_hint_names_the_blocks_to_join():
    [fault] = check([block("a", RISK), block("b", reads("outputs.r.ok"))])
    assert (fault.path, fault.hint) == ("tasks[1].block.tasks[0].input.x", "Add an edge from a to b.")


def test_a_branch_is_dead_by_the_guards_around_its_block():
    inner = block("b", tasks=[task("s"), task("t")], edges=[edge("s", "t", "outputs.r.tier === 'HIGH'")])
    [fault] = check([RISK, inner], [edge("r", "b", "outputs.r.tier === 'LOW'")])
    assert (fault.code, fault.path) == ("never-runs", "tasks[1].block.edges[0].guard")


@pytest.mark.parametrize("target", ["inner", "outer"])
def test_outputs_are_rendered_after_a_jump_too(target):
    leaving = block("g", tasks=[RISK, {"id": "j", "break": target}], edges=[edge("r", "j", "outputs.r.ok")])
    for read, expected in (("outputs.r.name", []), ("outputs.late.name", ["may-be-skipped"])):
        inner = block("inner", leaving, task("late", "risk"), outputs={"name": f"${{{read}}}"})
        assert found(block("outer", inner)) == found(block("outer", inner | {"forEach": "${[1]}"})) == expected


def test_the_items_of_two_loops_are_not_confused():
    inner = loop("c", TAGS, tasks=[task("s"), task("t")], edges=[edge("s", "t", "item === 'b'")])
    outer = loop("b", TAGS, tasks=[task("u"), inner], edges=[edge("u", "c", "item === 'a'")])
    assert found(RISK, outer) == []
    inner["block"]["edges"][0]["guard"] = "loops.b.item === 'b'"
    assert found(RISK, outer) == ["never-runs"]


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([compute("a", "n = 1"), compute("b", "m = n + len([])", "m"), reads("outputs.b.m")], []),
        ([compute("a", "n = (")], ["syntax"]),
        ([compute("a", "import os")], ["unknown-module"]),
        ([compute("a", "total = 1"), compute("b", "m = totl")], ["unknown-variable"]),
        ([compute("a", "m = n"), compute("b", "n = 1")], ["unknown-variable"]),
        ([compute("a", "n += 1")], ["unknown-variable"]),
        ([compute("a", "f = lambda: n"), compute("b", "n = 1")], []),
        ([loop("l", "${[1]}", compute("a", "m = n if i else 0", i="${index}"), compute("b", "n = 1"))], []),
        ([compute("a", "n = 1", "m")], ["unknown-variable"]),
        ([compute("a", "n = 1", **{"not a name": 1})], ["bad-variable"]),
        ([compute("a", "n = m = 1", "n"), reads("outputs.a.m")], ["unknown-field"]),
        ([compute("a", "n = 1", "n") | {"outputSchema": fields(n=TEXT)}, reads("$a.n * 2")], ["type-mismatch"]),
        ([compute("a", "n = 1", "n") | {"outputSchema": {"type": "int"}}], ["bad-schema"]),
        ([RISK, compute("a", "n = t", t="${outputs.r.teir}")], ["unknown-field"]),
    ],
)
def test_compute_tasks(tasks, expected):
    assert found(*tasks) == expected


def test_built_in_calls_need_no_contracts():
    assert validate(in_turn(task("n", "acm:now"), compute("c", "x = 1"))).diagnostics == []
    assert codes(validate(in_turn(task("n", "acm:sleep"))).diagnostics) == ["missing-argument"]


def cancel_then_post(guard="outputs.r.ok", **post):
    tasks = [RISK, task("cancel", "risk"), task("post", **post)]
    return check(tasks, [edge("r", "cancel", guard), edge("cancel", "post"), edge("r", "post")])


def test_a_task_meant_to_run_either_way():
    [fault] = cancel_then_post(input={"name": "${outputs.r.name}", "was": "${outputs.cancel?.name ?? null}"})
    assert (fault.code, fault.severity, fault.path) == ("skipped-join", "warning", "tasks[2]")
    assert "join: any" in fault.hint
    for meant in ({"join": "any"}, {"join": "all"}, {"input": {"x": "${outputs.cancel.name}"}}, {"guard": None}):
        assert cancel_then_post(**meant) == []


def test_a_longer_branch_and_a_third_edge_into_the_join():
    tasks = [task("draft"), RISK, task("cancel"), block("refund"), task("post")]
    edges = [edge("r", "cancel", "outputs.r.ok"), edge("cancel", "refund"), edge("refund", "post")]
    assert codes(check(tasks, [*edges, edge("draft", "post"), edge("r", "post")])) == ["skipped-join?"]
    assert codes(check(tasks, [*edges, edge("draft", "post")])) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You get $${outputs.r.score}.", ["escaped-expression?"]),
        ("You get $${ outputs.r.score.toFixed(2) }", ["escaped-expression?"]),
        ("$${context.facts.amount}", ["escaped-expression?"]),
        ("You get ${'$'}${outputs.r.score}", []),
        *((escape(text), []) for text in ("${HOME}", "${outputs.other.x}", "${params.x}", "${1 +}", "${item}")),
    ],
)
def test_an_escape_in_place_of_a_dollar_sign(text, expected):
    assert found(RISK, task("z", input={"text": text}), facts={"amount": 5}) == expected


def test_advice_counts_rounds():
    slow = {"name": "slow", "sideEffects": False, "cost": 2, "latencySec": 10}
    thrice = loop("b", "${[1, 2, 3]}", task("s", "slow"))

    def advice(one, **constraints):
        return found(one, contracts=[slow], goal={"constraints": constraints})

    assert advice(thrice, maxTimeSeconds=29, maxCost=5) == ["over-time?", "over-cost?"]
    assert advice(thrice, maxTimeSeconds=30, maxCost=6) == advice(thrice | {"concurrency": 3}, maxTimeSeconds=10) == []
    assert advice(task("s", "acm:sleep", input={"seconds": 60}), maxTimeSeconds=30) == ["over-time?"]


def test_the_next_round_can_strand_a_write():
    rounds = loop("b", "${[1, 2]}", RISK, task("w", "write"))
    given = {"contracts": [{"name": "write"}]}
    assert found(rounds, **given) == ["irreversible-write?"]
    assert found(rounds | {"onItemError": "continue"}, **given) == []
    assert found(task("w", "write"), block("b", RISK, handlers=handling()), **given) == []
    assert found(rounds | {"metadata": {"line": 1}}, **given) == []
