"""Plan the five goal sets and score the plans against their gold graphs.

usage: python -m benchmarks.planning [SET]... [--limit N] [--strategy S] [--model M] [--embed M] [--base-url URL]

The weights were fitted on the even rows, so the odd rows are reported apart as held out.
"""

import argparse
import json
import runpy
import time
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

from acm_planner import plan
from acm_schemas import PlanSet, validate
from benchmarks.shared import print_table, shared_path

SETS = ("nestools", "nestful_glaive", "nestful_rapidapi", "nestful_sgd", "seal_tools")
FIGURES = ("tools", "links", "literals", "graph")


@cache
def scorer(name: str = "score_plans") -> Any:
    return SimpleNamespace(**runpy.run_path(str(shared_path("tools", f"{name}.py"))))


class GoalSet:
    def __init__(self, name: str, limit: int | None = None) -> None:
        self.rows: list[dict[str, Any]] = scorer().read_lines(shared_path("data", "goals", name, "goals.jsonl"))[:limit]
        self.catalogue = json.loads(shared_path("data", "goals", name, "capabilities.json").read_text("utf-8"))
        self._by_name = {entry["name"]: entry for entry in self.catalogue}

    def offered(self, row: dict[str, Any]) -> list[dict[str, Any]]:
        return [self._by_name[name] for name in row["capabilities"]] if row["capabilities"] else self.catalogue

    def plan_all(self, **options: Any) -> dict[str, PlanSet]:
        return {row["id"]: plan(row["intent"], capabilities=self.offered(row), seed=0, **options) for row in self.rows}


def score(rows: Sequence[dict[str, Any]], plans: dict[str, PlanSet]) -> dict[str, Any]:
    return dict(scorer().score(list(rows), {name: found.chosen.to_dict() for name, found in plans.items()}))


def parse_options(description: str | None, *, sets: bool = False) -> tuple[argparse.Namespace, dict[str, Any]]:
    """The command line, and the part of it that is for `plan`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if sets:
        parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--limit", type=int, help="only the first N goals")
    names = ("strategy", "model", "embed", "base_url")
    for name in names:
        parser.add_argument("--" + name.replace("_", "-"))
    arguments = parser.parse_args()
    return arguments, {name: value for name in names if (value := getattr(arguments, name))}


def main() -> None:
    arguments, options = parse_options(__doc__, sets=True)
    table = []
    for name in arguments.sets or SETS:
        goals = GoalSet(name, arguments.limit)
        started = time.process_time()
        plans = goals.plan_all(**options)
        milliseconds = round(1000 * (time.process_time() - started) / len(plans))
        valid = {key for key, found in plans.items() if validate(found.to_dict()).valid}
        for label, rows in (("all", goals.rows), ("tuning", goals.rows[::2]), ("held out", goals.rows[1::2])):
            if rows:
                figures = score(rows, plans)
                checked = sum(row["id"] in valid for row in rows)
                table.append([name, label, len(rows), *(figures[key] for key in FIGURES), checked, milliseconds])
    print_table(["Set", "Rows", "Goals", *FIGURES, "Valid files", "CPU ms a goal"], table)


if __name__ == "__main__":
    main()
