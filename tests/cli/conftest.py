import io
import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from acm_planner.cli.app import execute

TOOLS = """
import os, subprocess, sys, time
from pathlib import Path
from typing import Any

from acm_runtime import FatalError, capability

print("noise at import")


def note(line):
    with Path("calls.txt").open("a", encoding="utf-8") as calls:
        calls.write(line + "\\n")


@capability(side_effects=False)
def echo(value: Any = None) -> dict:
    return {"value": value}


@capability(compensation={"capability": "unpay"})
def pay() -> dict:
    note("pay")
    return {"paid": True}


@capability
def unpay() -> None:
    note("unpay")


@capability
def hang_up() -> dict:
    note("hang_up")
    raise ConnectionError("The line went dead.")


@capability(side_effects=False)
def refuse() -> None:
    raise FatalError("No.")


@capability(side_effects=False)
def chatter() -> str:
    import atexit

    print("noise from print")
    os.write(1, b"noise from a descriptor\\n")
    subprocess.run([sys.executable, "-c", "print('noise from a child')"])
    atexit.register(print, "noise at exit")
    return "返金"


@capability(side_effects=False)
def dawdle() -> None:
    if not Path("calls.txt").exists():
        note("dawdle")
        time.sleep(60)
"""


@dataclass
class Call:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return [fault["code"] for fault in self.json["diagnostics"]]

    def offered(self, command):
        """The commands of that name that were printed to be copied, less the leading `acm`."""
        return [line.strip()[4:] for line in self.err.splitlines() if line.startswith(f"  acm {command}")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def acm(capsys):
    """Calls the command in this process."""

    def call(line):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        code = execute(shlex.split(line), stdout)
        leaked, err = capsys.readouterr()
        assert not leaked
        assert "Traceback" not in err
        return Call(code, stdout.buffer.getvalue().decode(), err)

    return call


@pytest.fixture
def spawn(monkeypatch):
    """Starts the command as a process of its own."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    processes = []

    def start(line, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        processes.append(subprocess.Popen([sys.executable, "-m", "acm_planner", *shlex.split(line)], **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def write_plan(folder):
    """Writes tools.py, and plan.json with the given tasks in a row. A task may be just its capability's name."""
    (folder / "tools.py").write_text(TOOLS, encoding="utf-8")

    def write(*steps, **fields):
        steps = [{"capability": step} if isinstance(step, str) else step for step in steps]
        tasks = [{"id": f"t{number}", **step} for number, step in enumerate(steps, start=1)]
        edges = [{"from": f"t{number}", "to": f"t{number + 1}"} for number in range(1, len(tasks))]
        Path("plan.json").write_text(json.dumps({"tasks": tasks, "edges": edges, **fields}), encoding="utf-8")

    return write
