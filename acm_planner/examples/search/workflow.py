"""Choose an agent and an execution mode for each stage of a report, within a budget."""

from acm_planner.domains import Workflow
from acm_planner.examples.search.common import arguments, data_or, report, start

REPORT = {
    "budget": 12,
    "maxLatencySec": 120,
    "stages": [
        {"name": "research", "skill": "search"},
        {"name": "draft", "skill": "write", "weight": 2},
        {"name": "review"},
    ],
    "agents": [
        {"name": "scout", "cost": 1, "quality": 0.7, "latencySec": 10, "skills": ["search"]},
        {"name": "generalist", "cost": 2, "quality": 0.65, "latencySec": 15},
        {"name": "author", "cost": 4, "quality": 0.85, "latencySec": 30, "skills": ["write"]},
    ],
    "modes": [
        {"name": "direct"},
        {"name": "reflect", "cost": 1.5, "quality": 1.12, "latency": 2},
        {"name": "ensemble", "cost": 3, "quality": 1.25, "latency": 1.2},
    ],
}


def main() -> None:
    options = arguments(__doc__, gives_plan=True)
    workflow = Workflow(data_or(REPORT, options))
    report(workflow.to_plan(workflow.search()), options.output)


if __name__ == "__main__":
    start(main)
