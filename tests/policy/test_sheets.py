import json
from itertools import permutations

import pytest

from acm_runtime.policy import as_policy, restore_policy
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability
from tests.policy.helpers import Shop, decide, request

SMALL = {"id": "small", "effect": "allow", "capability": "refund", "limits": {"days": 1, "max": 5}}
LARGE = {"id": "large", "effect": "require-approval", "when": "input.amount > 100", "limits": {"days": 2}}
HUGE = {"id": "huge", "effect": "deny", "when": "input.amount > 1000", "reason": "Too large."}
ACTIONS = ("plan.admit", "task.pre", "task.post")


@pytest.mark.parametrize("rules", list(permutations([SMALL, LARGE, HUGE])))
def test_the_strictest_match_decides_in_any_order(rules):
    sheet = {"default": "deny", "rules": list(rules)}
    small, large, huge = (decide(sheet, request(input={"amount": n})) for n in (1, 500, 5000))
    assert [verdict.rule for verdict in (small, large, huge)] == ["small", "large", "huge"]
    assert (large.effect, large.limits) == ("require-approval", {"days": 2, "max": 5})
    assert (small.to_dict()["allow"], large.to_dict()["allow"], huge.reason) == (True, False, "Too large.")


@pytest.mark.parametrize(
    ("sheet", "effects"),
    [
        ({"rules": []}, "allow allow allow"),
        ({"default": "deny"}, "allow deny allow"),
        ({"default": "require-approval"}, "allow require-approval allow"),
        ({"default": "deny", "rules": [{"effect": "allow", "capability": ["x", "ref*"]}]}, "allow allow allow"),
        ({"rules": [{"effect": "deny", "capability": "refund"}]}, "allow deny allow"),
        ({"rules": [{"effect": "deny", "capability": "other", "action": list(ACTIONS)}]}, "allow allow allow"),
        ({"rules": [{"effect": "deny", "capability": "refund", "action": "plan.admit"}]}, "deny allow allow"),
        ({"rules": [{"effect": "deny", "when": "plan.tasks.length > 1"}]}, "deny allow allow"),
        ({"rules": [{"effect": "deny", "when": "output.paid > 1"}]}, "allow allow deny"),
        ({"default": "deny", "rules": [{"effect": "allow", "when": "plan.tasks.length < 2"}]}, "deny deny allow"),
    ],
)
def test_a_short_sheet_at_each_action(sheet, effects):
    assert " ".join(decide(sheet, request(action, output={"paid": 2})).effect for action in ACTIONS) == effects


@pytest.mark.parametrize("given", [{}, {"amount": "4111"}])
def test_a_rule_that_cannot_be_evaluated_denies(given):
    verdict = decide({"default": "allow", "rules": [SMALL, LARGE]}, request(input=given))
    assert (verdict.effect, verdict.rule) == ("deny", "large")
    assert "'large' cannot be evaluated" in verdict.reason and "4111" not in verdict.reason


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("{effect: deny, when: 'input.amount >'}", "rules[1].when"),
        ("{effect: deny, when: 'inputs.amount > 1'}", "Did you mean 'input'"),
        ("{effect: deny, when: 'amount > 1'}", "reads 'amount'"),
        ("{effect: deny, when: output.x, action: task.pre}", "It exists at task.post"),
        ("{effect: require-approval, when: output.x}", "approval-not-before-call"),
        ("{effect: require-approval, action: [plan.admit, task.pre]}", "approval-not-before-call"),
        ("{effect: deny, id: first}", "duplicate-rule"),
        ("{effect: deny, when: }", "blank"),
        ("{effect: allow}", "missing-default"),
        ("{effect: denny}", "'deny'"),
        ("{effect: deny, capabilty: x}", "'capability'"),
    ],
)
def test_faults_are_found_on_loading(tmp_path, rule, words):
    path = tmp_path / "policy.yaml"
    path.write_text(f"rules:\n- {{id: first, effect: deny}}\n- {rule}\n")
    with pytest.raises(AcmError) as raised:
        as_policy(path)
    [fault] = raised.value.diagnostics
    assert words in str(fault)
    assert (fault.file, fault.line) == (str(path), 3)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"capability": "refnd"}, "Did you mean 'refund'"),
        ({"capability": "refund", "when": "input.amuont > 1"}, "Did you mean 'amount'"),
        ({"when": "input.amount > 1"}, "not in look_up"),
        ({"when": "(input.amount ?? 0) > 1"}, None),
        ({"when": "sideEffects && input.amount > 1"}, None),
        ({"capability": "ref*", "when": "output.anything"}, None),
    ],
)
def test_rules_are_checked_against_contracts(rule, words):
    found = as_policy({"rules": [{"effect": "deny", **rule}]}).check([Shop.look_up.contract, Shop.refund.contract])
    assert [words in str(warning) for warning in found] == ([True] if words else [])


def test_a_sheet_is_restored_from_its_description():
    policy = as_policy({"rules": [LARGE, HUGE]})
    restored = restore_policy(json.loads(json.dumps(policy.description)))
    assert restored.digest == policy.digest != as_policy({"rules": [LARGE]}).digest
    assert restored.evaluate(request(input={"amount": 500})).rule == "large"


@pytest.mark.parametrize("source", [42, "absent.yaml", "http://127.0.0.1/acm", "http://u:p@127.0.0.1/v1/data/a"])
def test_what_is_not_a_policy(source):
    with pytest.raises(AcmError) as raised:
        as_policy(source)
    assert "u:p" not in str(raised.value)


@pytest.mark.parametrize(
    ("effect", "name", "severity"),
    [
        ("deny", "order_lptop", "error"),
        ("require-approval", "order-laptop", "error"),
        ("allow", "order_lptop", "warning"),
        ("deny", "order_desk", "warning"),
        ("deny", "order_lptop*", "warning"),
    ],
)
def test_a_misspelt_restriction_is_an_error(effect, name, severity):
    sheet = as_policy({"default": "allow", "rules": [{"effect": effect, "capability": name}]})
    assert [fault.severity for fault in sheet.check([Capability(name="order_laptop")])] == [severity]


def test_a_field_of_text_is_refused_and_its_methods_are_not():
    with pytest.raises(AcmError, match="task is text"):
        as_policy({"rules": [{"effect": "deny", "when": "task.capability === 'refund'"}]})
    sheet = {"rules": [{"effect": "deny", "when": "capability.startsWith('ref') && task.length > 0"}]}
    assert decide(sheet, request()).effect == "deny"
