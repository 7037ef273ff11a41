"""Search a workflow, run it, and learn from the run: the agent that looks best is out of service."""

import argparse
from pathlib import Path

from acm_planner import reason
from acm_planner.domains import Workflow
from acm_planner.examples.search.common import start
from acm_planner.search import WorldModel
from acm_runtime import FatalError, capability

SUMMARY = {
    "stages": [{"name": "outline"}, {"name": "summarise"}],
    "agents": [{"name": "expert", "cost": 3, "quality": 0.9}, {"name": "assistant", "cost": 1, "quality": 0.7}],
}


@capability(side_effects=False)
def expert(stage: str, mode: str, previous: str = "") -> str:
    raise FatalError("out of service")


@capability(side_effects=False)
def assistant(stage: str, mode: str, previous: str = "") -> str:
    return f"{previous} {stage}".strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world-model", type=Path, help="keep what is learnt in this file")
    world_model = WorldModel(parser.parse_args().world_model)
    for _ in range(2):
        done = reason(
            "Summarise the report", Workflow(SUMMARY), tools=[expert, assistant], world_model=world_model, store=None
        )
        print(f"{done.effort.level} search: {', '.join(map(str, done.search.best_actions))}: {done.run.status}")


if __name__ == "__main__":
    start(main)
