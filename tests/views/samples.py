"""Plans and real runs to look at."""

from acm_runtime import FatalError, RetryableError, TaskContext, capability, run
from acm_schemas import context_ref

CONTEXT = {"id": "shop", "facts": {"region": "EU"}}

# Every way that text could turn into markup, in any of the formats.
HOSTILE = (
    '</script><img src=x onerror="window.hit=1"> [bold red]x[/] :smile: \x1b[2J\x1b]0;title\x07 \u202eevil '
    '"]-->n9 %%{init} `**b**` $$x$$ fa:fa-car #35; &lt; \\N \\" \nforged line'
)


@capability(side_effects=False)
def assess_risk(orderId: str, task: TaskContext) -> dict:
    """Assess the fraud risk of an order."""
    if task.attempt == 1:
        raise RetryableError("The scoring service is busy.")
    return {"tier": "HIGH" if orderId == "O9" else "LOW"}


@capability(compensation={"capability": "void_refund", "input": {"refundId": "${output.refundId}"}})
def create_refund(orderId: str) -> dict:
    """Refund an order."""
    return {"refundId": f"R-{orderId}"}


@capability
def void_refund(refundId: str) -> None:
    """Take a refund back."""


@capability
def escalate(orderId: str) -> dict:
    """Hand an order to the fraud team."""
    return {"caseId": "C1"}


@capability
def notify(orderId: str) -> dict:
    """Tell the supervisor."""
    if orderId == "O-bounce":
        raise FatalError("The mailbox is full.")
    return {"sent": True}


@capability(side_effects=False)
def echo(text: str = "") -> dict:
    return {"text": text}


TOOLS = [assess_risk, create_refund, void_refund, escalate, notify, echo]


def task(task_id, name, **fields):
    return {"id": task_id, "capability": name, "input": {"orderId": "${params.orderId}"}, **fields}


def refund_plans():
    common = {"contextRef": context_ref(CONTEXT), "parameters": {"orderId": {"type": "string"}}}
    assess = task("t1", "assess_risk", retry={"attempts": 3, "baseMs": 20}, rationale="create_refund needs the tier.")
    low = {"from": "t1", "to": "t2", "guard": 'outputs.t1.tier !== "HIGH"'}
    plan_a = {
        "tasks": [assess, task("t2", "create_refund"), task("t3", "escalate"), task("t4", "notify", join="any")],
        "edges": [
            low,
            {"from": "t1", "to": "t3", "guard": 'outputs.t1.tier === "HIGH"'},
            {"from": "t2", "to": "t4"},
            {"from": "t3", "to": "t4"},
        ],
    }
    plan_b = {"tasks": [assess, task("t2", "create_refund", approval=True)], "edges": [low], "uncovered": ["tell"]}
    leaves = [{"label": "then notify", "visits": 50, "value": 0.9}, {"label": "stop", "visits": 9, "value": 0.5}]
    choices = [
        {"label": "use create_refund", "visits": 60, "value": 0.8, "children": leaves},
        {"label": "use void_refund", "visits": 4, "value": 0.1, "children": [{"label": "dead end", "visits": 3}]},
    ]
    return {
        "goal": {"intent": "Refund the order unless it is risky, and tell the supervisor"},
        "contextRef": context_ref(CONTEXT),
        "capabilities": [tool.contract.to_dict() for tool in TOOLS[:5]],
        "plans": [
            {"id": "plan-a", **common, **plan_a},
            {"id": "plan-b", **common, **plan_b},
            {"id": "plan-fallback", **common, "tasks": [assess]},
        ],
        "selection": {"chosenPlanId": "plan-a", "method": "mcts", "rationale": "plan-b leaves the supervisor out."},
        "planner": {
            "strategy": "mcts",
            "seed": 0,
            "scores": {"plan-a": {"total": 0.91, "coverage": 1}, "plan-b": {"total": 0.55, "coverage": 0.5}},
            "search": {"iterations": 64, "tree": {"label": "start", "visits": 64, "value": 0.7, "children": choices}},
        },
    }


def refund_run(store, order="O1", **options):
    return run(refund_plans(), tools=TOOLS, context=CONTEXT, params={"orderId": order}, store=store, **options)


def hostile_plans():
    name = HOSTILE
    tree = {"label": HOSTILE, "visits": 1, "value": HOSTILE}
    first = {"id": name, "capability": name, "title": HOSTILE, "rationale": HOSTILE, "input": {"text": HOSTILE}}
    literal = repr(HOSTILE.split("\x1b")[0] + "\u202e")
    plan = {
        "id": name,
        "rationale": HOSTILE,
        "uncovered": [HOSTILE],
        "tasks": [first, {"id": "end", "capability": "echo"}],
        "edges": [{"from": name, "to": "end", "guard": f"goal.intent !== {literal}"}],
    }
    return {
        "goal": {"intent": HOSTILE},
        "plans": [plan],
        "selection": {"chosenPlanId": name, "rationale": HOSTILE},
        "planner": {"scores": {name: {HOSTILE: 1}}, "notes": [HOSTILE], "search": {"tree": tree}},
    }


def shaped(count, pairs):
    tasks = [{"id": f"t{number}", "capability": "echo", "input": {"text": str(number)}} for number in range(count)]
    return {
        "tasks": tasks,
        "edges": [{"from": f"t{a}", "to": f"t{b}", **(rest[0] if rest else {})} for a, b, *rest in pairs],
    }


def chain(count):
    return shaped(count, [(n, n + 1) for n in range(count - 1)])


def fan(count):
    return shaped(count, [pair for n in range(1, count - 1) for pair in ((0, n), (n, count - 1))])


def ladder(count):
    pairs = []
    for top in range(0, count - 3, 3):
        for side, sign in ((1, "==="), (2, "!==")):
            pairs += [(top, top + side, {"guard": f"outputs.t{top}.text {sign} '0'"}), (top + side, top + 3)]
    plan = shaped(count, pairs)
    for joining in plan["tasks"][3::3]:
        joining["join"] = "any"
    return plan


@capability(compensation={"capability": "refund", "input": {"amount": "${output.net}"}})
def charge(amount: int) -> dict:
    """Charge a card. The fee is not refunded."""
    return {"net": amount - 50}


@capability(approval={"expiresSec": 3600, "roles": ["finance"]})
def refund(amount: int) -> dict:
    return {"refunded": amount}


CHARGE_TOOLS = [charge, refund, notify]


def waiting_undo(store):
    """A charge of 500 is to be undone, by a refund of 450 that needs approval."""
    tasks = [
        {"id": "t1", "capability": "charge", "input": {"amount": 500}},
        {"id": "t2", "capability": "notify", "input": {"orderId": "O-bounce"}},
    ]
    plan = {"tasks": tasks, "edges": [{"from": "t1", "to": "t2"}]}
    return run(plan, tools=CHARGE_TOOLS, store=store, requester="clerk")


def batch_run(store, orders, options=None, **fields):
    each = {"id": "t1", "capability": "notify", "forEach": "${params.orders}", "input": {"orderId": "${item}"}}
    plan = {"parameters": {"orders": {}}, "tasks": [each | {"onItemError": "continue"} | fields]}
    return run(plan, tools=TOOLS, params={"orders": orders}, store=store, **options or {})
