"""Each call acts on the thing that the goal names for it, with that thing's own amount."""

import pytest

from tests.planning.kit import read, write
from tests.planning.targets import BILLS, OPS, SERVICE, SHOP, SITES, STAFF, WORKS, effects


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Look up order O-1 and refund order O-2", "refund_order(O-2)"),
        ("Look up order O-3 and refund it", "refund_order(O-3)"),
        ("Look up ann@example.org, then suspend bob@example.org", "suspend_customer(<bob@example.org>)"),
        ("Merge ann@example.org into bob@example.org", "merge_customers(<ann@example.org>, <bob@example.org>)"),
        ("Look up order O-1, then suspend the customer of order O-2", "suspend_customer(<O-2>)"),
        ("Look up order O-1, then suspend customer C-9", "suspend_customer(C-9)"),
        ("Suspend the customers of orders O-1 and O-2", "suspend_customer(<O-1>); suspend_customer(<O-2>)"),
        ("If the total of order O-1 is over 100, refund order O-2", "refund_order(O-2) if <O-1>.total > 100"),
        ("Look up order O-3. If its total is over 200, refund it.", "refund_order(O-3) if <O-3>.total > 200"),
        ("Look up order O-3. If its total is over 200, refund order O-2.", "refund_order(O-2) if <O-3>.total > 200"),
        ("Look up order O-3. If the total is over 200, refund order O-2.", "refund_order(O-2) approved"),
        (
            "Refund order O-2 if its total is over 200. Refund order O-1 if its total is over 100.",
            "refund_order(O-2) if <O-2>.total > 200; refund_order(O-1) if <O-1>.total > 100",
        ),
        (
            "Refund order 17 if its total is over 100, then refund order 18 if its total is over 100",
            "refund_order(17) if <17>.total > 100; refund_order(18) if <18>.total > 100",
        ),
        (
            "Refund orders O-1 and O-2 if their total is over 100",
            "refund_order(O-1) if <O-1>.total > 100; refund_order(O-2) if <O-2>.total > 100",
        ),
        (
            "If the total of order O-3 is over 100, refund order O-3, otherwise refund order O-2",
            "refund_order(O-3) if <O-3>.total > 100; refund_order(O-2) if <O-3>.total <= 100",
        ),
    ],
)
@pytest.mark.parametrize("facts", [{}, {"order_id": "O-1"}])
def test_one_request_does_not_inherit_the_thing_of_another(goal, expected, facts):
    assert effects(goal, SHOP, facts) == expected


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Restart cart-api", "restart_service(cart-api)"),
        ("Check the health of cart-api, then restart web-ui", "restart_service(web-ui)"),
        ("Restart cart-api and web-ui", "restart_service(cart-api); restart_service(web-ui)"),
        ("Scale cart-api to 4 replicas and web-ui to 6", "scale_service(cart-api, 4); scale_service(web-ui, 6)"),
        ("Restart web-01 and db-03", "restart_service(web-01); restart_service(db-03)"),
        ("Restart old-db-1 if new-db-1 is healthy", "restart_service(old-db-1) if <new-db-1>.healthy === true"),
        ("Deploy cart-api v1.2.0 to staging", "deploy_service(cart-api, v1.2.0, staging)"),
        ("If cart-api is unhealthy, roll back web-ui", "rollback_service(web-ui) if <cart-api>.healthy === false"),
        ("If postgres is unhealthy, restart web-ui", "restart_service(web-ui) approved"),
        ("If cart-api and web-ui are healthy, restart mail-api", "restart_service(mail-api) approved"),
        (
            "Restart cart-api and web-ui unless they are healthy",
            "restart_service(cart-api) if <cart-api>.healthy === false; "
            "restart_service(web-ui) if <web-ui>.healthy === false",
        ),
    ],
)
@pytest.mark.parametrize("facts", [{}, {"service": "ledger"}])
def test_names_in_lower_case(goal, expected, facts):
    assert effects(goal, OPS, facts) == expected


@pytest.mark.parametrize(
    ("goal", "facts", "expected"),
    [
        ("Restart cart and roll back mailer", {}, "restart_service(cart); rollback_service(mailer)"),
        (
            "Restart the cart service if the mailer service is unhealthy",
            {},
            "restart_service(cart) if <mailer>.healthy === false",
        ),
        ("Restart the ledger service", {"service": "ledger"}, "restart_service(ledger)"),
        ("Restart this service and web-7", {"service": "ledger"}, "restart_service(web-7) approved"),
        ("Restart the failing service", {"service": "ledger"}, "restart_service(ledger) approved"),
        ("Restart the cart service", {"service": "ledger"}, "restart_service(cart) approved"),
    ],
)
def test_plain_word_is_a_name_but_does_not_overrule_a_fact_unseen(goal, facts, expected):
    assert effects(goal, OPS, facts) == expected


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Pay invoices B-1 and B-2", "pay_invoice(B-1, <B-1>); pay_invoice(B-2, <B-2>)"),
        ("Look up invoice B-1, then pay invoice B-2", "pay_invoice(B-2, <B-2>)"),
        ("Pay $100 on invoice B-1 and $250 on invoice B-2", "pay_invoice(B-1, 100); pay_invoice(B-2, 250)"),
        ("Issue a $20 credit to C-1 and a $30 credit to C-2", "issue_credit(C-1, 20); issue_credit(C-2, 30)"),
        (
            "Issue a $20 credit to customer C-1. Issue a credit to customer C-2.",
            "issue_credit(C-1, 20); issue_credit(C-2, 20) approved",
        ),
        ("Invoice B-2 is a duplicate of B-1. Void B-2.", "void_invoice(B-2) approved"),
        ("Invoice B-2 is a duplicate of B-1. Void it.", "void_invoice(B-2) approved"),
        ("Pay invoice B-1, the new one", "pay_invoice(B-1, <B-1>) approved"),
    ],
)
def test_amount_is_that_of_its_own_invoice(goal, expected):
    assert effects(goal, BILLS) == expected


@pytest.mark.parametrize(
    ("invoice", "expected"), [("B-9", "pay_invoice(B-9, 500)"), ("B-1", "pay_invoice(B-1, 500) approved")]
)
def test_amount_in_the_facts_is_only_a_guess_for_another_invoice(invoice, expected):
    assert effects(f"Pay invoice {invoice}", BILLS, {"invoice_id": "B-9", "amount": 500}) == expected


def test_town_and_its_region_are_one_place():
    assert effects("Close the site in Portland, Maine", SITES).count("close_site") == 1


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Move 2 days of leave from this employee to ken@example.org", "move_leave(E-7, <ken@example.org>, 2)"),
        ("Move 2 days of leave", "move_leave(E-7, ?, 2)"),
        ("Notify E-8 and pay this one a $5 bonus", "notify_employee(E-8); pay_bonus(E-7, 5)"),
        ("Change the grade from junior to senior", "change_grade(E-7, senior)"),
    ],
)
def test_fact_fills_only_its_own_place(goal, expected):
    assert effects(goal, STAFF, {"employeeId": "E-7", "grade": "junior"}) == expected


def test_second_amount_is_not_dropped_unseen():
    goal = "If WO-1 is more than 5 days late pay Acme Roofs $10, or $25 if it's more than 10 days late"
    assert effects(goal, WORKS).endswith(" approved")


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (
            "Deploy cart-api v1.2.0 to staging and production",
            "deploy_service(cart-api, v1.2.0, staging); deploy_service(cart-api, v1.2.0, production)",
        ),
        (
            "Deploy cart-api v1.2.0 to staging, and if it is healthy deploy it to production",
            "deploy_service(cart-api, v1.2.0, staging); "
            "deploy_service(cart-api, v1.2.0, production) if <cart-api, staging>.healthy === true",
        ),
    ],
)
def test_another_choice_is_another_call(goal, expected):
    inputs = SERVICE | {"environment": "staging|production"}
    health = read("get_health", "Check the health of a service.", inputs, {"healthy": "bool"})
    assert effects(goal, [health, *OPS[1:]]) == expected


@pytest.mark.parametrize("facts", [{}, {"host": "pg-main"}])
def test_input_that_is_described_as_a_name_takes_one(facts):
    resize = write("resize_disk", "Resize a disk.", {"host": "str: Hostname of the server", "sizeGb": "int"})
    found = effects("Resize pg-logs to 750 GB and pg-stats to 200 GB", [resize], facts)
    assert found == "resize_disk(pg-logs, 750); resize_disk(pg-stats, 200)"
