import asyncio

from acm_runtime import capability
from acm_runtime.policy import as_policy

PLAN = {
    "parameters": {"amount": {"type": "number"}},
    "tasks": [
        {"id": "t1", "capability": "look_up", "input": {"orderId": "O1"}},
        {"id": "t2", "capability": "refund", "input": {"amount": "${params.amount}"}},
    ],
    "edges": [{"from": "t1", "to": "t2"}],
}


class Shop:
    def __init__(self):
        self.paid = []

    @capability(side_effects=False)
    def look_up(self, orderId: str) -> str:
        return orderId

    @capability
    def refund(self, amount: float) -> dict[str, float]:
        self.paid.append(amount)
        return {"paid": amount}


def request(action="task.pre", capability="refund", **more):
    common = {"action": action, "runId": "r", "planId": "p", "goal": None, "context": {"facts": {}}, "params": {}}
    if action == "plan.admit":
        return common | {"plan": PLAN} | more
    return common | {"task": "t", "capability": capability, "sideEffects": True, "input": {}, "policyInput": {}} | more


def decide(source, asked=None, **options):
    return asyncio.run(as_policy(source, **options).decide(asked or request()))
