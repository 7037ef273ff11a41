import pytest

from acm_schemas import AcmError, UsageError

GOAL = {"id": "g", "intent": "Refund Zoë's order", "constraints": {"maxTimeSeconds": 120}}
CONTEXT = {"id": "ctx", "facts": {"orderId": "O123", "name": "Zoë 😀", "amount": 49.99}}
CATALOGUE = {
    "version": "v2",
    "capabilities": [
        {"name": "assess", "sideEffects": False, "inputSchema": {"type": "object"}},
        {"name": "refund", "approval": {"when": "input.amount > 100"}, "compensation": {"capability": "void"}},
    ],
}
PLAN = {
    "id": "plan-a",
    "tasks": [
        {"id": "t1", "capability": "assess", "retry": {"attempts": 3, "backoff": "exp", "baseMs": 200}},
        {"id": "t2", "capability": "refund", "input": {"orderId": "${context.facts.orderId}"}, "join": "any"},
    ],
    "edges": [
        {"from": "t1", "to": "t2", "guard": "outputs.t1.risk !== 'HIGH'"},
        {"from": "t1", "to": "t2", "onError": "FATAL_ERROR"},
    ],
}
PLAN_SET = {
    "apiVersion": "acm.ddse.ai/v0.5",
    "kind": "PlanSet",
    "formatVersion": 1,
    "goal": GOAL,
    "capabilities": CATALOGUE["capabilities"],
    "plans": [PLAN],
    "selection": {"chosenPlanId": "plan-a"},
}
DOCUMENTS = {"goal": GOAL, "context": CONTEXT, "catalogue": CATALOGUE, "plan": PLAN, "plan-set": PLAN_SET}


def faults(read, *arguments, unreadable=False):
    """The diagnostics of a refusal, which is a UsageError only if the file is unreadable."""
    with pytest.raises(AcmError) as caught:
        read(*arguments)
    assert isinstance(caught.value, UsageError) == unreadable, caught.value
    assert all(fault.message and fault.hint for fault in caught.value.diagnostics), caught.value
    return caught.value.diagnostics


def fault(read, *arguments, unreadable=False):
    (only,) = faults(read, *arguments, unreadable=unreadable)
    return only


def one_task(**fields):
    return {"tasks": [{"id": "t1", "capability": "refund", **fields}]}
