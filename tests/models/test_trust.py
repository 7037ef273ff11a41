"""A model's plan is marked for review, and a write with a made-up id, address or amount is held."""

import pytest

from acm_planner import compile_script
from acm_planner.compiler import matches_source
from acm_planner.planning.strategies.trust.review import hold_made_up_values
from acm_runtime import capability, run
from acm_schemas import Goal
from acm_schemas.reading import as_catalogue, as_context
from tests.models.server import emit_plan
from tests.models.shop import CATALOGUE, CONTEXT, GOAL, GUARDED, LOOK, NUMBER, REFUND, TEXT, contract, direct

CANCEL = REFUND.replace("refund", "cancel")


@pytest.mark.parametrize(
    ("goal", "script"),
    [
        (GOAL, GUARDED),
        (GOAL, GUARDED + 'print(f"{order.total:.2f}")'),
        (GOAL, f"{LOOK}if not 100 <= order['total']:\n    {REFUND}"),
        ("Cancel the order, then refund it", CANCEL + REFUND),
        ("Issue store credit of 20", "issue_credit(facts.order_id, 20)"),
        ("Look up the order", LOOK),
    ],
)
def test_the_writes_that_the_rules_make_too_need_no_review(server, ollama, goal, script):
    server.will(emit_plan(script))
    plan = direct(ollama(), goal).chosen
    assert (plan.id, plan.needs_review, any(task.approval for task in plan.calls)) == ("plan-a", False, False)


@pytest.mark.parametrize(
    ("goal", "script"),
    [
        (GOAL, LOOK + REFUND),
        ("Refund the order", f"{LOOK}assert order.total < 5\n{REFUND}"),
        (GOAL, GUARDED.replace("<", ">")),
        (GOAL, GUARDED.replace("<", "<=")),
        (GOAL, GUARDED.replace("get_order(order_id=facts.order_id", "get_order(order_id=facts.card")),
        ("Look up the order but do not refund it", LOOK + REFUND),
        ("Refund the order", REFUND + REFUND),
        ("Refund the order", f"for _ in [1, 2]:\n    {REFUND}"),
        ("Refund the order", REFUND.replace("facts.order_id", "facts.card")),
        ("Cancel the order, then refund it", REFUND + CANCEL),
        ("Cancel the order, then refund it", REFUND),
        ("Cancel the order, then refund it", f"try:\n    {CANCEL}except ToolError:\n    pass\n{REFUND}"),
    ],
)
def test_any_others_do(server, ollama, goal, script):
    server.will(emit_plan(script))
    assert direct(ollama(), goal).chosen.needs_review


def test_a_loop_is_the_same_as_a_for_each(server, ollama):
    orders = {"type": "array", "items": {"type": "object", "properties": {"order_id": TEXT}, "required": ["order_id"]}}
    tools = [contract("list_orders", "List the orders.", {}, {"orders": orders}, writes=False), CATALOGUE[2]]
    server.will(emit_plan("for order in list_orders().orders:\n    cancel_order(order.order_id)"))
    plan = direct(ollama(), "List the orders, and cancel each order", capabilities=tools, context=None).chosen
    assert (plan.id, plan.needs_review) == ("plan-a", False)


def test_a_script_does_not_lift_the_rules_own_hold(server, ollama):
    twins = [contract(f"notify_by_{way}", "Notify the customer.", {}) for way in ("post", "phone")]
    for twin in twins:
        server.will(emit_plan(f"{twin['name']}()"))
        assert direct(ollama(), "Notify the customer", capabilities=twins).chosen.needs_review


def test_unattended_lifts_the_mark_and_not_a_hold(server, ollama):
    made = []

    @capability
    def pay(account: str) -> None:
        made.append(account)

    server.will(emit_plan('pay("A-1")\npay("A-2")'))
    plans = direct(ollama(), "Settle up with A-1 and the other one", capabilities=[pay])
    assert (run(plans, tools=[pay], context=CONTEXT, store=None).status, made) == ("waiting", [])
    result = run(plans, tools=[pay], context=CONTEXT, store=None, unattended=True)
    assert ([entry.task for entry in result.waiting], made) == (["t2"], ["A-1"])
    assert '"A-2"' in plans.chosen.tasks[1].rationale


MESSAGE = {"to": TEXT, "body": TEXT, "channel": {**TEXT, "description": "Such as #general."}, "when": TEXT}
MESSAGE |= {"minutes": NUMBER, "who": TEXT, "lines": {"type": "array"}, "amount_cents": NUMBER}
TOOLS = as_catalogue(
    [
        *CATALOGUE,
        contract("send", "Send.", MESSAGE, optional=list(MESSAGE)),
        contract("get_user", "Get a user.", {"user_id": TEXT}, {"id": TEXT, "email": TEXT}, writes=False),
    ]
).capabilities
ASKED = Goal(intent="Credit $1,250.50 or 25 to O-10, and tell devops@example.com in the billing channel.")


def is_held(script, goal=ASKED):
    context = as_context(CONTEXT)
    compiled = compile_script(script, capabilities=TOOLS, context=context).chosen
    plan = hold_made_up_values(compiled, {tool.name: tool for tool in TOOLS}, context.facts, goal)
    assert matches_source(plan, TOOLS, context=context)
    return any(task.approval for task in plan.calls)


@pytest.mark.parametrize(
    "script",
    [
        'refund_order("O-1")',
        'issue_credit("O-10", 10)',
        'issue_credit("O-10", 200 + 50)',
        'send(to="ops@example.com")',
        'send(who="ops@example.com")',
        'send(lines=[{"sku": "lamp", "note": "x"}])',
        'send(**{"to": "a@b.c"})',
        'given = dict(to="a@b.c")\nsend(**given)',
        'name = "Sam"\nsend(to=f"{name.lower()}@example.com")',
        'refund_order("O-" + "99")',
        'ids = []\nsame = ids\nsame.append("o-9".upper())\nfor one_id in sorted(ids):\n    refund_order(one_id)',
        'for order_id, amount in {"O-10": 99}.items():\n    issue_credit(order_id, amount)',
        'def pick(key):\n    return {"a": "O-9"}.get(key)\nrefund_order(pick(facts.card))',
        'def pay(order_id="O-9"):\n    refund_order(order_id)\npay()',
        f'{LOOK}send(to=order.email or "a@b.c")',
        f"{LOOK}issue_credit(facts.order_id, min(order.total, 500))",
        'refund_order(get_user(user_id="U-7").id)',
        'try:\n    refund_order("O-10")\nexcept ToolError:\n    refund_order("O-11")',
    ],
)
def test_a_made_up_value_is_held_however_it_gets_there(script):
    assert is_held(script)


@pytest.mark.parametrize(
    "script",
    [
        'issue_credit("o-10", 1250.5)',
        'issue_credit("O-71", 25 * 2)',
        "send(amount_cents=2500)",
        'send(to="devops@example.com", channel="#billing", body="Write to a@b.c about O-99.", minutes=30)',
        'send(channel="#general", when="2031-03-04")',
        "send(when=(date(2031, 3, 4) + timedelta(days=3)).isoformat())",
        f"{LOOK}issue_credit(facts.order_id, round(order.total / 2, 2))",
        f'{LOOK}total = 0\nfor _ in range(3):\n    total += order.total\nissue_credit("O-10", total)',
        f'{LOOK}for to, body in [(order.email, "Hello")]:\n    send(to=to, body=body)',
        f'{LOOK}if order.email != "a@b.c":\n    send(to=order.email.replace("+", ""))',
        'send(to=get_user(user_id="U-7").email)',
    ],
)
def test_what_was_stated_or_worked_out_is_not(script):
    assert not is_held(script)


def test_a_scripts_own_docstring_vouches_for_nothing():
    assert is_held('"""Refund O-10."""\nrefund_order("O-10")', goal=None)
