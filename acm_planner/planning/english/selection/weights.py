"""How much each kind of evidence counts. `python -m benchmarks.fit_weights` derives weights.json."""

import json
from functools import cache
from importlib.resources import files

Features = dict[str, float]


# Signs that are decisive where they occur, but that the tuning goals hardly ever show.
SET_BY_RULE = {
    "inputs": {"form agrees": 3.0, "form differs": -4.0, "choice nearby": 4.0, "side agrees": 3.0, "side differs": -5.0}
}


@cache
def weights(table: str) -> dict[str, float]:
    """`steps` weighs a capability for a request, and `inputs` a value for an input."""
    tables: dict[str, dict[str, float]] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return tables[table] | SET_BY_RULE.get(table, {})


def weigh(table: str, features: Features) -> float:
    known = weights(table)
    return sum([known.get(name, 0.0) * value for name, value in features.items() if value])
