"""Plan by `mcts` with a real model and without one, on the first NesTools goals and the first goals with conditions.

usage: python -m benchmarks.models --base-url "$(.ci/ollama.sh start smollm2-1.7b all-minilm)" [CONTENDER]...

The first run takes an hour or more on a CPU. Replies are cached, so later runs take seconds. Calls, tokens and seconds
are those of the run that filled the cache.
"""

import argparse
import json
import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from acm_planner import plan
from acm_planner.llm import Model
from acm_schemas.documents import FALLBACK_PLAN_ID
from acm_schemas.events import Event
from benchmarks.planning import FIGURES, GoalSet, score, scorer
from benchmarks.shared import print_table, shared_path

CONTENDERS = ("none", "embed", "model", "model+embed")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acm-planner-ci" / "replies"
COSTS = ("calls", "promptTokens", "replyTokens", "seconds")


class Meter(Counter[str]):
    """An `on_event` that adds up what the language model's calls cost, and counts the fallbacks chosen."""

    def __call__(self, event: Event) -> None:
        if event.type == "PLANNING_COMPLETE":
            self["goals"] += 1
            self["fallbacks"] += event.details["planId"] == FALLBACK_PLAN_ID
            print(f"\r{self['goals']} goals, {self['calls']} calls", end="", file=sys.stderr)
        elif event.type == "MODEL_CALL_FAILED":
            self["failures"] += 1
        elif event.type == "MODEL_CALL_COMPLETE" and event.details["purpose"] != "similarity":
            self.update({name: event.details.get(name, 1) for name in COSTS})

    def cells(self) -> list[int]:
        return [self["fallbacks"], self["failures"], *(round(self[name]) for name in COSTS)]


def options_for(contender: str, arguments: argparse.Namespace) -> dict[str, Any]:
    threads = {"num_thread": arguments.threads} if arguments.threads else {}
    limits = {"context_tokens": 4096, "timeout_sec": 3600, "deadline_sec": 7200}
    model = Model(arguments.model, base_url=arguments.base_url, cache=CACHE, options=threads, **limits)
    embed = replace(model, spec=arguments.embed)
    return {
        "none": {},
        "embed": {"embed": embed},
        "model": {"model": model},
        "model+embed": {"model": model, "embed": embed},
    }[contender]


def on_nestools(rows: slice, options: dict[str, Any]) -> list[Any]:
    goals, meter = GoalSet("nestools"), Meter()
    chosen = goals.rows[rows]
    plans = {
        row["id"]: plan(row["intent"], capabilities=goals.offered(row), seed=0, on_event=meter, **options)
        for row in chosen
    }
    figures = score(chosen, plans)
    return [len(chosen), *(figures[name] for name in FIGURES), *meter.cells()]


def on_conditions(rows: slice, options: dict[str, Any]) -> list[Any]:
    folder, meter = shared_path("data", "conditions"), Meter()
    catalogue = {entry["name"]: entry for entry in json.loads((folder / "capabilities.json").read_text("utf-8"))}
    goals = scorer().read_lines(folder / "goals.jsonl")[rows]
    verdicts = [scorer("score_conditions").judge(goal, catalogue, on_event=meter, **options) for goal in goals]
    return [len(goals), sum(right for right, _ in verdicts), sum(unsafe for _, unsafe in verdicts), *meter.cells()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contenders", nargs="*", metavar="CONTENDER", help=", ".join(CONTENDERS))
    parser.add_argument("--base-url")
    parser.add_argument("--model", default="ollama:smollm2-1.7b")
    parser.add_argument("--embed", default="ollama:all-minilm")
    parser.add_argument("--threads", type=int, help="Ollama's num_thread")
    parser.add_argument("--nestools", type=int, default=30, metavar="N")
    parser.add_argument("--conditions", type=int, default=12, metavar="N")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="start after the first N goals of each set")
    arguments = parser.parse_args()
    if unknown := set(arguments.contenders) - set(CONTENDERS):
        parser.error(f"no such contender: {', '.join(sorted(unknown))}")

    costs = ["Fallbacks", "Failed calls", "Calls", "Tokens read", "Tokens written", "Model s"]
    for title, count, columns, measure in (
        ("NesTools", arguments.nestools, FIGURES, on_nestools),
        ("Conditions", arguments.conditions, ("right", "unsafe"), on_conditions),
    ):
        if count:
            rows = slice(arguments.skip, arguments.skip + count)
            names = arguments.contenders or CONTENDERS
            table = [[name, *measure(rows, options_for(name, arguments))] for name in names]
            print(file=sys.stderr)
            print_table([title, "Goals", *columns, *costs], table)


if __name__ == "__main__":
    main()
