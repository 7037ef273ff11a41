"""The example service, as a real uvicorn process on loopback."""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from acm_planner import init, plan
from acm_runtime import Runtime, read_bundle, replay
from acm_schemas.canonical import digest
from acm_schemas.reading import dump

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

MANAGER = {"Authorization": "Bearer test-token"}
# More claims, and books that take every call: the runtime alone must keep a payment from being made twice.
ADDITIONS = """
import time

CLAIMS |= {f"S{n}": Claim("clerk@example.com", n) for n in range(50)}


def record_once(key, line):
    while BOOKS.with_name("hold").exists():
        BOOKS.with_name("held").touch()
        time.sleep(0.01)
    with BOOKS.open("a", encoding="utf-8") as books:
        books.write(line + "\\n")
"""


def until(condition):
    give_up = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.02)
    return found


class Server:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        init(folder)
        with (folder / "tools.py").open("a", encoding="utf-8") as tools:
            tools.write(ADDITIONS)
        sources = {"context": folder / "context.yaml", "tools": folder / "tools.py"}
        plans = plan(folder / "goal.yaml", params={"claimId": str}, **sources)
        (folder / "plan.json").write_text(dump(plans), encoding="utf-8")
        self.digest = digest(plans.to_dict())
        self.start()

    def start(self):
        command = [sys.executable, "-m", "uvicorn", "--factory", "acm_planner.examples.service:create_app"]
        command += ["--host", "127.0.0.1", "--port", "0"]
        environment = os.environ | {"PLAN_DIGEST": self.digest, "MANAGER_TOKEN": "test-token"}
        log = self.folder / "server.log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=output, stderr=output)

        def address():
            text = log.read_text(encoding="utf-8")
            assert self.process.poll() is None, text
            return re.search(r"(http://127\.0\.0\.1:\d+)\s", text)

        self.http = httpx.Client(base_url=until(address)[1], timeout=60, trust_env=False)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def put(self, ticket, claim):
        return self.http.put(f"/tickets/{ticket}", json={"claimId": claim})

    def decide(self, ticket, approved=True, headers=MANAGER):
        decision = {"approved": approved, "reason": "Saw the receipt"}
        return self.http.post(f"/tickets/{ticket}/decisions/t2", json=decision, headers=headers)

    def status(self, ticket):
        return self.http.get(f"/tickets/{ticket}").json()["status"]

    def payments(self):
        books = self.folder / "books.txt"
        return Counter(re.findall(r"paid .* for (\w+)", books.read_text(encoding="utf-8") if books.exists() else ""))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("service"))
    yield running
    running.kill()


def test_many_tickets_at_once_and_each_of_them_three_times(server):
    claims = [f"S{n}" for n in range(30)]
    with ThreadPoolExecutor(30) as pool:
        replies = list(pool.map(lambda claim: server.put(f"many-{claim}", claim), sorted(claims * 3)))
    assert {reply.status_code for reply in replies} <= {200, 202}
    assert len({reply.json()["runId"] for reply in replies}) == 30
    assert [server.payments()[claim] for claim in claims] == [1] * 30
    results = [server.http.get(f"/tickets/many-{claim}").json() for claim in claims]
    assert [result["tasks"]["t2"]["output"]["paymentId"] for result in results] == [f"PAY-{one}" for one in claims]
    assert all(replay(result["bundle"]).verified for result in results)


def test_the_same_ticket_is_reported_and_other_inputs_are_refused(server):
    first, second, other = server.put("twice", "C1"), server.put("twice", "C1"), server.put("twice", "S40")
    assert (first.json()["reused"], second.json()["reused"], other.status_code) == (False, True, 409)
    assert (server.payments()["C1"], server.payments()["S40"]) == (1, 0)


def test_bad_requests(server):
    assert server.put("typed", 7).status_code == server.http.put("/tickets/empty", json={}).status_code == 422
    absent = server.http.get("/tickets/twic")
    assert absent.status_code == server.decide("absent").status_code == 404 and str(server.folder) not in absent.text


def test_only_a_manager_decides_and_a_rejection_pays_nothing(server):
    before = server.payments()
    assert server.put("doubtful", "C2").status_code == 202
    assert server.decide("doubtful", headers={}).status_code in (401, 403)
    assert server.decide("doubtful", headers={"Authorization": "Bearer other"}).status_code == 403
    assert server.http.get("/approvals").status_code in (401, 403)
    assert server.decide("doubtful", approved=False).json()["tasks"]["t2"]["error"] == "REFUSED"
    assert (server.decide("doubtful").status_code, server.payments()) == (409, before)


def test_a_restart_loses_no_approval_and_no_ticket(server):
    before = server.payments()["C2"]
    server.put("large", "C2")
    decided = server.put("decided", "C2").json()["runId"]
    (server.folder / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server.put, "cut-off", "S41")
        until((server.folder / "held").exists)
        server.kill()
    (server.folder / "hold").unlink()
    asyncio.run(Runtime(store=server.folder / ".acm").approve(decided, "t2"))
    server.start()
    until(lambda: server.status("cut-off") == server.status("decided") == "succeeded")

    (request,) = server.http.get("/approvals", headers=MANAGER).json()
    assert (request["ticket"], request["task"], request["input"]["amount"]) == ("large", "t2", 980)
    result = server.decide("large").json()
    assert (result["status"], server.payments()["C2"] - before, server.payments()["S41"]) == ("succeeded", 2, 1)
    (decision,) = [one["details"] for one in read_bundle(result["bundle"]).ledger if one["type"] == "APPROVAL_DECISION"]
    assert (decision["by"], decision["reason"]) == ("manager", "Saw the receipt")


def test_a_plan_changed_since_its_review_serves_no_ticket(server):
    file = Path(server.folder / "plan.json")
    reviewed = file.read_text(encoding="utf-8")
    file.write_text(reviewed.replace("${outputs.t1.amount}", "${outputs.t1.amount * 2}"), encoding="utf-8")
    server.kill()
    try:
        server.start()
        reply = server.put("tampered", "S42")
        assert (reply.status_code, reply.json()["errors"][0]["code"]) == (500, "unexpected-digest")
        assert server.payments()["S42"] == 0
    finally:
        file.write_text(reviewed, encoding="utf-8")
        server.kill()
        server.start()
