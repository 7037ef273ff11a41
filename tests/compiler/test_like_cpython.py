"""The rule: a compiled script makes the calls that CPython would make, and fails where CPython would."""

from pathlib import Path

import pytest

from tests.compiler.generator import generate
from tests.compiler.shop import compiled, run_all, under_cpython

WRITTEN = {
    text.partition("\n")[0].removeprefix("# "): text
    for text in (Path(__file__).parent / "scripts.txt").read_text("utf-8").split("\n\n")
}
SCRIPTS = WRITTEN | {f"seed {seed}": generate(seed) for seed in range(20)}


@pytest.fixture(scope="module")
def runs():
    return dict(zip(SCRIPTS, run_all(map(compiled, SCRIPTS.values())), strict=True))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_what_cpython_does(runs, name):
    calls, result = runs[name]
    expected, ends = under_cpython(SCRIPTS[name])
    assert expected
    assert (calls, result.status in ("succeeded", "recovered")) == (expected, ends), SCRIPTS[name]
