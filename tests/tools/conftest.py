import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.tools.helpers import SECRET


@pytest.fixture(autouse=True)
def secret_in_environment(monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setattr(sys, "path", list(sys.path))


class Recorder(BaseHTTPRequestHandler):
    """Echoes each request, with the next of `server.statuses`. A status of None drops the connection."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        seen = {"method": self.command, "path": self.path, "headers": dict(self.headers), "body": body}
        self.server.seen.append(SimpleNamespace(**seen))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status is None:
            return
        media_type, content = self.server.reply or ("application/json", json.dumps(seen).encode())
        self.send_response(status)
        for header in {"Content-Type": media_type, "Location": "/elsewhere", "Set-Cookie": "visit=1"}.items():
            self.send_header(*header)
        for header in self.server.more_headers.items():
            self.send_header(*header)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.statuses, server.reply, server.more_headers = [], [], None, {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
