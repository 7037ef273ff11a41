"""On random plans over enums and booleans, the checker's verdicts are exactly those of trying every world.

The runtime will not start a plan that the checker refuses, so a small oracle tries the worlds. The runtime in turn
confirms the oracle on the plans that are accepted.
"""

import random
from itertools import product

import pytest

from acm_runtime import simulate
from acm_schemas.expressions import parse
from tests.checks.plans import BOOLEAN, check, edge, fields, task

TIERS = ["A", "B", "C"]
CONTRACTS = [
    {"name": "tier", "sideEffects": False, "outputSchema": fields(v={"enum": TIERS})},
    {"name": "flag", "sideEffects": False, "outputSchema": fields(v=BOOLEAN)},
]
VALUES = {"tier": TIERS, "flag": [True, False]}


def random_guard(rng, readable, source, depth):
    if depth and rng.random() < 0.5:
        parts = [random_guard(rng, readable, source, depth - 1) for _ in range(3)]
        return rng.choice(["({} && {})", "({} || {})", "!({})", "({} ? {} : {})"]).format(*parts)

    def read(one):
        return f"outputs.{one['id']}{'.' if one['id'] == source else '?.'}v"

    one = rng.choice(readable)
    other = read(rng.choice([peer for peer in readable if peer["capability"] == one["capability"]]))
    value, tier = read(one), rng.choice(TIERS)
    if one["capability"] == "flag":
        return rng.choice(
            [value, f"{value} === false", f"{value} !== {other}", f"({value} ?? true)", f"exists({value})"]
        )
    forms = [
        f"{value} === '{tier}'",
        f"{value} != '{tier}'",
        f"['A', '{tier}'].includes({value})",
        f"{value} === {other}",
    ]
    return rng.choice([*forms, f"{value}?.toLowerCase() === '{tier.lower()}'", f"({value} ?? 'B') < '{tier}'"])


def random_plan(rng):
    tasks, edges, ancestors = [], [], {}
    for number in range(rng.randint(3, 5)):
        new = task(f"t{number}", rng.choice(list(VALUES)), join=rng.choice(["all", "any"]))
        sources = [rng.choice(tasks)["id"] for _ in range(rng.randint(0, 3))] if tasks else []
        ancestors[new["id"]] = {above for source in sources for above in (source, *ancestors[source])}
        readable = [one for one in tasks if one["id"] in ancestors[new["id"]]]
        for source in sources:
            if rng.random() < 0.15:
                edges.append(edge(source, new["id"], onError=rng.choice(["FATAL_ERROR", "RETRYABLE_ERROR"])))
            else:
                edges.append(
                    edge(source, new["id"], random_guard(rng, readable, source, 2) if rng.random() < 0.6 else None)
                )
        tasks.append(new)
    return tasks, edges, ancestors, rng.choice(["stop", "stop", "continue"])


def worlds(tasks, edges, on_failure):
    """Each task's output, or a failure that the plan goes on after."""

    def outcomes(one):
        failures = {link.get("onError") for link in edges if link["from"] == one["id"]} - {None}
        failures |= {"FATAL_ERROR"} if on_failure == "continue" else set()
        return [
            *({"v": value} for value in VALUES[one["capability"]]),
            *({"$error": kind} for kind in sorted(failures)),
        ]

    return (dict(zip((one["id"] for one in tasks), chosen, strict=True)) for chosen in product(*map(outcomes, tasks)))


def play(tasks, edges, world):
    """The tasks that run, and those that succeed."""
    ran, outputs = set(), {}

    def is_taken(link):
        if link.get("onError"):
            return link["from"] in ran and world[link["from"]].get("$error") == link["onError"]
        return link["from"] in outputs and (not link["guard"] or parse(link["guard"]).test({"outputs": outputs}))

    for one in tasks:
        incoming = [link for link in edges if link["to"] == one["id"]]
        arrived = {link["from"] for link in incoming if is_taken(link)}
        needed = {link["from"] for link in incoming if not link.get("onError")}
        if not incoming or (needed <= arrived if needed and one["join"] == "all" else arrived):
            ran.add(one["id"])
            if "$error" not in world[one["id"]]:
                outputs[one["id"]] = world[one["id"]]
    return ran, set(outputs)


def reported(found, code, edges):
    """The tasks that diagnostics of one code are about, with the last key of their paths."""
    for fault in found:
        if fault.code == code:
            position = int(fault.path.split("[")[1].split("]")[0])
            yield (
                (f"t{position}" if fault.path.startswith("tasks") else edges[position]["to"]),
                fault.path.split(".")[-1],
            )


@pytest.mark.parametrize("seed", range(6))
def test_verdicts_are_exact(seed):
    rng = random.Random(seed)
    faults_seen = set()
    for _ in range(80):
        tasks, edges, ancestors, on_failure = random_plan(rng)
        runs = [play(tasks, edges, world) for world in worlds(tasks, edges, on_failure)]
        reading = [one | {"input": {name: f"${{${name}.v}}" for name in ancestors[one["id"]]}} for one in tasks]
        found = check(reading, edges, contracts=CONTRACTS, onFailure=on_failure)
        assert "undecided" not in {fault.code for fault in found}

        never = {one["id"] for one in tasks} - {name for ran, _ in runs for name in ran}
        said_never = {name for name, _ in reported(found, "never-runs", edges)}
        assert said_never <= never, (tasks, edges)
        assert all(name in said_never or ancestors[name] & never for name in never), (tasks, edges)

        unsafe = {(name, source) for ran, done in runs for name in ran for source in ancestors[name] - done}
        assert set(reported(found, "may-be-skipped", edges)) == unsafe, (tasks, edges)
        faults_seen |= {fault.code for fault in found if fault.severity == "error"}
    assert faults_seen == {"never-runs", "may-be-skipped"}


def test_the_runtime_takes_the_same_paths_and_finds_what_was_promised():
    rng = random.Random(100)
    compared = 0
    while compared < 600:
        tasks, edges, ancestors, on_failure = random_plan(rng)
        reading = [one | {"input": {name: f"${{${name}.v}}" for name in ancestors[one["id"]]}} for one in tasks]
        found = check(reading, edges, contracts=CONTRACTS, onFailure=on_failure)
        if any(fault.code == "never-runs" for fault in found):
            continue
        for name, source in reported(found, "may-be-skipped", edges):
            del reading[int(name[1:])]["input"][source]
        plan = {"tasks": reading, "edges": edges, "onFailure": on_failure}
        plans = {"capabilities": CONTRACTS, "plans": [plan], "selection": {"chosenPlanId": "plan-a"}}
        every = list(worlds(tasks, edges, on_failure))
        for world in rng.sample(every, 8):
            result = simulate(plans, outputs=world).to_dict()
            if result["status"] != "failed" or on_failure == "continue":
                succeeded = {name for name, state in result["tasks"].items() if state["status"] == "succeeded"}
                assert succeeded == play(tasks, edges, world)[1], (plan, world)
            else:
                assert any("$error" in outcome for outcome in world.values())
            compared += 1
