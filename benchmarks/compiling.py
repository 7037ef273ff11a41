"""The compiler: how many model-written scripts it gets right, and how its cost grows from 100 lines to 1,000.

The target for growth is at most 12 times. `--generated N` also compares N random scripts with CPython.
"""

import argparse
import gc
import json
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module

from acm_planner.compiler import compile_source
from acm_schemas import AcmError, Capability
from acm_schemas.checks.computes import read_code
from acm_schemas.expressions import parse
from acm_schemas.expressions.templates import split
from benchmarks.shared import best_times, print_table, shared_path

SMALL, LARGE = 100, 1_000
FIRST_SEED = 1_000  # Beyond those of the tests.
_FIELDS = {"n": {"type": "integer"}, "name": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}}
CONTRACTS = [
    Capability(
        name="get",
        side_effects=False,
        input_schema={"type": "object", "properties": {"i": {"type": "integer"}}},
        output_schema={"type": "object", "properties": _FIELDS, "required": list(_FIELDS)},
    ),
    Capability(name="say", input_schema={"type": "object", "properties": {"text": {"type": "string"}}}),
]
_HEAD = "done = []\ndef label(i):\n    if i < 0:\n        return 'none'\n    return get(i).name.title()\n"
# Each is repeated, with a number in place of `#`.
SHAPES = {
    "Calls in a row": "r# = get(#)\nsay(f'{r#.name} #')\n",
    "Conditions": "r = get(#)\nif r.n > #:\n    say('big')\nelse:\n    say(r.name)\n",
    "Pure code": "x# = sorted(done + [#])\ndone.append(len(x#))\n",
    "Helpers": "done.append(label(#))\n",
    "Loops with handlers": "for tag in get(#).tags:\n    try:\n        done.append(say(tag))\n    except ToolError:\n"
    "        break\n",
}


def script(part: str, lines: int) -> str:
    count = (lines - _HEAD.count("\n")) // part.count("\n")
    return _HEAD + "".join(part.replace("#", str(number)) for number in range(count))


def compile_afresh(source: str) -> None:
    for cached in (parse, split, read_code):
        cached.cache_clear()
    compile_source(source, CONTRACTS)


def peak_memory(work: Callable[[], None]) -> int:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(rounds: int) -> Iterator[list[object]]:
    for name, part in SHAPES.items():
        work = {str(lines): partial(compile_afresh, script(part, lines)) for lines in (SMALL, LARGE)}
        small, large = best_times(work, rounds=rounds, clock=time.process_time).values()
        little, much = map(peak_memory, work.values())
        yield [name, large * 1000, large / small, much / little]


def scored() -> Iterator[list[object]]:
    for name, command in (("Back office", ["score_scripts.py"]), ("WorkBench", ["score_workbench.py", "--scripts"])):
        done = subprocess.run(
            [sys.executable, "-B", *command], cwd=shared_path("tools"), stdout=subprocess.PIPE, check=True
        )
        totals = json.loads(done.stdout.splitlines()[-1])
        yield [name, totals.get("scripts") or totals["goals"], totals["compiled"], totals["same"]]


def generated(count: int) -> list[object]:
    shop, generator = import_module("tests.compiler.shop"), import_module("tests.compiler.generator")
    compiled = {}
    for source in map(generator.generate, range(FIRST_SEED, FIRST_SEED + count)):
        with suppress(AcmError):
            compiled[source] = shop.compiled(source)
    same = sum(
        (calls, result.status in ("succeeded", "recovered")) == shop.under_cpython(source)
        for source, (calls, result) in zip(compiled, shop.run_all(compiled.values()), strict=True)
    )
    return ["Generated", count, len(compiled), same]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--generated", type=int, default=0, metavar="N")
    parser.add_argument("--only-growth", action="store_true")
    options = parser.parse_args()
    print_table(["Script", "ms for 1,000 lines", "Time, 1,000 / 100", "Memory, 1,000 / 100"], growth(options.rounds))
    if not options.only_growth:
        rows = [*scored(), *([generated(options.generated)] if options.generated else [])]
        print_table(["Scripts", "Count", "Compiled", "Same as CPython"], rows)


if __name__ == "__main__":
    main()
