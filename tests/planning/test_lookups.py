"""A name, address or code in the goal is looked up for the id that it stands for."""

import pytest

from tests.planning.kit import read, schema, write
from tests.planning.targets import BANK, RENTALS, STAFF, TRAVEL, WORKS, effects


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Transfer $50 from Ana Ruiz to Ken Abe", "transfer(<Ana Ruiz>, <Ken Abe>, 50)"),
        ("Transfer $50 to Ken Abe from Ana Ruiz", "transfer(<Ana Ruiz>, <Ken Abe>, 50)"),
        ("Transfer $50 from AC-100 to Ken Abe", "transfer(AC-100, <Ken Abe>, 50)"),
        ("Transfer $50 to Ken Abe", "transfer(?, <Ken Abe>, 50)"),
        ("Transfer $50 from Ken Abe", "transfer(<Ken Abe>, ?, 50)"),
        ("Transfer $50", "transfer(?, ?, 50)"),
        ("Find the account of Ana Ruiz and transfer $20 from it to Ken Abe", "transfer(<Ana Ruiz>, <Ken Abe>, 20)"),
        ("Find the account of Ana Ruiz and freeze it", "freeze_account(<Ana Ruiz>)"),
        ('Find the account of Ana Ruiz. Freeze the account of "Ken Abe".', "freeze_account(<Ken Abe>)"),
        ("Freeze the accounts of Ana Ruiz and Ken Abe", "freeze_account(<Ana Ruiz>); freeze_account(<Ken Abe>)"),
        (
            "List the transactions of Ana Ruiz, then freeze the account of Ken Abe",
            "list_transactions(<Ana Ruiz>); freeze_account(<Ken Abe>)",
        ),
        (
            "If Ana Ruiz has a balance over 100, freeze the account of Ken Abe",
            "freeze_account(<Ken Abe>) if <Ana Ruiz>.balance > 100",
        ),
        (
            "Freeze the account of Ken Abe if the balance of Ana Ruiz is over 100",
            "freeze_account(<Ken Abe>) if <Ana Ruiz>.balance > 100",
        ),
    ],
)
def test_name_is_looked_up_for_the_id_that_it_stands_for(goal, expected):
    assert effects(goal, BANK) == expected


def test_name_that_cannot_be_looked_up_is_only_a_guess_at_an_id():
    assert effects("Freeze the account of Ana Ruiz", BANK[1:]) == "freeze_account(Ana Ruiz) approved"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Find trains from Leeds to York", "search_trains(<Leeds>, <York>, <Leeds>, <York>)"),
        (
            "Find trains from Leeds to York and find museums in Ghent",
            "search_trains(<Leeds>, <York>, <Leeds>, <York>); search_museums(<Ghent>)",
        ),
        ("Get the opening hours of museums in Ghent", "search_museums(<Ghent>); get_museum_hours(<<Ghent>>)"),
        ("Search the help articles for password reset", "search_articles(password reset)"),
    ],
)
@pytest.mark.parametrize("declared", [True, False])
def test_searches_lead_from_words_to_ids(goal, expected, declared):
    contracts = [{key: value for key, value in one.items() if declared or key != "sideEffects"} for one in TRAVEL]
    found = effects(goal, contracts)
    # A lookup that the goal does not ask for needs approval unless it is declared read-only.
    assert (found if declared else found.replace(" approved", "")) == expected


def test_first_of_several_matches_needs_approval_in_a_write():
    users = {"users": {"type": "array", "items": schema({"id": "str"})}}
    search = read("search_users", "Search for users.", {"query": "str"}, users)
    stop = write("deactivate_user", "Deactivate a user.", {"user_id": "str"})
    assert effects("Deactivate Ana Ruiz", [search, stop]).endswith("deactivate_user(<Ana Ruiz>) approved")


def test_words_that_a_server_puts_before_each_name_do_not_count_against_it():
    tools = [
        read("Acme_Cloud_Get_Quota", "Get the quota of a region.", {"region": "str"}, {"limit": "int"}),
        read("Acme_Cloud_List_Disks", "List the disks in a region.", {"region": "str"}, {"count": "int"}),
        read("get_disk_prices", "Get the prices of disks.", {}, {"price": "num"}),
    ]
    assert effects("Show the disks in Frankfurt", tools) == "Acme_Cloud_List_Disks(Frankfurt)"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Assign Ana Ruiz as the coach of Ken Abe", "assign_coach(<Ken Abe>, <Ana Ruiz>)"),
        ("Notify Ana Ruiz", "notify_employee(<Ana Ruiz>)"),
        ("Pay ana@example.org a $100 bonus", "pay_bonus(<ana@example.org>, 100)"),
        ("pay a $10 bonus to ana", "pay_bonus(<ana>, 10) approved"),
        ("notify ana ruiz's employee", "notify_employee(<ana ruiz>)"),
        ("Ana Ruiz is leaving. Notify her.", "notify_employee(<Ana Ruiz>)"),
        ("Assign Ana Ruiz to tasks T-5 and T-6", "assign_task(T-5, <Ana Ruiz>); assign_task(T-6, <Ana Ruiz>)"),
        ("Notify Ana Ruiz and pay her a $5 bonus", "notify_employee(<Ana Ruiz>); pay_bonus(<Ana Ruiz>, 5)"),
        ("Merge request #88 and merge #87", "merge_request(88); merge_request(87)"),
        (
            "Merge request 88 if it is approved. Merge request 87 if it is approved.",
            "merge_request(88) if <88>.approved === true; merge_request(87) if <87>.approved === true",
        ),
    ],
)
@pytest.mark.parametrize("facts", [{}, {"employeeId": "E-7"}])
def test_person_whom_the_goal_names_is_the_one_acted_on(goal, expected, facts):
    assert effects(goal, STAFF, facts) == expected


@pytest.mark.parametrize(
    "goal",
    [
        "Move 2 days of leave from ana@example.org to ken@example.org and notify them both",
        "Ana Ruiz referred Ken Abe, so pay her a $50 bonus",
        "Assign a coach: Ana Ruiz, Ken Abe",
    ],
)
def test_party_that_could_be_either_of_two_goes_to_a_person(goal):
    assert effects(goal, STAFF).endswith(" approved")


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (
            "Pay Acme Roofs $340 once WO-17 is completed",
            'pay_vendor(<Acme Roofs>, 340) if <WO-17>.status === "completed"',
        ),
        ("Remind the vendor for WO-41 and WO-42", "remind_vendor(<WO-41>); remind_vendor(<WO-42>)"),
        ("cancel WO-1, WO-2 and WO-3", "cancel_work_order(WO-1); cancel_work_order(WO-2); cancel_work_order(WO-3)"),
        (
            "send a reminder to ana ruiz and li wei",
            "remind_vendor(<ana ruiz>) approved; remind_vendor(<li wei>) approved",
        ),
    ],
)
def test_code_shows_what_it_identifies(goal, expected):
    assert effects(goal, WORKS) == expected


def test_name_is_no_email_address():
    mail = write("email_customer", "Email the customer.", {"email": "str", "email_subject?": "str"})
    assert effects("Email the customer via Zendesk", [mail]) == "email_customer(?) approved"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Charge the customer $120", "charge_customer(<R-1>, 120)"),
        ("Extend by 3 days if the customer is insured", "extend_rental(R-1, 3) if <<R-1>>.insured === true"),
        ("Escalate the rental if the customer is insured", "escalate_rental(R-1) if <<R-1>>.insured === true"),
        ("Check the risk and escalate if it is high", 'escalate_rental(R-1) if <R-1>.risk === "high"'),
        ("Escalate the rental and keep the deposit", "escalate_rental(R-1) approved"),
    ],
)
def test_stray_word_is_not_searched_for_when_the_facts_lead_to_the_id(goal, expected):
    assert effects(goal, RENTALS, {"rentalId": "R-1"}) == expected
