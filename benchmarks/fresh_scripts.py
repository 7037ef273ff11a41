"""Scripts that a strong model wrote in many styles, knowing the tools and not our language, beside CPython."""

import asyncio
import io
import re
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from acm_planner import compile_script
from acm_runtime import run
from acm_schemas import AcmError
from benchmarks.shared import print_table, shared_module

# What scripts have, and the reference lacks.
PRELUDE = "from sys import exit\ndef each(items, concurrency=1): return items\n"
ENDED_WELL = ("succeeded", "recovered")


def succeeds_under_cpython(source, tools, facts):
    try:
        with redirect_stdout(io.StringIO()):
            return shared_module("cpython_script", "tools").run_script(PRELUDE + source, tools, facts) is None
    except SystemExit as stop:
        return not stop.code


def agrees_in_workbench(bench, scorer, source):
    plans = compile_script(source, capabilities=list(bench.tools.values()), context=scorer.CONTEXT)
    bench.reset()
    expected = succeeds_under_cpython(source, bench.tools, scorer.CONTEXT["facts"]), bench.writes
    result = asyncio.run(bench.run(plans))
    return (bool(result and result.status in ENDED_WELL), bench.writes) == expected


def agrees_in_back_office(scorer, source):
    plans = compile_script(source, tools=scorer.BackOffice(), context=scorer.CONTEXT)
    names = [name for name, member in vars(scorer.BackOffice).items() if hasattr(member, "contract")]
    for seed in scorer.SEEDS:
        theirs, ours = scorer.BackOffice(seed), scorer.BackOffice(seed)
        succeeds = succeeds_under_cpython(source, {name: getattr(theirs, name) for name in names}, scorer.FACTS)
        result = run(plans, tools=ours, context=scorer.CONTEXT, store=None)
        if (result.status in ENDED_WELL, ours.effects) != (succeeds, theirs.effects):
            return False
    return True


def main():
    _, *parts = re.split(r"^#### (\w+)\n", Path(__file__).with_suffix(".txt").read_text("utf-8"), flags=re.MULTILINE)
    workbench, office = (shared_module(name, "tools") for name in ("score_workbench", "score_scripts"))
    counts = Counter()
    with workbench.open_bench() as bench:
        for name, source in zip(parts[::2], parts[1::2], strict=True):
            try:
                is_same = (
                    agrees_in_workbench(bench, workbench, source)
                    if name.startswith("w")
                    else agrees_in_back_office(office, source)
                )
            except AcmError as error:
                print(name, "is refused:", error.diagnostics[0].message)
                counts.update(scripts=1)
                continue
            if not is_same:
                print(name, "differs")
            counts.update(scripts=1, compiled=1, same=is_same)
    print_table(
        ["Scripts", "Compiled", "Same as CPython"], [[counts[name] for name in ("scripts", "compiled", "same")]]
    )


if __name__ == "__main__":
    main()
