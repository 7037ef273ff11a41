"""What planning from the whole NesTools catalogue costs beside planning from the 12 tools offered with each goal.

usage: python -m benchmarks.catalogue_size [--limit N] [--strategy S] [--model M] [--embed M] [--base-url URL]

Both catalogues are given as plain lists and have been indexed by an earlier call.
"""

import time
from functools import partial

from acm_planner import plan
from benchmarks.planning import GoalSet, parse_options, score
from benchmarks.shared import best_times, print_table


def main() -> None:
    arguments, options = parse_options(__doc__)
    goals = GoalSet("nestools", arguments.limit or 40)
    plan(goals.rows[0]["intent"], capabilities=goals.offered(goals.rows[0]), **options)
    started = time.process_time()
    plan(goals.rows[0]["intent"], capabilities=goals.catalogue, **options)
    indexing = time.process_time() - started
    seconds = {"offered": 0.0, "whole": 0.0}
    plans = {name: {} for name in seconds}
    for row in goals.rows:
        catalogues = {"offered": goals.offered(row), "whole": goals.catalogue}
        work = {name: partial(plan, row["intent"], capabilities=given, **options) for name, given in catalogues.items()}
        for name, call in work.items():
            plans[name][row["id"]] = call()
        for name, taken in best_times(work, rounds=3, clock=time.process_time).items():
            seconds[name] += taken
    sizes = {"offered": len(goals.offered(goals.rows[0])), "whole": len(goals.catalogue)}
    rows = (
        [
            sizes[name],
            1000 * taken / len(goals.rows),
            taken / seconds["offered"],
            score(goals.rows, plans[name])["tools"],
        ]
        for name, taken in seconds.items()
    )
    print_table(["Tools", "CPU ms a goal", "Ratio", "tools F1"], rows)
    print(f"The first call with the whole catalogue, which reads and indexes it, took {indexing:.2f} s.")


if __name__ == "__main__":
    main()
