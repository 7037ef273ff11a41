"""The examples of the README and the manual run, top to bottom on each page, in an empty folder.

A block fenced with title="NAME" is written to that file, and one fenced with no-run is left alone. One fenced as
"text output" must be part of what the shell block before it printed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import forked_acm

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

RUNNER = """
import json, pathlib, subprocess, sys
sys.path.insert(0, "")
for _kind, _name, _code in json.loads(pathlib.Path(sys.argv[1]).read_text()):
    if _kind == "file":
        pathlib.Path(_name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(_name).write_text(_code, encoding="utf-8")
    elif _kind == "sh":
        _command = ["bash", "-ec", sys.argv[2] + _code]
        _printed = subprocess.run(_command, check=True, stdout=subprocess.PIPE, text=True).stdout
    elif _kind == "output":
        assert _code in _printed, _printed
    else:
        exec(compile(_code, _name, "exec"))
"""


def steps_of(page):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        language, options, code = block.groups()
        if title := re.search(r'title="([^"]+)"', options):
            yield "file", title[1], code
        elif options == " output":
            yield "output", "", code
        elif language in ("python", "sh") and "no-run" not in options:
            yield language, f"<{page.name}>", "\n" * text.count("\n", 0, block.start(3)) + code


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash and fork")
@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "steps.json").write_text(json.dumps(list(steps_of(page))))
    (tmp_path / "work").mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # The README tries the installed command.
    quick_acm = f'acm() {{ {shlex.join(forked_acm.command())} "$@"; }}\n'
    command = [sys.executable, "-c", RUNNER, tmp_path / "steps.json", "" if page == PAGES[0] else quick_acm]
    done = subprocess.run(
        command, cwd=tmp_path / "work", env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for file, test in re.findall(r"`(tests/[\w/]+\.py)::(\w+)`", prose):
        assert f"def {test}(" in (ROOT / file).read_text(encoding="utf-8")


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
