"""Derive acm_planner/planning/english/selection/weights.json from the tuning rows of the goal sets.

usage: python -m benchmarks.fit_weights [steps] [inputs]

The features name no subject ("the input's label stands left of the value"), so the weights carry over to other
domains. Odd rows are never used here: `benchmarks.planning` reports them apart, which shows how well they carry.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.binder import Binder
from acm_planner.planning.english.binding.links import absence_features
from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.catalogue.index import index_for
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.english.selection.weights import SET_BY_RULE, Features, weights
from acm_schemas.documents import Context, Goal
from benchmarks.planning import GoalSet, scorer

# Seal-Tools offers few and similar tools and rarely links them, so it would swamp the rest.
SHARES = {"nestools": 1.0, "nestful_glaive": 1.5, "seal_tools": 0.4, "nestful_sgd": 1.0, "nestful_rapidapi": 0.7}
TABLE = Path(str(files("acm_planner.planning.english.selection").joinpath("weights.json")))
AGAINST = re.compile("missing|unused|differs|another|extra|repeat|lookalike|earlier|loosely")
Steps = tuple[Match, ...]


@dataclass
class Decision:
    """Rival options, some of which are right."""

    options: list[Features]
    right: list[bool]
    share: float


def tuning_goals() -> Iterator[tuple[Analysis, list[dict[str, Any]], float]]:
    for name, share in SHARES.items():
        goals = GoalSet(name)
        for row in goals.rows[::2]:
            analysis = Analysis(Goal(intent=row["intent"]), Context(), index_for(goals.offered(row)))
            yield analysis, row["gold"]["tasks"], share


def beam(analysis: Analysis, width: int = 24) -> list[Steps]:
    """The best choices of capabilities under the present weights."""
    paths: list[tuple[float, Steps]] = [(0.0, ())]
    for request in analysis.requests:
        options = [] if request.negated else analysis.options(request)
        frontier = paths
        for _ in range(3):
            frontier = [
                (value + analysis.evidence.worth(match, steps), (*steps, match))
                for value, steps in frontier
                for match in options
                if match not in steps
            ]
            frontier = sorted(frontier, key=lambda path: -path[0])[:width]
            paths = sorted([*paths, *frontier], key=lambda path: -path[0])[:width]
    return [steps for _, steps in paths]


def gold_steps(analysis: Analysis, tasks: Sequence[dict[str, Any]]) -> list[Match | None]:
    """The request that each gold task serves, going by shared words, its literals and the tasks' order."""

    def fit_of(match: Match, task: dict[str, Any]) -> float:
        text = match.request.text.lower()
        literals = [str(value).lower() in text for value in task["input"].values() if "${" not in str(value)]
        features = match.features
        plain = 2 * features["name"] + features["description"] + features["object in name"] + features["verb same"] / 2
        return (
            2
            + plain
            + features["verb similar"] / 2
            + features.get("command", 0) / 2
            + sum(literals) / (len(literals) + 1)
        )

    paths: list[tuple[float, list[Match | None]]] = [(0.0, [])]
    for task in tasks:
        profile = analysis.index.profiles[task["capability"]]
        options = [analysis.evidence.match(request, profile) for request in analysis.requests if not request.negated]
        grown = [(value, [*found, None]) for value, found in paths]
        for value, found in paths:
            last = max((match.request.index for match in found if match), default=-1)
            for match in (match for match in options if match not in found):
                disorder = 1.2 if match.request.index < last else 0.8 if match.request.index == last else 0
                grown.append((value + fit_of(match, task) - disorder, [*found, match]))
        paths = sorted(grown, key=lambda path: -path[0])[:8]
    return paths[0][1]


def plan_features(analysis: Analysis, steps: Steps) -> Features:
    total: Counter[str] = Counter()
    for at, match in enumerate(steps):
        total.update(match.features | analysis.evidence.step_features(match, steps[:at]))
    return dict(total)


def step_decision(
    analysis: Analysis, tasks: Sequence[dict[str, Any]], share: float, rivals: dict[Steps, None]
) -> Decision:
    vars(analysis).pop("evidence", None)  # What it remembers was weighed with the weights of the round before.
    found = beam(analysis)
    gold = tuple(sorted(filter(None, gold_steps(analysis, tasks)), key=lambda match: match.request.index))
    rivals.update(dict.fromkeys([gold, *(gold[:at] + gold[at + 1 :] for at in range(len(gold))), *found]))
    right = [_is_near(steps, gold) for steps in rivals]
    return Decision([plan_features(analysis, steps) for steps in rivals], right, share)


def _is_near(steps: Steps, gold: Steps) -> bool:
    """The same calls, with at most one put on another request."""
    same = Counter(match.profile for match in steps) == Counter(match.profile for match in gold)
    return same and len({(m.request, m.profile) for m in steps} - {(m.request, m.profile) for m in gold}) <= 1


def input_decisions(analysis: Analysis, tasks: Sequence[dict[str, Any]], share: float) -> Iterator[Decision]:
    """Each input's options, with the gold steps before it in place."""
    normal = scorer().normal
    earlier: list[Operation] = []
    for task, match in zip(tasks, gold_steps(analysis, tasks), strict=True):
        if match is None:
            continue
        step = Operation(match.profile, match.request, "", id=task["id"])
        binder = Binder(analysis, step, match.request, list(earlier))
        for field in match.profile.inputs:
            options = list(binder.options(field, every=True))
            value = task["input"].get(field.name)
            links = re.findall(r"\$\{tasks\.(\w+)\.output([^}]*)\}", json.dumps(value))
            if links:
                right = [f"{{outputs.{links[0][0]}{links[0][1]}}}" in json.dumps(option.template) for option in options]
            else:
                right = [value is not None and normal(option.template) == normal(value) for option in options]
            if found := next(
                (option for option, hit in zip(options, right, strict=True) if hit and option.mention), None
            ):
                step.mentions[field.name] = found.mention
            if options:
                yield Decision(
                    [*(o.features for o in options), absence_features(field, match.profile)],
                    [*right, not any(right)],
                    share,
                )
        earlier.append(step)


def fit(
    decisions: Sequence[Decision], shrinkage: float, least_uses: int, sign: Callable[[str], int], fixed: Features
) -> dict[str, float]:
    """A conditional logit with a ridge penalty, by Adam."""
    uses = Counter(name for d in decisions for name in {n for option in d.options for n, v in option.items() if v})
    names = sorted(name for name, count in uses.items() if count >= least_uses or name in fixed)
    column = {name: at for at, name in enumerate(names)}
    options = [option for decision in decisions for option in decision.options]
    cells = [(at, column[n], v) for at, option in enumerate(options) for n, v in option.items() if v and n in column]
    rows, columns, values = (np.array(part) for part in zip(*cells, strict=True))
    group = np.repeat(np.arange(len(decisions)), [len(decision.options) for decision in decisions])
    right = np.array([hit for decision in decisions for hit in decision.right], float)
    share = np.array([decision.share for decision in decisions])[group]
    signs = np.array([sign(name) for name in names])
    found, mean, spread = np.zeros((3, len(names)))
    for step in range(1, 301):
        odds = np.exp(np.clip(np.bincount(rows, values * found[columns], len(options)), -60, 60))
        error = odds / np.bincount(group, odds)[group] - odds * right / np.bincount(group, odds * right)[group]
        slope = np.bincount(columns, values * (share * error)[rows], len(names)) + shrinkage * found
        mean, spread = 0.9 * mean + 0.1 * slope, 0.99 * spread + 0.01 * slope**2
        found -= 0.2 * (1 - step / 310) * mean / (1 - 0.9**step) / (np.sqrt(spread / (1 - 0.99**step)) + 1e-8)
        found = np.where(found * signs < 0, 0, found)
        for name in fixed.keys() & column.keys():
            found[column[name]] = fixed[name]
    return {
        name: round(float(weight), 2)
        for name, weight in zip(names, found, strict=True)
        if abs(weight) >= 0.05 and name not in fixed
    }


def step_sign(name: str) -> int:
    """Shared words may only count for a step, and a fault only against it, whatever a few goals suggest."""
    if name in ("step", "command", "question", "wish", "statement", "fragment"):
        return 0
    return -1 if name != "extra is fed" and AGAINST.search(name) else 1


def store(table: str, found: dict[str, float]) -> None:
    tables = json.loads(TABLE.read_text("utf-8")) | {table: found}
    TABLE.write_text(json.dumps(tables, indent=1) + "\n", "utf-8")
    weights.cache_clear()


def main(tables: Sequence[str]) -> None:
    goals = list(tuning_goals())
    if "steps" in tables:
        # Each round adds the rivals that the last round's weights let through.
        rivals: list[dict[Steps, None]] = [{} for _ in goals]
        for _ in range(2):
            store(
                "steps",
                fit(
                    [step_decision(*goal, seen) for goal, seen in zip(goals, rivals, strict=True)],
                    0.7,
                    5,
                    step_sign,
                    {},
                ),
            )
    if "inputs" in tables:
        store(
            "inputs",
            fit(
                [decision for goal in goals for decision in input_decisions(*goal)],
                0.7,
                6,
                lambda _: 0,
                SET_BY_RULE["inputs"],
            ),
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["steps", "inputs"])
