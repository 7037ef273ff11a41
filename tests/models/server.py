"""A local HTTP server that speaks both model APIs, for the faults that a real model cannot be made to show."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    content: str = ""
    calls: tuple = ()
    thinking: str = ""
    cut_off: bool = False
    prompt_tokens: int = 100


@dataclass
class Raw:
    """A response as it goes on the wire. With no status, the connection is dropped."""

    status: int | None
    chunks: Iterable[bytes] = ()
    headers: tuple = ()


def error(status, message):
    return Raw(status, [json.dumps({"error": message}).encode()])


def say_json(value):
    return Say(json.dumps(value))


def emit_plan(*scripts):
    return Say(calls=tuple({"script": script} for script in scripts))


def fenced(script):
    return Say(f"Here it is:\n```python\n{script.rstrip()}\n```")


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def form(self):
        if self.body.get("tools"):
            return "tool"
        stated = self.body.get("format") or self.body.get("response_format")
        return "text" if not stated else "json" if stated in ("json", {"type": "json_object"}) else "schema"


class ModelServer:
    """`script` holds the answers in order, the last one repeating. An answer may be a function of the request."""

    def __init__(self):
        self.script = [Say()]
        self.meanings = {}
        self.seen = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *script):
        self.script = list(script)

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        self.seen.append(request)
        if "input" in request.body and self.meanings:
            return self._embeddings(request)
        answer = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Raw):
            return answer
        return Raw(200, [json.dumps((_ollama if request.path == "/api/chat" else _openai)(answer)).encode()])

    def _embeddings(self, request):
        """One dimension for each group of words in `meanings`."""
        vectors = [
            [float(any(word in text.lower() for word in words)) for words in self.meanings]
            for text in request.body["input"]
        ]
        data = [{"index": index, "embedding": vector} for index, vector in reversed(list(enumerate(vectors)))]
        return Raw(200, [json.dumps({"embeddings": vectors, "data": data}).encode()])


def _ollama(say):
    calls = [{"function": {"name": "emit_plan", "arguments": arguments}} for arguments in say.calls]
    return {
        "message": {"role": "assistant", "content": say.content, "thinking": say.thinking, "tool_calls": calls},
        "done": True,
        "done_reason": "length" if say.cut_off else "stop",
        "prompt_eval_count": say.prompt_tokens,
        "eval_count": 10,
    }


def _openai(say):
    calls = [{"function": {"name": "emit_plan", "arguments": json.dumps(arguments)}} for arguments in say.calls]
    message = {"role": "assistant", "content": say.content or None, "reasoning": say.thinking, "tool_calls": calls}
    return {
        "choices": [{"message": message, "finish_reason": "length" if say.cut_off else "stop"}],
        "usage": {"prompt_tokens": say.prompt_tokens, "completion_tokens": 10},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.owner.answer(Seen(self.path, headers, body))
        if answer.status is None:
            return
        with suppress(ConnectionError):
            self.send_response(answer.status)
            self.send_header("Content-Type", "application/json")
            for header in answer.headers:
                self.send_header(*header)
            self.end_headers()
            for chunk in answer.chunks:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass
