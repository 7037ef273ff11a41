"""A script meets an object's keys in the order in which they were given, also after a resume and in a replay."""

import asyncio
from typing import Any

import pytest

from acm_planner import compile_script
from acm_runtime import Runtime, Sensitive, capability, replay, run

SCRIPT = """
limits: dict[str, int]
first = table()
answer = ask("Which?")
for part in [first, first["z"], first["a"], limits, answer]:
    say(",".join(part))
for row in first["é"]:
    say(",".join(row))
"""


@capability(side_effects=False)
def table() -> dict[str, Any]:
    return {"z": {"y": 1, "b": 2.5e30}, "a": {"q": 1, "c": "x" * 5000}, "é": [{"k": 1, "d": 2}]}


@capability(side_effects=False)
def token() -> Sensitive[str]:
    return "a secret"


@pytest.mark.parametrize("start", ["", "token()"])
def test_keys_keep_their_order(tmp_path, start):
    said = []

    @capability
    def say(text: str) -> None:
        said.append(text)

    async def main():
        async with Runtime(tools=[table, token, say], store=tmp_path) as runtime:
            plans = compile_script(start + SCRIPT, tools=[table, token, say])
            waiting = await runtime.run(plans, params={"limits": {"m": 1, "e": 2}})
            await runtime.answer(waiting.run_id, waiting.waiting[0].task, {"x": 1, "c": 2})
            return await runtime.resume(waiting.run_id)

    result = asyncio.run(main())
    assert said == ["z,a,é", "y,b", "q,c", "m,e", "x,c", "k,d"]
    assert replay(result.bundle).verified


def test_a_plan_with_no_code_still_reads_sorted_keys():
    plan = {"tasks": [{"id": "t1", "capability": "table"}], "outputs": {"keys": "${Object.keys(outputs.t1)}"}}
    assert run(plan, tools=[table], store=None).outputs == {"keys": ["a", "z", "é"]}
