import socket
import sys
from dataclasses import replace

import pytest

from acm_planner.domains import Code, prompt_editor
from acm_planner.domains.code import python_quality
from acm_schemas.diagnostics import UsageError

TESTS = {
    "test_double.py": """
from solution import double
def test_one(): assert double(1) == 2
def test_three(): assert double(3) == 6
"""
}
WRONG, HALF, RIGHT = (f"def double(x): return {body}\n" for body in ("x", "x + 1", "2 * x"))


def trial(source, tests=TESTS, **options):
    return Code(source, tests=tests, editor=list, **options).trial()


def improved(source, editor, **options):
    return Code(source, tests=TESTS, editor=editor, **options).search().best.env


def test_edits_build_on_each_other_and_are_told_what_failed():
    requests = []

    def editor(request):
        requests.append(request)
        return {WRONG: ["def double(:", HALF], HALF: [RIGHT]}.get(request.source, [])

    assert improved(WRONG, editor, branches=2).source == RIGHT
    assert len(requests) == len({request.source for request in requests})
    (half,) = (request for request in requests if request.source == HALF)
    assert (list(half.failures), half.count) == (["test_double.py::test_three"], 2)
    assert improved(WRONG, editor, max_edits=1).source == HALF


def test_quality_decides_between_versions_that_pass_and_never_outweighs_a_test():
    tangled = "def double(x):\n    if x > 1 and x:\n        return x + x\n    return 2\n"
    assert python_quality("def (") == 0 < python_quality(tangled) < python_quality(RIGHT)
    assert improved(tangled, lambda _: [RIGHT], max_edits=1).source == RIGHT
    odd_taste = {tangled: 1, HALF: 99}
    assert (
        improved(RIGHT, lambda _: [tangled, HALF], quality=lambda text: odd_taste.get(text, 0), max_edits=1).source
        == tangled
    )


def test_any_prompt_function_can_edit():
    async def model(prompt):
        assert "Double it." in prompt and WRONG in prompt and "test_one" in prompt
        return f"Try this:\n```python\n{RIGHT}```\nDone."

    code = Code(WRONG, tests=TESTS, editor=prompt_editor(model, "Double it."), max_edits=1)
    assert code.search(replace(code.config, workers=2)).best.env.source == RIGHT


def test_every_style_of_test_counts():
    tests = {
        "plain.py": "from pkg.mine import double\nassert double(2) == int(open('four.txt').read())",
        "more.py": """
import unittest
from pkg.mine import double
class Old(unittest.TestCase):
    def test_good(self): self.assertEqual(double(1), 2)
    def test_bad(self): self.assertEqual(double(1), 3)
class TestNew:
    def test_bad(self): assert double(1) == 3
async def test_bad(): assert double(1) == 3
""",
    }
    found = trial(RIGHT, tests, filename="pkg/mine.py", files={"four.txt": "4"})
    assert (found.passed, len(found.failures)) == (2, 3)


@pytest.mark.parametrize("source", ["raise SystemExit(0)", "import os; os._exit(0)", "input()"])
def test_leaving_early_passes_nothing(source):
    assert trial(source).passed == 0


@pytest.mark.skipif(sys.platform == "win32", reason="process groups are POSIX")
def test_the_time_limit_ends_the_tests_and_what_they_started():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"held = socket.create_connection({server.getsockname()})"
        source = f"import os, socket, time; {connect}; os.fork(); time.sleep(600)"
        assert trial(source, timeout_sec=2).failures == {"test_double.py": "The tests did not finish within 2 s."}
        server.settimeout(20)
        with server.accept()[0] as held:
            held.settimeout(20)
            assert held.recv(1) == b""


def test_a_command_of_ones_own_and_no_inherited_secrets(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "x")
    tests = {"a.py": "import os; assert 'MY_TOKEN' not in os.environ", "b.py": "print('oh no'); exit(3)"}
    found = trial("", tests, command=[sys.executable, "-B"])
    assert (found.passed, found.failures["b.py"].split()) == (1, ["oh", "no", "Exit", "status", "3."])


@pytest.mark.parametrize(
    "options",
    [{"tests": {}}, {"filename": "../up.py"}, {"filename": "test_double.py"}, {"command": ["no-such-runner"]}],
)
def test_a_bad_call_is_refused(options):
    with pytest.raises(UsageError):
        trial(RIGHT, **options)
