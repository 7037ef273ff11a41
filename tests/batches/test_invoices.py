"""The manual's nightly job, against a server that enforces its rate. ACM_TEST_INVOICES=2000 gives its full size."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.project.test_docs import ROOT, steps_of
from tests.waiting.test_jobs import acm

COUNT = int(os.environ.get("ACM_TEST_INVOICES", "30"))
TOOLS = ("--tools", "orders.py", "billing.yaml")


class Service(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lock, self.times, self.refused = threading.Lock(), [], 0
        self.invoices, self.unknown_customers, self.halfway = {}, {"C3", "C17"}, threading.Event()

    def answer(self, path, key, body):
        with self.lock:
            if len(self.times) >= 50 and time.monotonic() - self.times[-50] < 1:
                self.refused += 1
                return 429, {}
            self.times.append(time.monotonic())
            if body is None:
                customer = path.rpartition("/")[2]
                return (404, {}) if customer in self.unknown_customers else (200, {"email": f"{customer}@example.com"})
            self.invoices.setdefault(key, body["order"])
            if len(self.invoices) >= COUNT // 2:
                self.halfway.set()
            return 201, {"id": f"I-{body['order']}"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, body=None):
        status, answer = self.server.answer(self.path, self.headers["Idempotency-Key"], body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, *_):
        pass


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, name, text in steps_of(ROOT / "docs/batches.md"):
        if kind == "file":
            Path(name).write_text(text, encoding="utf-8")
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BILLING_URL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def sql(statement, rows=None):
    with closing(sqlite3.connect("orders.db")) as db, db:
        return (db.execute(statement) if rows is None else db.executemany(statement, rows)).fetchall()


def add_orders(numbers):
    sql("INSERT INTO orders VALUES (?, ?, '10.10', '2026-03-02', NULL)", [(f"O{n}", f"C{n}") for n in numbers])


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_night_of_invoices_is_killed_resumed_and_retried(service):
    assert len(Path("invoices.py").read_text().splitlines()) < 30
    sql("CREATE TABLE orders (id PRIMARY KEY, customer, total, day, invoice)")
    add_orders(range(COUNT))
    command = [sys.executable, "-m", "acm_planner", "run", "invoices.py", *TOOLS, "--param", "day=2026-03-02"]
    with subprocess.Popen([*command, "--key", "night"]) as night:
        assert service.halfway.wait(60 + COUNT)
        night.kill()
    assert (night.returncode, service.refused) == (-signal.SIGKILL, 0)

    resumed = acm("resume", "night", *TOOLS, code=3)
    assert (resumed["status"], sorted(resumed["outputs"]["failed"])) == ("recovered", ["O17", "O3"])

    service.unknown_customers.clear()
    add_orders([COUNT])
    before = len(service.times)
    retried = acm("retry", "night", *TOOLS)
    assert len(service.times) - before == 4
    assert (retried["retryOf"], retried["outputs"]["failed"]) == (resumed["runId"], {})
    assert retried["outputs"]["invoiced"] == f"{COUNT * 1010 // 100}.{COUNT * 1010 % 100:02}"
    assert sorted(service.invoices.values()) == sorted(f"O{n}" for n in range(COUNT))
    assert sql("SELECT id FROM orders WHERE invoice IS NOT 'I-' || id") == [(f"O{COUNT}",)]
    assert acm("replay", retried["bundle"])["verified"]
