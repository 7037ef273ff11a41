"""Each call acts on the thing that the goal names for it, and each guard reads the thing that it is about."""

import re
from dataclasses import dataclass

import pytest

from acm_planner import plan
from acm_runtime import FatalError, capability, run
from acm_schemas import validate
from tests.planning.kit import read, schema, write

BANK = [
    read(
        "find_account",
        "Find an account by its holder.",
        {"holder_name": "str"},
        {"account_id": "str", "balance": "num"},
    ),
    read("list_transactions", "List the transactions of an account.", {"account_id": "str"}, {"count": "int"}),
    write("transfer", "Transfer money.", {"from_account_id": "str", "to_account_id": "str", "amount": "num"}),
    write("freeze_account", "Freeze an account.", {"account_id": "str"}),
]
SHOP = [
    read("get_customer", "Look up a customer.", {"email": "str"}, {"customer_id": "str", "phone": "str"}),
    read("get_order", "Look up an order.", {"order_id": "str"}, {"customer_id": "str", "total": "num"}),
    write("suspend_customer", "Suspend a customer.", {"customer_id": "str"}),
    write("merge_customers", "Merge two customers.", {"source_customer_id": "str", "target_customer_id": "str"}),
    write("refund_order", "Refund an order.", {"order_id": "str"}),
]
SITES = [
    read("get_weather", "Get the weather in a city.", {"city": "str"}, {"raining": "bool", "temperature": "num"}),
    write("text_person", "Text a person.", {"name": "str: Name of the person"}),
    write("close_site", "Close the site in a city.", {"city": "str"}),
]
SERVICE = {"service": "str: Name of the service"}
OPS = [
    read("get_health", "Check the health of a service.", SERVICE, {"healthy": "bool"}),
    write("restart_service", "Restart a service.", SERVICE),
    write("rollback_service", "Roll back a service.", {"service": "str"}),
    write("scale_service", "Scale a service.", SERVICE | {"replicas": "int: Number of replicas"}),
    write("deploy_service", "Deploy a service.", SERVICE | {"version": "str", "environment": "staging|production"}),
]
BILLS = [
    read("get_invoice", "Look up an invoice.", {"invoice_id": "str"}, {"amount": "num", "status": "open|paid"}),
    write("pay_invoice", "Pay an invoice.", {"invoice_id": "str", "amount": "num"}),
    write("void_invoice", "Void an invoice.", {"invoice_id": "str"}),
    write("issue_credit", "Issue a credit to a customer.", {"customer_id": "str", "amount": "num"}),
]
STAFF = [
    read("find_employee", "Find an employee by name or email address.", {"query": "str"}, {"employeeId": "str"}),
    read("get_request", "Get a change request.", {"requestNumber": "int: Change request number"}, {"approved": "bool"}),
    write("merge_request", "Merge a change request.", {"requestNumber": "int: Change request number"}),
    write(
        "assign_coach",
        "Assign a coach to an employee.",
        {"employeeId": "str", "coachId": "str: Employee id of the coach"},
    ),
    write("assign_task", "Assign a task to an employee.", {"taskId": "str", "employeeId": "str"}),
    write("pay_bonus", "Pay a bonus to an employee.", {"employeeId": "str", "amount": "num"}),
    write("move_leave", "Move leave days.", {"fromEmployeeId": "str", "toEmployeeId": "str", "days": "int"}),
    write("notify_employee", "Notify an employee.", {"employeeId": "str"}),
    write("change_grade", "Change the grade of an employee.", {"employeeId": "str", "grade": "junior|senior"}),
]
ROUTE = {f"{end}{kind}Id": "str" for kind in ("Station", "Zone") for end in ("origin", "destination")}
TRAVEL = [
    read("search_stations", "Search for a station.", {"query": "str"}, {"stationId": "str", "zoneId": "str"}),
    read("search_trains", "Find trains between two stations.", ROUTE, {"trainId": "str"}),
    read("search_towns", "Search for a town.", {"query": "str"}, {"townId": "str"}),
    read("search_museums", "Search for museums in a town.", {"townId": "str"}, {"museumId": "str"}),
    read("get_museum_hours", "Get the opening hours of a museum.", {"museumId": "str"}, {"hours": "str"}),
    read("search_articles", "Search the help articles.", {"query?": "str", "page?": "int"}, {"count": "int"}),
]
LOOKUPS = {"find_account", "get_customer", "get_order", "get_weather", "get_health", "get_invoice"}
LOOKUPS |= {"search_stations", "search_towns", "find_employee", "get_request", "find_vendor", "get_rental"}


@dataclass
class Found:
    employeeId: str


def effects(goal, capabilities, facts=None, **options):
    """The calls other than `LOOKUPS`, each with its guard. `<x>` is an output that was found from x."""
    context = {"id": "context", "facts": facts or {}}
    plans = plan(goal, capabilities=capabilities, context=context, **options)
    assert validate(plans.to_dict(), context=context).valid
    tasks, edges = {task.id: task for task in plans.chosen.tasks}, plans.chosen.edges

    def values(task):
        names = next(c for c in capabilities if c["name"] == task.capability)["inputSchema"]["properties"]
        return ", ".join(spell(task.input[name]) for name in names if name in task.input)

    def spell(value):
        text = re.sub(r"\$\{context\.facts\.(\w+)\}", lambda found: str(facts[found[1]]), str(value))
        text = re.sub(r"\$\{params\.\w+\}", "?", text)
        return re.sub(r"\$\{outputs\.(\w+)[^}]*\}", lambda found: f"<{values(tasks[found[1]])}>", text)

    def describe(task):
        guards = dict.fromkeys(edge.guard for edge in edges if edge.target == task.id and edge.guard)
        guard = re.sub(r"outputs\.(\w+)", lambda found: f"<{values(tasks[found[1]])}>", " && ".join(guards))
        return f"{task.capability}({values(task)})" + (guard and f" if {guard}") + " approved" * bool(task.approval)

    return "; ".join(describe(task) for task in tasks.values() if task.capability not in LOOKUPS)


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


def test_condition_that_may_be_about_the_facts_or_an_earlier_value_goes_to_a_person():
    goal = "Refund order O-2 if its total is over 200. Refund the order if its total is over 100."
    assert effects(goal, SHOP, {"order_id": "O-1"}).endswith("; refund_order(O-1) approved")


def test_declared_parameter_is_the_topic_whatever_the_goal_spells():
    goal = "Refund order O-2 if its total is over 200"
    assert effects(goal, SHOP, params={"order_id": "string"}) == "refund_order(?) if <?>.total > 200"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (
            "Text Ken if it is raining in Bern. Text Ana if it is raining in Lima.",
            "text_person(Ken) if <Bern>.raining === true; text_person(Ana) if <Lima>.raining === true",
        ),
        (
            "Close the sites in Bern and Lima if it is raining",
            "close_site(Bern) if <Bern>.raining === true; close_site(Lima) if <Lima>.raining === true",
        ),
        (
            "Text Ken if it is raining. Text Ana if the temperature is over 30.",
            "text_person(Ken) if <Oslo>.raining === true; text_person(Ana) if <Oslo>.temperature > 30",
        ),
    ],
)
def test_condition_reads_the_place_that_it_is_about(goal, expected):
    assert effects(goal, SITES, {"city": "Oslo"}) == expected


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
        ("Restart the failing service", {"service": "ledger"}, "restart_service(ledger)"),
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
        ("Invoice B-2 is a duplicate of B-1. Void B-2.", "void_invoice(B-2)"),
        ("Invoice B-2 is a duplicate of B-1. Void it.", "void_invoice(B-2) approved"),
        ("Pay invoice B-1, the new one", "pay_invoice(B-1, <B-1>)"),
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
        ("Move 2 days of leave from this employee to ken@example.org", "move_leave(E-7, <ken@example.org>, 2)"),
        ("Move 2 days of leave", "move_leave(E-7, ?, 2)"),
        ("Notify E-8 and pay this one a $5 bonus", "notify_employee(E-8); pay_bonus(E-7, 5)"),
        ("Change the grade from junior to senior", "change_grade(E-7, senior)"),
    ],
)
def test_fact_fills_only_its_own_place(goal, expected):
    assert effects(goal, STAFF, {"employeeId": "E-7", "grade": "junior"}) == expected


WORKS = [
    read("find_vendor", "Find a vendor by name.", {"name": "str"}, {"vendorId": "str"}),
    read(
        "get_order",
        "Get a work order.",
        {"workOrderId": "str"},
        {"vendorId": "str", "status": "open|completed", "daysLate": "int"},
    ),
    write("pay_vendor", "Pay a vendor.", {"vendorId": "str", "amount": "num"}),
    write("remind_vendor", "Remind a vendor.", {"vendorId": "str"}),
    write("cancel_work_order", "Cancel a work order.", {"workOrderId": "str"}),
]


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


def test_failure_named_after_two_actions_is_that_of_the_first():
    made = plan("Deploy cart-api v1.2.0 to staging and roll it back if the deploy fails", capabilities=OPS).chosen
    assert [(task.capability, task.approval) for task in made.tasks] == [
        ("deploy_service", False),
        ("rollback_service", False),
    ]
    assert [(edge.source, edge.target, edge.on_error) for edge in made.edges] == [("t1", "t2", "FATAL_ERROR")]


@pytest.mark.parametrize(
    ("goal", "order"),
    [
        ("Restart cart-api, and if it is unhealthy roll it back", "restart_service get_health rollback_service"),
        ("Restart cart-api, and if it was unhealthy roll it back", "get_health restart_service rollback_service"),
        (
            "Check the health of cart-api and restart it. If it is still unhealthy, roll it back.",
            "get_health restart_service get_health rollback_service",
        ),
    ],
)
def test_condition_is_read_on_the_right_side_of_an_earlier_write(goal, order):
    made = plan(goal, capabilities=OPS).chosen
    assert " ".join(task.capability for task in made.tasks) == order
    assert not any(task.approval for task in made.tasks)
    read_last, restart = (
        [t.id for t in made.tasks if t.capability == name][-1] for name in ("get_health", "restart_service")
    )
    assert {read_last, restart} in [{edge.source, edge.target} for edge in made.edges]
    assert f"outputs.{read_last}.healthy === false" in [edge.guard for edge in made.edges]


def test_one_reading_does_not_tell_whether_a_remedy_worked():
    found = effects("If cart-api is unhealthy, restart it. If it is still unhealthy, roll it back.", OPS)
    assert found == "restart_service(cart-api) if <cart-api>.healthy === false; rollback_service(cart-api) approved"


@pytest.mark.parametrize("fails", [True, False])
def test_lookup_for_a_remedy_does_not_start_it(fails):
    told = []

    @capability
    def merge_request(requestId: str) -> None:
        """Merge a change request."""
        if fails:
            raise FatalError("conflict")

    @capability(side_effects=False)
    def find_employee(name: str) -> Found:
        """Find an employee by name."""
        return Found(f"id of {name}")

    @capability
    def notify_employee(employeeId: str) -> None:
        """Notify an employee."""
        told.append(employeeId)

    tools = [merge_request, find_employee, notify_employee]
    result = run(plan("Merge R-50. If that fails, notify Ana Ruiz.", capabilities=tools), tools=tools, store=None)
    assert (result.status, told) == (("recovered", ["id of Ana Ruiz"]) if fails else ("succeeded", []))


def test_name_is_no_email_address():
    mail = write("email_customer", "Email the customer.", {"email": "str", "email_subject?": "str"})
    assert effects("Email the customer via Zendesk", [mail]) == "email_customer(?)"


RENTAL = {"rentalId": "str"}
RENTALS = [
    read("find_customer", "Find a customer.", {"query": "str: Name or email address"}, {"customerId": "str"}),
    read("get_rental", "Get a rental.", RENTAL, {"customerId": "str", "risk": "low|high"}),
    read("get_customer", "Get a customer.", {"customerId": "str"}, {"insured": "bool"}),
    write("charge_customer", "Charge a customer.", {"customerId": "str", "amount": "num"}),
    write("extend_rental", "Extend a rental.", RENTAL | {"days": "int"}),
    write("escalate_rental", "Escalate a rental.", RENTAL),
    write("refund_deposit", "Refund the deposit of a rental.", RENTAL),
]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Charge the customer $120", "charge_customer(<R-1>, 120)"),
        ("Extend by 3 days if the customer is insured", "extend_rental(R-1, 3) if <<R-1>>.insured === true"),
        ("Escalate the rental if the customer is insured", "escalate_rental(R-1) if <<R-1>>.insured === true"),
        ("Check the risk and escalate if it is high", 'escalate_rental(R-1) if <R-1>.risk === "high"'),
        ("Escalate the rental and keep the deposit", "escalate_rental(R-1)"),
    ],
)
def test_stray_word_is_not_searched_for_when_the_facts_lead_to_the_id(goal, expected):
    assert effects(goal, RENTALS, {"rentalId": "R-1"}) == expected


@pytest.mark.parametrize("facts", [{}, {"host": "pg-main"}])
def test_input_that_is_described_as_a_name_takes_one(facts):
    resize = write("resize_disk", "Resize a disk.", {"host": "str: Hostname of the server", "sizeGb": "int"})
    found = effects("Resize pg-logs to 750 GB and pg-stats to 200 GB", [resize], facts)
    assert found == "resize_disk(pg-logs, 750); resize_disk(pg-stats, 200)"
