"""How the checker's time and memory grow from 1,000 tasks to 10,000. The target is at most 12 times."""

import argparse
import gc
import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from acm_schemas import Capability, Plan
from acm_schemas.checks import check_plan
from acm_schemas.checks.computes import read_code
from acm_schemas.expressions import parse
from acm_schemas.expressions.templates import split
from benchmarks.shared import best_times, print_table

SMALL, LARGE = 1_000, 10_000
TARGET = 12
_OUTPUT = {"tier": {"enum": ["LOW", "MEDIUM", "HIGH"]}, "score": {"type": "number"}}
CONTRACTS = {
    "noop": Capability(name="noop", side_effects=False),
    "pay": Capability(name="pay", side_effects=False, requires=["outputs.assess.tier !== 'HIGH'"]),
    "assess": Capability(
        name="assess",
        side_effects=False,
        input_schema={"type": "object", "properties": {"after": {"type": "number"}, "order": {}}},
        output_schema={"type": "object", "properties": _OUTPUT, "required": list(_OUTPUT)},
    ),
}

Parts = tuple[list[dict[str, Any]], list[dict[str, Any]]]


def chain(size: int) -> Parts:
    tasks = [{"id": f"t{n}", "capability": "noop"} for n in range(size)]
    return tasks, [{"from": f"t{n - 1}", "to": f"t{n}"} for n in range(1, size)]


def fan_out(size: int) -> Parts:
    return chain(size)[0], [{"from": "t0", "to": f"t{n}"} for n in range(1, size)]


def bound_chain(size: int) -> Parts:
    """Each task reads one half as far along the chain."""
    tasks = [_assess(f"t{n}", n and f"outputs.t{n // 2}.score") for n in range(size)]
    return tasks, chain(size)[1]


def ladder(size: int) -> Parts:
    """Diamonds in a row. Each branches on an enum, and its join reads whichever branch ran."""
    tasks, edges = [_assess("j0", None)], []
    for n in range(1, size // 3 + 1):
        top, join = f"j{n - 1}", f"j{n}"
        for side, op in ((f"a{n}", "==="), (f"b{n}", "!==")):
            tasks.append(_assess(side, f"outputs.{top}.score"))
            edges += [{"from": top, "to": side, "guard": f"outputs.{top}.tier {op} 'HIGH'"}, {"from": side, "to": join}]
        tasks.append(_assess(join, f"outputs.a{n}?.score ?? outputs.b{n}.score") | {"join": "any"})
    return tasks, edges


def loops(size: int) -> Parts:
    """Loops in a row. Each assesses an item in a try block, and then breaks or makes a call that requires that."""
    tasks = []
    for n in range(size // 6):
        order = {"order": "${item}"}
        handler = {"catch": ["ToolError"], "tasks": [{"id": f"c{n}", "continue": f"l{n}"}]}
        trying = {"tasks": [{"id": f"a{n}", "capability": "assess", "input": order}], "handlers": [handler]}
        body = [
            {"id": f"t{n}", "block": trying},
            {"id": f"b{n}", "break": f"l{n}"},
            {"id": f"p{n}", "capability": "pay", "input": order},
        ]
        edges = [
            {"from": f"t{n}", "to": f"b{n}", "guard": f"outputs.a{n}.tier === 'HIGH'"},
            {"from": f"t{n}", "to": f"p{n}", "guard": f"outputs.a{n}.tier !== 'HIGH'"},
        ]
        tasks.append({"id": f"l{n}", "forEach": "${[1, 2]}", "block": {"tasks": body, "edges": edges}})
    return _in_turn(tasks)


def early_returns(size: int) -> Parts:
    """One block, in which each step may leave it, so that every later step depends on all the earlier guards."""
    steps = []
    for n in range(size // 3):
        inner = [_assess(f"a{n}", n and f"outputs.a{n - 1}.score"), {"id": f"b{n}", "break": "all"}]
        leaving = {"from": f"a{n}", "to": f"b{n}", "guard": f"outputs.a{n}.tier === 'HIGH'"}
        steps.append({"id": f"g{n}", "block": {"tasks": inner, "edges": [leaving]}})
    tasks, edges = _in_turn(steps)
    return [{"id": "all", "block": {"tasks": tasks, "edges": edges}}], []


def deep_computes(size: int) -> Parts:
    """Towers of 20 blocks, each around five compute tasks that add to one variable."""
    towers = [{"id": "first", "compute": {"code": "total = 0"}}]
    for n in range(size // 25):
        sums = [{"id": f"c{n}_{at}", "compute": {"code": f"total += {5 * n + at}"}} for at in range(5)]
        for depth in range(20):
            tasks, edges = _in_turn(sums)
            sums = [{"id": f"b{n}_{depth}", "block": {"tasks": tasks, "edges": edges}}]
        towers += sums
    return _in_turn(towers)


def _in_turn(tasks: list[Any]) -> Parts:
    return tasks, [{"from": first["id"], "to": then["id"]} for first, then in pairwise(tasks)]


def _assess(task_id: str, after: object) -> dict[str, Any]:
    return {"id": task_id, "capability": "assess", "input": {"after": f"${{{after}}}"} if after else {}}


def cold_checks(plan: Plan, repeats: int = 1) -> Callable[[], None]:
    """Every expression is parsed anew each time, as for a file that was just read."""

    def work() -> None:
        for _ in range(repeats):
            parse.cache_clear()
            split.cache_clear()
            read_code.cache_clear()
            if found := check_plan(plan, CONTRACTS):
                raise SystemExit(f"The benchmark's plan is not clean: {found[0]}")

    return work


def peak_bytes(work: Callable[[], None]) -> int:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    rows = []
    for shape in (chain, fan_out, bound_chain, ladder, loops, early_returns, deep_computes):
        small, large = (
            Plan.model_validate(dict(zip(("tasks", "edges"), shape(n), strict=True))) for n in (SMALL, LARGE)
        )
        # The small plan is checked ten times a round, so that both timings are equally exposed to noise.
        repeats = LARGE // SMALL
        contenders = {"small": cold_checks(small, repeats), "large": cold_checks(large)}
        seconds = best_times(contenders, rounds=rounds, clock=time.process_time)
        per_task = [seconds[name] / LARGE * 1e6 for name in contenders]
        growth = repeats * seconds["large"] / seconds["small"]
        memory = peak_bytes(cold_checks(large)) / peak_bytes(cold_checks(small))
        rows.append([shape.__name__.replace("_", " "), *per_task, growth, memory, "yes" if growth <= TARGET else "NO"])
    print_table(["Plan", "µs a task, 1,000", "µs a task, 10,000", "Time ratio", "Memory ratio", "Met"], rows)


if __name__ == "__main__":
    main()
