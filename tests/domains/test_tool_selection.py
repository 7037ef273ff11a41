import pytest

import acm_planner
from acm_planner.domains import ToolSelection, select_tools
from acm_planner.examples.search.tool_selection import CATALOGUE
from acm_schemas.diagnostics import UsageError

GOAL = "Find the customer, cancel their order and create a coupon"


def chosen(goal, capabilities, **options):
    catalogue = ToolSelection(goal, capabilities, **options).search().best.env.catalogue()
    return [contract.name for contract in catalogue.capabilities]


def test_each_part_of_the_goal_is_served_within_the_size():
    assert chosen(GOAL, CATALOGUE, max_tools=3) == ["cancel_order", "find_customer", "create_coupon"]
    assert len(chosen(GOAL, CATALOGUE, max_tools=7)) == 7


def test_the_planner_accepts_the_selection():
    narrowed = select_tools(GOAL, {"version": "v7", "capabilities": CATALOGUE}, max_tools=5)
    plan = acm_planner.plan(GOAL, capabilities=narrowed).chosen
    assert [task.capability for task in plan.tasks] == ["find_customer", "cancel_order", "create_coupon"]
    assert plan.capability_map_version == "v7"


def test_what_a_contract_depends_on_comes_with_it():
    refund = {"name": "refund", "requires": ["outputs.vet.ok"], "compensation": {"capability": "recall"}}
    catalogue = [*CATALOGUE, refund, {"name": "vet"}, {"name": "recall"}]
    assert chosen("Refund it", catalogue, max_tools=3) == ["refund", "vet", "recall"]
    assert chosen("Refund it", catalogue, max_tools=2) == []


def test_the_source_of_a_required_input_is_kept():
    book = {"name": "book_flight", "inputSchema": {"properties": {"airportId": {}}, "required": ["airportId"]}}
    locate = {"name": "locate", "outputSchema": {"properties": {"airport_id": {}}}}
    assert chosen("Book a flight", [*CATALOGUE, book, locate]) == ["book_flight", "locate"]


def test_cost_weight():
    tools = [{"name": "translate_text", "cost": 9}, {"name": "translate_long_text", "cost": 1}]
    assert chosen("Translate the text", tools, max_tools=1) == ["translate_text"]
    assert chosen("Translate the text", tools, max_tools=1, cost_weight=0.3) == ["translate_long_text"]


def test_spread_of_categories():
    tools = [{"name": name} for name in ("a.weather_forecast", "a.forecast_weather", "b.weather")]

    def pair(**options):
        return chosen("the weather forecast", tools, max_tools=2, **options)

    assert "b.weather" not in pair()
    assert "b.weather" in pair(spread_weight=1)
    assert "b.weather" not in pair(spread_weight=1, categories={"a.weather_forecast": "c"})


def test_nothing_in_common_gives_nothing():
    assert select_tools("Bake bread", CATALOGUE).capabilities == select_tools("Bake bread", []).capabilities == []


def test_a_bad_size_is_refused():
    with pytest.raises(UsageError, match="max_tools"):
        select_tools(GOAL, CATALOGUE, max_tools=0)
