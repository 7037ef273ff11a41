"""How much each kind of evidence counts. `python -m benchmarks.fit_weights` derives weights.json."""

import json
from functools import cache
from importlib.resources import files

Features = dict[str, float]


@cache
def weights(table: str) -> dict[str, float]:
    """`steps` weighs a capability for a request, and `inputs` a value for an input."""
    tables: dict[str, dict[str, float]] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return tables[table]


def weigh(table: str, features: Features) -> float:
    known = weights(table)
    return sum(known.get(name, 0.0) * value for name, value in features.items())
