from __future__ import annotations

import asyncio
import datetime
import enum
import functools
import inspect
import os
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field, SecretStr, field_validator

from acm_runtime import FatalError, TaskContext, capability
from acm_runtime.tools import Sensitive
from acm_schemas.diagnostics import UsageError
from acm_schemas.values import SchemaValidator, schema_faults
from tests.tools.helpers import call, contracts, faults


class Tier(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Line(TypedDict):
    sku: str
    parts: NotRequired[list[Line]]


@dataclass
class Order:
    placed: datetime.date
    lines: list[Line]


class Risk(BaseModel):
    risk_tier: Literal["LOW", "HIGH"] = Field(alias="riskTier")


def test_a_bare_decorator_gives_a_write_and_leaves_the_function_itself():
    def refund(orderId: str, amount: Annotated[float, Field(gt=0)] = 5) -> Risk:
        """Refund an order."""
        return orderId

    assert capability(refund) is refund
    assert refund("O1") == "O1"
    assert refund.contract.to_dict() == {
        "name": "refund",
        "description": "Refund an order.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "orderId": {"type": "string"},
                "amount": {"type": "number", "exclusiveMinimum": 0, "default": 5},
            },
            "required": ["orderId"],
            "additionalProperties": False,
        },
        "outputSchema": {
            "type": "object",
            "title": "Risk",
            "properties": {"riskTier": {"enum": ["LOW", "HIGH"], "type": "string"}},
            "required": ["riskTier"],
        },
        "sideEffects": True,
        "idempotent": False,
    }


def test_stated_fields_win():
    schema = {"type": "object", "required": ["a"]}
    undo = {"capability": "undo", "input": {"id": "${output.id}"}}

    @capability(name="pay", input_schema=schema, output_schema=schema, requires="input.a > 0", compensation=undo)
    async def anything(**values):
        return values

    contract = anything.contract
    assert inspect.iscoroutinefunction(anything)
    assert (contract.input_schema, contract.output_schema, contract.requires) == (schema, schema, ["input.a > 0"])
    assert contract.compensation.to_dict() == undo
    assert call(anything, "pay", {"a": 1, "b": [2]}) == {"a": 1, "b": [2]}


def test_inputs_become_the_annotated_types():
    @capability
    def take(order: Order, /, tier: Tier, risk: Risk, price: Decimal, pair: tuple[int, int], context: TaskContext):
        return order, tier, risk.risk_tier, price, pair, context.idempotency_key

    lines = [{"sku": "a", "parts": [{"sku": "b"}]}]
    given = {"order": {"placed": "2026-01-02", "lines": lines}, "tier": "low", "risk": {"riskTier": "HIGH"}}
    given |= {"price": "1.10", "pair": [1, 2]}
    schema = take.contract.input_schema
    assert "context" not in schema["properties"]
    assert schema_faults(schema) == SchemaValidator(schema).faults(given) == []
    order = Order(datetime.date(2026, 1, 2), lines)
    assert call(take, "take", given) == (order, Tier.LOW, "HIGH", Decimal("1.10"), (1, 2), "key-1")
    lines[0]["parts"] = [{}]
    assert SchemaValidator(schema).faults(given)


def test_string_annotations_find_local_classes():
    class Inner(TypedDict, total=False):
        count: int

    @dataclass
    class Outer:
        inner: Inner

    @capability
    def echo(value: Outer) -> Outer:
        return value

    inner = echo.contract.output_schema["properties"]["inner"]
    assert (inner["properties"], inner.get("required")) == ({"count": {"type": "integer"}}, None)
    assert call(echo, "echo", {"value": {"inner": {"count": 1}}}) == Outer({"count": 1})


def test_arguments_may_have_any_name_or_an_alias():
    @capability
    def send(schema: str, model_config: int, _x: int, title: str, sender: Annotated[str, Field(alias="from")]):
        return [schema, model_config, _x, title, sender]

    given = {"schema": "s", "model_config": 1, "_x": 2, "title": "t", "from": "me"}
    assert list(send.contract.input_schema["properties"]) == list(given)
    assert call(send, "send", given) == list(given.values())


def test_a_default_is_stated_only_when_json_can_carry_it():
    unset = object()

    @capability
    def f(a: str = None, b: Any = unset, c: SecretStr = SecretStr("hidden"), d: Tier = Tier.LOW):  # noqa: B008, RUF013
        return a, b, c.get_secret_value(), d

    filled = SchemaValidator(f.contract.input_schema).with_defaults({})
    assert filled == {"d": "low"}
    assert call(f, "f", filled) == (None, unset, "hidden", Tier.LOW)


def test_a_default_that_is_secret_or_too_large_is_kept_out_of_the_contract():
    @capability
    def f(token: str = os.environ["API_TOKEN"], pin: Sensitive[int] = 4321, limit: int = sys.maxsize):
        return token, pin, limit

    assert "default" not in str(f.contract.input_schema)
    assert call(f, "f") == f()


def test_sensitive_marks():
    class Card(BaseModel):
        number: Sensitive[str]
        holder: str

    @capability
    def pay(
        card: Card,
        pin: Sensitive[int] | None,
        key: SecretStr,
        note: Annotated[str, Field(json_schema_extra={"x-sensitive": True})],
    ): ...

    given = {"card": {"number": "4", "holder": "h"}, "pin": 1, "key": "k", "note": "n"}
    found = SchemaValidator(pay.contract.input_schema).sensitive_paths(given)
    assert sorted(found) == [("card", "number"), ("key",), ("note",), ("pin",)]


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    order (str): The order's\n        id: text.\n    amount: In euros.\n\nReturns:\n    Nothing.",
        "Parameters\n----------\norder : str\n    The order's\n    id: text.\namount\n    In euros.\n\nReturns\n---\nx",
        ":param str order: The order's\n    id: text.\n:param amount: In euros.\n:returns: Nothing.",
    ],
)
def test_docstring_styles(section):
    def refund(order: str, amount: float): ...

    refund.__doc__ = f"Refund an order.\n\nIn full.\n\n{section}"
    contract = capability(refund).contract
    assert contract.description == "Refund an order.\n\nIn full."
    described = [member["description"] for member in contract.input_schema["properties"].values()]
    assert described == ["The order's id: text.", "In euros."]


class Account(BaseModel):
    iban: str

    @field_validator("iban")
    @classmethod
    def check(cls, iban):
        raise ValueError(f"{iban.upper()} is unknown" if iban.startswith("de") else "the checksum is wrong")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"count": "de4111"}, "input.count: Input should be a valid integer"),
        ({"account": {"iban": "de4111"}}, "input.account.iban: The value was refused"),
        ({"account": {"iban": "fr4111"}}, "the checksum is wrong"),
        ({"other": "de4111"}, "no argument 'other'"),
    ],
)
def test_a_conversion_failure_is_fatal_and_does_not_quote_the_value(given, expected):
    def pay(count: int = 0, account: Account | None = None):
        raise AssertionError

    with pytest.raises(FatalError, match=expected) as raised:
        call(pay, "pay", given)
    assert "4111" not in str(raised.value)


def test_a_tool_cannot_change_what_others_see():
    def spoil(items, typed: dict[str, Any], kept: list[int] = [], **more):  # noqa: B006
        for values in (items, typed["deep"], kept, more["extra"]):
            values.append(0)
        return kept

    given = {"items": [1], "typed": {"deep": [1]}, "extra": [1]}
    assert call(spoil, "spoil", given) == call(spoil, "spoil", given) == [0]
    assert given == {"items": [1], "typed": {"deep": [1]}, "extra": [1]}


class Shop:
    currency = "EUR"

    @capability(side_effects=False)
    async def price(self, sku: str) -> str:
        return f"{sku} {self.currency}"

    @capability
    @classmethod
    def kind(cls) -> str:
        return cls.__name__

    @staticmethod
    @capability
    def double(n: int) -> int:
        return 2 * n

    def helper(self, n: int):
        return n


def test_methods():
    shop = Shop()
    assert list(contracts(shop)) == ["price", "kind", "double"]
    assert list(shop.price.contract.input_schema["properties"]) == ["sku"]
    assert call([shop, shop.price], "price", {"sku": "a"}) == "a EUR" == asyncio.run(shop.price("a"))
    assert (call(shop, "kind"), call(shop, "double", {"n": 2})) == ("Shop", 4)
    assert call(capability(shop.helper, name="help"), "help", {"n": 1}) == 1
    assert "without its object" in faults(Shop.price)[0].message


def test_wrappers_partials_and_callable_objects():
    def logged(function):
        return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))

    @logged
    @capability(side_effects=False)
    async def look(region: str, sku: str):
        return region + sku

    class Count:
        async def __call__(self, n: int):
            return n + 1

    assert call(look, "look", {"region": "a", "sku": "b"}) == "ab"
    fixed = functools.partial(look, region="eu")
    assert list(contracts(fixed)["look"].input_schema["properties"]) == ["sku"]
    assert not contracts(fixed)["look"].side_effects
    assert call(fixed, "look", {"sku": "b"}) == "eub"
    assert call(Count(), "Count", {"n": 1}) == 2


def test_decorating_again_leaves_the_first_contract():
    @capability(approval=True)
    def pay(amount: int):
        return amount

    renamed = capability(pay, name="pay_v2")
    assert (pay.contract.name, renamed.contract.name, renamed.contract.approval) == ("pay", "pay_v2", True)
    assert call([pay, renamed], "pay_v2", {"amount": 1}) == 1


def test_a_dict_names_its_functions():
    def look(sku: Annotated[str, "The article."]):
        return sku

    tools = {"find": look, "double": lambda n: 2 * n, "cost": Shop().price}
    found = contracts(tools)
    assert found["find"].input_schema["properties"]["sku"]["description"] == "The article."
    assert [contract.side_effects for contract in found.values()] == [True, True, False]
    assert (call(tools, "double", {"n": 2}), call(tools, "cost", {"sku": "a"})) == (4, "a EUR")


def test_a_plain_function_is_a_write_and_is_left_alone():
    def send(to: str): ...

    contract = contracts([send])["send"]
    assert (contract.side_effects, contract.idempotent, hasattr(send, "contract")) == (True, False, False)


def unknown_name(value: Missing): ...  # noqa: F821
def no_json_form(value: asyncio.Lock): ...
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "fields", "expected"),
    [
        (unknown_name, {}, "unknown name 'Missing'"),
        (no_json_form, {}, "no JSON form"),
        (generator, {}, "is a generator"),
        (lambda: 1, {}, "has no name"),
        (lambda: 1, {"name": "f", "side_efects": False}, "Did you mean 'side_effects'"),
        (lambda: 1, {"name": "f", "cost": -1}, "bad contract: cost"),
        (lambda input: 1, {"name": "f", "input_schema": {"properties": {"a": {}}}}, "no argument for 'a'"),
    ],
)
def test_a_bad_tool_is_refused_with_its_place(function, fields, expected):
    with pytest.raises(UsageError, match=expected) as raised:
        capability(function, **fields)
    assert raised.value.diagnostics[0].file == __file__


def test_contracts_are_the_same_under_any_hash_seed():
    script = """
import json, typing
from pydantic import BaseModel
from acm_runtime import capability
class Row(typing.TypedDict): a: int; b: int; c: int; d: int
class Tags(BaseModel): tags: set[str] = {"p", "q", "r", "s"}
@capability
def f(row: Row, tags: Tags, more: frozenset[str] = frozenset("wxyz"), unset=object()) -> Row: ...
print(json.dumps(f.contract.to_dict()))
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    ]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("spelling", [Sensitive[str], Annotated[str, Sensitive], Sensitive])
def test_every_spelling_of_sensitive_marks_the_field(spelling):
    @capability
    def f(card: spelling): ...

    assert f.contract.input_schema["properties"]["card"]["x-sensitive"] is True
