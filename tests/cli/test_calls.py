"""What holds for every command: help, wrong calls, `--json` and the streams."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

import pytest

import acm_runtime
from acm_planner.cli.app import COMMANDS

RUN_KEYS = {"runId", "planId", "status", "reused", "bundle", "outputs", "goalMet", "waiting", "tasks"}
KEYS = {"validate": {"valid"}, "replay": {"verified", "unverified"}} | dict.fromkeys(
    ["run", "resume", "simulate", "solve", "cancel"], RUN_KEYS
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and devices")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_the_command_accepts(acm, command):
    assert re.search(rf"^  {command} .*[^.]\.$", acm("--help").out, re.MULTILINE)
    examples = re.findall(rf"^ +acm ({command}\b.*)", acm(f"{command} --help").out, re.MULTILINE)
    assert examples
    for example in examples:
        assert acm(f"{example} --help").code == 0


def test_help_begins_with_five_commands(acm):
    first = acm("--help").out.split("\n\n")[3].splitlines()
    assert [line.split()[0] for line in first] == ["Start", "demo", "init", "preview", "run", "show"]


def test_help_imports_nothing_heavy():
    script = """
import sys
from acm_planner.cli.app import COMMANDS, execute
for words in [[], *([name] for name in COMMANDS)]:
    assert execute([*words, "-h"], sys.stderr) == 0
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "pydantic", "asyncio", "acm_schemas.documents", "acm_runtime.api.service"} & set(loaded)


def test_version(acm):
    assert acm("--version").out == f"acm {metadata.version('acm-planner')}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrong_call_gives_one_object_with_the_commands_keys(acm, command):
    call = acm(f"{command} --no-such-flag --json")
    assert (call.code, call.codes) == (2, ["wrong-call"])
    assert call.json.keys() >= KEYS.get(command, set())
    assert call.json["diagnostics"][0].keys() >= {"code", "severity", "message", "hint", "path"}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("rnu", "Did you mean"),
        ("run plan.json", "--tools"),
        ("run plan.json --tools tools.py --concurrency 0", "--concurrency"),
        ("run plan.json --tools tools.py --key a --again", "again"),
        ("run plan.json --tools tools.py --param amount", "NAME=VALUE"),
        ("run plan.json --tools tools.py --param a=1 --param a=2", "twice"),
        ("run absent.json --tools tools.py", "absent.json"),
        ("run plan.json --tools absent.py", "absent.py"),
        ("show plan.json --format png", "mermaid"),
        ("show plan.json -o absent/page.html", "folder does not exist"),
        ("show plan.json -o .", "is a folder"),
        ("show plan.json -o ./plan.json", "also an input"),
        ("show plan.json -o plan.svg", "dot -Tsvg"),
        ("plan Pay it --tools tools.py", "in quotes"),
        ("validate plan.json --policy absent.yaml", "absent.yaml"),
        ("validate absent.json", "absent.json"),
        ("replay absent", "absent"),
        ("resume run-0", "no run"),
        ("settle run-0 t1", "exactly one"),
        ("settle run-0 t1 --failed --retry", "exactly one"),
        ("settle run-0 t1 --output {id}", "not JSON"),
        ("purge", "either"),
        ("worker", "--tools"),
        ("solve gaol.yaml --tools tools.py", "gaol.yaml"),
        ("plan 'Pay it' --tools tools.py --library known", "hiplan"),
        ("plan 'Pay it' --tools tools.py --model ollama:x --model-timeout -1", "timeout"),
        ("purge --older-than soon", "90d"),
        ("plan 'Pay it'", "--capabilities"),
        ("plan 'Pay it' --tools tools.py --param amount=3", "NAME:TYPE"),
        ("plan 'Pay it' --tools tools.py --token-budget 9", "--model"),
        ("plan 'Pay it' --tools tools.py --strategy mtcs", "mcts"),
    ],
)
def test_wrong_calls_name_the_cause_and_change_nothing(acm, write_plan, line, said):
    write_plan("pay")
    before = Path("plan.json").read_bytes()
    as_text, as_json = acm(line), acm(f"{line} --json")
    assert as_text.code == as_json.code == 2
    assert said in as_json.out
    assert said in as_text.err
    assert not as_text.out
    assert Path("plan.json").read_bytes() == before
    assert not Path("calls.txt").exists()


@pytest.mark.parametrize("error", [RuntimeError("oops \x1b[2J"), SystemExit(0), PermissionError(13, "Denied", "x")])
def test_the_unexpected_is_a_short_diagnostic(acm, monkeypatch, error):
    def fail(name):
        raise error

    monkeypatch.setattr(acm_runtime, "keygen", fail)
    call = acm("keygen team --json")
    assert (call.code, call.codes) == (1, ["system-error" if isinstance(error, OSError) else "internal-error"])
    assert "\x1b" not in acm("keygen team").err


def test_nothing_that_a_tool_prints_reaches_standard_output(spawn, write_plan):
    write_plan("chatter")
    out, err = spawn("run plan.json --tools tools.py --json").communicate()
    assert json.loads(out)["tasks"]["t1"]["output"] == "返金"
    assert err.count(b"noise") == 5


def test_an_ascii_console_gets_escapes_and_documents_stay_utf8(spawn, write_plan):
    write_plan({"capability": "返金"})
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    text, dot = (spawn(f"show plan.json --format {name}", env=environment) for name in ("text", "dot"))
    assert b"\\u8fd4\\u91d1" in text.communicate()[0]
    assert "返金".encode() in dot.communicate()[0]


@posix_only
def test_a_run_finishes_though_nobody_reads_its_output(spawn, write_plan):
    write_plan("pay", "pay")
    Path("tools.py").write_text(Path("tools.py").read_text("utf-8").replace('print("noise at import")', ""), "utf-8")
    reader, writer = os.pipe()
    os.close(reader)
    run = spawn("run plan.json --tools tools.py", stdout=writer, stderr=writer)
    show = spawn("show plan.json --format html", stdout=writer)
    os.close(writer)
    assert (run.wait(), Path("calls.txt").read_text(encoding="utf-8")) == (0, "pay\npay\n")
    assert (show.communicate()[1], show.returncode) == (b"", 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["", "--json"])
def test_a_full_disk_is_reported(spawn, write_plan, flag):
    write_plan("pay")
    with Path("/dev/full").open("wb") as full:
        process = spawn(f"show plan.json {flag}", stdout=full)
    err = process.communicate()[1].decode()
    assert process.returncode == 2
    assert "unwritable-output" in err
    assert "Exception" not in err


@posix_only
def test_ctrl_c_is_a_diagnostic_and_the_run_can_be_resumed(acm, spawn, write_plan):
    write_plan("dawdle", "pay")
    process = spawn("run plan.json --tools tools.py --json", preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    while not Path("calls.txt").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["diagnostics"][0]["code"]) == (130, "interrupted")
    assert b"Traceback" not in err
    (run,) = acm("runs --json").json["runs"]
    assert acm(f"resume {run['runId']} --tools tools.py").code == 0
    assert Path("calls.txt").read_text(encoding="utf-8") == "dawdle\npay\n"
