import pytest

from tests.checks.plans import BOOLEAN, NUMBER, TEXT, check, codes, edge, fields, task

LINE = {"$ref": "#/$defs/line"}
ORDER = {
    **fields(
        id=TEXT,
        total=NUMBER,
        state={"$ref": "#/$defs/state"},
        coupon={"anyOf": [TEXT, {"type": "null"}]},
        weight={"type": "number", "nullable": True},
        lines={"type": "array", "items": LINE},
        pair={"type": "array", "prefixItems": [TEXT, NUMBER]},
        payment={"oneOf": [fields(card=TEXT), fields(iban=TEXT)]},
        customer={"allOf": [fields(name=TEXT), fields(vip=BOOLEAN)]},
        labels={"type": "object", "additionalProperties": TEXT},
        anything={},
    ),
    "$defs": {"state": {"enum": ["OPEN", "PAID"]}, "line": fields(qty={"type": "integer"}, parent=LINE)},
}
ORDER["properties"]["note"] = TEXT
GET = {"name": "get", "sideEffects": False, "outputSchema": ORDER}


def check_expression(text):
    return check([task("o", "get"), task("b", input={"x": "${" + text + "}"})], [edge("o", "b")], contracts=[GET])


def check_input(schema, given, guard=None, **more):
    contracts = [GET, {"name": "use", "sideEffects": False, "inputSchema": schema}]
    return check(
        [task("o", "get"), task("b", "use", input=given)], [edge("o", "b", guard)], contracts=contracts, **more
    )


@pytest.mark.parametrize(
    "text",
    [
        "$o.lines[0].parent.parent.qty + $o.lines.length",
        "$o.lines.filter(line => line.qty > 0).map(line => line.parent)[0].qty",
        "$o.lines.reduce((sum, line) => sum + line.qty, 0) > 1",
        "$o.payment.iban ?? $o.payment.card",
        "$o.customer.vip && $o.customer.name.startsWith('A')",
        "$o.coupon !== null && $o.coupon.length > 2",
        "$o.weight === null || $o.weight > 2",
        "$o.pair[0].trim() + String($o.pair[1] * 2)",
        "$o.labels.colour === $o.labels[$o.id]",
        "$o.anything.at.all[3].includes('x')",
        "($o.note ?? 'none') === 'none'",
        "$o.note !== undefined && $o.note.length > 0",
        "($o.total > 1 ? $o.state : 'NEW') === 'NEW'",
        "$o.state.toLowerCase() === 'open'",
        "typeof $o.total === 'number'",
        "policy.o.allow === true && context.facts.x > (goal.constraints?.y ?? 0)",
    ],
)
def test_sound_expressions_pass_in_silence(text):
    assert check_expression(text) == []


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("$o.totl", "unknown-field", "Did you mean 'total'"),
        ("$o?.totl ?? 0", "unknown-field", "Did you mean 'total'"),
        ("$o.extension ?? 0", "unknown-field?", "no field 'extension'"),
        ("$o.lines[0].parent.qtty", "unknown-field", "'qty'"),
        ("$o.lines.some(line => line.quantity > 0)", "unknown-field", "line has no field"),
        ("$o.lines.qty", "unknown-field", "Pick an item"),
        ("$o.payment.ibn", "unknown-field", "'iban'"),
        ("$o.total.length", "unknown-field", "is a number"),
        ("policy.o.alow", "unknown-field", "'allow'"),
        ("$o.note", "optional-field?", "is optional"),
        ("$o.state === 'paid'", "not-in-enum", "Did you mean 'PAID'"),
        ("'SHUT' !== $o.state", "not-in-enum", "'OPEN', 'PAID'"),
        ("['OPEN', 'payed'].includes($o.state)", "not-in-enum", "'PAID'"),
        ("typeof $o.total === 'integer'", "not-in-enum", "'number'"),
        ("$o.total > '100'", "type-mismatch", "outputs.o.total is a number"),
        ("$o.coupon === 5", "type-mismatch", "cannot be compared"),
        ("$o.customer.vip === 'true'", "type-mismatch", "a boolean"),
        ("$o.lines === []", "type-mismatch", "lengths"),
        ("$o.id + $o.total", "type-mismatch", "cannot be added"),
        ("$o.pair[0] * 2", "type-mismatch", "needs a number"),
        ("$o.total.trim()", "type-mismatch", "no method trim()"),
        ("Math.abs($o.id)", "type-mismatch", "Math.abs() needs a number"),
        ("$o.state === PAID", "unknown-name", "quotes"),
        ("item.id", "unknown-name", "forEach"),
        ("params.amount", "unknown-parameter", "Declare it"),
        ("outputs.get.id", "unknown-task", "by task id"),
        ("$gone.id === undefined", "unknown-task", "no task 'gone'"),
        ("$gone?.id", "unknown-task?", "no task 'gone'"),
        ("outputs[$o.id]", "dynamic-read", "Name each task"),
        ("1 / 0", "bad-value", "zero"),
    ],
)
def test_faulty_expressions(text, code, said):
    [found] = check_expression(text)
    assert (codes([found]), found.path) == ([code], "tasks[1].input.x")
    assert said in f"{found.message} {found.hint}"


def test_a_hyphenated_id_gets_its_spelling():
    [found] = check([task("get-order"), task("b")], [edge("get-order", "b", "outputs.get-order.ok")])
    assert "outputs['get-order']" in found.hint


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (NUMBER, "${$o.total}", []),
        ({"type": "integer"}, "${$o.total}", []),
        ({"type": "integer"}, 2.0, []),
        (NUMBER, "${$o.anything}", []),
        (TEXT, "Total: ${$o.total}", []),
        (TEXT, "${$o.coupon ?? ''}", []),
        ({"anyOf": [NUMBER, TEXT]}, "${$o.id}", []),
        ({"type": ["number", "null"]}, None, []),
        ({"type": "string", "pattern": "^O"}, "${$o.id}", []),
        ({"type": "array", "items": TEXT, "uniqueItems": True}, ["${$o.id}", "${$o.state}"], []),
        ({"oneOf": [fields(a=TEXT), fields(b=NUMBER)]}, {"b": "${$o.total}"}, []),
        ({"type": "array", "items": fields(qty=NUMBER)}, "${$o.lines}", []),
        ({"properties": {"a": TEXT}}, "no type is stated", []),
        (fields(a=TEXT), {"a": "x", "extra": 1}, ["unknown-argument?"]),
        (TEXT, "${$o.coupon}", ["possible-mismatch?"]),
        ({"enum": ["OPEN"]}, "${$o.state}", ["possible-mismatch?"]),
        (NUMBER, "12", ["type-mismatch"]),
        (NUMBER, True, ["type-mismatch"]),
        ({"type": "integer"}, 2.5, ["type-mismatch"]),
        (NUMBER, "${$o.coupon}", ["type-mismatch"]),
        (NUMBER, "${$o.total} ", ["type-mismatch"]),
        (TEXT, {"a": 1}, ["type-mismatch"]),
        ({"type": "array", "items": TEXT}, "${$o.lines}", ["type-mismatch"]),
        ({"type": "array", "items": TEXT}, ["a", "${$o.total}"], ["type-mismatch"]),
        (fields(email=TEXT), "${$o.customer}", ["type-mismatch"]),
        (fields(vip=TEXT), "${$o.customer}", ["type-mismatch"]),
        ({"enum": ["LOW", "HIGH"]}, "high", ["not-in-enum"]),
        ({"enum": ["LOW", "HIGH"]}, "${$o.state}", ["not-in-enum"]),
        ({"type": "number", "minimum": 0}, -1, ["bad-value"]),
        (fields(a={"maxLength": 1}, b=TEXT), {"a": "xx", "b": "${$o.id}"}, ["bad-value"]),
        (fields(name=TEXT), {"nmae": "x"}, ["unknown-argument", "missing-argument"]),
    ],
)
def test_arguments(schema, value, expected):
    assert codes(check_input(fields(x=schema), {"x": value})) == expected


def test_missing_and_unknown_arguments():
    schema = fields(orderId=TEXT, speed={"type": "string", "default": "slow"})
    unknown, missing = check_input(schema, {"order_id": "O1"})
    assert (unknown.path, unknown.hint) == ("tasks[1].input.order_id", "Did you mean 'orderId'?")
    assert (missing.code, missing.path) == ("missing-argument", "tasks[1].input")
    assert check_input({**schema, "additionalProperties": True}, {"orderId": "O1", "more": 1}) == []
    assert check_input({"type": "object"}, {"more": 1}) == []


def test_a_guard_answers_for_a_null_or_optional_field():
    given = {"x": "${$o.coupon}", "y": "${$o.note}"}
    assert check_input(fields(x=TEXT, y=TEXT), given, "$o.coupon !== null && exists($o.note)") == []


def test_a_condition_in_the_schema_is_not_judged_on_an_unknown_value():
    schema = fields(a=TEXT, b=NUMBER) | {"if": {"properties": {"a": TEXT}}, "else": {"properties": {"b": {"const": 0}}}}
    assert check_input(schema, {"a": "${$o.id}", "b": 1}) == []


@pytest.mark.parametrize(
    ("value", "guard", "expected"),
    [
        ("${context.facts.amount}", None, []),
        ("${context.facts.limit ?? 1}", None, []),
        ("${context.facts.limit}", "exists(context.facts.limit)", []),
        ("${context.facts.limit}", "context.facts.code === 'other'", ["unknown-fact?"]),
        ("${context.facts.amonut}", None, ["unknown-fact"]),
        ("${context.amount}", None, ["unknown-fact"]),
        ("${context.facts.code}", None, ["type-mismatch"]),
        ("${context.facts.amount * 100}", None, ["bad-value"]),
        ("${Number(context.facts.code)}", None, ["bad-value"]),
        (1, "$o.total > context.facts.code", ["type-mismatch"]),
    ],
)
def test_facts_are_checked_by_value_and_never_quoted(value, guard, expected):
    schema = fields(x={"type": "number", "maximum": 100})
    found = check_input(schema, {"x": value}, guard, facts={"amount": 5, "code": "hunter2"})
    assert codes(found) == expected
    assert "hunter2" not in str(found)


def test_parameters():
    parameters = {"id": TEXT, "n": {"type": "integer", "default": "x"}, "bad": {"type": "str"}}
    found = check_input(fields(x=NUMBER), {"x": "${params.id}"}, parameters=parameters)
    assert [(fault.code, fault.path) for fault in found] == [
        ("type-mismatch", "tasks[1].input.x"),
        ("bad-value", "parameters.n.default"),
        ("bad-schema", "parameters.bad.type"),
    ]
    assert codes(check([task("a")], parameters={"id": TEXT})) == ["unused-parameter?"]


def test_for_each_types_its_item_and_its_output():
    def each(listed, given, after):
        tasks = [task("o", "get"), task("e", "risk", forEach=listed, input={"x": given})]
        return codes(check(tasks, [edge("o", "e")], contracts=[GET], outputs={"x": after}))

    assert each("${$o.lines}", "${item.qty + index}", "${$e.map(one => one.tier)}") == []
    assert each("${$o.lines}", "${item.qtty}", "${$e.tier}") == ["unknown-field"] * 2
    assert each("${$o.total}", 1, 1) == each("outputs.o.lines", 1, 1) == ["type-mismatch"]


def test_every_place_in_a_plan_is_checked():
    write = task(
        "w",
        "pay",
        input={"amount": 1},
        idemKey="${input.amont}",
        policyInput={"a": ["${output.id}"]},
        approval={"when": "input.amount > '1'"},
        verification=["output.id !== ''", "output.di === ''"],
        compensation={"capability": "pay", "input": {"amount": "${output.id}"}},
    )
    pay = {"name": "pay", "inputSchema": fields(amount=NUMBER), "outputSchema": fields(id=TEXT)}
    found = check([write], contracts=[pay], outputs={"id": "${$w.di}"}, successWhen="$w.id > 0")
    assert [fault.path.removeprefix("tasks[0].") for fault in found] == [
        "idemKey",
        "policyInput.a[0]",
        "approval.when",
        "verification[1]",
        "compensation.input.amount",
        "outputs.id",
        "successWhen",
    ]


def test_every_place_in_a_contract_is_checked():
    pay = {
        "name": "pay",
        "inputSchema": fields(amount={"type": "number", "default": 1}),
        "outputSchema": fields(total=NUMBER),
        "requires": ["input.amont > 0", "outputs.risk.tier !== 'high'"],
        "invariants": ["total <= input.amount", "totl > 0"],
        "approval": {"when": "input.amount >"},
        "compensation": {"capability": "unpay"},
    }
    found = check([task("a", "pay"), task("b", "pay")], contracts=[pay])
    assert {fault.path for fault in found} == {"tasks[0].capability"}
    places = [fault.message.split(", ")[1].split(":")[0] for fault in found]
    assert places == ["requires[0]", "requires[1]", "invariants[1]", "approval.when", "compensation.capability"]


def test_a_remote_reference_is_a_fault_and_a_looping_one_is_unknown():
    assert codes(check_input(fields(x={"$ref": "other.json"}), {"x": 1})) == ["bad-schema"]
    doubling = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{(n + 1) % 40}"}] * 2} for n in range(40)}
    contract = {"name": "loop", "outputSchema": fields(x={"$ref": "#/$defs/d0"}) | {"$defs": doubling}}
    assert check([task("a", "loop")], contracts=[contract], outputs={"x": "${$a.x.y}"}) == []


@pytest.mark.parametrize("value", [float("nan"), {1}, b"x"])
def test_a_python_value_that_is_not_json(value):
    assert codes(check_input(fields(x=NUMBER), {"x": value})) == codes(check_input({}, {"x": value})) == ["not-json"]
