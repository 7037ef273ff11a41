"""The safety net: a write runs unattended only if the plan accounts for the goal's words and values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner import plan
from acm_planner.planning.english.frontend import English, index_for
from acm_planner.planning.proposals import DoubtKind
from acm_schemas import Context, Goal
from tests.planning.kit import HOTEL, calls, read, write

ORDER = {"order_id": "str"}
FACTS = {"id": "context", "facts": {"order_id": "O-1"}}


def unattended(plans):
    writes = {contract.name for contract in plans.capabilities if contract.side_effects}
    return [task.capability for task in plans.chosen.tasks if task.capability in writes and not task.approval]


@settings(max_examples=40)
@given(
    st.sampled_from(["Please confirm the booking and text the guest", "If it is pending , cancel the booking"]),
    st.integers(0, 8),
    st.sampled_from(["zorply", "vintrel", "blenking", "$40", "might", "❌"]),
)
def test_one_strange_word_anywhere_holds_every_write(goal, place, word):
    words = goal.split()
    assert unattended(HOTEL.plan(" ".join([*words[:place], word, *words[place:]]))) == []


@pytest.mark.parametrize(
    ("goal", "kind", "quoted"),
    [
        ("Cancel the booking, weather permitting", DoubtKind.UNACCOUNTED, '"weather permitting"'),
        ("Cancel the booking if there is no guard on duty", DoubtKind.UNKNOWN_CONDITION, "no guard on duty"),
        ("Cancel, upgrade or confirm the booking", DoubtKind.LOOSE_MATCH, "leaves open"),
    ],
)
def test_doubt_has_its_kind_and_quotes_the_words(goal, kind, quoted):
    english = English(Goal(intent=goal), Context(**HOTEL.context), index_for(HOTEL.capabilities), {})
    (first, *_), _ = english.propose("mcts", 0, 20)
    (doubt,) = english.review(first).doubts["t1"]
    assert doubt.kind is kind and quoted in doubt.reason
    assert unattended(HOTEL.plan(goal)) == []


@pytest.mark.parametrize(
    "goal",
    [
        "Refund the order with manager approval",
        "Refund the order, subject to approval",
        "Get permission and refund the order",
        "Request approval, then refund the order",
        "Request approval and refund the order once it is approved",
    ],
)
def test_words_that_ask_for_approval_give_one(goal):
    refund = write("refund_order", "Refund an order that has manager approval.", ORDER)
    plans = plan(goal, capabilities=[refund, write("request_approval", "Request approval.", ORDER)], context=FACTS)
    assert [task.approval for task in plans.chosen.tasks if task.capability == "refund_order"] == [True]


@pytest.mark.parametrize("goal", ["Refund the order", "Issue a refund for the order"])
@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("name", ["mark_order_refunded", "deny_refund", "approve_refund", "cancel_refund"])
def test_tool_that_shares_only_a_noun_is_neither_chosen_nor_added(goal, declared, name):
    decoy = write(name, name.replace("_", " ").capitalize() + ".", ORDER)
    decoy = decoy if declared else {key: value for key, value in decoy.items() if key != "sideEffects"}
    right = write("create_refund", "Send money back.", ORDER)
    assert plan(goal, capabilities=[decoy], context=FACTS).chosen.tasks == []
    assert [name for name, _ in calls(plan(goal, capabilities=[decoy, right], context=FACTS).chosen)] == [right["name"]]


def test_read_that_shares_only_a_noun_does_not_serve_a_change():
    chosen = plan(
        "Refund the order", capabilities=[read("get_refund", "Get a refund.", ORDER, {})], context=FACTS
    ).chosen
    assert (chosen.tasks, chosen.uncovered) == ([], ["Refund the order"])


@pytest.mark.parametrize("value", ['"Blue Team"', "Zurich", "2031-03-04", "ann@example.com"])
def test_value_is_never_dropped_in_silence(value):
    tools = [write("archive_order", "Archive an order.", ORDER), read("get_order", "Get an order.", ORDER, {})]
    (task,) = plan(f"Archive the order for {value}", capabilities=tools, context=FACTS).chosen.tasks
    assert task.approval
    chosen = plan(f"Get order O-2 for {value}", capabilities=tools, context=FACTS).chosen
    assert (calls(chosen), chosen.uncovered) == ([("get_order", {"order_id": "O-2"})], [value])


@pytest.mark.parametrize("form", ['"{}"', "'{}'.", "“{}”", "`{}`", '"""{}"""', "[{}]", ' "{}." '])
def test_goal_in_quotation_marks_is_read(form):
    assert unattended(HOTEL.plan(form.format("Confirm the booking"))) == ["confirm_booking"]


def test_tools_whose_every_word_is_common_are_still_found():
    def pair(kind, thing):
        key = {f"{kind}_{thing}_id": "str"}
        yield read(f"get_{kind}_{thing}", f"Get a {kind} {thing}.", {"query": "str"}, key)
        yield write(f"send_{kind}_{thing}", f"Send a {kind} {thing}.", key)

    kinds = [f"{first}{second}ux" for first in "bcdfghjklmnprs" for second in ("a", "e", "i", "o", "u", "y")]
    kinds += [f"{kind}ol" for kind in kinds]
    tools = [tool for kind in kinds for thing in ("invoice", "order") for tool in pair(kind, thing)]
    tools += [*pair("sales", "order"), *(write(f"add_sales_{kind}", "Add sales.", {}) for kind in kinds[:30])]
    chosen = plan('Send the sales order "B2"', capabilities=tools).chosen
    assert calls(chosen) == [("send_sales_order", {"sales_order_id": "B2"})]


TOOLS = [
    write("sign_in_visitor", "Sign a visitor in.", {}),
    write("check_out_book", "Lend a book.", {}),
    read("get_book", "Look up a book.", {}, {"torn": "bool"}),
    write("discard_book", "Discard a book.", {}),
    write("notify_librarian", "Notify the librarian.", {}),
    write("increase_quota", "Increase the quota.", {"amount": "int"}),
    write("adjust_stock", "Adjust the stock.", {"delta": "int"}),
    write("change_limit", "Change the limit.", {"limit": "int"}),
]


@pytest.mark.parametrize(
    ("goal", "writes"),
    [
        ("Sign the visitor in", ["sign_in_visitor"]),
        ("Sign for the visitor", []),
        ("Check the book out", ["check_out_book"]),
        ("Check the book out and notify the librarian", ["check_out_book", "notify_librarian"]),
        ("Check whether the book is out", []),
        ("Increase the quota by 5", ["increase_quota"]),
        ("Increase the quota to 5", []),
        ("Adjust the stock by 5", ["adjust_stock"]),
        ("Adjust the stock to 5", []),
        ("Change the limit to 5", ["change_limit"]),
        ("Change the limit by 5", []),
        ("Discard the book if it is torn and notify the librarian", ["discard_book"]),
        ("Discard the book if it is torn, and notify the librarian either way", ["discard_book", "notify_librarian"]),
        ("Discard the book if it is torn. Notify the librarian.", ["discard_book", "notify_librarian"]),
    ],
)
def test_small_words_that_change_the_meaning_are_heeded(goal, writes):
    assert unattended(plan(goal, capabilities=TOOLS)) == writes
