"""Scripts that a strong model wrote, run by the outside scorers beside CPython."""

import json
import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("command", "count"), [(["score_scripts.py"], "scripts"), (["score_workbench.py", "--scripts"], "goals")]
)
def test_every_script_compiles_and_makes_cpythons_writes(shared, command, count):
    done = subprocess.run(
        [sys.executable, "-B", *command], cwd=shared / "tools", capture_output=True, text=True, check=True
    )
    totals = json.loads(done.stdout.splitlines()[-1])
    assert totals["compiled"] == totals["same"] == totals[count] > 0, done.stderr


def test_the_same_script_compiles_to_the_same_bytes_in_any_process(request):
    program = (
        "import json; from tests.compiler.shop import compiled; from tests.compiler.generator import generate; "
        "print(json.dumps([compiled(generate(seed)).to_dict() for seed in range(4)]))"
    )
    options = {"cwd": request.config.rootpath, "capture_output": True, "check": True}
    one, other = (
        subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}, **options).stdout
        for seed in "12"
    )
    assert one == other
