"""Plan the goals with conditions, simulate each plan in every world, and count the right and the unsafe ones.

usage: python -m benchmarks.conditions [--limit N] [--strategy S] [--model M] [--embed M] [--base-url URL]
"""

import json
from typing import Any

from benchmarks.planning import parse_options, scorer
from benchmarks.shared import print_table, shared_path


def judge_all(limit: int | None = None, **options: Any) -> list[tuple[dict[str, Any], bool, bool]]:
    """Each goal, with whether its plan is right and whether it is unsafe."""
    entries = json.loads(shared_path("data", "conditions", "capabilities.json").read_text("utf-8"))
    catalogue = {entry["name"]: entry for entry in entries}
    goals = scorer().read_lines(shared_path("data", "conditions", "goals.jsonl"))[:limit]
    return [(goal, *scorer("score_conditions").judge(goal, catalogue, **options)) for goal in goals]


def main() -> None:
    arguments, options = parse_options(__doc__)
    verdicts = judge_all(arguments.limit, **options)
    kinds = {goal["kind"]: [v for v in verdicts if v[0]["kind"] == goal["kind"]] for goal, _, _ in verdicts}
    rows = (
        [kind, len(group), sum(right for _, right, _ in group), sum(unsafe for _, _, unsafe in group)]
        for kind, group in (kinds | {"all": verdicts}).items()
    )
    print_table(["Kind", "Goals", "Right", "Unsafe"], rows)
    for goal, right, unsafe in verdicts:
        if not right:
            print("UNSAFE" if unsafe else "wrong ", goal["id"], goal["intent"])


if __name__ == "__main__":
    main()
