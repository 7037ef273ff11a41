"""Plan a release from steps with preconditions and effects."""

from acm_planner.domains import Planning
from acm_planner.examples.search.common import arguments, data_or, report, start

RELEASE = {
    "facts": ["merged"],
    "goal": ["live", "announced"],
    "steps": [
        {"name": "build", "requires": ["merged"], "adds": ["built"]},
        {"name": "test", "requires": ["built"], "adds": ["tested"], "cost": 3},
        {"name": "back_up", "adds": ["backed_up"], "cost": 2},
        {"name": "deploy", "requires": ["tested", "backed_up"], "adds": ["live"], "risk": 0.05},
        {"name": "hot_patch", "requires": ["built"], "adds": ["live"], "risk": 0.8},
        {"name": "write_notes", "requires": ["merged"], "adds": ["notes"]},
        {"name": "announce", "requires": ["live", "notes"], "adds": ["announced"]},
        {"name": "redesign_logo", "adds": ["new_logo"]},
    ],
}


def main() -> None:
    options = arguments(__doc__, gives_plan=True)
    problem = Planning(data_or(RELEASE, options))
    report(problem.to_plan(problem.search()), options.output)


if __name__ == "__main__":
    start(main)
