import asyncio
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from acm_runtime.policy import as_policy
from acm_runtime.policy.quantities import for_function, for_opa
from acm_schemas.quantities import QuantityText
from tests.batches.kit import Billing
from tests.batches.test_totals import DECIMAL, paid, refunds

GIVEN = {
    "amount": QuantityText("1000.10"),
    "at": QuantityText("2026-03-01T00:30:00+01:00", "date-time"),
    "wait": QuantityText("PT36H", "duration"),
    "code": "1000",
}


def test_a_function_compares_by_meaning_and_still_has_text():
    amount, at, wait, code = for_function(GIVEN).values()
    assert Decimal(250) < amount < 2000 and amount > "250" and amount == 1000.1 and amount != "none"
    assert sum([amount, amount]) == Decimal("2000.2") and not amount - amount
    assert at < datetime(2026, 2, 28, 23, 45, tzinfo=UTC) and wait > timedelta(days=1) and code < "250"
    assert (json.dumps(amount), Decimal(amount), at[:4]) == ('"1000.10"', Decimal("1000.10"), "2026")


def test_what_opa_is_sent():
    assert for_opa(GIVEN) == '{"amount":1000.10,"at":"2026-02-28T23:30:00Z","wait":129600,"code":"1000"}'


@pytest.mark.parametrize(("amount", "effect"), [("99.50", "allow"), ("100.01", "require-approval"), ("1E+4", "deny")])
def test_opa_compares_an_amount_as_a_number(opa, amount, effect):
    request = {"action": "task.pre", "input": {"amount": QuantityText(amount)}}
    assert asyncio.run(as_policy(f"{opa}/decision").decide(request)).effect == effect


def test_opa_is_given_exact_totals(opa, tmp_path):
    billing = Billing(tmp_path)
    billing.run(refunds(billing, ["0.1", "0.2", "0.01"], DECIMAL, f"{opa}/within_total"))
    assert paid(billing) == ["0", "1"]
