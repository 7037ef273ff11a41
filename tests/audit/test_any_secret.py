"""Marking a field sensitive changes nothing that tools see, leaks nothing, and leaves a bundle that replays."""

import asyncio
import json
import random

import pytest

from acm_runtime import FatalError, Runtime, Verdict, replay
from acm_runtime.calls import Tool
from acm_runtime.replanning import Replan
from acm_schemas.documents import Capability
from tests.runtime.kit import edge, plan, plan_set, statuses, task

SECRETS = ["zq-4000-1234", 'zq"é\n\\😀${x}', 98765432, "zq7", 9876.5432]
LISTS = [
    "${outputs.src.rows}",
    "${context.facts.rows}",
    "${outputs.src.rows.filter(row => typeof row.card === 'string')}",
    "${outputs.src.box.rows}",
]
SHEET = {
    "default": "allow",
    "rules": [
        {"effect": "allow", "limits": {"max": 5}},
        {"effect": "deny", "capability": "pay", "when": "typeof input.card === 'number' && input.n === 2"},
        {"effect": "require-approval", "capability": "note", "when": "input.n === 1"},
    ],
}


def toolbox(marked, calls):
    secret = {"x-sensitive": True} if marked else {}
    row = {"type": "object", "properties": {"card": secret, "n": {}}}
    found = {"properties": {"card": secret, "n": {}, "rows": {"items": row}, "box": secret}}

    def tool(name, answer, **contract):
        async def call(given, _):
            calls.append((name, given))
            return answer(given)

        return Tool(Capability(name=name, **contract), call)

    def source(given):
        rows = [{"card": card, "n": n} for n, card in enumerate(SECRETS[given["n"] :][:3])]
        return {"card": SECRETS[given["n"]], "n": 1, "rows": rows, "box": {"rows": rows}}

    def refuse(given):
        raise FatalError(f"{given!r} holds {str(given['card']).removeprefix('for ')}")

    def echo(given):
        return {"card": given["card"], "said": f"got {given['card']}", "n": given["n"]}

    return [
        tool("src", source, side_effects=False, output_schema=found),
        tool("pay", echo, input_schema=row, invariants=["n === input.n"], approval={"when": "input.n === 0"}),
        tool("note", echo),
        tool("check", echo, side_effects=False),
        tool("gated", echo, requires=["outputs.check.n >= 0"]),
        tool("refuse", refuse),
    ]


def random_plan(rng, plan_id):
    tasks, edges = [task("src", input={"n": rng.randrange(len(SECRETS))})], []
    cards = ["${outputs.src.card}", "for ${outputs.src.card}", "${params.card}", "${outputs.src.rows[0].card}"]
    for name in ("t1", "t2", "t3")[: rng.randint(1, 3)]:
        fields = {"input": {"card": rng.choice(cards), "n": rng.choice([0, 1, 2, "${outputs.src.n}"])}}
        if each := rng.random() < 0.4:
            fields = {"forEach": rng.choice(LISTS), "input": {"card": "${item.card}", "n": "${item.n}"}}
            fields["onItemError"] = rng.choice(["fail", "continue"])
        options = {
            "idemKey": f"{name}-{fields['input']['card']}",
            "policyInput": {"card": fields["input"]["card"]},
            "verification": [rng.choice(["output.n < 2", "output.card === input.card", "output.said.length < 30"])],
            "compensation": {"capability": "note", "input": {"card": "${output.said}", "n": "${input.n}"}},
            "approval": {"when": "typeof input.card === 'number'"},
        }
        fields |= {key: value for key, value in options.items() if rng.random() < 0.4}
        capability = "pay" if "facts" in fields.get("forEach", "") else rng.choice(["pay", "note", "gated", "refuse"])
        guard = rng.choice(["true", "outputs.src.n === 1", "typeof outputs.src.card === 'string'"])
        if capability == "gated" and not each:
            tasks.append(task(f"{name}c", "check", input=fields["input"]))
            edges.append(edge(tasks[-2]["id"], tasks[-1]["id"]))
            guard = f"outputs.{name}c.n >= 0"
        elif capability == "gated":
            capability = "note"
        edges.append(edge(tasks[-1]["id"], name, guard=guard))
        tasks.append(task(name, capability, **fields))
        cards += [] if each else [f"${{outputs.{name}.card}}", f"${{outputs.{name}.said}}"]
    outputs = {"card": "${outputs.src.card}", "n": "${outputs.src.n}"}
    return plan(*tasks, edges=edges, id=plan_id, outputs=outputs, successWhen="outputs.src.n === 1")


async def play(seed, marked, folder):
    rng, calls, results = random.Random(seed), [], []
    policy = rng.choice([None, SHEET, lambda asked: Verdict("allow", str(asked.get("input")), limits={"max": 5})])
    options = {"params": {"card": rng.choice(SECRETS)}, "again": True, "failover": True}
    async with Runtime(tools=toolbox(marked, calls), store=None, policy=policy, concurrency=1) as runtime:
        for attempt in range(2):
            plans = [random_plan(rng, name) for name in ("plan-a", "plan-b")]
            for one in plans:
                one["parameters"] = {"card": {"x-sensitive": marked}}
            rows = [{"card": "zq-in-a-fact", "n": 1}] if "facts.rows" in json.dumps(plans) else []
            follows = Replan(results[-1].run_id, f"It failed on {options['params']}") if results else None
            bundle, context = folder / f"{seed}-{marked}-{attempt}", {"id": "c", "facts": {"rows": rows}}
            result = await runtime.run(plan_set(*plans), context=context, follows=follows, bundle=bundle, **options)
            while result.waiting:
                wait = result.waiting[0]
                if wait.reason == "approval":
                    await runtime.approve(result.run_id, wait.task)
                else:
                    await runtime.settle(result.run_id, wait.task, failed=True)
                result = await runtime.resume(result.run_id)
            results.append(result)
    return calls, results


@pytest.mark.parametrize("seed", range(25))
def test_marks_change_no_call_leak_nothing_and_replay(seed, tmp_path):
    plain_calls, plain_results = asyncio.run(play(seed, False, tmp_path))
    calls, results = asyncio.run(play(seed, True, tmp_path))
    assert calls == plain_calls
    assert list(map(statuses, results)) == list(map(statuses, plain_results))
    for result in results:
        audit = replay(result.bundle)
        assert audit.verified, audit.diagnostics
        files = {path.name: path.read_text("utf-8") for path in result.bundle.rglob("*.json*")}
        for name, text in (files | {"result": json.dumps(result.to_dict() | {"bundle": None})}).items():
            assert not any(part in text for part in ("zq", "98765432", "9876.5432")), name
