"""Real `acm serve` processes on loopback."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from acm_planner.server.users import add_user
from tests.forked_acm import Forked

TOOLS = Path(__file__).with_name("shop.py")
USERS = {
    "maria": {"rights": ["approve"], "roles": ["manager"]},
    "ben": {"rights": ["approve"]},
    "chief": {"rights": ["submit", "approve", "signal"], "roles": ["manager"]},
    "bot": {"agent": True},
    "other-bot": {"agent": True},
    "hook": {"agent": True, "rights": ["signal"]},
    "auditor": {"rights": ["read"]},
}
PLANS = {
    "refund.py": '''"""Refund an order."""
order: str
refund(order=order, amount=get_order(order=order).total)
''',
    "ship.py": '"""Ship an order."""\noutput(receipt=ship(order="S1").number)\n',
    "for-managers.py": """
with options(approval={"roles": ["manager"]}):
    refund(order="M1", amount=5)
""",
}
POLICY = (
    "rules: [{id: large, effect: require-approval, capability: refund, when: input.amount > 500, reason: It is large.}]"
)


class Server:
    """Starting it again on the same folder keeps its users and its store."""

    def __init__(self, folder):
        self.folder = folder
        self.tokens = {name: add_user(folder / "users.yaml", name, **given)[1] for name, given in USERS.items()}
        (folder / "plans").mkdir()
        for name, text in PLANS.items():
            (folder / "plans" / name).write_text(text)
        (folder / "policy.yaml").write_text(POLICY)

    @contextmanager
    def running(self, *flags, users=True):
        words = ["serve", "--tools", TOOLS, "--plans", "plans", "--policy", "policy.yaml", *flags]
        with started(self.folder, *words, *(["--users", "users.yaml"] if users else [])) as (self.process, self.link):
            self.url = self.link.partition("/signin")[0]
            with httpx.Client(base_url=self.url, timeout=60, trust_env=False) as self.http:
                yield self

    def call(self, user, method, path, body=None, headers=None):
        signed = {"Authorization": f"Bearer {self.tokens.get(user, user)}"} if user else {}
        return self.http.request(method, path, json=body, headers=signed | (headers or {}))

    def get(self, path, user="auditor"):
        response = self.call(user, "GET", path)
        assert response.status_code == 200, response.text
        return response.json()

    def submit(self, user="bot", wait=30, **body):
        response = self.call(user, "POST", f"/v1/runs?wait={wait}", body)
        assert response.is_success, response.text
        return response.json()

    def act(self, user, run, verb, **body):
        return self.call(user, "POST", f"/v1/runs/{run['runId']}/{verb}?wait=30", body)

    def listed_status(self, run):
        """From the list, which unlike a run's own address never hastens it."""
        return self.get(f"/v1/runs?key={run['runId']}")["runs"][0]["status"]

    def writes(self, order=None):
        file = self.folder / "writes.jsonl"
        found = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [write for write in found if order in (None, write["order"])]

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()


@contextmanager
def started(folder, *words):
    """The process, and the address that it printed."""
    reader, writer = os.pipe()
    with os.fdopen(reader) as printed, Path(os.devnull).open() as nothing, (folder / "log.txt").open("a") as log:
        process = Forked([*words, "--port", "0"], folder, [nothing.fileno(), writer, log.fileno()])
        os.close(writer)
        try:
            line = printed.readline()
            assert "http://127.0.0.1:" in line, (folder / "log.txt").read_text()
            yield process, line.split()[-1]
        finally:
            process.kill()
            process.wait()


def eventually(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.1)
    return found


def refusal(response):
    return response.status_code, response.json()["diagnostics"][0]["code"]
