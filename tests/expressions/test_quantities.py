import operator
from datetime import UTC, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_schemas.canonical import canonical_json
from acm_schemas.expressions import ExpressionError, parse, render
from acm_schemas.expressions.numbers import integers_as_doubles
from acm_schemas.quantities import QuantityText
from acm_schemas.values import SchemaValidator

LONG = 2**63 + 1
TEXTS = {
    "decimal": {"big": "1000.00", "small": "250.0", "tenth": "0.10", "zero": "0.00", "odd": "5,000"},
    "date-time": {"paris": "2026-03-01T00:30:00+01:00", "utc": "2026-02-28T23:45:00Z", "naive": "2026-03-01T00:00:00"},
    "date": {"day": "2026-03-01"},
    "time": {"noon": "12:00:00"},
    "duration": {"hours": "PT36H", "days": "P2D", "instant": "PT0S"},
}
SCOPE = {name: QuantityText(text, form) for form, texts in TEXTS.items() for name, text in texts.items()}
SCOPE |= {"version": "1.10", "id": LONG}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "===": operator.eq, "!==": operator.ne, ">": operator.gt}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("big > small && big > 999.99 && 250 === small && small === '250.00' && tenth === 0.1", True),
        ("big === 'none' || big === null || zero || instant", "PT0S"),
        ("!zero && !instant && !!tenth && !!odd", True),
        ("big + small", "1250.00"),
        ("tenth + 0.2 === 0.3", True),
        ("-small * 2 / 4", "-125.0"),
        ("big / tenth", "10000"),
        ("[big, small].reduce((sum, one) => sum + one, 0)", "1250.00"),
        ("[small, big].includes(1000) && ['250'].includes(small) && ![day].includes(1)", True),
        ("Math.max(small, big, 3)", "1000.00"),
        ("Math.round(tenth * 5)", "1"),
        ("(tenth * 10.05).toFixed(2)", "1.01"),
        ("'Total: ' + big + ' EUR'", "Total: 1000.00 EUR"),
        ("String(big) < String(small) && typeof big === 'string' && day.startsWith('2026')", True),
        ("paris < utc && paris === '2026-02-28T23:30:00Z' && paris > day && utc < day", True),
        ("day >= '2026-03' && naive === day && naive > '2026-01-01T00:00:00Z'", True),
        ("utc - paris", "PT15M"),
        ("day + days", "2026-03-03"),
        ("utc + 'PT15M'", "2026-03-01T00:00:00Z"),
        ("day + 'T09:00'", "2026-03-01T09:00"),
        ("hours < days && days > 86400 && hours * 2 === 'P3D' && Number(hours) === 129600", True),
        ("noon === '12:00' && noon > '09:30'", True),
        ("version < '1.9' && version !== '1.1'", True),
        (f"id === {LONG} && id !== {LONG - 1} && id > {LONG - 1} && [id].indexOf({LONG + 1}) < 0", True),
        ("[id + 1, id * 3 / 3, -id % 10, Math.abs(-id), Math.round(id)]", [LONG + 1, LONG, -9, LONG, LONG]),
        ("[String(id), Number(String(id)), JSON.parse(JSON.stringify([id]))]", [str(LONG), LONG, [LONG]]),
    ],
)
def test_answers(text, expected):
    assert parse(text).evaluate(SCOPE) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("odd > 100", "not an amount"),
        ("big > 'many'", "cannot be read as an amount"),
        ("big + '5'", "either added or joined"),
        ("big > day", "An amount and a date cannot be compared"),
        ("day > 5", "A date and a number cannot be compared"),
        ("day + day", "cannot be combined with +"),
        ("day + hours", "whole days"),
        ("naive < utc", "has an offset"),
        ("naive - utc", "has an offset"),
        ("noon < '13:00Z'", "has an offset"),
        ("big / zero", "Division by zero"),
        ("version > 1", "cannot be compared"),
    ],
)
def test_what_has_no_sure_answer_is_an_error(text, said):
    with pytest.raises(ExpressionError) as raised:
        parse(text).evaluate(SCOPE)
    assert said in raised.value.diagnostics[0].message


amounts = st.decimals(-(10**20), 10**20, places=4)
offsets = st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
moments = st.datetimes(timezones=st.just(UTC) | offsets)


@settings(max_examples=60, derandomize=True)
@given(amounts, amounts, moments, moments)
def test_python_agrees(a, b, early, late):
    scope = {"a": QuantityText(str(a)), "b": QuantityText(str(b))}
    scope |= {"c": QuantityText(early.isoformat(), "date-time"), "d": QuantityText(late.isoformat(), "date-time")}
    for op, compare in COMPARISONS.items():
        assert parse(f"[a {op} b, c {op} d]").evaluate(scope) == [compare(a, b), compare(early, late)]
    assert list(map(Decimal, parse("[a + b, a - b, a * b]").evaluate(scope))) == [a + b, a - b, a * b]


def test_a_schema_tells_which_text_is_a_quantity():
    amount = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}
    due = {"anyOf": [{"type": "string", "format": "date"}, {"type": "string"}]}
    line = {"type": "object", "properties": {"price": {"$ref": "#/$defs/Amount"}, "due": due, "sku": {}}}
    schema = SchemaValidator({"$defs": {"Amount": amount}, "type": "array", "items": {"anyOf": [line, {"const": 0}]}})
    lines = [{"price": "9.5", "due": "2026-01-02", "sku": "10"}, {"price": "10", "due": "never", "sku": "9"}]
    marked = schema.with_quantities(lines)
    assert canonical_json(marked) == canonical_json(lines)
    text = "a[0].price < a[1].price && a[0].sku < a[1].sku && a[0].due === '2026-01-02T00:00' && a[1].due > 'a'"
    assert parse(text).test({"a": marked})


def test_long_integers_are_written_exactly():
    assert render("no. ${id}", SCOPE) == f"no. {LONG}"
    assert canonical_json({"é": [LONG, 1e21]}) == f'{{"é":[{LONG},1e+21]}}'.encode()


def test_the_first_rules_round_long_integers():
    expression = parse("[9007199254740993, 9007199254740992 + 1]")
    with integers_as_doubles():
        assert expression.evaluate({}) == [2**53, 2**53]
    assert expression.evaluate({}) == [2**53 + 1, 2**53 + 1]
