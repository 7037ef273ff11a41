"""Catalogues for goals that name several things, and a plan's calls as one line."""

import re

from acm_planner import plan
from acm_schemas import validate
from tests.planning.kit import read, write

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
