import importlib
import sys

import pytest

from tests.tools.helpers import call, contracts, faults

HEAD = "from __future__ import annotations\nfrom acm_runtime import capability\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def tool(name, result="1"):
    return f"@capability\ndef {name}():\n    return {result}\n"


def test_only_marked_functions_and_methods_count(tmp_path):
    body = """
from dataclasses import dataclass
@dataclass
class Point:
    x: int
@capability
def move(point: Point) -> Point:
    return Point(point.x + 1)
alias = move
def helper(): ...
class Service:
    @capability
    def ping(self): ...
service = Service()
class Proxy:
    def __getattr__(self, name): raise RuntimeError("outside a request")
request = Proxy()
"""
    path = write(tmp_path / "tools.py", HEAD + body)
    assert list(contracts(path)) == ["move", "ping"]
    assert call(str(path), "move", {"point": {"x": 1}}).x == 2


def test_two_files_with_one_stem_keep_their_own_siblings(tmp_path):
    paths = []
    for name in "ab":
        write(tmp_path / name / "sibling.py", f"WHO = {name!r}")
        paths.append(write(tmp_path / name / "tools.py", HEAD + "import sibling\n" + tool(name, "sibling.WHO")))
    assert [call(paths, name) for name in "ab"] == ["a", "b"]


def test_task_context_need_not_be_imported_at_run_time(tmp_path):
    path = write(tmp_path / "tools.py", HEAD + "@capability\ndef f(context: TaskContext): return context.attempt")
    assert call(path, "f", attempt=2) == 2


def test_a_function_may_import_its_sibling_late(tmp_path):
    write(tmp_path / "late_sibling.py", "N = 7")
    assert call(write(tmp_path / "tools.py", HEAD + tool("f", "__import__('late_sibling').N")), "f") == 7


def test_a_file_is_executed_once_until_it_changes(tmp_path, capsys):
    path = write(tmp_path / "once.py", HEAD + "print('ran')\n" + tool("f", "1"))
    user = write(tmp_path / "user.py", "from once import f")
    assert call([path, user, path], "f") == call(path, "f") == 1
    assert "".join(capsys.readouterr()) == "ran\n"
    assert call(write(path, path.read_text().replace("1", "2")), "f") == 2


def test_a_module_that_the_program_imported_is_shared(tmp_path):
    path = write(tmp_path / "stateful.py", HEAD + "calls = []\n" + tool("f", "calls.append(1)"))
    sys.path.insert(0, str(tmp_path))
    module = importlib.import_module("stateful")
    call([path, module, "stateful"], "f")
    assert module.calls == [1]


def test_packages_by_path_and_by_name(tmp_path, monkeypatch):
    write(tmp_path / "shop_app" / "__init__.py", "")
    write(tmp_path / "shop_app" / "rates.py", "VAT = 19")
    path = write(tmp_path / "shop_app" / "tools.py", HEAD + "from .rates import VAT\n" + tool("vat", "VAT"))
    assert call(path, "vat") == 19
    monkeypatch.chdir(tmp_path)
    assert call(["shop_app.tools", path], "vat") == 19


@pytest.mark.parametrize("stem", ["json", "my-tools.v2", "pytest"])
def test_a_file_does_not_replace_a_module_of_its_name(tmp_path, stem):
    before = sys.modules.get(stem)
    assert call(write(tmp_path / f"{stem}.py", HEAD + tool("f")), "f") == 1
    assert sys.modules.get(stem) is before


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def broken(:", "SyntaxError"),
        ("import json; json.loads('')", "JSONDecodeError"),
        ("raise SystemExit(2)", "SystemExit"),
    ],
)
def test_an_import_error_has_its_file_and_line(tmp_path, line, expected):
    path = write(tmp_path / "tools.py", HEAD + line)
    [fault] = faults(path)
    assert (fault.code, fault.file, fault.line) == ("import-failed", str(path), 3)
    assert expected in fault.message
    assert call(write(path, HEAD + tool("f")), "f") == 1


def test_an_error_in_a_sibling_names_the_sibling(tmp_path):
    sibling = write(tmp_path / "faulty.py", "\n1 / 0")
    [fault] = faults(write(tmp_path / "tools.py", "import faulty"))
    assert (fault.file, fault.line) == (str(sibling), 2)


def test_a_duplicate_name_gives_both_places(tmp_path):
    [fault] = faults([write(tmp_path / name, HEAD + tool("f")) for name in ("one.py", "two.py")])
    assert fault.code == "duplicate-tool"
    assert "one.py:3" in fault.message and "two.py:3" in fault.message


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("absent.py", "file-not-found"),
        ("absent.yaml", "file-not-found"),
        ("no_such.module", "unknown-tool-source"),
        ("string", "no-tools"),
        (42, "unknown-tool-source"),
        ({}, "no-tools"),
    ],
)
def test_what_is_not_a_source(source, code):
    assert [fault.code for fault in faults(source)] == [code]
