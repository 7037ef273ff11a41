"""Project scheduling on PSPLIB's j30 set, through the expedition domain.

A schedule is counted whenever one is built: one for each iteration and one for each pass of forward-backward
improvement.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from acm_planner.domains.expedition import Expedition
from benchmarks.shared import print_table, shared_path


def as_expedition(case: dict[str, Any]) -> dict[str, Any]:
    """The problem alone: the optimum stays behind."""
    tasks = [
        {
            "name": f"j{job}",
            "after": [f"j{other}" for other, later in enumerate(case["successors"]) if job in later],
            "methods": [{"name": "work", "duration": duration, "uses": {f"r{n}": d for n, d in enumerate(demands)}}],
        }
        for job, (duration, demands) in enumerate(zip(case["durations"], case["demands"], strict=True))
    ]
    return {"tasks": tasks, "resources": {f"r{n}": capacity for n, capacity in enumerate(case["capacities"])}}


def checked_makespan(case: dict[str, Any], starts: dict[str, float]) -> int:
    """Test a schedule period by period against the raw case, with none of the domain's code."""
    durations = case["durations"]
    start = [starts[f"j{job}"] for job in range(len(durations))]
    if any(moment < 0 or moment != int(moment) for moment in start):
        raise ValueError("a start is not a period")
    for job, successors in enumerate(case["successors"]):
        if any(start[later] < start[job] + durations[job] for later in successors):
            raise ValueError(f"a successor of job {job} starts too early")
    makespan = int(max(moment + duration for moment, duration in zip(start, durations, strict=True)))
    for period in range(makespan):
        running = [job for job, moment in enumerate(start) if moment <= period < moment + durations[job]]
        for resource, capacity in enumerate(case["capacities"]):
            if sum(case["demands"][job][resource] for job in running) > capacity:
                raise ValueError(f"resource {resource} is overdrawn in period {period}")
    return makespan


def solve(case: dict[str, Any], *, schedules: int, seed: int, tighten: bool = True) -> int:
    iterations = schedules // 3 if tighten else schedules
    config = replace(Expedition.config, iterations=iterations, seed=seed)
    best = Expedition(as_expedition(case), tighten=tighten).search(config).best_state
    return checked_makespan(case, {booking.task: booking.start for booking in best.schedule()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="another file in the same form")
    parser.add_argument("--schedules", type=int, default=5000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--no-tighten", action="store_true", help="leave out forward-backward improvement")
    options = parser.parse_args()
    cases = json.loads((options.cases or shared_path("data", "search", "psplib_j30", "cases.json")).read_bytes())
    rows = []
    for seed in options.seeds:
        started = time.process_time()
        spans = [solve(case, schedules=options.schedules, seed=seed, tighten=not options.no_tighten) for case in cases]
        gaps = [100 * (span / case["optimum"] - 1) for span, case in zip(spans, cases, strict=True)]
        seconds = (time.process_time() - started) / len(cases)
        rows.append([seed, len(cases), gaps.count(0), mean(gaps), max(gaps), seconds])
    print_table(["Seed", "Feasible", "Optimal", "Mean gap %", "Worst gap %", "CPU s each"], rows)


if __name__ == "__main__":
    main()
