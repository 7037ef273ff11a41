"""How often narrowing a whole catalogue keeps the capabilities that a goal's gold plan calls."""

import argparse
import json
import time
from statistics import mean

from acm_planner.domains import select_tools
from acm_schemas.reading import as_catalogue
from benchmarks.shared import print_table, shared_path

SETS = ("nestools", "seal_tools", "nestful_glaive", "nestful_rapidapi", "nestful_sgd")


def measure(name: str, goals: int, max_tools: int) -> list[object]:
    folder = shared_path("data", "goals", name)
    catalogue = as_catalogue(folder / "capabilities.json")
    cases = [json.loads(line) for line in (folder / "goals.jsonl").read_bytes().splitlines()][:goals]
    started, kept = time.process_time(), []
    for case in cases:
        chosen = {each.name for each in select_tools(case["intent"], catalogue, max_tools=max_tools).capabilities}
        gold = {task["capability"] for task in case["gold"]["tasks"]}
        kept.append(len(gold & chosen) / len(gold))
    seconds = (time.process_time() - started) / len(cases)
    return [name, len(catalogue.capabilities), len(cases), 100 * mean(kept), 100 * kept.count(1) / len(kept), seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=60, help="the first so many of each set")
    parser.add_argument("--max-tools", type=int, default=12)
    options = parser.parse_args()
    header = ["Set", "Catalogue", "Goals", "Gold tools kept %", "Goals with all kept %", "CPU s each"]
    print_table(header, [measure(name, options.goals, options.max_tools) for name in SETS])


if __name__ == "__main__":
    main()
