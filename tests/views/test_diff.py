import pytest

from acm_planner.views import diff
from acm_schemas import UsageError
from tests.views.samples import CONTEXT, HOSTILE, refund_plans, refund_run


def summary(found):
    return [(change.kind, change.path) for change in found.changes]


def bare(*names):
    tasks = [{"id": f"t{number}", "capability": name} for number, name in enumerate(names, start=1)]
    return {"tasks": tasks}


def test_order_in_the_file_is_no_difference():
    shuffled = refund_plans()
    for items in (shuffled["plans"][0]["tasks"], shuffled["plans"][0]["edges"], shuffled["capabilities"]):
        items.reverse()
    found = diff(refund_plans(), shuffled)
    assert found.to_dict() == {"same": True, "changes": []}
    assert str(found) == "No differences.\n"


def test_a_dropped_guard_and_a_changed_contract_are_named():
    changed = refund_plans()
    changed["plans"][0]["edges"][0] = {"from": "t1", "to": "t2"}
    changed["capabilities"][1]["idempotent"] = True
    found = diff(refund_plans(), changed)
    assert [change.path for change in found.changes] == [
        "capabilities.create_refund.idempotent",
        'plans.plan-a.edges["t1 -> t2"].guard',
    ]
    assert found.changes[1].to_dict()["before"] == 'outputs.t1.tier !== "HIGH"'


def test_an_inserted_task_does_not_change_those_that_it_renumbers():
    assert summary(diff(bare("get", "pay"), bare("get", "check", "pay"))) == [
        ("changed", "plans.plan-a.tasks.t2.id"),
        ("added", 'plans.plan-a.tasks["new t2"]'),
    ]


def test_a_swapped_capability_is_one_change():
    assert summary(diff(bare("get", "pay"), bare("get", "void"))) == [("changed", "plans.plan-a.tasks.t2.capability")]


def test_contexts_tell_absent_from_null_and_true_from_one():
    before = {"facts": {"gone": None, "flag": True, "same": 1, "list": [1]}}
    after = {"facts": {"flag": 1, "same": 1.0, "list": [1, None]}}
    assert summary(diff(before, after)) == [
        ("removed", "facts.gone"),
        ("changed", "facts.flag"),
        ("added", "facts.list[1]"),
    ]


def test_a_change_deep_in_a_long_value_is_in_view():
    text = str(diff({"facts": {HOSTILE: "x" * 900 + "old"}}, {"facts": {HOSTILE: "x" * 900 + "new"}}))
    assert 'xold"' in text
    assert 'xnew"' in text
    assert "\x1b" not in text


def test_runs_differ_in_their_inputs_and_paths(tmp_path):
    low, high = refund_run(tmp_path, "O1"), refund_run(tmp_path, "O9")
    changes = {
        change.path: (change.before, change.after) for change in diff(low.run_id, high.bundle, store=tmp_path).changes
    }
    assert changes["params.orderId"] == ("O1", "O9")
    assert changes["tasks.t1.output.tier"] == ("LOW", "HIGH")
    assert changes["tasks.t2.status"] == ("succeeded", "skipped")
    assert not diff(low, refund_run(tmp_path, "O1", again=True)).changes


def test_unlike_things_are_refused():
    with pytest.raises(UsageError, match="A plan cannot be compared with a context"):
        diff(refund_plans(), CONTEXT)
