import pytest

from acm_schemas.checks.logic import paths
from tests.checks.plans import TEXT, check, codes, diamond, edge, fields, task

HIGH, NOT_HIGH = "$r.tier === 'HIGH'", "$r.tier !== 'HIGH'"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (HIGH, NOT_HIGH),
        (HIGH, "['LOW', 'MEDIUM'].includes(outputs.r.tier)"),
        (HIGH, "$r.tier.toLowerCase() !== 'high'"),
        ("$r.ok", "!tasks.r.output.ok"),
        ("$r.ok === true", "$r.ok == false"),
        ("$r.score > 0.5", "0.5 >= $r.score"),
        ("$r.count > 1", "$r.count < 2"),
        ("$r.tags.length === 0", "$r.tags.length > 0"),
        ("$r.tags.includes('x')", '!$r.tags.includes("x")'),
        ("$r.name === 'a'", "$r.name === 'b'"),
        ("$r.score > context.facts.limit", "context.facts.limit >= $r.score"),
        ("$r.count * 2 > 10", "$r.count * 2 <= 10"),
        ("exists(context.facts.x)", "context.facts.x == null"),
        ("typeof context.facts.x === 'string'", "Array.isArray(context.facts.x)"),
        ("(context.facts.x ?? 0) > 1", "context.facts.x === undefined"),
        ("$r.ok ? $r.count > 1 : false", "!$r.ok || $r.count <= 1"),
    ],
)
def test_join_all_over_branches_that_exclude_each_other(left, right):
    [found] = check(*diamond(left, right))
    assert (found.code, found.path) == ("never-runs", "tasks[3]")
    assert "a and b exclude each other" in found.message
    assert "join: any" in found.hint
    assert check(*diamond(left, right, join="any")) == []


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("$r.score >= 0.5", "$r.score <= 0.5"),
        ("$r.score > 0.1", "$r.score < 0.2"),
        ("$r.ok", HIGH),
        ("$r.tags.includes('x')", "$r.tags.includes('y')"),
        ("$r.name === 'a/\"}'", "$r.name !== 'a'"),
    ],
)
def test_branches_that_can_both_be_taken(left, right):
    assert check(*diamond(left, right)) == []


@pytest.mark.parametrize("guard", ["$r.count > 1 && $r.count < 2", "$r.score > 1", f"{HIGH} && !({HIGH})"])
def test_an_impossible_guard_is_reported_once(guard):
    [found] = check([task("r", "risk"), task("a"), task("b")], [edge("r", "a", guard), edge("a", "b")])
    assert (found.code, found.path) == ("never-runs", "edges[0].guard")


def test_a_guard_that_contradicts_an_earlier_one():
    tasks, edges = (
        [task("r", "risk"), task("a"), task("b", join="any")],
        [edge("r", "a", HIGH), edge("a", "b", NOT_HIGH)],
    )
    assert "contradicts" in check(tasks, edges)[0].message
    assert codes(check(tasks, [*edges, edge("r", "b")])) == ["unused-edge?"]


def test_a_branch_that_is_switched_off_or_not_taken_in_this_context_is_no_error():
    tasks = [task("a"), task("b"), task("c", input={"x": "${$b.x}"})]
    assert codes(check(tasks, [edge("a", "b", "false"), edge("b", "c")])) == ["unused-edge?"]
    assert check(tasks, [edge("a", "b", "context.facts.n > 5"), edge("b", "c")], facts={"n": 1}) == []


def read_after_join(text, left=HIGH, right=NOT_HIGH):
    return check(*diamond(left, right, join="any", input={"x": "${" + text + "}"}))


@pytest.mark.parametrize(
    "text",
    [
        "$r.name",
        "$a?.name",
        "$a.name ?? 'none'",
        "$a.name ?? $b.name",
        "$a?.name ?? $b?.name",
        "($a ?? $b).name",
        "exists($a.name) ? $a.name : $b.name",
        "$a !== undefined && $a.ok",
        "$a?.ok && $a.count > 1",
        "$a?.tags.includes($a.name)",
        f"{HIGH} ? $a.name : $b.name",
    ],
)
def test_safe_reads_after_a_join(text):
    assert read_after_join(text) == []


@pytest.mark.parametrize("text", ["$a.name", "$r.ok && $a.ok", f"{HIGH} ? $b.name : ''", "$a.name === undefined"])
def test_a_read_of_one_branch_needs_a_default(text):
    [found] = read_after_join(text)
    assert (codes([found]), found.path) == (["may-be-skipped"], "tasks[3].input.x")
    assert "outputs.r.tier is '" in found.message
    assert "?.name ?? " in found.hint or "?.ok ?? " in found.hint


def test_what_cannot_be_decided_is_said_and_not_refused():
    assert codes(read_after_join("$a.name", "$r.count + 1 > 1", "$r.count > 0")) == ["undecided?"]
    assert codes(read_after_join("$a.name", "$r.tags.includes('x')", "!$r.tags.includes('x')")) == ["may-be-skipped"]


def test_complementary_guards_on_an_untyped_value_leave_no_gap():
    tasks, edges = diamond("context.facts.n > 5", "context.facts.n <= 5", join="any")
    assert check(tasks, edges, outputs={"x": "${$c.x}"}) == []
    assert codes(check(tasks, edges, outputs={"x": "${$a.name}"})) == ["may-be-skipped"]


def test_a_guard_is_evaluated_only_if_its_task_could_still_run():
    tasks = [task("r", "risk"), task("a", "risk"), task("c")]
    edges = [edge("r", "a", HIGH), edge("r", "c", "$a.ok"), edge("a", "c")]
    assert check(tasks, edges) == []
    assert codes(check([*tasks[:2], task("c", join="any")], edges)) == ["may-be-skipped"]


@pytest.mark.parametrize(("read", "said"), [("b", "Add an edge from b to a"), ("a", "itself"), ("c", "after it")])
def test_only_ancestors_may_be_read(read, said):
    [found] = check([task("a", input={"x": f"${{${read}?.x}}"}), task("b"), task("c")], [edge("a", "c")])
    assert found.code == "not-an-ancestor"
    assert said in f"{found.message} {found.hint}"


def test_error_edges():
    def handled(**join):
        edges = [edge("a", "ok"), edge("a", "fix", onError="FATAL_ERROR"), edge("ok", "end"), edge("fix", "end")]
        return codes(check([task("a"), task("ok"), task("fix"), task("end", **join)], edges))

    assert handled() == ["never-runs"]
    assert handled(join="any") == []
    assert handled(join="any", input={"x": "${$a.x}"}) == ["may-be-skipped"]
    assert handled(join="any", input={"x": "${$a.x ?? $fix.x}"}) == []


def test_a_failure_is_seen_by_a_join_only_if_the_plan_goes_on():
    tasks, edges = (
        [task("a"), task("b"), task("c", join="any", input={"x": "${$a.x}"})],
        [edge("a", "c"), edge("b", "c")],
    )
    assert check(tasks, edges) == []
    assert codes(check(tasks, edges, onFailure="continue")) == ["may-be-skipped"]


def test_a_required_argument_from_a_branch_is_warned_of():
    contracts = [{"name": "use", "sideEffects": False, "inputSchema": fields(x=TEXT)}]
    tasks, edges = diamond(HIGH, NOT_HIGH, capability="use", join="any", input={"x": "${$a?.name}"})
    assert codes(check(tasks, edges, contracts=contracts)) == ["possible-mismatch?"]


def test_a_value_that_no_branch_handles():
    [found] = check(*diamond(HIGH, "$r.tier === 'LOW'", join="any"))
    assert codes([found]) == ["unhandled-value?"]
    assert '"MEDIUM"' in found.message
    assert check([task("r", "risk"), task("a"), task("b")], [edge("r", "a", NOT_HIGH), edge("r", "b", NOT_HIGH)]) == []


def test_a_list_as_a_condition():
    assert codes(check([task("r", "risk"), task("a")], [edge("r", "a", "$r.tags")])) == ["always-true?"]


def test_past_the_budget_the_plan_is_accepted_and_that_is_said(monkeypatch):
    monkeypatch.setattr(paths, "BASE_BUDGET", 20_000)
    flags = " || ".join(f"params.a{n}" for n in range(30))
    pairs = " || ".join(f"params.a{n} && params.b{n}" for n in range(30))
    parameters = {f"{side}{n}": {"type": "boolean"} for side in "ab" for n in range(30)}
    tasks = [task("a"), task("b"), task("c"), task("d", input={"x": "${$c.x}"})]
    [found] = check(tasks, [edge("a", "b", flags), edge("b", "c", pairs), edge("c", "d")], parameters=parameters)
    assert (codes([found]), found.path) == (["undecided?"], "tasks[2]")


def test_a_write_that_a_later_failure_would_strand():
    def stranded(write, *edges):
        tasks = [task("w", "pay", **write), task("n"), task("h")]
        return codes(check(tasks, edges, contracts=[{"name": "pay"}]))

    assert stranded({}, edge("w", "n")) == ["irreversible-write?"]
    assert stranded({}, edge("n", "w")) == []
    assert stranded({"compensation": {"capability": "pay"}}, edge("w", "n")) == []
    assert stranded({}, edge("w", "n"), edge("n", "h", onError="FATAL_ERROR")) == []


def test_one_warning_names_all_stranded_writes():
    tasks = [task(f"w{n}", f"pay{n}") for n in range(9)]
    edges = [edge(f"w{n}", f"w{n + 1}") for n in range(8)]
    [found] = check(tasks, edges, contracts=[{"name": f"pay{n}"} for n in range(9)])
    assert found.path == "tasks[0]"
    assert found.message.endswith("The same holds for w1, w2, w3, w4, w5 and 2 more.")


@pytest.mark.parametrize(
    ("right", "limits", "expected"),
    [
        (NOT_HIGH, {"maxTimeSeconds": 20, "maxCost": 2}, []),
        (NOT_HIGH, {"maxTimeSeconds": 19, "maxCost": 1.5}, ["over-time?", "over-cost?"]),
        ("$r.ok", {"maxTimeSeconds": 20, "maxCost": 2}, ["over-cost?"]),
    ],
)
def test_time_and_cost_follow_the_branches(right, limits, expected):
    contracts = [{"name": "risk", "sideEffects": False, "cost": 1, "latencySec": 10}]
    assert (
        codes(check(*diamond(HIGH, right, join="any"), contracts=contracts, goal={"constraints": limits})) == expected
    )
