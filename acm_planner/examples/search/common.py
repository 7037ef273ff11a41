"""What the examples share: taking the user's file, and showing a refusal."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acm_planner.domains.base import Source
from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.documents import PlanSet
from acm_schemas.reading import dump


def start(main: Callable[[], None]) -> None:
    try:
        main()
    except AcmError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def arguments(description: str | None, *, gives_plan: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, help="your own data, as JSON or YAML")
    if gives_plan:
        parser.add_argument("-o", "--output", type=Path, help="write the plan file here")
    return parser.parse_args()


def data_or(sample: dict[str, Any], options: argparse.Namespace) -> Source:
    path: Path | None = options.data
    return path or sample


def report(plans: PlanSet, output: Path | None) -> None:
    plan = plans.chosen
    print(plan.rationale)
    for task in plan.tasks:
        after = ", ".join(edge.source for edge in plan.edges if edge.target == task.id)
        print(f"  {task.title or task.id} calls {task.capability}" + (f", after {after}" if after else ""))
    if output:
        try:
            output.write_text(dump(plans), encoding="utf-8")
        except OSError as error:
            message = f"The plan file cannot be written: {error.strerror}."
            raise UsageError.of("unwritable-file", message, "Name another place.", file=str(output)) from None
