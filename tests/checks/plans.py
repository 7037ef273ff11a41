"""Short ways to write the plans and contracts under test."""

from itertools import pairwise

from acm_schemas import Capability, Context, Goal, Plan
from acm_schemas.checks import check_plan

TEXT, NUMBER, BOOLEAN = {"type": "string"}, {"type": "number"}, {"type": "boolean"}


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


RISK = fields(
    tier={"enum": ["LOW", "MEDIUM", "HIGH"]},
    ok=BOOLEAN,
    score={"type": "number", "minimum": 0, "maximum": 1},
    count={"type": "integer"},
    tags={"type": "array", "items": TEXT},
    name=TEXT,
)
CONTRACTS = [{"name": "risk", "sideEffects": False, "outputSchema": RISK}, {"name": "step", "sideEffects": False}]


def task(task_id, capability="step", **more):
    return {"id": task_id, "capability": capability, **more}


def edge(source, target, guard=None, **more):
    return {"from": source, "to": target, "guard": guard, **more}


def check(tasks, edges=(), *, contracts=(), facts=None, goal=None, **plan):
    return check_plan(
        Plan.model_validate({"tasks": tasks, "edges": list(edges), **plan}),
        {contract["name"]: Capability.model_validate(contract) for contract in [*CONTRACTS, *contracts]},
        context=None if facts is None else Context(facts=facts),
        goal=goal and Goal.model_validate({"intent": "Test", **goal}),
    )


def codes(diagnostics):
    """Warnings are marked with a question mark."""
    return [found.code + "?" * (found.severity != "error") for found in diagnostics]


def diamond(left, right, **join):
    """`r` leads to `a` or `b` by the guards, and both lead to `c`."""
    tasks = [task("r", "risk"), task("a", "risk"), task("b", "risk"), task("c", **join)]
    return tasks, [edge("r", "a", left), edge("r", "b", right), edge("a", "c"), edge("b", "c")]


def in_turn(*tasks):
    return {"tasks": list(tasks), "edges": [edge(first["id"], then["id"]) for first, then in pairwise(tasks)]}


def block(task_id, *in_order, **more):
    return {"id": task_id, "block": in_turn(*in_order) | more}


def loop(task_id, items, *in_order, **more):
    return block(task_id, *in_order, **more) | {"forEach": items}


def compute(task_id, code, *gives, **inputs):
    return {"id": task_id, "input": inputs, "compute": {"code": code, "gives": list(gives)}}
