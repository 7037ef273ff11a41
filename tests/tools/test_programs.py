import asyncio
import json
import socket
import sys

import pytest

from acm_runtime import FatalError, RetryableError
from acm_runtime.tools import open_tools
from acm_runtime.tools.failures import CallError
from tests.tools.helpers import SECRET, call, faults, invoke

ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"


def script(code, *arguments, **fields):
    return {"commands": {"tool": {"command": [sys.executable, "-c", code, *arguments], **fields}}}


def test_values_stay_single_arguments():
    hostile = "a b; $(echo x) `y` \"'\n${env.API_TOKEN}"
    tools = script(ARGUMENTS, "${input.a}", "--n=${input.n}", "${input.list}", "${input.x ?? []}", 3, output="json")
    given = {"a": hostile, "n": "-x", "list": ["p q", -1, {"k": True}]}
    assert call(tools, "tool", given) == [hostile, "--n=-x", "p q", "-1", '{"k":true}', "3"]


@pytest.mark.parametrize("value", ["--force", ["ok", "-rf"], None, "a\0b"])
def test_a_value_that_cannot_be_an_argument_starts_nothing(value):
    with pytest.raises(FatalError):
        call(script(ARGUMENTS, "${input.a}"), "tool", {"a": value})


def test_dashes_are_data_where_the_file_says_so():
    assert call(script(ARGUMENTS, "--", "${input.a}", output="json"), "tool", {"a": "-x"}) == ["--", "-x"]
    assert call(script(ARGUMENTS, "${input.a}", output="json", allowDashes=True), "tool", {"a": "-x"}) == ["-x"]


@pytest.mark.parametrize(
    "command", [["${input.a}"], ["/bin/sh", "-ec", "echo ${input.a}"], ["node", "-e", "${input.a}"]]
)
def test_an_input_is_never_code(command):
    assert [fault.code for fault in faults({"commands": {"tool": {"command": command}}})] == ["input-as-code"]


def test_stdin_environment_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("UNLISTED", "private")
    code = "import json, os, sys; print(json.dumps([json.load(sys.stdin), dict(os.environ), os.getcwd()]))"
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(script(code, stdin="${input}", env={"T": "${env.API_TOKEN}"}, output="json")))
    stdin, env, folder = call(path, "tool", {"big": "x" * 300_000})
    assert stdin == {"big": "x" * 300_000}
    assert (env["T"], env["ACM_IDEMPOTENCY_KEY"], folder) == (SECRET, "key-1", str(tmp_path))
    assert "UNLISTED" not in env


@pytest.mark.parametrize(("code", "error"), [(2, CallError), (64, FatalError), (75, RetryableError)])
def test_exit_codes(code, error):
    program = "import sys; print('bad', sys.argv[2], file=sys.stderr); sys.exit(int(sys.argv[1]))"
    codes = {"ok": [0, 1], "fatal": [64], "retryable": [75]}
    tools = script(program, "${input.code}", "${env.API_TOKEN}", exitCodes=codes)
    with pytest.raises(error, match=rf"exited with {code}\. bad \[redacted API_TOKEN\]"):
        call(tools, "tool", {"code": code})
    assert call(tools, "tool", {"code": 1})["exitCode"] == 1


def test_a_missing_program_changed_nothing_but_bad_output_may_have():
    with pytest.raises(FatalError, match="not found"):
        call({"commands": {"tool": {"command": ["no-such-program"]}}}, "tool")
    with pytest.raises(CallError, match="not JSON"):
        call(script("print('done')", output="json"), "tool")


def test_cancelling_ends_the_program_and_its_children():
    child = (
        "import signal, socket, sys, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
        "held = socket.create_connection(('127.0.0.1', int(sys.argv[1]))); time.sleep(60)"
    )
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"

    async def main(listener):
        loop = asyncio.get_running_loop()
        async with open_tools(script(parent, child, listener.getsockname()[1])) as toolbox, asyncio.timeout(30):
            running = asyncio.create_task(invoke(toolbox, "tool"))
            connection, _ = await loop.sock_accept(listener)
            running.cancel()
            with connection:
                assert await loop.sock_recv(connection, 1) == b""
            await asyncio.wait([running])
            assert running.cancelled()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        asyncio.run(main(listener))
