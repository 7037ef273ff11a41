"""The two jobs of the manual, as it prints them, against real servers. Each is killed in its wait."""

import io
import json
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from acm_planner.cli.app import execute
from tests.project.test_docs import ROOT, steps_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")

KILLED_IN_ITS_WAIT = """
import json, os, signal, sys
from acm_runtime import run
def die(event):
    if event.type == "WAIT_STARTED":
        os.kill(os.getpid(), signal.SIGKILL)
run(**json.loads(sys.argv[1]), on_event=die)
"""


@pytest.fixture(autouse=True)
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, name, text in steps_of(ROOT / "docs/waiting.md"):
        if kind == "file":
            Path(name).write_text(text, encoding="utf-8")


def acm(*words, code=0):
    printed = io.StringIO()
    assert execute([*words, "--json"], printed) == code, printed.getvalue()
    return json.loads(printed.getvalue())


def start_and_kill(script, **options):
    assert len(Path(script).read_text().splitlines()) < 30
    command = [sys.executable, "-c", KILLED_IN_ITS_WAIT, json.dumps({"plans": script, **options})]
    assert subprocess.run(command).returncode == -signal.SIGKILL


def sql(statement):
    with closing(sqlite3.connect("shop.db")) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def refunds(monkeypatch):
    """What the provider has been asked for."""
    asked = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(201)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"id": f"R{len(asked)}"}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PROVIDER_URL", f"http://127.0.0.1:{server.server_port}")
        yield asked
        server.shutdown()


@contextmanager
def webhook():
    """It is killed too, as soon as it has answered."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "webhook:app", "--fd", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/refunds"
            try:
                yield lambda news: httpx.post(url, json=news, timeout=120, trust_env=False).status_code
            finally:
                server.kill()


def test_a_refund_is_confirmed_by_webhook(refunds):
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    tools = ["shop.py", "provider.yaml"]
    sql("CREATE TABLE orders AS SELECT 'O1' AS id, 'paid' AS status, '20.50' AS total")
    start_and_kill("refund.py", tools=tools, params={"order_id": "O1"}, key="O1")
    (wait,) = acm("resume", "O1", "--tools", *tools, code=4)["waiting"]
    assert (wait["name"], sql("SELECT status FROM orders")) == ("refund-R1", [("refunding",)])
    news = {"reference": "O1", "refund": "R1", "delivery": "D1", "status": "refunded"}
    with webhook() as send:
        assert [send(news | {"status": "lost"}), send(news), send(news)] == [409, 200, 200]
    (done,) = acm("resume", "--due", "--tools", *tools)["runs"]
    assert (done["outputs"], done["diagnostics"]) == ({"status": "refunded"}, [])
    assert (refunds, sql("SELECT status FROM orders")) == ([{"reference": "O1", "amount": "20.50"}], [("refunded",)])
    assert acm("replay", done["bundle"])["verified"]


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout.splitlines()


def test_a_release_waits_for_a_green_build():
    pytest.importorskip("mcp_server_git")
    git("init", "-q", ".")
    Path("CHANGES.md").write_text("Faster.\n")
    start_and_kill("release.py", tools="git.yaml", params={"version": "1.4"}, key="v1.4", requester="ana")
    resume = ("resume", "v1.4", "--tools", "git.yaml")
    acm("signal", "v1.4", "build", "--data", '{"green": false, "log": "builds/87"}', "--id", "87")
    (question,) = acm(*resume, code=4)["waiting"]
    assert question["message"] == "The build is red: builds/87. Wait for another?"
    green = ("signal", "v1.4", "build", "--data", '{"green": true, "log": "builds/88"}', "--id", "88")
    assert [acm(*green)["reused"], acm(*green)["reused"]] == [False, True]
    acm("answer", "v1.4", question["task"], "--value", "true")
    (approval,) = acm(*resume, code=4)["waiting"]
    approve = ("approve", "v1.4", approval["task"], "--role", "maintainer", "--by")
    assert acm(*approve, "ana", code=1)["diagnostics"][0]["code"] == "own-request"
    acm(*approve, "bo", "--input", json.dumps(approval["input"] | {"branch_name": "release/1.4.0"}))
    assert acm("replay", acm(*resume)["bundle"])["verified"]
    assert (git("log", "--format=%s"), git("branch", "--list", "release/*")) == (["Release 1.4"], ["  release/1.4.0"])
