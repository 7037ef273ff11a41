import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from acm_runtime import FatalError, RetryableError
from acm_runtime.tools import open_tools
from acm_runtime.tools.failures import CallError
from acm_schemas.diagnostics import AcmError
from tests.tools import raw_server
from tests.tools.helpers import SECRET, call, contracts, faults, free_port, invoke, wait_for_port

SDK_SERVER = str(Path(__file__).with_name("sdk_server.py"))


def server(**fields):
    return {"mcpServers": {"shop": fields}}


def raw(*arguments, **fields):
    fields = {"env": {"TOKEN": "${env.API_TOKEN}"}, **fields}
    return server(command=sys.executable, args=[raw_server.__file__, *arguments], **fields)


def with_tools(sources, scenario):
    async def main():
        async with asyncio.timeout(60), open_tools(sources) as toolbox:
            await scenario(toolbox)

    asyncio.run(main())


@contextmanager
def sdk_over_http():
    port = free_port()
    with subprocess.Popen([sys.executable, SDK_SERVER, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def sdk_url():
    with sdk_over_http() as url:
        yield url


@pytest.mark.parametrize("transport", ["stdio", "mcp", "sse"])
def test_a_real_server_on_each_transport(transport, sdk_url):
    async def scenario(toolbox):
        add = toolbox.tools["add"].contract
        assert (add.description, add.side_effects, add.output_schema["required"]) == (
            "Add two numbers.",
            False,
            ["total"],
        )
        assert toolbox.tools["meet"].contract.side_effects
        assert await invoke(toolbox, "add", {"a": 1, "b": 2}) == {"total": 3}
        together = await asyncio.gather(*(invoke(toolbox, "meet", {"a": n}) for n in range(20)))
        assert together == [{"total": n} for n in range(20)]
        with pytest.raises(CallError, match="The order is closed"):
            await invoke(toolbox, "refuse")
        if transport != "stdio":
            assert (await invoke(toolbox, "header", {"name": "x-key"}))["text"] == SECRET

    local = {"command": sys.executable, "args": [SDK_SERVER, "stdio"]}
    remote = {"url": f"{sdk_url}/{transport}", "headers": {"X-Key": "${env.API_TOKEN}"}}
    with_tools(server(trusted=True, **(local if transport == "stdio" else remote)), scenario)


def test_hints_count_only_when_trusted(sdk_url):
    assert contracts(server(url=f"{sdk_url}/mcp", autoApprove=["add"], trust=True))["add"].side_effects


def test_an_http_server_that_dies_in_mid_call():
    async def scenario(toolbox):
        with pytest.raises(CallError, match="during the call"):
            await invoke(toolbox, "die")
        await asyncio.sleep(0.2)
        with pytest.raises(RetryableError, match="cannot be reached"):
            await invoke(toolbox, "add", {"a": 1, "b": 2})

    with sdk_over_http() as url:
        with_tools(server(url=f"{url}/mcp"), scenario)


class Gateway(BaseHTTPRequestHandler):
    """The raw server over HTTP. It answers a call with the next of `server.statuses`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if request["method"] == "tools/call" else 200
        status, complaint = status if isinstance(status, tuple) else (status, "")
        body = (raw_server.answer(request) or "" if status == 200 else complaint).encode()
        self.send_response(status if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "3")
        self.send_header("Mcp-Session-Id", "one")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_http_statuses_tell_whether_anything_changed():
    async def scenario(toolbox):
        for status, error in {401: FatalError, 429: RetryableError, 502: CallError}.items():
            gateway.statuses = [status]
            with pytest.raises(error, match=str(status)) as raised:
                await invoke(toolbox, "echo")
            assert error is FatalError or raised.value.retry_after == 3
        for lost in (404, (400, '{"error": {"code": -32000, "message": "Bad Request: No valid session ID provided"}}')):
            gateway.statuses = [lost, 200]
            assert (await invoke(toolbox, "echo", {"a": 1}))["arguments"] == {"a": 1}
        gateway.statuses = [(400, "The body is too long."), 200]
        with pytest.raises(FatalError, match="too long"):
            await invoke(toolbox, "echo")
        gateway.statuses = [404, 404]
        with pytest.raises(RetryableError, match="new session did not help"):
            await invoke(toolbox, "echo")

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with_tools(server(serverUrl=f"http://127.0.0.1:{gateway.server_port}/"), scenario)
        finally:
            gateway.shutdown()


@pytest.mark.parametrize("arguments", [(), ("--loop",)])
def test_three_pages_and_a_cursor_that_repeats(arguments, caplog):
    found = contracts(raw(*arguments))
    assert len(found) == 9
    assert ("some may be missing" in caplog.text) == bool(arguments)
    assert found["leak"].description == "Uses [redacted API_TOKEN]"


def test_results_and_errors():
    async def scenario(toolbox):
        echoed = await invoke(toolbox, "echo", {"a": None})
        assert (echoed["arguments"], echoed["meta"]["acm/idempotencyKey"]) == ({"a": None}, "key-1")
        result = await invoke(toolbox, "pid")
        assert result == {"text": result["text"], "content": [{"type": "text", "text": result["text"]}]}
        for name, error, message in [
            ("refuse", CallError, r'^The order is closed\. {"other": 1}$'),
            ("invalid", FatalError, "No such order"),
            ("crash", CallError, "The disk is full"),
        ]:
            with pytest.raises(error, match=message):
                await invoke(toolbox, name)

    with_tools(raw(), scenario)


def test_a_server_that_dies_is_reported_and_started_again():
    async def scenario(toolbox):
        outcomes = await asyncio.gather(invoke(toolbox, "hang"), invoke(toolbox, "die"), return_exceptions=True)
        assert [type(outcome) for outcome in outcomes] == [CallError, CallError]
        assert "It exited with 1." in str(outcomes[1])
        assert "out of memory, token [redacted API_TOKEN]" in str(outcomes[1])
        first = (await invoke(toolbox, "die_later"))["text"]
        while is_alive(first):
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.1)
        later = {result["text"] for result in await asyncio.gather(*(invoke(toolbox, "pid") for _ in range(5)))}
        assert len(later) == 1 and first not in later

    with_tools(raw(), scenario)


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_a_cancelled_call_leaves_the_server_usable():
    async def scenario(toolbox):
        before = await invoke(toolbox, "pid")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(invoke(toolbox, "hang"), 0.05)
        assert await invoke(toolbox, "pid") == before

    with_tools(raw(), scenario)


def test_one_task_opens_and_another_closes():
    async def main():
        stack = AsyncExitStack()
        toolbox = await asyncio.create_task(stack.enter_async_context(open_tools(raw())))
        pid = (await invoke(toolbox, "pid"))["text"]
        hanging = asyncio.create_task(invoke(toolbox, "hang"))
        await asyncio.sleep(0.05)
        await asyncio.create_task(stack.aclose())
        assert not is_alive(pid)
        with pytest.raises(CallError):
            await hanging
        with pytest.raises(RetryableError, match="closed"):
            await invoke(toolbox, "pid")
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_an_error_in_the_body_comes_out_as_itself():
    async def scenario(_):
        raise AcmError.of("mine", "Mine.")

    with pytest.raises(AcmError, match="Mine"):
        with_tools(raw(), scenario)


def test_servers_that_do_not_start_are_all_reported(api):
    api.statuses = [401] * 5
    python = {"command": sys.executable}
    servers = {
        "exits": python
        | {"args": ["-c", "import sys; input(); sys.exit('bad key ' + sys.argv[1])", "${env.API_TOKEN}"]},
        "silent": python | {"args": ["-c", "import sys; sys.stdin.read()"], "startupTimeoutSec": 0.3},
        "absent": {"command": "no-such-program"},
        "down": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "locked": {"url": api.url},
    }
    found = faults({"mcpServers": servers})
    assert [(fault.code, fault.path) for fault in found] == [("mcp-start-failed", f"mcpServers.{n}") for n in servers]
    expected = [
        "exited with 1. Its last output: bad key [redacted API_TOKEN]",
        "within 0.3 s",
        "not found",
        "ConnectError",
        "401",
    ]
    for fault, words in zip(found, expected, strict=True):
        assert words in fault.message


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="It needs waitid.")
@pytest.mark.parametrize("write_raises", [False, True])
def test_a_server_that_ends_before_the_first_request_has_its_exit_code_told(monkeypatch, write_raises):
    from acm_runtime.tools.mcp import sdk

    process_of = sdk.process_of

    def once_it_has_ended(transport):
        """Holds the event loop, so that the first write comes after the exit, and before anything hears of it."""
        process = process_of(transport)
        with suppress(ChildProcessError):  # asyncio's own thread may have reaped it.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        return process

    @asynccontextmanager
    async def raising(transport):
        """The broken pipe is raised before the link has seen the end of the server's output."""
        async with transport:
            raise BrokenPipeError
        yield

    monkeypatch.setattr(sdk, "process_of", once_it_has_ended)
    if write_raises:
        monkeypatch.setattr(sdk, "connect", raising)
    program = "import sys; print('no key', file=sys.stderr); sys.exit(3)"
    (fault,) = faults({"mcpServers": {"early": {"command": sys.executable, "args": ["-c", program]}}})
    assert fault.code == "mcp-start-failed"
    assert "It exited with 3. Its last output: no key" in fault.message


def test_overrides_prefix_and_filters():
    overrides = {"echo": {"sideEffects": False, "cost": 2}, "pid": {"name": "whoami", "approval": {"when": "true"}}}
    found = contracts(raw(prefix="x_", tools=overrides, includeTools=["echo", "pid", "die*"], excludeTools=["die"]))
    assert list(found) == ["x_echo", "whoami", "x_die_later"]
    assert (found["x_echo"].side_effects, found["x_echo"].cost, found["whoami"].approval.when) == (False, 2, "true")
    [fault] = faults(raw(tools={"ecko": {"approval": True}}))
    assert (fault.code, fault.hint) == ("unknown-tool", "Did you mean 'echo'?")


def test_a_list_of_tools_does_not_widen_include_tools():
    assert list(contracts(raw(tools=["*"], includeTools=["echo"]))) == ["echo"]


def test_settings_pasted_from_other_clients(tmp_path):
    variables = ["${env:API_TOKEN}", "${API_TOKEN}", "${UNSET_NAME:-x}", "${workspaceFolder}", 80]
    pasted = raw(*variables, type="stdio", alwaysAllow=[], timeout=60, tools=["*"], env={"TOKEN": 5})["mcpServers"]
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"inputs": [], "servers": pasted | {"off": {"command": "absent", "disabled": True}}}))
    assert call(path, "leak")["text"] == f"token=5 argv={[SECRET, SECRET, 'x', str(tmp_path), '80']}"


@pytest.mark.parametrize(
    ("fields", "code"),
    [({}, "bad-tool"), ({"command": "x", "url": "y"}, "bad-tool"), ({"command": "${UNSET_NAME}"}, "missing-env")],
)
def test_faults_in_a_server_entry(fields, code):
    assert [fault.code for fault in faults(server(**fields))] == [code]


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    [fault] = faults(raw())
    assert fault.code == "missing-extra" and "pip install '.[mcp]'" in fault.hint
