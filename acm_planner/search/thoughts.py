"""What Tree of Thoughts works on: thoughts, and the two sources that can supply them."""

import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_planner.search.environment import Environment, actions_of, blaming, state_key
from acm_planner.search.keys import label, stable_text
from acm_planner.search.options import ToTConfig
from acm_planner.search.waiting import awaited
from acm_schemas.diagnostics import AcmError

_DEPTH_WEIGHT = 1.5


@dataclass(frozen=True, slots=True)
class ThoughtRequest:
    """Asks a generator for `count` thoughts that could follow `path`, which is empty for the first ones."""

    problem: Any
    path: list[Any]
    count: int
    temperature: float


@dataclass(frozen=True, slots=True)
class Judgement:
    """An evaluator's view of the last thought of a path. A bare number stands for one that is not terminal."""

    score: float
    terminal: bool = False


Generator = Callable[[ThoughtRequest], Iterable[Any] | Awaitable[Iterable[Any]]]
Evaluator = Callable[[Any, list[Any]], float | Judgement | Awaitable[float | Judgement]]


@dataclass(eq=False, slots=True)
class Thought:
    """`score` is the thought's own, and `value` that of the path to it."""

    content: Any = None
    parent: "Thought | None" = field(default=None, repr=False)
    depth: int = 0
    score: float = 0.0
    value: float = 0.0
    terminal: bool = False
    status: Literal["pending", "active", "evaluated", "pruned", "selected"] = "pending"
    children: list["Thought"] = field(default_factory=list, repr=False)
    descendants: int = 0
    key: Hashable = None
    state: Any = None
    env: Any = field(default=None, repr=False)
    rewards: float = 0.0

    def lineage(self) -> list["Thought"]:
        """The thoughts from the first to this one, without the root."""
        line, thought = [], self
        while thought.parent:
            line.append(thought)
            thought = thought.parent
        return line[::-1]

    def adopt(self, children: list["Thought"]) -> None:
        self.children += children
        ancestor: Thought | None = self
        while ancestor:
            ancestor.descendants += len(children)
            ancestor = ancestor.parent

    def path(self) -> list[Any]:
        return [thought.content for thought in self.lineage()]

    def best_first(self) -> list["Thought"]:
        return sorted(self.children, key=lambda child: (child.status == "selected", child.value), reverse=True)

    def summary(self) -> dict[str, Any]:
        name = label(self.content) if self.parent else "root"
        value = round(self.value, 6) if math.isfinite(self.value) else 0.0
        return {"label": name, "visits": 1 + self.descendants, "value": value, "status": self.status}


class GeneratedThoughts:
    """Thoughts from a generator and an evaluator. A path scores the mean of its thoughts, weighted by depth."""

    prune_below, min_solution_score = 0.2, 0.3

    def __init__(self, problem: Any, generator: Generator, evaluator: Evaluator, config: ToTConfig) -> None:
        self._problem = problem
        self._generator = generator
        self._evaluator = evaluator
        self._config = config

    async def root(self) -> Thought:
        return Thought()

    async def propose(self, parent: Thought) -> list[Thought]:
        request = ThoughtRequest(self._problem, parent.path(), self._config.branches, self._config.temperature)
        with blaming("generator"):
            contents = await awaited(self._generator(request))
            if isinstance(contents, str):
                raise TypeError("it returned one string, not a list of thoughts")
            distinct = {stable_text(content): content for content in contents}
        return [Thought(content, parent, parent.depth + 1, key=object()) for content in distinct.values()]

    async def judge(self, thought: Thought) -> None:
        with blaming("evaluator"):
            verdict: Any = await awaited(self._evaluator(self._problem, thought.path()))
            judgement = verdict if isinstance(verdict, Judgement) else Judgement(verdict)
            thought.score, thought.terminal = checked_score(judgement.score, thought, "evaluator"), judgement.terminal
        line = thought.lineage()
        weights = [_DEPTH_WEIGHT ** (one.depth - thought.depth) for one in line]
        thought.value = sum(weight * one.score for weight, one in zip(weights, line, strict=True)) / sum(weights)


class EnvironmentThoughts:
    """An environment's actions as thoughts. Rewards and `evaluate()` already score the whole path."""

    prune_below = min_solution_score = -math.inf

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._reached: dict[Hashable, Thought] = {}

    async def root(self) -> Thought:
        with blaming("environment"):
            root = Thought(env=self._env.clone(), key=(state_key(self._env), False))
        self._reached[root.key] = root
        await self.judge(root)
        return root

    async def propose(self, parent: Thought) -> list[Thought]:
        thoughts = []
        with blaming("environment"):
            for action in actions_of(parent.env):
                env = parent.env.clone()
                state, reward, done = env.step(action)
                thought = Thought(action, parent, parent.depth + 1, terminal=bool(done), state=state, env=env)
                thought.key, thought.rewards = (state_key(env), thought.terminal), parent.rewards + reward
                rival = self._reached.get(thought.key)
                if rival is None or thought.rewards > rival.rewards or thought.depth < rival.depth:
                    self._reached[thought.key] = thought
                    thoughts.append(thought)
        return thoughts

    async def judge(self, thought: Thought) -> None:
        with blaming("environment"):
            worth = thought.rewards + await awaited(thought.env.evaluate())
            thought.score = thought.value = checked_score(worth, thought, "environment")
            thought.terminal = thought.terminal or not actions_of(thought.env)


def checked_score(score: float, thought: Thought, part: str) -> float:
    if not score < math.inf:
        message = f"The {part} scored the path {thought.path()!r:.200} as {score}."
        raise AcmError.of(f"{part}-failed", message, "Return a finite number.")
    return float(score)
