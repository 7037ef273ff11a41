"""An approved preview where default factories fill in fields, or an amount is spelt in another way."""

from decimal import Decimal
from uuid import uuid4

import pytest
from pydantic import BaseModel, Field

from acm_planner import compile_script
from acm_planner.cli.values import params_for
from acm_runtime import capability, preview, replay, run
from acm_schemas import AcmError


class Payment(BaseModel):
    amount: Decimal
    note: str = ""
    reference: str = Field(default_factory=lambda: uuid4().hex)
    tags: list[str] = Field(default_factory=list)


class Bank:
    def __init__(self):
        self.amounts, self.paid = [5, 5], []

    @capability(side_effects=False)
    def owed(self) -> list[int]:
        return self.amounts

    @capability
    def pay(self, payment: Payment) -> str:
        self.paid.append(payment)
        return "receipt"


@pytest.fixture
def bank():
    return Bank()


def test_the_tool_gets_the_values_that_the_preview_showed(bank, tmp_path):
    plans = compile_script("for amount in owed():\n    pay({'amount': amount})", tools=bank)
    seen = preview(plans, tools=bank)
    result = run(plans, tools=bank, approved=seen, by="ana", store=tmp_path)
    assert result.status == "succeeded"
    assert [one.reference for one in bank.paid] == [write.input["payment"]["reference"] for write in seen.writes]
    assert replay(result.bundle).verified

    bank.amounts, bank.paid = [6], []
    changed = run(plans, tools=bank, approved=seen, by="ana", store=tmp_path, again=True)
    assert (changed.status, bank.paid) == ("waiting", [])


def test_their_fields_do_not_keep_a_partly_known_write_from_matching(bank, tmp_path):
    plans = compile_script("amount = owed()[0]\npay({'amount': amount, 'note': pay({'amount': 1})})", tools=bank)
    seen = preview(plans, tools=bank)
    result = run(plans, tools=bank, approved=seen, by="ana", store=tmp_path)
    assert (result.status, [one.note for one in bank.paid]) == ("succeeded", ["", "receipt"])
    assert replay(result.bundle).verified

    bank.amounts = [6]
    assert run(plans, tools=bank, approved=seen, by="ana", store=tmp_path, again=True).status == "waiting"


def test_a_decimal_parameter_is_the_same_however_it_is_given(bank):
    plans = compile_script("least: Decimal\nif owed()[0] > least:\n    pay({'amount': 1})", tools=bank)
    typed = params_for(plans, None, ["least=2.10"])
    assert typed == {"least": "2.10"}
    options = {"tools": bank, "approved": preview(plans, tools=bank, params=typed), "by": "ana", "store": None}
    for same in (2.1, Decimal("2.100")):
        assert run(plans, params={"least": same}, **options).status == "succeeded"
    with pytest.raises(AcmError, match="other parameters"):
        run(plans, params={"least": "2.11"}, **options)
