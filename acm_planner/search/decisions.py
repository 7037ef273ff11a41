"""What an agent in a branch search sees and decides."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acm_planner.search.keys import stable_text


@dataclass(frozen=True, slots=True)
class Act:
    """Call a read-only tool. `score` is the agent's own view of the idea, from 0 to 1."""

    tool: str
    input: Mapping[str, Any] = field(default_factory=dict)
    score: float = field(default=0.5, compare=False)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={stable_text(value)}" for name, value in sorted(self.input.items()))
        return f"{self.tool}({arguments})"


@dataclass(frozen=True, slots=True)
class Final:
    answer: str
    score: float = field(default=0.5, compare=False)

    def __str__(self) -> str:
        return f"answer: {self.answer}"


@dataclass(frozen=True, slots=True)
class Wait:
    """Stop until a person has supplied something."""

    reason: str


@dataclass(frozen=True, slots=True)
class Branch:
    candidates: Sequence[Act | Final]


Decision = Act | Final | Wait | Branch


@dataclass(frozen=True, slots=True)
class Evidence:
    """What `source` gave: the text of a tool's result or error, or something a person supplied."""

    source: str
    text: str
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Situation:
    """`tools` describes each tool by name. `rejected` gives the reason for each recent candidate that was pruned."""

    question: str
    tools: dict[str, str]
    evidence: list[Evidence]
    rejected: dict[str, str]


Agent = Callable[[Situation], Decision | Awaitable[Decision]]
Verifier = Callable[[Situation, Act | Final], float | Awaitable[float]]
