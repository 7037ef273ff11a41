"""What NesTools' score, and the share of plans that wait for a person, come to as `sideEffects` is declared.

usage: python -m benchmarks.declared [--limit N] [--strategy S] [--model M] [--embed M] [--base-url URL]

The set's contracts leave `sideEffects` out, which no `@capability` does. It has no true values for it, so the two
extremes are tried. Only the odd rows are planned, which were kept out of tuning.
"""

from acm_planner import plan
from benchmarks.planning import FIGURES, GoalSet, parse_options, score
from benchmarks.shared import print_table

DECLARATIONS = {"Left out": {}, "All reads": {"sideEffects": False}, "All writes": {"sideEffects": True}}


def main() -> None:
    arguments, options = parse_options(__doc__)
    goals = GoalSet("nestools")
    rows = goals.rows[1::2][: arguments.limit]
    table = []
    for label, declared in DECLARATIONS.items():
        offered = {row["id"]: [contract | declared for contract in goals.offered(row)] for row in rows}
        plans = {row["id"]: plan(row["intent"], capabilities=offered[row["id"]], **options) for row in rows}
        figures = score(rows, plans)
        held = sum(any(task.approval for task in found.chosen.tasks) for found in plans.values())
        degraded = sum(found.chosen.degraded for found in plans.values())
        table.append([label, len(rows), *(f"{figures[key]:.1f}" for key in FIGURES), held, degraded])
    print_table(["sideEffects", "Goals", *FIGURES, "Need an approval", "Degraded"], table)


if __name__ == "__main__":
    main()
