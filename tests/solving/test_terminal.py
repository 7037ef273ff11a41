"""`acm solve` shows a model's plan before it writes, and asks only in a terminal."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from tests.models.server import ModelServer, emit_plan

TOOLS = """
from pathlib import Path
from acm_runtime import capability

@capability
def save_note(text: str) -> None:
    Path("note.txt").write_text(text)
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS, encoding="utf-8")
    with closing(ModelServer()) as server:
        server.will(emit_plan('save_note(text="Good day")'))
        model = ["--strategy", "direct", "--model", "openai:small", "--base-url", server.url]
        yield [sys.executable, "-m", "acm_planner", "solve", "Greet us", "--tools", "tools.py", *model]


def test_elsewhere_it_waits_with_the_preview(command, tmp_path):
    ended = subprocess.run(command, cwd=tmp_path, input="y\n", capture_output=True, text=True, check=False)
    assert (ended.returncode, (tmp_path / "note.txt").exists()) == (4, False)
    assert "Good day" in ended.stdout and " preview" in ended.stderr


def test_in_a_terminal_it_asks_once(command, tmp_path):
    ours, theirs = pytest.importorskip("pty").openpty()
    os.write(ours, b"y\n")
    ended = subprocess.run(command, cwd=tmp_path, stdin=theirs, stdout=theirs, timeout=120, check=False)
    shown = os.read(ours, 100_000).decode()
    os.close(ours)
    os.close(theirs)
    assert (ended.returncode, (tmp_path / "note.txt").read_text("utf-8")) == (0, "Good day")
    assert shown.count("Make these writes?") == 1 and shown.index("Good day") < shown.index("Make these writes?")
