"""What a run does with a service that asks for a pause, or reports a conflict."""

import time

import pytest

from acm_runtime import RetryableError, run
from acm_runtime.tools.failures import retry_after_ms
from tests.tools.helpers import one_task
from tests.tools.test_endpoints import endpoint

RETRY = {"attempts": 2, "baseMs": 1}


@pytest.mark.parametrize(("status", "fields"), [(429, {}), (503, {"sideEffects": False})])
def test_a_retry_waits_as_long_as_the_service_asks(api, status, fields):
    api.statuses, api.more_headers = [status], {"Retry-After": "0.3"}
    seen_at = []
    result = run(
        one_task("tool", retry=RETRY),
        tools=endpoint(api.url, **fields),
        store=None,
        on_event=lambda _: seen_at.append((len(api.seen), time.monotonic())),
    )
    assert (result.status, len(api.seen)) == ("succeeded", 2)
    assert dict(seen_at)[2] - dict(seen_at)[0] >= 0.3


def test_a_python_tool_can_ask_for_a_pause():
    calls = []

    def busy():
        calls.append(time.monotonic())
        if len(calls) == 1:
            raise RetryableError("Busy.", retry_after=0.3)

    assert run(one_task("busy", retry=RETRY), tools=[busy], store=None).status == "succeeded"
    assert calls[1] - calls[0] >= 0.29


@pytest.mark.parametrize(
    ("asked", "pause"), [("2", 2000), (-1, 0), (None, None), ("soon", None), (float("nan"), None), (1e999, None)]
)
def test_a_pause_that_is_no_number_is_ignored(asked, pause):
    assert retry_after_ms(RetryableError(retry_after=asked)) == pause


@pytest.mark.parametrize(
    ("task", "fields", "status"),
    [
        ({}, {}, "failed"),
        ({"idemKey": "order-1"}, {}, "waiting"),
        ({"idemKey": "order-1"}, {"idempotent": True}, "waiting"),
        ({}, {"headers": {"idempotency-key": "order-1"}}, "waiting"),
        ({"idemKey": "order-1"}, {"errorsChangeNothing": True}, "failed"),
        ({"idemKey": "order-1"}, {"sideEffects": False}, "failed"),
    ],
)
def test_a_conflict_on_a_business_key_leaves_the_effect_unknown(api, task, fields, status):
    api.statuses = [409]
    assert run(one_task("tool", **task), tools=endpoint(api.url, **fields), store=None).status == status
