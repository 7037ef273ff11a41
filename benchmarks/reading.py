"""How the time to read a plan grows with its size, and what checking a value costs: `python -m benchmarks.reading`."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from acm_schemas import load
from acm_schemas.values import SchemaValidator
from benchmarks.shared import best_times, print_table

SIZES = (1_000, 10_000)
CHECKS = 2_000
MOST_GROWTH = 15


def chain(size: int, capability_key: str = "capability") -> dict[str, Any]:
    tasks = [{"id": f"t{n}", capability_key: "step", "input": {"n": f"${{outputs.t{n - 1}.n}}"}} for n in range(size)]
    return {"tasks": tasks, "edges": [{"from": f"t{n}", "to": f"t{n + 1}"} for n in range(size - 1)]}


def sources(size: int, folder: Path) -> dict[str, Any]:
    plan = chain(size)
    texts = {
        "JSON file": json.dumps(plan, indent=2),
        "JSON file with a comment": "// A chain.\n" + json.dumps(plan, indent=2),
        "YAML file": yaml.dump(plan, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)),
    }
    found: dict[str, Any] = {"dict": plan, "dict in the reference's spelling": chain(size, "capabilityRef")}
    for number, (name, text) in enumerate(texts.items()):
        found[name] = folder / f"plan-{size}-{number}"
        found[name].write_text(text, encoding="utf-8")
    return found


def report_plans() -> bool:
    small, large = SIZES
    with tempfile.TemporaryDirectory() as folder:
        given = {size: sources(size, Path(folder)) for size in SIZES}
        loads = {f"{name} {size}": partial(load, source) for size in SIZES for name, source in given[size].items()}
        seconds = best_times(loads, clock=time.process_time)
    times = [(name, seconds[f"{name} {small}"], seconds[f"{name} {large}"]) for name in given[small]]
    rows = [(name, many / large * 1e6, many / few) for name, few, many in times]
    print_table(["Source", f"µs a task and its edge, at {large:,}", f"{large:,} tasks / {small:,}"], rows)
    return all(growth <= MOST_GROWTH for _, _, growth in rows)


def report_values() -> None:
    fields = {"orderId": {"type": "string"}, "amount": {"type": "number", "minimum": 0}}
    schema = {"type": "object", "properties": fields, "required": ["orderId"]}
    values = [{"orderId": "O123", "amount": 49.99}] * CHECKS
    checks = {"ours": SchemaValidator(schema).faults, "jsonschema": jsonschema.Draft202012Validator(schema).is_valid}
    runs = {name: partial(lambda check: list(map(check, values)), check) for name, check in checks.items()}
    seconds = best_times(runs, clock=time.process_time)
    print_table(["Validator", "µs for a small valid input"], [(name, s / CHECKS * 1e6) for name, s in seconds.items()])


if __name__ == "__main__":
    linear = report_plans()
    report_values()
    sys.exit(0 if linear else f"Reading grew by more than {MOST_GROWTH} times.")
