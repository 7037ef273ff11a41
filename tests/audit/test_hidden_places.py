import pytest

from tests.audit.test_sensitive import CARD, HAS_CARD, SECRET, assert_kept_secret, holds
from tests.runtime.kit import chain, edge, plan, statuses, task

NEEDS_CARD = HAS_CARD | {"required": ["card"]}


@pytest.mark.parametrize(
    ("schema", "output"),
    [
        (NEEDS_CARD, [{"card": CARD}]),
        (NEEDS_CARD, f'{{"card": "{CARD}"}}'),
        (NEEDS_CARD, {"Card": CARD, "tier": "gold"}),
        (HAS_CARD, {"data": {"card": CARD}}),
        ({"type": "array", "items": NEEDS_CARD}, {"card": CARD}),
        ({"type": "array", "items": NEEDS_CARD}, [[CARD]]),
        ({"properties": {"user": {"$ref": "#/$defs/U"}}, "$defs": {"U": NEEDS_CARD}}, {"user": CARD}),
        ({"properties": {"user": NEEDS_CARD}}, {"card": CARD}),
    ],
)
def test_a_secret_in_an_output_of_another_shape(bench, schema, output):
    bench.read("find", output, output_schema=schema)
    assert_kept_secret(bench, bench.run(plan(task("find"))))


def test_what_is_in_its_place_is_still_shown(bench):
    bench.read("find", {"card": CARD, "tier": "gold", "extra": "plain"}, output_schema=NEEDS_CARD)
    output = bench.run(plan(task("find"))).tasks["find"].output
    assert (output["tier"], output["extra"]) == ("gold", "plain")


@pytest.mark.parametrize(
    "given",
    [
        {"user": {"card": f"${{'{CARD}'}}"}},
        {"user": {"card": f"${{context.facts.other ?? '{CARD}'}}"}},
        {"user": {"card": f"{CARD[:-1]}${{1 - 1}}"}},
        {"user": f"${{ {{'card': '{CARD}', tier: 'gold'}} }}"},
    ],
)
def test_a_literal_in_an_expression_that_goes_into_a_marked_input(bench, given):
    bench.write("pay", input_schema={"properties": {"user": HAS_CARD}})
    result = bench.run(plan(task("pay", input=given)))
    assert bench.calls[0][1]["user"]["card"] == CARD
    assert_kept_secret(bench, result)


def test_a_known_secret_that_is_spelt_in_conditions(bench):
    bench.read("find")
    bench.write("pay")
    spelt = f"params.card + '' === \"{CARD}\""
    tasks = task("find", verification=[spelt]), task("pay", approval={"when": spelt}, input={"a": f"{CARD} ${{1}}"})
    plans = plan(*tasks, edges=[edge("find", "pay", guard=spelt)], parameters={"card": SECRET}, successWhen=spelt)
    waiting = bench.run(plans, params={"card": CARD})
    assert not holds(waiting.bundle, CARD)
    bench.do("approve", waiting.run_id, "pay", by="ann")
    result = bench.resume(waiting)
    assert (result.status, bench.calls[1][1]) == ("succeeded", {"a": f"{CARD} 1"})
    assert_kept_secret(bench, result)


@pytest.mark.parametrize("test", ["$find.card === '{}'", "['{}'].includes($find.card)", "$find.card.endsWith('{}')"])
def test_a_literal_that_a_sensitive_output_is_tested_against(bench, test):
    bench.read("find", {"card": CARD, "tier": "gold"}, output_schema=HAS_CARD)
    bench.write("pay")
    guard = test.format(CARD) + " && outputs['find'].tier === 'gold'"
    result = bench.run(chain(task("find"), task("pay")) | {"edges": [edge("find", "pay", guard=guard)]})
    assert statuses(result) == {"find": "succeeded", "pay": "succeeded"}
    assert holds(result.bundle, "tier === 'gold'")
    assert_kept_secret(bench, result)
