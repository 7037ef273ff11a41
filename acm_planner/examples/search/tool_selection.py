"""Narrow a catalogue to the capabilities that a goal needs."""

import argparse
from pathlib import Path

from acm_planner.domains import select_tools
from acm_planner.examples.search.common import start

CATALOGUE = [
    {"name": f"{verb}_{thing}", "description": f"{verb.title()} one {thing}.", "sideEffects": verb != "find"}
    for thing in ("order", "invoice", "customer", "ticket", "shipment", "product", "coupon", "review")
    for verb in ("find", "create", "update", "cancel", "archive")
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goal", nargs="?", default="Find the customer, cancel their order and create a coupon")
    parser.add_argument("--capabilities", type=Path, help="your own catalogue")
    parser.add_argument("--max-tools", type=int, default=3)
    options = parser.parse_args()
    chosen = select_tools(options.goal, options.capabilities or CATALOGUE, max_tools=options.max_tools)
    print("\n".join(contract.name for contract in chosen.capabilities) or "No capability fits the goal.")


if __name__ == "__main__":
    start(main)
