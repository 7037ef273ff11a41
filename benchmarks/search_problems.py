"""Generated problems for the search benchmarks."""

from random import Random
from typing import Any, Self


class Trail:
    """Choose one of `width` symbols, `depth` times. Each pair of neighbours has a payoff, paid at the end.

    Its steps cost almost nothing, so a search's own overhead shows. It has our five methods and OpenSpiel's.
    """

    def __init__(self, payoffs: list[list[list[float]]], path: tuple[int, ...] = (), total: float = 0.0) -> None:
        self.payoffs, self.path, self.total = payoffs, path, total

    @classmethod
    def generate(cls, width: int, depth: int, seed: int = 0) -> Self:
        random = Random(seed)
        return cls([[[random.random() / depth for _ in range(width)] for _ in range(width)] for _ in range(depth)])

    def clone(self) -> Self:
        return type(self)(self.payoffs, self.path, self.total)

    def get_state_hash(self) -> tuple[int, ...]:
        return self.path

    def get_actions(self) -> list[int]:
        return list(range(len(self.payoffs[0])))

    def step(self, action: int) -> tuple[tuple[int, ...], float, bool]:
        self.total += self.payoffs[len(self.path)][self.path[-1] if self.path else 0][action]
        self.path += (action,)
        return self.path, 0.0, len(self.path) == len(self.payoffs)

    def evaluate(self) -> float:
        return self.total

    legal_actions = get_actions
    apply_action = step

    def is_terminal(self) -> bool:
        return len(self.path) == len(self.payoffs)

    def is_chance_node(self) -> bool:
        return False

    def current_player(self) -> int:
        return 0

    def returns(self) -> list[float]:
        return [self.total]


def workflow_data(seed: int, stages: int = 6) -> dict[str, Any]:
    """7 modes and 13 agents, where quality costs more and more. Costs are whole, so the optimum can be computed."""
    random = Random(seed)
    skills = ["search", "write", "code", "check"]
    qualities = [random.uniform(0.4, 0.85) for _ in range(13)]
    return {
        "budget": 22 * stages,
        "stages": [{"name": f"s{n}", "weight": random.randint(1, 4), "skill": skills[n % 4]} for n in range(stages)],
        "agents": [
            {
                "name": f"a{n}",
                "quality": quality,
                "cost": round(30 * quality**3 * random.uniform(0.7, 1.3)) + 1,
                "skills": [skill for skill in skills if skill != skills[n % 4]],
            }
            for n, quality in enumerate(qualities)
        ],
        "modes": [
            {"name": f"m{n}", "cost": 1 + n, "quality": 1 + n**0.6 * random.uniform(0.08, 0.14)} for n in range(7)
        ],
    }
