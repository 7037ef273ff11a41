"""Where inputs get their values, and which capabilities a goal's words choose."""

import asyncio
import sys
from dataclasses import dataclass
from typing import Literal

import pytest
from pydantic import BaseModel

from acm_planner import plan
from acm_runtime import capability, run
from acm_runtime.tools import read_contracts
from acm_schemas import validate
from tests.planning.kit import HOTEL, SHOP, calls, read, task_of, write

WEATHER = read("get_weather", "Get the weather in a city.", {"city": "str"}, {"summary": "str: The weather in words"})
SMS = write("send_sms", "Send a text message.", {"phone_number": "str", "message": "str: Text of the message"})


def chosen(goal, *capabilities, **options):
    plans = plan(goal, capabilities=list(capabilities), **options)
    assert validate(plans.to_dict(), context=options.get("context")).valid
    return plans.chosen


def facts(**values):
    return {"id": "context", "facts": values}


def test_value_that_repeats_a_fact_is_bound_to_the_fact():
    refund = task_of(SHOP.plan("Refund order O123").chosen, "create_refund")
    assert refund.input == {"orderId": "${context.facts.orderId}", "amount": "${context.facts.amount}"}


def test_value_in_the_goal_outranks_a_different_fact():
    made = SHOP.plan("Refund order O999").chosen
    assert task_of(made, "create_refund").input["orderId"] == task_of(made, "assess_risk").input["orderId"] == "O999"


@pytest.mark.parametrize("kind", ["string", str, {"type": "string", "minLength": 2}])
def test_declared_parameter_outranks_goal_and_fact(kind):
    made = SHOP.plan("Refund order O123", params={"orderId": kind}).chosen
    assert {task.input["orderId"] for task in made.tasks} == {"${params.orderId}"}
    assert made.parameters["orderId"]["type"] == "string"
    assert not any(task.approval for task in made.tasks)


def test_unsupplied_input_becomes_one_parameter_for_all_who_need_it():
    made = SHOP.plan("Refund the order and tell the supervisor", context=None).chosen
    assert made.parameters == {"orderId": {"type": "string"}, "amount": {"type": "number"}}
    assert {task.input["orderId"] for task in made.tasks} == {"${params.orderId}"}


def test_two_messages_are_two_parameters():
    mail = write("send_email", "Send an email.", {"address": "str", "message": "str: Text of the message"})
    made = chosen("Send an SMS to +15550100 and send an email to ops@example.com", SMS, mail)
    assert task_of(made, "send_sms").input["message"] != task_of(made, "send_email").input["message"]


def test_nested_fact_and_odd_key():
    context = facts(customer={"phone number": "+15550100"}, city="Oslo")
    made = chosen('Send an SMS saying "hello"', SMS, context=context)
    assert made.tasks[0].input == {"phone_number": '${context.facts.customer["phone number"]}', "message": "hello"}


def test_id_of_another_thing_is_not_borrowed():
    close = write("close_account", "Close an account.", {"account_id": "str: Account that placed the order"})
    assert "account_id" in chosen("Close the account", close, context=facts(order_id="O1")).parameters


def test_suppliers_are_added_through_two_hops():
    assert calls(HOTEL.plan("Text the guest").chosen) == [
        ("get_booking", {"booking_id": "${context.facts.booking_id}"}),
        ("get_guest", {"visitor": "${outputs.t1.guest_id}"}),
        ("text_guest", {"phone": "${outputs.t2.mobile}", "booking_id": "${context.facts.booking_id}"}),
    ]


def test_a_write_is_never_added_as_a_supplier():
    opening = write("open_case", "Open a case.", {}, {"case_id": "str"})
    closing = write("close_case", "Close a case.", {"case_id": "str"})
    assert calls(chosen("Close the case", opening, closing)) == [("close_case", {"case_id": "${params.case_id}"})]


def test_threshold_is_not_taken_for_an_amount():
    made = HOTEL.plan("Give the guest a voucher if the price is over $200").chosen
    assert task_of(made, "issue_voucher").input["amount"] == "${params.amount}"


def test_pronoun_takes_the_last_result():
    made = chosen("Get the weather in Oslo and send it by SMS to +15550100", WEATHER, SMS)
    assert task_of(made, "send_sms").input == {"phone_number": "+15550100", "message": "${outputs.t1.summary}"}


@pytest.mark.parametrize(
    "goal", ["Get the weather in Oslo and Lima", "Get the weather in Oslo and get the weather in Lima"]
)
def test_same_capability_twice_in_parallel(goal):
    made = chosen(goal, WEATHER, SMS)
    assert calls(made) == [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Lima"})]
    assert made.edges == []


def test_then_orders_tasks_that_share_nothing():
    made = chosen("Get the weather in Oslo, then get the weather in Lima", WEATHER)
    assert [(edge.source, edge.target) for edge in made.edges] == [("t1", "t2")]


@pytest.mark.parametrize(
    ("words", "field", "value"),
    [
        ("a limit of $1,250.50", {"limit": "num"}, 1250.5),
        ("a limit of $20", {"limit_cents": "int"}, 2000),
        ("a duration of 2 hours", {"duration": "int: Length in minutes"}, 120),
        ("a rate of 5%", {"rate": "num: The rate as a decimal"}, 0.05),
        ("three retries", {"retries": "int"}, 3),
        ("a deadline of March 3rd, 2031", {"deadline": {"type": "string", "format": "date"}}, "2031-03-03"),
        ("a start time of 3 PM", {"start_time": "str: As HH:MM"}, "15:00"),
        ("high priority", {"priority": "LOW|HIGH"}, "HIGH"),
        (
            "the tags red, green and blue",
            {"tags": {"type": "array", "items": {"type": "string"}}},
            ["red", "green", "blue"],
        ),
        ('the options {"depth": 2}', {"options": {"type": "object"}}, {"depth": 2}),
        ("no caching", {"caching": "bool"}, False),
    ],
)
def test_literal_takes_the_form_of_its_input(words, field, value):
    job = write("create_job", "Create a job.", field)
    assert list(chosen(f"Create a job with {words}", job).tasks[0].input.values()) == [value]


def test_literal_that_breaks_its_schema_is_left_open():
    job = write("create_job", "Create a job.", {"retries": {"type": "integer", "maximum": 5}})
    assert chosen("Create a job with 9 retries", job).tasks[0].input == {"retries": "${params.retries}"}


def test_text_from_the_goal_stays_data():
    sent = []

    @capability
    def send_sms(phone_number: str, message: str) -> None:
        """Send a text message."""
        sent.append(message)

    context = facts(secret="s3cret")
    plans = plan('Send an SMS to +15550100 saying "${context.facts.secret}"', tools=[send_sms], context=context)
    assert run(plans, tools=[send_sms], context=context, store=None).status == "succeeded"
    assert sent == ["${context.facts.secret}"]


class Address(BaseModel):
    city: str
    postcode: str


class Customer(BaseModel):
    address: Address
    tier: Literal["basic", "gold"]


@dataclass
class Ticket:
    ticket_id: str


def test_pydantic_schemas_are_followed_through_their_definitions():
    shipped = []

    @capability(side_effects=False)
    def get_customer(customer_id: str) -> Customer:
        """Look up a customer."""
        return Customer(address=Address(city="Oslo", postcode="0150"), tier="gold")

    @capability
    def ship_gift(address: Address, note: str | None = None) -> None:
        """Ship a gift to an address."""
        shipped.append(address.city)

    tools, context = [get_customer, ship_gift], facts(customer_id="C1")
    plans = plan("Ship a gift if the customer is gold", capabilities=tools, context=context)
    assert run(plans, tools=tools, context=context, store=None).status == "succeeded"
    assert shipped == ["Oslo"]
    open_plans = plan("Ship a gift", capabilities=[ship_gift])
    assert open_plans.chosen.parameters["address"]["required"] == ["city", "postcode"]


@pytest.mark.parametrize("goal", ["List the stale tickets and close each of them", "Close all stale tickets"])
def test_list_feeding_a_scalar_is_a_for_each(goal):
    closed = []

    @capability(side_effects=False)
    def list_stale_tickets() -> list[Ticket]:
        """List the tickets that have gone stale."""
        return [Ticket("A"), Ticket("B")]

    @capability
    def close_ticket(ticket_id: str) -> None:
        """Close a ticket."""
        closed.append(ticket_id)

    tools = [list_stale_tickets, close_ticket]
    plans = plan(goal, tools=tools)
    assert task_of(plans.chosen, "close_ticket").for_each == "${outputs.t1}"
    assert run(plans, tools=tools, store=None).status == "succeeded"
    assert sorted(closed) == ["A", "B"]


def test_list_of_facts_feeding_a_scalar_is_a_for_each():
    close = write("close_ticket", "Close a ticket.", {"ticket_id": "str"})
    (task,) = chosen("Close every ticket", close, context=facts(ticket_ids=["A", "B"])).tasks
    assert (task.for_each, task.input) == ("${context.facts.ticket_ids}", {"ticket_id": "${item}"})


def test_condition_on_the_items_filters_the_list():
    item = {"type": "object", "properties": {"ticket_id": {"type": "string"}, "age_days": {"type": "integer"}}}
    listing = read("list_tickets", "List the open tickets.", {}, {"tickets": {"type": "array", "items": item}})
    close = write("close_ticket", "Close a ticket.", {"ticket_id": "str"})
    task = task_of(chosen("Close every ticket that is older than 30 days", listing, close), "close_ticket")
    assert task.for_each == "${outputs.t1.tickets.filter(item => item.age_days > 30)}"
    assert not task.approval


def test_tools_with_no_output_schema_pass_their_whole_output():
    fetch = {"name": "fetch_page", "description": "Fetch a web page.", "sideEffects": False}
    fetch["inputSchema"] = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}
    summarise = read("summarize_text", "Summarize a text.", {"text": "str"}, {})
    made = chosen("Fetch https://example.com/a and summarize it", fetch, summarise)
    assert calls(made) == [
        ("fetch_page", {"url": "https://example.com/a"}),
        ("summarize_text", {"text": "${outputs.t1}"}),
    ]


def test_openai_tool_list():
    tool = {"name": "get_weather", "description": "Get the weather in a city.", "parameters": WEATHER["inputSchema"]}
    made = chosen("What is the weather in Oslo?", {"type": "function", "function": tool})
    assert calls(made) == [("get_weather", {"city": "Oslo"})]
    assert not made.tasks[0].approval


@pytest.mark.parametrize("goal", ["Delete the order", "Archive the order", "Book a flight to Paris"])
def test_silent_contracts_are_not_matched_to_other_actions(goal):
    silent = [{key: value for key, value in entry.items() if key != "sideEffects"} for entry in SHOP.capabilities]
    made = chosen(goal, *silent, context=SHOP.context)
    assert (made.tasks, made.uncovered) == ([], [goal])


def test_unserved_half_of_a_list_is_reported():
    assert SHOP.plan("Notify the customer and the warehouse").chosen.uncovered == ["Notify the warehouse"]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Transfer $250 to ACC-2 from ACC-1", {"from_account": "ACC-1", "to_account": "ACC-2", "amount": 250}),
        ('Post "half done, if asked" to #ops', {"channel": "#ops", "text": "half done, if asked"}),
    ],
)
def test_prepositions_say_which_input_is_which(goal, expected):
    transfer = write("transfer_money", "Transfer money.", {"from_account": "str", "to_account": "str", "amount": "num"})
    post = write("post_message", "Post a message to a channel.", {"channel": "str", "text": "str"})
    (task,) = chosen(goal, transfer, post).tasks
    assert (task.input, task.approval) == (expected, False)


def test_address_goes_through_the_read_that_takes_one():
    find = read("find_user", "Find a user by email address.", {"email": "str"}, {"user_id": "str"})
    lock = write("lock_user", "Lock a user's account.", {"user_id": "str"})
    assert calls(chosen("Lock the user a@example.com", find, lock)) == [
        ("find_user", {"email": "a@example.com"}),
        ("lock_user", {"user_id": "${outputs.t1.user_id}"}),
    ]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (
            'Stage a.txt and b.md and commit with the message "Add notes"',
            [("git_add", {"files": ["a.txt", "b.md"]}), ("git_commit", {"message": "Add notes"})],
        ),
        (
            "Create a branch called fix/login and switch to it",
            [("git_create_branch", {"branch_name": "fix/login"}), ("git_checkout", {"branch_name": "fix/login"})],
        ),
        ("check out main", [("git_checkout", {"branch_name": "main"})]),
        ("show the status", [("git_status", {})]),
        ("delete the branch fix/login", []),
    ],
)
def test_tools_of_the_real_git_server(goal, expected, git_contracts):
    made = chosen(goal, *git_contracts, context=facts(repo_path="/srv/repo"))
    assert calls(made) == [(name, {"repo_path": "${context.facts.repo_path}"} | given) for name, given in expected]
    assert not any(task.approval for task in made.tasks)


@pytest.fixture(scope="module")
def git_contracts():
    pytest.importorskip("mcp_server_git")
    server = {"command": sys.executable, "args": ["-m", "mcp_server_git"], "trusted": True}
    return asyncio.run(read_contracts({"mcpServers": {"git": server}}))
