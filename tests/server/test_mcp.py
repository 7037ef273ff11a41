"""An agent's side of `acm mcp`, through the SDK's own client."""

import asyncio
import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from acm_planner.server.mcp.replies import shortened
from acm_runtime import Runtime, replay
from tests import forked_acm

TOOLS = """
import sys
from pathlib import Path

from pydantic import BaseModel

from acm_runtime import Sensitive, capability

print("noise at import")


class Order(BaseModel):
    id: str
    total: int
    card: Sensitive[str]


@capability(side_effects=False)
def list_orders(count: int = 2) -> list[Order]:
    "List the open orders."
    print("noise from a tool", sys.stdin.read())
    return [Order(id=f"O{n}", total=n + 10, card="4111111111111111") for n in range(count)]


@capability
def refund(order_id: str, amount: int) -> None:
    "Refund an order."
    with Path("refunds.txt").open("a") as refunds:
        refunds.write(f"{order_id} {amount}\\n")
"""
REFUND_ALL = "for order in list_orders():\n    refund(order_id=order.id, amount=order.total)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tools.py").write_text(TOOLS, encoding="utf-8")


def refunds():
    return Path("refunds.txt").read_text(encoding="utf-8").splitlines() if Path("refunds.txt").exists() else []


@asynccontextmanager
async def agent(*flags, **options):
    program = StdioServerParameters(
        command=forked_acm.command()[0], args=[*forked_acm.command()[1:], "mcp", "--tools", "tools.py", *flags]
    )
    async with Client(stdio_client(program, subprocess.DEVNULL), **options) as client:
        yield client


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content | {"isError": result.is_error}


def test_an_agent_reads_at_once_and_its_writes_wait_for_a_person():
    async def steps():
        async with agent() as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["list_capabilities", "check_plan", "preview_plan", "run_plan", "get_run"]
            described = (await client.call_tool("list_capabilities", {"query": "refunds"})).content[0].text
            assert all(words in described for words in ("def refund(", "def list_orders(", "each("))

            checked = await call(client, "check_plan", script=REFUND_ALL.replace("total", "totl"))
            assert (checked["valid"], checked["diagnostics"][0]["line"]) == (False, 2)
            for name, arguments in (("refund", {}), ("run_plan", {"script": REFUND_ALL, "unattended": True})):
                assert (await call(client, name, **arguments))["isError"]

            read = await call(client, "run_plan", script="output(orders=list_orders(count=3000))")
            assert (read["status"], "cut" in read["note"], len(json.dumps(read)) < 25_000) == ("succeeded", True, True)
            assert (read["outputs"]["orders"][0]["id"], "4111" in json.dumps(read)) == ("O0", False)

            seen = await call(client, "preview_plan", script=REFUND_ALL)
            assert (seen["complete"], seen["writes"][1]["input"]) == (True, {"order_id": "O1", "amount": 11})
            run = await call(client, "run_plan", script=REFUND_ALL)
            assert (run["status"], len(run["waiting"][0]["input"]["writes"]), refunds()) == ("waiting", 2, [])
            assert f"acm approve {run['runId']} preview" in run["next"]
            assert "--store" in run["next"]

            await Runtime().approve(run["runId"], "preview", by="manager")
            done = await call(client, "get_run", runId=run["runId"])
            assert (done["status"], refunds(), replay(done["bundle"]).verified) == (
                "succeeded",
                ["O0 10", "O1 11"],
                True,
            )
            again = await call(client, "run_plan", script=REFUND_ALL)
            assert (again["reused"], len(refunds())) == (True, 2)

    asyncio.run(steps())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_client_asks_its_user_once(mode):
    asked, answers = [], iter(["cancel", "decline", "accept"])

    async def ask_user(_, params):
        asked.append(params.message)
        return types.ElicitResult(action=next(answers))

    async def steps():
        async with agent(elicitation_callback=ask_user, mode=mode) as client:
            dismissed = await call(client, "run_plan", script=REFUND_ALL, key="a")
            assert (await call(client, "get_run", runId="a"))["status"] == dismissed["status"] == "waiting"
            assert ((await call(client, "run_plan", script=REFUND_ALL, key="b"))["status"], refunds()) == ("failed", [])
            assert (await call(client, "run_plan", script=REFUND_ALL, key="c"))["status"] == "succeeded"

    asyncio.run(steps())
    assert (len(asked), '"O1"' in asked[0], len(refunds())) == (3, True, 2)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_over_http_only_a_person_who_may_approve_is_asked(server, mode):
    async def accept(*_):
        return types.ElicitResult(action="accept")

    async def submit(user):
        headers = {"Authorization": f"Bearer {server.tokens[user]}"}
        async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
            transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
            async with Client(transport, elicitation_callback=accept, mode=mode) as client:
                return await call(client, "run_plan", script=f"refund(order='{user}-{mode}', amount=5)")

    by_agent = asyncio.run(submit("bot"))
    assert (by_agent["status"], server.writes(f"bot-{mode}")) == ("waiting", [])
    assert server.act("ben", by_agent, "approve", task="preview").json()["status"] == "succeeded"
    assert (asyncio.run(submit("chief"))["status"], len(server.writes(f"chief-{mode}"))) == ("succeeded", 1)


def test_unattended_leaves_policy_as_the_guard_and_a_large_catalogue_is_searched():
    Path("policy.yaml").write_text("rules: [{effect: deny, capability: refund, when: input.amount > 10}]", "utf-8")
    chore = "capability(lambda: 0, name=f'chore{n}', description='Sweep. ' * 9)"
    filler = f"\nfor n in range(400):\n    globals()[f'chore{{n}}'] = {chore}\n"
    Path("tools.py").write_text(TOOLS + filler, encoding="utf-8")

    async def steps():
        async with agent("--unattended", "--policy", "policy.yaml") as client:
            found = (await client.call_tool("list_capabilities", {"query": "refund an order"})).content[0].text
            assert ("def refund(" in found, "def chore399(" in found, len(found) < 35_000) == (True, False, True)
            return await call(client, "run_plan", script=REFUND_ALL)

    run = asyncio.run(steps())
    assert (run["status"], run["diagnostics"][0]["code"], refunds()) == ("failed", "task-refused", ["O0 10"])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_it_ends_on_sigterm_though_its_input_is_open():
    command = [sys.executable, "-m", "acm_planner", "mcp", "--tools", "tools.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(30) not in (0, -signal.SIGABRT)


@pytest.mark.parametrize("value", ["x" * 10**6, [["y" * 999] * 99] * 99, {str(n): n for n in range(10**4)}], ids=type)
def test_any_value_is_cut_to_fit_and_says_so(value):
    cut = json.dumps(shortened(value, 2000))
    assert (len(cut) <= 2000, "[cut" in cut) == (True, True)


def test_it_ends_quietly_when_its_client_hangs_up():
    command = [sys.executable, "-m", "acm_planner", "mcp", "--tools", "tools.py"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "noise at import\n")
