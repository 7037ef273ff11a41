"""Starting, stopping and being killed."""

import hmac
import json
import os
import signal
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import acm_runtime
from acm_planner.cli.app import execute
from tests.server.servers import TOOLS, Server, eventually
from tests.server.test_guard import session_of

pytest.importorskip("fastapi")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def two_writes_around(capability, **given):
    tasks = [
        {"id": "first", "capability": "refund", "input": {"order": "${params.order}", "amount": 1}},
        {"id": "slow", "capability": capability, "input": given},
        {"id": "last", "capability": "void", "input": {"order": "${params.order}"}},
    ]
    edges = [{"from": "first", "to": "slow"}, {"from": "slow", "to": "last"}]
    return json.dumps({"parameters": {"order": {"type": "string"}}, "tasks": tasks, "edges": edges})


@pytest.fixture
def own(tmp_path):
    server = Server(tmp_path)
    (tmp_path / "plans/reading.json").write_text(two_writes_around("slow_read", gate="open"))
    (tmp_path / "plans/writing.json").write_text(two_writes_around("slow_write", gate="open", order="${params.order}"))
    return server


def test_killed_with_200_runs_under_way_it_loses_none_and_repeats_no_write(own):
    """Half are in a read and half in a write, and the last to be accepted are wherever the kill finds them."""

    def submit(n):
        return own.submit(plan=("reading", "writing")[n % 2], params={"order": str(n)}, wait=0)

    with own.running(), ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(submit, range(200)))
        assert {run["status"] for run in runs} == {"running"}
    (own.folder / "open").touch()
    with own.running():
        eventually(lambda: not own.get("/v1/runs?status=running")["runs"])
        doubtful = own.get("/v1/waits?limit=1000")["waits"]
        assert len(doubtful) >= 50
        for wait in doubtful:
            assert wait["reason"] == "unknown"
            happened = wait["capability"] in [write["tool"] for write in own.writes(wait["input"]["order"])]
            outcome = {"output": {"number": 7} if wait["task"] == "first" else None} if happened else {"retry": True}
            path = f"/v1/runs/{wait['runId']}/settle?wait=0"
            assert own.call("ben", "POST", path, {"task": wait["task"], **outcome}).is_success
        eventually(lambda: not own.get("/v1/runs?status=running&status=waiting")["runs"])
        ended = own.get("/v1/runs?limit=1000")["runs"]
    assert {run["runId"]: run["status"] for run in ended} == {run["runId"]: "succeeded" for run in runs}
    made = Counter((write["tool"], write["order"]) for write in own.writes())
    assert (len(made), set(made.values())) == (500, {1})


@posix_only
def test_sigterm_lets_a_write_end_and_the_next_server_goes_on(own):
    with own.running():
        run, (cookie, _) = own.submit(plan="writing", params={"order": "T1"}, wait=0), session_of(own, "maria")
        eventually(lambda: len(own.writes()) == 2)
        own.process.send_signal(signal.SIGTERM)
        eventually(lambda: not listens(own.url))
        (own.folder / "open").touch()
        assert own.process.wait(60) == 0
    with own.running():
        eventually(lambda: own.listed_status(run) == "succeeded")
        session = f"acm_session_{own.url.rpartition(':')[2]}={cookie['Cookie'].partition('=')[2]}"
        assert own.call(None, "GET", "/v1/me", headers={"Cookie": session}).json()["name"] == "maria"
    assert ([write["tool"] for write in own.writes()], own.log) == (["refund", "slow_write", "void"], "")


def listens(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


@contextmanager
def receiver(statuses):
    """A webhook's end, which answers with `statuses` and then with 200."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.rfile.read(int(self.headers["Content-Length"])), self.headers["X-Acm-Signature"]))
            self.send_response(statuses.pop(0) if statuses else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}/hush", received
        listener.shutdown()


def test_the_webhook_hears_of_each_wait_despite_a_failure_and_not_again_after_a_restart(own, monkeypatch):
    monkeypatch.setenv("ACM_WEBHOOK_SECRET", "shared")
    with receiver([500]) as (url, received):
        with own.running("--webhook", url, "--url", "https://acm.example"):
            first = own.submit(plan="refund", params={"order": "big-1"})
            eventually(lambda: len(received) == 2)
            second = own.submit(script="wait_for('paid')")
            eventually(lambda: len(received) == 3)
            own.act("bot", second, "cancel")
            assert own.call("ben", "GET", "/v1/me", headers={"Host": "acm.example"}).status_code == 200
        with own.running("--webhook", url):
            third = own.submit(script="ask('Well?', str)")
            eventually(lambda: len(received) == 4)
    told = [json.loads(body) for body, _ in received]
    expected = [(first, "approval"), (first, "approval"), (second, "event"), (third, "question")]
    assert [(one["runId"], one["reason"]) for one in told] == [(run["runId"], reason) for run, reason in expected]
    assert (told[0]["url"], "input" in told[0]) == (f"https://acm.example/runs/{first['runId']}", False)
    assert all(mark == f"sha256={hmac.new(b'shared', body, 'sha256').hexdigest()}" for body, mark in received)
    assert "status 500" in own.log
    assert "hush" not in own.log


def test_unattended_on_postgresql_leaves_policy_as_the_guard(own, postgres):
    with own.running("--store", postgres, "--unattended"):
        assert own.submit(script="refund(order='U1', amount=1)")["status"] == "succeeded"
        run = own.submit(script="refund(order='U2', amount=900)")
        assert "U2" in own.call("ben", "GET", "/inbox").text
        assert own.act("ben", run, "approve", task=run["waiting"][0]["task"]).json()["status"] == "succeeded"
        assert ">replay verified<" in own.call("ben", "GET", f"/runs/{run['runId']}").text
        (own.folder / "run.zip").write_bytes(own.call("ben", "GET", f"/v1/runs/{run['runId']}/bundle").content)
    assert acm_runtime.replay(own.folder / "run.zip").verified
    assert not (own.folder / ".acm").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--url", "https://acm.example"], "With no users file"),
        (["--users", "absent.yaml"], "acm user NAME"),
        (["--plans", "absent"], "not a folder"),
        (["--webhook", "nowhere"], "http://"),
        ([], "cannot be served"),
    ],
)
def test_a_bad_start_names_its_cause(tmp_path, monkeypatch, flags, said):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken, (tmp_path / "out").open("w") as out:
        assert (
            execute(["serve", "--tools", str(TOOLS), "--port", str(taken.getsockname()[1]), *flags, "--json"], out) == 2
        )
    assert said in (tmp_path / "out").read_text()
