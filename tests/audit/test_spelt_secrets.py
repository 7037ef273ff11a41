"""A secret that a script spells out stays out of the bundle, however it comes to a sensitive input."""

import json

import pytest

from acm_planner import compile_script
from acm_runtime import Sensitive, capability, preview, replay, run

SECRET = "tok-83721-xyzzy"


@capability(side_effects=False)
def status() -> str:
    return "open"


@pytest.mark.parametrize(
    "script",
    [
        'for t in ["S"]:\n    login("ana", t)',
        'for t in ["S"]:\n    login("ana", t.strip())',
        'for user, t in [("ana", "S")]:\n    login(user, t)',
        'for user, t in {"ana": "S"}.items():\n    login(user, t)',
        't = "S"\nif status() != "open":\n    t = "other"\nlogin("ana", t)',
        'ts = []\nts.append("S")\nstatus()\nlogin("ana", ts[0])',
    ],
)
def test_it_is_masked_and_the_rest_is_shown(tmp_path, script):
    received = []

    @capability
    def login(user: str, token: Sensitive[str]) -> None:
        received.append((user, token))

    tools = [status, login]
    plans = compile_script(script.replace('"S"', repr(SECRET)) + "\noutput(status=status())", tools=tools)
    seen = preview(plans, tools=tools)
    result = run(plans, tools=tools, store=tmp_path, approved=seen, by="bo")
    assert (received, result.outputs) == ([("ana", SECRET)], {"status": "open"})
    files = [path.read_text("utf-8") for path in result.bundle.rglob("*") if path.is_file()]
    assert SECRET not in "".join([*files, json.dumps(result.to_dict()), seen.model_dump_json()])
    assert replay(result.bundle).verified
