import pytest

from tests.checks.plans import TEXT, check, codes, edge, fields, task

AMOUNT = {"type": "string", "format": "decimal"}
BILL = fields(
    total=AMOUNT,
    tip={"anyOf": [AMOUNT, {"type": "null"}]},
    due={"type": "string", "format": "date"},
    sent={"type": "string", "format": "date-time"},
    code=TEXT,
)


def guarded(guard, requires=()):
    contracts = [
        {"name": "bill", "sideEffects": False, "outputSchema": BILL},
        {"name": "pay", "sideEffects": False, "requires": list(requires), "inputSchema": fields(id=TEXT)},
    ]
    tasks = [task("b", "bill", input={"id": "1"}), task("p", "pay", input={"id": "1"})]
    return codes(check(tasks, [edge("b", "p", guard)], contracts=contracts))


@pytest.mark.parametrize(
    "guard",
    [
        "$b.total > 100",
        "$b.total > '250' && $b.total < '1000'",
        "$b.total === '5.0' && $b.total === '5.00'",
        "$b.tip !== null && $b.total + $b.tip * 2 >= Math.abs(-$b.total)",
        "$b.total.toFixed(1) === '1.0' && typeof $b.total === 'string'",
        "$b.sent > '2026-01-01T10:00:00+05:00' && $b.sent < '2026-01-01T06:00:00Z'",
        "$b.sent > $b.due + 'P1D' && $b.sent - $b.due < 'P3D'",
        "['5.0'].includes($b.total) && $b.total === 5",
    ],
)
def test_guards_that_may_hold(guard):
    assert guarded(guard) == []


@pytest.mark.parametrize(
    "guard", ["$b.due > 5", "$b.total > $b.due", "$b.due + $b.due", "$b.total > 'x'", "$b.code > 5"]
)
def test_what_cannot_be_compared_is_refused(guard):
    assert guarded(guard) == ["type-mismatch"]


@pytest.mark.parametrize(
    ("guard", "requires", "expected"),
    [
        ("$b.total < '250.00'", "outputs.bill.total <= 1000", []),
        ("$b.total < '1000'", "outputs.bill.total < '250'", ["requires-unguarded"]),
        ("$b.total > 0", "outputs.bill.total", []),
        ("$b.due < '2026-01-01'", "outputs.bill.due < '2026-06-01'", []),
        ("$b.sent < '2026-01-01T10:00:00+05:00'", "outputs.bill.sent < '2026-01-01T06:00:00Z'", []),
        ("$b.sent < '2026-01-01T06:00:00Z'", "outputs.bill.sent < '2026-01-01T10:00:00+05:00'", ["requires-unguarded"]),
        ("$b.sent < '2026-01-01'", "outputs.bill.sent < '2026-01-01'", []),
    ],
)
def test_requires_is_proved_by_meaning(guard, requires, expected):
    assert guarded(guard, [requires]) == expected
