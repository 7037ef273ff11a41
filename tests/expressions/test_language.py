"""The answers here are JavaScript's, as Node.js 20 gives them."""

import pytest

from acm_schemas.checks import invariant_scope
from acm_schemas.expressions import ExpressionError, Reference, evaluation, parse, truthy

SCOPE = {
    "context": {"facts": {"region": "EU"}},
    "outputs": {
        "t1": {
            "n": 3,
            "secret": "hunter2",
            "none": None,
            "text": "a👍b",
            "list": [1, 2, 3],
            "rows": [{"q": 1}, {"q": 0}],
            "object": {"b": 1, "10": 2, "2": 3},
        },
        "t-2": {"ok": True},
    },
}


def fault(text, scope=SCOPE):
    with pytest.raises(ExpressionError) as raised:
        parse(text).evaluate(scope)
    [diagnostic] = raised.value.diagnostics
    return diagnostic


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$t1.n + tasks.t1.output.n + outputs['t1'].n", 9),
        ("tasks['t-2'].output.ok", True),
        ("tasks.t9?.output.n", None),
        ("6 / 2", 3),
        ("6\u00a0/\u00a02", 3),
        ("-7 % 3", -1),
        ("1 - -1", 2),
        ("9007199254740993 === 9007199254740992", False),
        ("true?.5:1", 0.5),
        ("[Math.round(2.5), Math.round(-2.5), Math.round(0.49999999999999994)]", [3, -2, 0]),
        ("[Math.min(2, 1), Math.floor(-0.5), Math.ceil(0.2), Math.trunc(-1.7), Math.sqrt(9)]", [1, -1, 1, -1, 3]),
        ("[(1.005).toFixed(2), (2.5).toFixed(), (-0.01).toFixed(1)]", ["1.00", "3", "-0.0"]),
        ("[1e21, 1e-7, 0.000001, 100].map(String)", ["1e+21", "1e-7", "0.000001", "100"]),
        ("String([1, null, [true, 'a']])", "1,,true,a"),
        ("[' 12 ', '', '0x1F', '1e3', null, true].map(Number)", [12, 0, 31, 1000, 0, 1]),
        ("[parseInt('12.9px'), parseInt('0x1F'), parseInt('0x1F', 10), parseFloat(' 1.5e1x')]", [12, 31, 0, 15]),
        ("[$t1.text.length, $t1.text.indexOf('b'), $t1.text.slice(1, 3), $t1.text[3]]", [4, 3, "👍", "b"]),
        ("'👍' < '\\uffff'", True),
        ("'\\ud83d\\udc4d' === '\\u{1F44D}'", True),
        ("'\\ufeff a\\x1f'.trim()", "a\x1f"),
        ("['abc'.substring(2, 0), 'abc'.charAt(-1), 'abc'.at(-1)]", ["ab", "", "c"]),
        ("['a-b-c'.replace('-', ''), 'a-b-c'.replaceAll('-', '$')]", ["ab-c", "a$b$c"]),
        ("['a,b,c'.split(',', 2), 'ab'.split(''), ''.split(',')]", [["a", "b"], ["a", "b"], [""]]),
        ("$t1.list.slice(-2).join('+')", "2+3"),
        ("$t1.list.map((x, i) => x * i)", [0, 2, 6]),
        ("$t1.list.map(x => $t1.list.filter(y => y < x).length)", [0, 1, 2]),
        ("$t1.list.map(x => [10].map(x => x)[0] + x)", [11, 12, 13]),
        ("$t1.list.reduce((sum, x) => sum + x, 0)", 6),
        ("[$t1.rows.find(r => r.q === 0), $t1.rows.findIndex(r => r.q > 5)]", [{"q": 0}, -1]),
        ("[0, '', null, 'a', []].filter(Boolean)", ["a", []]),
        ("[[1], 2].flat().concat(3, [4])", [1, 2, 3, 4]),
        ("[[1].includes(true), [undefined].includes(null), [1.0].indexOf(1)]", [False, False, 0]),
        ("Object.keys($t1.object)", ["2", "10", "b"]),
        ("JSON.stringify({a: [1.0, undefined], b: undefined})", '{"a":[1,null]}'),
        ("JSON.parse('{\"a\": [1, 2.50]}').a[1]", 2.5),
        ("['none' in $t1, 'x' in $t1, 2 in $t1.list, $t1.hasOwnProperty('n')]", [True, False, True, True]),
        ("({a: $t1?.missing, b: [$t1?.missing]})", {"b": [None]}),
        ("$t1.list.concat(undefined)", [1, 2, 3, None]),
        ("$t1.missing ?? $t1.none ?? 0", 0),
        ("($t1.n > 0 ? $t1.missing : 1) ?? 'd'", "d"),
        ("[exists($t9.a.b), exists($t1.none), exists($t1.n), typeof nowhere]", [False, False, True, "undefined"]),
    ],
)
def test_answers(text, expected):
    assert repr(parse(text).evaluate(SCOPE)) == repr(expected)


def test_a_default_covers_a_task_that_did_not_run_but_not_a_missing_parent():
    assert parse("outputs.t9.total ?? 0").evaluate(SCOPE) == 0
    assert fault("outputs.t1.missing.total ?? 0").message == "outputs.t1.missing is absent."


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("$t1.missing", "absent-field", "outputs.t1.missing is absent"),
        ("$t1.missing || 1", "absent-field", "??"),
        ("$t9.ok === undefined", "absent-field", "outputs.t9 is absent"),
        ("($t9?.a).b", "absent-field", "undefined"),
        ("$t1.none.x", "absent-field", "outputs.t1.none is null"),
        ("context.region", "absent-field", "context.facts.region"),
        ("True", "unknown-name", "Write true"),
        ("output?.x", "unknown-name", "'output'"),
        ("$t1.n === '3'", "type-mismatch", "A number and a string"),
        ("'a' + 1", "type-mismatch", "cannot be added"),
        ("$t1.list === $t1.list", "type-mismatch", "identity"),
        ("$t1.object.constructor === undefined", "type-mismatch", "method"),
        ("'toString' in $t1.object", "type-mismatch", "method"),
        ("String($t1.object)", "type-mismatch", "JSON.stringify"),
        ("1 / 0", "bad-value", "zero"),
        ("1e308 * 10", "bad-value", "finite"),
        ("Number('1_0')", "bad-value", "not a number"),
        ("JSON.parse('NaN')", "bad-value", "not JSON"),
        ("$t1.text.slice(0, 2)", "bad-value", "surrogate"),
        ("'a'.replace('a', '$&')", "bad-value", "patterns"),
        ("", "expression-syntax", "empty"),
        ("$t1.n = 3", "expression-syntax", "==="),
        ("$t1.n and true", "expression-syntax", "&&"),
        ("not $t1.n", "expression-syntax", "Write !"),
        ("1 ?? 2 || 3", "expression-syntax", "parentheses"),
        ("${outputs.t1.n} > 1", "expression-syntax", "without ${"),
        ("--$t1.n", "expression-syntax", "character 1"),
        ("$t1.unit price", "expression-syntax", "['unit price']"),
        ("010", "expression-syntax", "Unexpected"),
        ("'\\1'", "expression-syntax", "escape"),
        ("/a/.test('a')", "expression-syntax", "regular expressions"),
        ("$t1.list.map(x => {a: 1})", "expression-syntax", "arrow function"),
        ("$t1.list.some(1)", "expression-syntax", "arrow function"),
        ("Math.abs()", "expression-syntax", "Math.abs(number)"),
        ("$t1.list.contains(1)", "unknown-function", "includes"),
        ("Math.rond(1)", "unknown-function", "Math.round"),
        ("Math.random()", "unknown-function", "no function"),
    ],
)
def test_errors_name_cause_and_remedy(text, code, said):
    diagnostic = fault(text)
    assert diagnostic.code == code
    assert said in f"{diagnostic.message} {diagnostic.hint}"


@pytest.mark.parametrize(
    "text", ["$t1.secret > 1", "Number($t1.secret)", "JSON.parse($t1.secret)", "$t1.object[$t1.secret]", "-$t1.secret"]
)
def test_messages_never_quote_a_value(text):
    assert "hunter2" not in str(fault(text))


@pytest.mark.parametrize(
    "text",
    [
        "1" + " + 1" * 6000,
        "!" * 100 + "true",
        "[" * 5000 + "]" * 5000,
        "xs.map(a => xs.map(b => xs.map(c => 1)))",
        "xs.reduce(text => text + text, 'ab')",
        "xs.reduce(list => list.concat(list), [1])",
        "xs.slice(0, 60).reduce(list => [list, list], [])",
        "JSON.parse(deep)",
    ],
    ids=lambda text: text[:30],
)
def test_limits(text, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_COST", 200_000)  # Spending the whole budget takes seconds.
    assert fault(text, {"xs": list(range(200)), "deep": "[" * 100_000}).code == "expression-limit"


def test_real_work_is_within_the_limits():
    rows = [{"q": number} for number in range(50_000)]
    assert len(parse("rows.filter(row => row.q % 2 === 0).map(row => row.q)").evaluate({"rows": rows})) == 25_000
    assert parse(" || ".join(f"n === {number}" for number in range(1000))).test({"n": 999})


def test_references():
    text = "tasks.t1.output.a[0].b > ($t2.c ?? 1) && params.xs.some(item => item.ok === outputs[item.id]?.ok)"
    assert parse(text).references == (
        Reference("outputs", ("t1", "a", 0, "b")),
        Reference("outputs", ("t2", "c"), optional=True, first_optional=True),
        Reference("params", ("xs",)),
        Reference("outputs", (), optional=True, first_optional=True),
    )


def test_truth():
    assert [truthy(value) for value in ([], {}, "0", "", 0.0, None)] == [True] * 3 + [False] * 3


def test_an_invariant_reads_output_fields_by_name():
    scope = invariant_scope({"limit": 5}, {"total": 4})
    assert parse("total <= input.limit && output.total === 4 && note === undefined").test(scope)
    assert fault("note > 1", scope).code == "unknown-name"
