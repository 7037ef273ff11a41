"""A script meets keys and floats as they were given, also after a resume and in a replay."""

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


def test_a_whole_float_stays_one_where_no_schema_says_so(tmp_path):
    @capability(side_effects=False)
    def prices() -> dict[str, Any]:
        return {"total": 20.0, "count": 2, "rows": [{"price": 10.0}], "long": [{"price": 5.0, "text": "x" * 5000}]}

    script = 'p = prices()\nfor row in p.rows + p.long:\n    prices()\n    print(p.total, p["count"], row.price)'
    result = run(compile_script(script, tools=[prices]), tools=[prices], store=tmp_path)
    assert result.outputs["printed"] == ["20.0 2 10.0", "20.0 2 5.0"]
    assert replay(result.bundle).verified
