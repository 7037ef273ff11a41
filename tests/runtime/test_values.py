"""What a tool receives, and what its output becomes."""

import itertools
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, AliasPath, BaseModel, ConfigDict, Field, SecretStr
from pydantic.alias_generators import to_camel

from acm_runtime import FatalError, TaskContext, capability, replay
from acm_runtime.replanning import Replan
from tests.runtime.kit import chain, edge, plan, task

LONG = 2**63 + 1
UNDO = {"capability": "void", "input": {"id": "${output.id}"}}


class Changes(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    full_name: str | None = None
    active: bool = True
    tags: list[str] = Field(default_factory=list)


class Card(BaseModel):
    number: str = ""
    limit: int = 5


class Bank(BaseModel):
    iban: str


class Colour(Enum):
    RED = "red"


class Order(BaseModel):
    amount: Annotated[Decimal, AfterValidator(lambda amount: max(amount, Decimal(500)))]
    reference: UUID = Field(default_factory=uuid4)


@dataclass
class Parcel:
    weight_kg: Annotated[float, Field(alias="weightKg")]
    labels: list[str] = field(default_factory=list)


class Receipt(TypedDict):
    receipt_id: Annotated[str, Field(serialization_alias="receiptId")]
    note: NotRequired[str]


def recording(bench, annotation, **contract):
    received = []

    def take(value):
        received.append(value)

    take.__annotations__["value"] = annotation
    bench.tools.append(capability(take, **contract))
    return received


def approved(bench, given):
    waiting = bench.run(plan(task("take", input={"value": given})))
    bench.do("approve", waiting.run_id, "take", by="ann")
    return waiting.waiting[0].input["value"], bench.resume(waiting)


def test_a_partial_update_sets_only_what_it_states(bench):
    received = recording(bench, list[Changes], approval=True)
    shown, _ = approved(bench, [{"fullName": "New"}])
    assert shown == [{"fullName": "New", "active": True, "tags": []}]
    assert received[0][0].model_dump(exclude_unset=True) == {"full_name": "New"}


def test_policy_sees_the_defaults_that_a_tool_is_not_sent(bench):
    bench.write("put", input_schema={"properties": {"a": {"default": 1}, "b": {"properties": {"c": {"default": 2}}}}})
    seen = []
    bench.options = {"policy": lambda request: seen.append(request.get("input")) or True}
    bench.run(plan(task("put", input={"b": {}})))
    assert (bench.calls[0][1], seen[1]) == ({"b": {}}, {"a": 1, "b": {"c": 2}})


def test_an_argument_gets_the_default_of_a_schema_that_was_written_by_hand(bench):
    received = recording(bench, int, input_schema={"properties": {"value": {"default": 7}}})
    bench.run(plan(task("take")))
    assert received == [7]


class Located(BaseModel):
    city: str = Field(default="", validation_alias=AliasPath("address", "city"))


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (Card | Bank, {"iban": "DE1"}, Bank(iban="DE1")),
        (tuple[Colour, date, Decimal], ["red", "2026-01-02", 0.1], (Colour.RED, date(2026, 1, 2), Decimal("0.1"))),
        (set[int], [3, 1], {1, 3}),
        (dict[int, timedelta], {"1": "PT60M"}, {1: timedelta(hours=1)}),
        (UUID | Literal["all"], "A" * 32, UUID("a" * 32)),
        (datetime, "2026-01-02T01:00:00+01:00", datetime(2026, 1, 2, tzinfo=UTC)),
        (Located, {"city": "Oslo"}, Located(address={"city": "Oslo"})),
        (Parcel, {"weightKg": 2, "labels": []}, Parcel(2.0)),
        (Annotated[str, AfterValidator(str.split)], "a b", ["a", "b"]),
        (int, LONG, LONG),
    ],
)
def test_a_value_arrives_as_pydantic_reads_it_and_is_shown_as_it_was_stated(bench, annotation, given, expected):
    received = recording(bench, annotation, approval=True)
    shown, result = approved(bench, given)
    assert (shown, result.status, received) == (given, "succeeded", [expected])


def test_the_approver_sees_what_validators_and_factories_make(bench):
    received = recording(bench, Order, approval={"when": "input.value.amount > 100"})
    shown, result = approved(bench, {"amount": "5"})
    assert shown == {"amount": "500", "reference": str(received[0].reference)}
    assert (received[0].amount, received[0].model_fields_set) == (500, {"amount"})
    assert any("validators" in line for line in replay(result.bundle).unverified)


def test_a_validator_that_answers_differently_after_approval_stops_the_call(bench):
    rates = itertools.count(1)
    received = recording(bench, Annotated[int, AfterValidator(lambda amount: amount * next(rates))], approval=True)
    shown, result = approved(bench, 5)
    assert (shown, received, result.status) == (5, [], "failed")
    assert "changed input.value" in result.tasks["take"].reason


def test_a_compensation_reads_the_input_as_it_was_before_validators(bench):
    undo = {"capability": "void", "input": {"value": "${input.value}"}}
    received = recording(bench, Annotated[int, AfterValidator(lambda euros: euros * 100)], compensation=undo)
    bench.write("void")
    bench.write("ship", FatalError("No."))
    bench.options = {"policy": {"rules": []}}
    bench.run(chain(task("take", input={"value": 5}, verification=["input.value === 5"]), task("ship")))
    assert (received, bench.called, bench.calls[-1][1]) == ([500], ["ship", "void"], {"value": 5})


def test_a_key_does_not_depend_on_a_default_factory(bench):
    keys = []

    @capability
    def take(value: Order, context: TaskContext) -> None:
        keys.append(context.idempotency_key)

    bench.tools.append(take)
    bench.options = {"policy": {"rules": []}}
    bench.run(plan(task("take", input={"value": {"amount": 5}}, idemKey="${input.value}")))
    assert keys == ['{"amount":5}']


def test_policy_judges_the_validated_value(bench):
    received = recording(bench, Order)
    bench.options = {"policy": {"rules": [{"effect": "deny", "when": "input.value.amount > 100"}]}}
    assert bench.run(plan(task("take", input={"value": {"amount": 5}}))).tasks["take"].error == "REFUSED"
    assert received == []


def test_a_vetted_secret_arrives_and_is_not_shown(bench):
    received = recording(bench, Annotated[SecretStr, AfterValidator(lambda secret: secret)], approval=True)
    shown, _ = approved(bench, "hunter2")
    assert (shown[:11], received[0].get_secret_value()) == ("<sensitive:", "hunter2")


def test_requires_finds_its_supplier_by_what_the_plan_stated(bench):
    @capability(side_effects=False)
    def find(value: Annotated[str, AfterValidator(str.upper)]) -> bool:
        return True

    bench.tools.append(find)
    received = recording(bench, str, requires="outputs.find")
    bench.options = {"policy": lambda _: True}
    tasks = task("find", input={"value": "a1"}), task("take", input={"value": "a1"})
    bench.run(plan(*tasks, edges=[edge("find", "take", guard="outputs.find")]))
    assert received == ["a1"]


def test_an_output_is_written_under_the_names_of_its_schema(bench):
    @capability
    def send() -> tuple[Receipt, Parcel]:
        return {"receipt_id": "r1"}, Parcel(2.5)

    bench.tools.append(send)
    assert bench.run(plan(task("send"))).tasks["send"].output == [{"receiptId": "r1"}, {"weightKg": 2.5, "labels": []}]


class Blob(BaseModel):
    data: bytes
    score: float


@pytest.mark.parametrize(
    ("odd", "kept"),
    [
        (-LONG, -LONG),
        ([float("nan"), float("-inf")], [None, None]),
        ({"a\ud800": "b\udfff"}, {"a\\ud800": "b\\udfff"}),
        (b"ok\xff", "ok\\xff"),
        (Blob(data=b"\xfe", score=float("inf")), {"data": "\\xfe", "score": None}),
    ],
    ids=["integer", "nan", "surrogate", "byte", "model"],
)
def test_an_odd_part_of_an_output_costs_nothing_else(bench, odd, kept):
    bench.write("charge", {"id": LONG, "odd": odd}, compensation=UNDO)
    bench.write("void")
    bench.write("ship", FatalError("No."))
    result = bench.run(chain(task("charge"), task("ship")))
    assert result.tasks["charge"].output == {"id": LONG, "odd": kept}
    assert bench.calls[-1][:2] == ("void", {"id": LONG})


def test_a_part_with_no_json_form_fails_the_write_which_is_undone(bench):
    cycle = []
    cycle.append(cycle)
    bench.write("charge", {"id": "ch_1", "client": object(), "cycle": cycle}, compensation=UNDO)
    bench.write("void")
    result = bench.run(plan(task("charge")))
    assert (result.status, bench.calls[-1][:2]) == ("failed", ("void", {"id": "ch_1"}))


def test_a_long_integer_passes_through_a_run_that_waits(bench):
    bench.read("next", lambda given: given["id"] + 1, input_schema={"properties": {"id": {"type": "integer"}}})
    bench.write("put", approval=True)
    tasks = (
        task("next", input={"id": "${params.id}"}),
        task("put", input={"id": "${$next}", "n": "#${$next}", "m": LONG}),
    )
    edges = [edge("next", "put", guard=f"$next === {LONG + 1} && $next !== params.id")]
    waiting = bench.run(plan(*tasks, edges=edges, parameters={"id": {"type": "integer"}}), params={"id": LONG})
    bench.do("approve", waiting.run_id, "put", by="ann")
    result = bench.resume(waiting)
    assert bench.calls[-1][1] == {"id": LONG + 1, "n": f"#{LONG + 1}", "m": LONG}
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict()


def test_an_exception_that_cannot_be_put_in_words(bench):
    class ApiError(Exception):
        def __str__(self):
            return self.message

    bench.read("get", ApiError("quota"))
    assert "ApiError: quota" in bench.run(plan(task("get"))).tasks["get"].reason


def test_a_new_plan_does_not_repeat_a_write_whose_default_is_made_afresh(bench):
    received = recording(bench, Order)
    bench.write("ship", FatalError("No."), {})
    bench.options = {"policy": {"rules": []}}
    steps = chain(task("take", input={"value": {"amount": 600}}), task("ship"))
    second = bench.run(steps, again=True, follows=Replan(bench.run(steps).run_id, "It failed."))
    assert (second.status, len(received)) == ("succeeded", 1)
