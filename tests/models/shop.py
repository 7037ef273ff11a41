"""A small catalogue, and scripts over it."""

from acm_planner import plan

CONTEXT = {"id": "ticket", "facts": {"order_id": "O-71", "card": "4000-secret-card"}}
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def contract(name, description, inputs, outputs=None, *, writes=True, optional=(), **more):
    def record(fields):
        return {"type": "object", "properties": fields, "required": [key for key in fields if key not in optional]}

    schemas = {"inputSchema": record(inputs), "outputSchema": record(outputs or {})}
    return {"name": name, "description": description, "sideEffects": writes, **schemas, **more}


CATALOGUE = [
    contract("get_order", "Look up an order.", {"order_id": TEXT}, {"total": NUMBER, "email": TEXT}, writes=False),
    contract("refund_order", "Refund an order.", {"order_id": TEXT}, {"refund_id": TEXT}),
    contract("cancel_order", "Cancel an order.", {"order_id": TEXT}),
    contract("issue_credit", "Issue store credit.", {"order_id": TEXT, "amount": NUMBER}),
    contract("email_customer", "Email the customer.", {"email": TEXT}),
]
LOOK = "order = get_order(order_id=facts.order_id)\n"
REFUND = "refund_order(order_id=facts.order_id)\n"
MAIL = "email_customer(email=order.email)\n"
GUARDED = f"{LOOK}if order.total < 100:\n    {REFUND}"
GOAL = "Refund the order if its total is under 100"


def planned(model, goal=GOAL, **options):
    return plan(goal, **{"context": CONTEXT, "capabilities": CATALOGUE, "model": model, **options})


def direct(model, goal=GOAL, **options):
    return planned(model, goal, **{"strategy": "direct", "candidates": 1, **options})


def tasks_of(plans):
    return {task.capability: task for task in plans.chosen.calls}


def fallback_reason(plans):
    """Why the fallback was chosen, once it is clear that it was, and that it writes nothing."""
    assert plans.chosen.id == "plan-fallback"
    contracts = {one.name: one for one in plans.capabilities}
    assert not any(contracts[task.capability].side_effects for task in plans.chosen.tasks)
    return plans.selection.rationale
