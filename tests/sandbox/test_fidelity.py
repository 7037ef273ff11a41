"""Pure code gives CPython 3.11's answer, or fails as it does."""

import random
import sys
import time
from pathlib import Path

import pytest

from acm_runtime.sandbox import Sandbox
from tests.sandbox.reference import cases_in, in_cpython, in_sandbox

pytestmark = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the dialect follows CPython 3.11")

CASES = Path(__file__).with_name("cases")


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def differences(cases, sandbox=None):
    answers = [(case, in_cpython(case), in_sandbox(case, sandbox)) for case in cases]
    return [answer for answer in answers if answer[1] != answer[2]]


@pytest.mark.parametrize("topic", ["language", "values", "patterns", "combinations"])
def test_code_does_what_it_does_in_cpython(topic):
    assert differences(cases_in(CASES / f"{topic}.txt")) == []


def test_rare_errors_differ_in_their_wording_only():
    sandbox = Sandbox()
    for case in cases_in(CASES / "other_wording.txt"):
        assert in_sandbox(case, sandbox)[0] == in_cpython(case)[0], case


def test_sets_of_numbers_have_cpythons_order():
    rng = random.Random(1)
    makers = [lambda: rng.randrange(-50, 3000), lambda: rng.randrange(99) / 4, lambda: (rng.randrange(9), 2**70)]
    lists = [[make() for _ in range(rng.randrange(90))] for make in makers for _ in range(12)]
    assert differences([f"list(set({items}))" for items in lists], Sandbox()) == []


def random_pattern(rng):
    atoms = [
        "a",
        "b",
        ".",
        r"\w",
        r"\d",
        r"\s",
        r"\W",
        "[ab]",
        r"[^a\s]",
        r"[\d-]",
        r"\.",
        "(a)",
        "(a|b1)",
        "(?:ab)",
        "é",
    ]
    marks = ["^", "$", r"\b", "|", "(?=a)", "(?<!b)"]
    repeats = ["", "", "", "*", "+", "?", "+?", "*?", "{1,2}"]
    items = [rng.choice(marks) if rng.random() < 0.2 else rng.choice(atoms) + rng.choice(repeats) for _ in range(4)]
    return rng.choice(["", "", "(?i)", "(?m)", "(?s)", "(?a)"]) + "".join(items[: rng.randint(1, 4)])


def test_regular_expressions_find_what_cpythons_find(seed=1, count=80):
    rng = random.Random(seed)
    calls = "p.findall(t), p.split(t), p.sub(r'<\\g<0>>', t), p.match(t), p.fullmatch(t), p.search(t, 2)"
    texts = ["".join(rng.choices("aaabbA1 .-\né", k=rng.randrange(9))) for _ in range(count)]
    assert differences([f"p = re.compile({random_pattern(rng)!r}); t = {t!r}; {calls}" for t in texts], Sandbox()) == []


def test_dates_are_read_and_counted_as_in_cpython():
    code = """
days = [date(2019, 12, 25) + timedelta(n * 11) for n in range(170)]
layouts = ["%Y-%m-%d", "%d %b %y", "%A %B %d %Y", "%Y %j", "%Y %U %w", "%Y %W %a", "%G %V %u", "%x", "%c"]
weeks = [tuple(day.isocalendar()) for day in days]
weeks, [datetime.strptime(day.strftime(layout), layout) for day in days for layout in layouts], [
    timedelta(hours=n / 7) * (n / 3) for n in range(-20, 20)]
"""
    assert differences([code]) == []
