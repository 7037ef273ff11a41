from decimal import Decimal

import pytest
from pydantic import BaseModel

from acm_planner import plan
from acm_runtime import capability, run


class Bill(BaseModel):
    total: Decimal


@pytest.mark.parametrize("kind", [Decimal, float])
@pytest.mark.parametrize(("total", "expected"), [("90.50", [90.5]), ("1000.00", [])])
def test_a_decimal_is_planned_with_as_a_number(kind, total, expected):
    paid = []

    @capability(side_effects=False)
    def get_bill(billId: str) -> Bill:
        """Get a bill."""
        return Bill(total=total)

    @capability
    def pay_bill(billId: str, total: kind) -> None:
        """Pay a bill."""
        paid.append(total)

    tools = [get_bill, pay_bill]
    plans = plan("Pay the bill if its total is under 500", capabilities=tools, params={"billId": "string"})
    assert run(plans, tools=tools, params={"billId": "B1"}, store=None).status == "succeeded"
    assert paid == expected
