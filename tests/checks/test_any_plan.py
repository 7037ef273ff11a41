"""Whatever is written in a plan or a contract, the checker answers with diagnostics."""

import random

from tests.checks.plans import NUMBER, check, edge, fields, task
from tests.checks.test_types import ORDER

ROOTS = [
    "$a",
    "$b",
    "outputs.get",
    "outputs",
    "policy.a",
    "params",
    "context.facts",
    "input",
    "output",
    "item",
    "total",
]
STEPS = [".id", "?.state", ".total", ".lines", "[0]", ".length", "?.coupon", "[index]", ".trim()", ".map(x => x.qty)"]
LITERALS = ["0", "1.5", "'OPEN'", "''", "null", "undefined", "true", "[]", "({})"]
FORMS = [
    "{} === {}",
    "{} != {}",
    "{} < {}",
    "{} + {}",
    "{} && {}",
    "{} || {}",
    "{} ?? {}",
    "{} ? {} : null",
    "{} in {}",
]
FORMS += ["!{}", "typeof {}", "exists({})", "[1, 'PAID'].includes({})", "String({})", "{}.includes({})", "[{}][0]"]
SCHEMAS = [{}, {}, ORDER, fields(id=NUMBER), {"type": "array"}, {"enum": []}, {"const": {"id": 1}}, {"not": {}}]
SCHEMAS += [{"properties": {"id": False, "total": True}}, {"anyOf": [fields(id={}), {"type": "null"}]}, {"$ref": "#"}]


def expression(rng, depth=2):
    if depth and rng.random() < 0.6:
        return "(" + rng.choice(FORMS).format(expression(rng, depth - 1), expression(rng, depth - 1)) + ")"
    if rng.random() < 0.3:
        return f"({rng.choice(LITERALS)})"
    return rng.choice(ROOTS) + "".join(rng.choices(STEPS, k=rng.randint(0, 2)))


def random_case(rng):
    def some(**options):
        return {key: value for key, value in options.items() if rng.random() < 0.3}

    def template():
        whole = "${" + expression(rng) + "}"
        return rng.choice([whole, whole, f"a{whole}", [whole], {"id": whole}, 1, None])

    contracts = [
        {"name": name, "outputSchema": rng.choice(SCHEMAS)}
        | some(inputSchema=rng.choice(SCHEMAS), requires=[expression(rng)], invariants=[expression(rng)])
        for name in ("get", "put")
    ]
    tasks = [
        task(name, capability)
        | some(
            input={"id": template()}, forEach="${" + expression(rng) + "}", join="any", verification=[expression(rng)]
        )
        for name, capability in zip("abc", ("get", "get", "put"), strict=True)
    ]
    edges = [edge(*pair) | some(guard=expression(rng), onError="FATAL_ERROR") for pair in ("ab", "ac", "bc")]
    more = some(
        facts={"id": 1, "lines": [{"qty": None}]}, parameters={"id": rng.choice(SCHEMAS)}, outputs={"x": template()}
    )
    return tasks, edges, {"contracts": contracts, **more}


def test_only_diagnostics_with_a_place_and_a_remedy_come_back():
    rng = random.Random(0)
    seen = set()
    for _ in range(1200):
        tasks, edges, more = random_case(rng)
        for found in check(tasks, edges, **more):
            assert found.path and found.message and found.hint, found
            seen.add(found.code)
    assert len(seen) > 15
