"""The shape of compiled plans, and what scripts have beyond Python."""

from datetime import UTC, datetime

import pytest

from acm_planner.compiler import compile_source, matches_source
from acm_schemas import AcmError, Capability, Context, load, validate
from acm_schemas.documents import all_tasks
from tests.compiler.shop import CONTRACTS, FACTS, compiled, ran


def plan_of(source):
    return compiled(source).chosen


def computes(source):
    return [task.compute for task in all_tasks(plan_of(source).tasks) if task.compute]


def refusals(source, contracts=CONTRACTS):
    with pytest.raises(AcmError) as raised:
        compile_source(source, contracts, context=Context(facts=FACTS))
    return [fault for fault in raised.value.diagnostics if fault.severity == "error"]


def test_a_simple_script_is_format_1_and_its_join_is_drawn():
    plans = compiled(
        '"""Tell."""\nitem = get(1)\nwho = "ann"\nif item.kind == "new" and item.tags:\n    put(item.n + 1)\n'
        'sent = say(f"{item.name} on {facts.today}", to=who)\noutput(sent=sent)\nprint("sent", item.n)'
    )
    plan = plans.chosen
    assert (plans.format_version, plans.goal.intent) == (1, "Tell.")
    assert [(task.input, task.line) for task in plan.tasks] == [
        ({"i": 1}, 2),
        ({"n": "${outputs.t1.n + 1}"}, 5),
        ({"text": "${outputs.t1.name} on ${context.facts.today}", "to": "ann"}, 6),
    ]
    guard = '(outputs.t1.kind === "new") && (outputs.t1.tags.length > 0)'
    edges = [(edge.source, edge.target, edge.guard) for edge in plan.edges]
    assert edges == [("t1", "t2", guard), ("t2", "t3", None), ("t1", "t3", f"!({guard})")]
    assert plan.tasks[2].join == "any"
    assert plan.outputs == {"printed": ["sent ${outputs.t1.n}"], "sent": "${outputs.t3}"}
    assert [task.retry is not None for task in plan.tasks] == [True, False, False]


def test_the_file_holds_the_contracts_used_and_a_fallback_that_only_reads():
    plans = compiled("count: int\nput(get(count).n + page().items[0].n)\nget(2)")
    assert [contract.name for contract in plans.capabilities] == ["get", "page", "put"]
    assert [task.capability for task in plans.get("plan-fallback").tasks] == ["get", "page"]
    assert load(plans.to_dict()) == plans
    assert validate(plans, context={"facts": FACTS}).valid


def test_a_round_that_gathers_is_a_call_and_a_compute():
    loop = plan_of("results = []\nfor i in range(500):\n    results.append(get(i=i).n)\nput(len(results))").tasks[1]
    call, gather = loop.block.tasks
    assert call.input == {"i": "${item}"}
    assert (gather.compute.reads, gather.compute.sets, gather.compute.gives) == (["results"], ["results"], [])


def test_the_items_of_a_selection_are_still_read_by_templates():
    plan = plan_of(
        "due = [i for i in page().items if i.due.day > 10]\nfor item in sorted(due, key=str):\n    put(item.n)"
    )
    assert [task.input for task in plan.tasks[-1].block.tasks] == [{"n": "${item.n}"}]


def test_a_change_sets_the_aliases_and_containers_and_not_the_contents():
    source = "items = page().items\ndone = []\nalias, box = done, [done]\nfor item in items:\n"
    gather = computes(source + "    done.append((item, put(item.n)))\nsay(f'{alias} {box}')")[1]
    assert gather.sets == ["alias", "box", "done"]


def test_reads_go_through_the_functions_that_code_calls():
    source = "rate = get(1).name.title()\ndef label(n):\n    return rate * n\nput(1)\nsay(label(2))"
    assert computes(source)[-1].reads == ["label", "rate"]


def test_code_is_kept_as_written_and_apart_from_what_depends_on_a_write():
    source = (
        "n = put(1)\nnames = sorted(facts.names)  # By name.\nlast = names.pop()\nlog = [n % 2]\nsay(last * log[0])"
    )
    assert [one.code for one in computes(source)] == [
        "names = sorted(facts.names)  # By name.\nlast = names.pop()",
        "log = [n % 2]\ntext = last * log[0]",
    ]


def test_code_that_feeds_a_secret_is_kept_apart():
    fields = {"user": {"type": "string"}, "password": {"type": "string", "x-sensitive": True}}
    contracts = [Capability(name="login", input_schema={"type": "object", "properties": fields})]
    plan = compile_source("word = 'ab'[::-1]\nlogin(password=word * 2, user='ann'.title())", contracts).chosen
    secret, user, _ = plan.tasks
    assert (secret.compute.gives, user.compute.gives) == (["password"], ["user"])
    assert secret.output_schema["properties"]["password"]["x-sensitive"]


def test_a_missing_precondition_is_refused_with_lines_that_mend_it():
    for before in ("", "assess(n)\n"):
        (fault,) = refusals(f"n = get(3).id\n{before}sell(n)")
        assert (fault.code, fault.line) == (("requires-unguarded", 3) if before else ("missing-supplier", 2))
    lines = [line.removeprefix("    ") for line in fault.hint.split("\n")[1:]]
    assert ran("\n".join(["n = get(3).id", *lines, "sell(n)"]))[0][-1] == ("sell", 3)


@pytest.mark.parametrize("test", ["found.ok and found.tier != 'HIGH'", "found['ok'] and not found['tier'] == 'HIGH'"])
def test_a_precondition_is_proved_without_an_output_schema(test):
    requires = ["outputs.check.ok && outputs.check.tier !== 'HIGH'"]
    contracts = [Capability(name="check", side_effects=False), Capability(name="act", requires=requires)]
    plan = compile_source(f"found = check(id=1)\nif {test}:\n    act(id=1)", contracts).chosen
    assert [task.capability for task in plan.tasks] == ["check", "act"]


def test_parameters_are_typed_and_one_that_may_be_none_may_be_left_out():
    source = "least: Decimal\nnote: str | None\ncount: int = 2\npay(least * count)\nsay('x', to=note)"
    assert list(plan_of(source).parameters) == ["least", "note"]
    assert ran(source, params={"least": "1.25"})[0] == [("pay", "2.50", 1.0, None), ("say", "x", None, None)]


def test_an_annotation_that_only_declares_a_variable_is_no_parameter():
    assert plan_of("n: int\nif get(1).tags:\n    n = 1\nelse:\n    n = 2\nput(n)").parameters == {}


def test_outputs_and_prints_are_taken_when_they_are_stated():
    source = (
        "def note(*parts):\n    print(*parts, sep='-')\nseen = [1]\noutput(seen=seen, day=date(2026, 1, 2))\n"
        "for n in (2, 3):\n    seen.append(n)\n    note(n, get(n).price)\nif get(1).note:\n    output(never=1)"
    )
    assert ran(source)[1].outputs == {"printed": ["2-5.00", "3-7.50"], "seen": [1], "day": "2026-01-02"}


def test_cannot_is_uncovered_outside_any_condition_and_degrades_a_run_that_reaches_it():
    assert plan_of("put(1)\ncannot('No tool prints')").uncovered == ["No tool prints"]
    source = "if get({}).tags:\n    cannot('No tool prints')"
    assert plan_of(source.format(1)).uncovered == []
    assert [ran(source.format(n))[1].degraded for n in (0, 1)] == [False, True]


def test_the_clock_is_a_recorded_call():
    source = "import datetime as dt\noutput(now=now(), day=date.today(), zoned=dt.datetime.now(timezone.utc).tzname())"
    assert [task.capability for task in plan_of(source).calls] == ["acm:now"] * 3
    outputs = ran(source)[1].outputs
    assert abs((datetime.now(UTC) - datetime.fromisoformat(outputs["now"])).total_seconds()) < 600
    assert (len(outputs["day"]), outputs["zoned"]) == (10, "UTC")


def test_options_reach_the_calls_and_loops_inside():
    source = (
        "def act():\n    put(1)\nTRIES = 5\nwith options(retry=TRIES, timeout=timedelta(minutes=1), rounds=2):\n"
        "    with options(approval=True):\n        act()\n    while True:\n        say('x')"
    )
    call, loop = plan_of(source).tasks[-2:]
    assert (call.retry.attempts, call.timeout_sec, call.approval) == (5, 60, True)
    assert (loop.block.rounds, loop.block.tasks[0].approval) == (2, False)


def test_each_adds_in_item_order_and_a_failed_item_adds_nothing():
    source = """
def report(n):
    print("saw", n)
names, total = ["first"], 0
for at, n in enumerate(each([3, 4, 2, 1], concurrency=4)):
    sleep(n / 100)
    report(n)
    names.append(f"{at}:")
    total += n
    item = get(n)
    if n == 2:
        continue
    for tag in item.tags:
        names += [tag]
    names.extend([item.name[:4]])
output(names=names, total=total, ids=[get(n).id for n in each([4, 5, 6])])
"""
    result = ran(source)[1]
    assert result.status == "recovered"
    assert result.outputs == {
        "printed": ["saw 3", "saw 2", "saw 1"],
        "names": ["first", "0:", "item", "2:", "3:", "a", "item"],
        "total": 6,
        "ids": [5, 6],
    }


@pytest.mark.parametrize(
    ("source", "code", "line"),
    [
        ("seen = {}\nfor n in each([1]):\n    seen[n] = put(n)", "shared-state", 3),
        ("seen = []\nfor n in each([1]):\n    seen.append(n)\n    put(len(seen))", "shared-state", 4),
        ("last = 0\nfor n in each([1]):\n    last = put(n)\nput(last)", "shared-state", 4),
        ("last = 0\nfor n in each([1]):\n    put(last)\n    last = n", "shared-state", 3),
        ("seen = []\ndef keep(n):\n    seen.append(n)\nfor n in each([1]):\n    keep(put(n))", "shared-state", 5),
        ("def find():\n    for n in each([1]):\n        return put(n)\nfind()", "shared-state", 3),
        ("if get(1).tags:\n    def f():\n        put(1)\nf()", "unsupported-construct", 4),
        ("with options(retry=get(1).n):\n    put(1)", "bad-option", 1),
        ("item = get(1)\nif item.n > 5 and item.n < 3:\n    put(1)", "never-runs", 2),
        ("found = map(get, [1])\nput(next(found).n)\nput(next(found).n)", "unsupported-construct", 3),
        (
            "def items():\n    try:\n        yield get(1)\n    finally:\n        put(1)\nlist(items())",
            "unsupported-construct",
            3,
        ),
        ("def f(n):\n    put(n)\n    return lambda: n\nkept = [f(n) for n in (1, 2)]", "unsupported-construct", 3),
    ],
)
def test_what_cannot_be_lowered_is_refused_at_its_line(source, code, line):
    (fault,) = refusals(source)
    assert (fault.code, fault.line) == (code, line)
    assert fault.hint


def test_the_growth_from_inlining_is_bounded():
    helpers = "".join(f"def f{n + 1}():\n    f{n}()\n    f{n}()\n" for n in range(40))
    assert [fault.code for fault in refusals(f"def f0():\n    put(1)\n{helpers}f40()")] == ["script-too-large"]


def test_a_plan_matches_its_source_only_until_either_is_edited():
    source, context = "for item in page().items:\n    put(item.n * facts.limit)", Context(facts=FACTS)
    plan = load(compiled(source).to_dict()).chosen
    assert matches_source(plan, CONTRACTS, context=context)
    for edit in ({"tasks": plan.tasks[:1]}, {"metadata": {"source": "put(1)"}}, {"metadata": {"source": "("}}):
        assert not matches_source(plan.model_copy(update=edit), CONTRACTS, context=context)


@pytest.mark.parametrize(
    "adding",
    [
        "found += listing.items",
        "found.extend(i for i in listing.items if i.due.day > 10)",
        "found.append(get(start))",
        "for one in listing.items:\n        if one.tags:\n            found.append(one)",
    ],
)
def test_the_items_of_a_gathered_list_are_read_by_templates(adding):
    plan = plan_of(
        f"found, start = [], 0\nwhile start is not None:\n    listing = page(start)\n    {adding}\n"
        "    start = listing.next\nfound.sort(key=lambda one: one.name)\nfor item in found:\n    put(item.n)"
    )
    assert [task.input for task in plan.tasks[-1].block.tasks] == [{"n": "${item.n}"}]


@pytest.mark.parametrize(
    ("condition", "line"),
    [
        ('if item.kind == "nwe":\n    put(1)\nelse:\n    put(2)', 2),
        ('if item.n > 1:\n    put(1)\nelif item.kind == "nwe":\n    put(2)', 4),
        ('if item.kind != "nwe":\n    if item.n > 1:\n        put(1)', 2),
        ('if item.n > 1:\n    if item.kind != "nwe":\n        put(1)', 3),
        ('match item.kind:\n    case "used":\n        put(1)\n    case "nwe":\n        put(2)', 5),
    ],
)
def test_a_fault_in_a_condition_is_told_once_at_its_own_line(condition, line):
    faults = refusals(f'item = get(1)\n{condition}\nif item.n > 2:\n    say("done")')
    assert [(fault.code, fault.line) for fault in faults] == [("not-in-enum", line)]
