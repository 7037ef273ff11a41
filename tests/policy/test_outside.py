import asyncio
import threading

import pytest

from acm_runtime import Verdict
from acm_runtime.policy import as_policy, restore_policy
from tests.policy.helpers import decide, request
from tests.tools.helpers import free_port


@pytest.mark.parametrize(
    ("answer", "effect"),
    [
        (True, "allow"),
        (False, "deny"),
        ("require-approval", "require-approval"),
        (Verdict("allow", limits={"a": 1}), "allow"),
        (Verdict("require-approval").to_dict(), "require-approval"),
        ({"allow": True, "requireApproval": True}, "require-approval"),
        ({"allow": False, "effect": "allow"}, "deny"),
        ({"allow": True, "deny": []}, "allow"),
        *[(bad, "deny") for bad in (None, 1, "yes", [], {}, {"deny": []}, {"allow": "false"})],
        ({"allow": True, "limits": {"a": float("nan")}}, "deny"),
    ],
)
def test_a_function_s_answers(answer, effect):
    async def later(_):
        return answer

    assert decide(lambda _: answer).effect == decide(later).effect == decide(lambda r: later(r)).effect == effect


@pytest.mark.parametrize("error", [KeyError, StopIteration, SystemExit, TimeoutError])
def test_a_function_that_raises_denies(error, monkeypatch):
    def broken(_):
        raise error("with a-long-secret")

    monkeypatch.setenv("POLICY_TOKEN", "a-long-secret")
    verdict = decide(broken)
    assert verdict.effect == "deny"
    assert error.__name__ in verdict.reason and "a-long-secret" not in verdict.reason


def test_a_function_that_hangs_denies():
    release = threading.Event()
    for hanging in (lambda _: release.wait(), lambda _: asyncio.sleep(60)):
        assert decide(hanging, timeout_sec=0.05) == Verdict("deny", "The policy did not answer within 0.05 s.")
    release.set()


def test_a_function_cannot_change_the_input():
    asked = request(input={"amount": 5})
    assert decide(lambda seen: bool(seen["input"].pop("amount")), asked).effect == "allow"
    assert asked["input"] == {"amount": 5}


def test_only_a_sheet_can_be_recomputed_and_a_function_cannot_be_restored():
    function, server = as_policy(bool), as_policy("http://127.0.0.1:8181/v1/data/acm")
    assert function.evaluate is server.evaluate is restore_policy(function.description) is None
    assert restore_policy(server.description).digest == server.digest


@pytest.mark.parametrize(
    ("path", "given", "effect", "words"),
    [
        ("/allow", {"amount": 1}, "allow", ""),
        ("/allow", {"amount": 500}, "deny", "no decision"),
        ("/misspelt", {}, "deny", "no decision"),
        ("/decision", {"amount": 1}, "allow", ""),
        ("/decision", {"amount": 500}, "require-approval", "'days': 2"),
        ("/decision", {"amount": 5000}, "deny", "Too large."),
        ("/deny", {}, "deny", "answer is a list"),
        ("/within_limit", {"amount": "50"}, "allow", ""),
        ("/within_limit", {"amount": "5,000"}, "deny", "to_number"),
        ("/conflict", {}, "deny", "answered 500"),
    ],
)
def test_opa(opa, path, given, effect, words):
    verdict = decide(opa + path, request(input=given))
    assert verdict.effect == effect
    assert words in str(verdict)


def test_opa_without_its_token_denies(opa, monkeypatch):
    monkeypatch.delenv("ACM_OPA_TOKEN")
    verdict = decide(opa + "/allow")
    assert verdict.effect == "deny" and "401" in verdict.reason


def test_an_absent_opa_denies():
    verdict = decide(f"http://127.0.0.1:{free_port()}/v1/data/acm/allow")
    assert verdict.effect == "deny" and "cannot be reached" in verdict.reason
