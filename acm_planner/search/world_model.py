"""What earlier searches and real runs have taught, for later searches of the same problem."""

import math
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from acm_planner.search.environment import Environment, actions_of, blaming, check_environment, priors_of
from acm_planner.search.keys import stable_key
from acm_planner.search.options import check_numbers
from acm_planner.search.refinement import Move
from acm_planner.search.results import Candidate, MCTSResult
from acm_planner.search.tree import Node
from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import UsageError

if TYPE_CHECKING:
    from acm_planner.search.memory import Memory

_STATES_PER_SEARCH = 500
_PRIOR_SHARPNESS = 3.0


class WorldModel:
    """Value estimates, transition counts and corrections from real runs, kept in `path` or only in memory.

    States are known by the environment's class name and `get_state_hash()`, so that hash must be the same in every
    process. Beyond `max_states`, the least recently used are forgotten.
    """

    def __init__(self, path: str | PathLike[str] | None = None, *, max_states: int = 20_000) -> None:
        from acm_planner.search.memory import read_memory

        self.path = None if path is None else Path(path)
        self.max_states = max_states
        check_numbers(self, "max_states", 1, whole=True)
        self._memory = read_memory(self.path)
        self._lock = Lock()

    @property
    def digest(self) -> str:
        """Identifies what has been learnt. The same digest, environment and options give the same result."""
        return digest_bytes(self._memory.text().encode())

    def visits(self, env: Environment) -> int:
        """How many times earlier searches went on from this state."""
        record = self._memory.states.get(_state_key(env))
        return sum(mean.count for mean in record.transitions.values()) if record else 0

    def record_outcome(
        self, env: Environment, actions: Sequence[Any], *, error: float, blame: Iterable[Any] = ()
    ) -> None:
        """Learn that really taking `actions` from `env` was worth `error` more than `env` says (less, if negative).

        Later searches add the mean error to their rewards. It is spread over these steps, or else laid whole on
        each action in `blame`, wherever in this problem that action is taken.
        """
        from acm_planner.search.memory import Mean

        check_environment(env)
        if not math.isfinite(error):
            raise UsageError.of("bad-option", f"An outcome's error cannot be {error}.", "Give a finite number.")
        problem, blamed = _state_key(env), {stable_key(action) for action in blame}
        with blaming("environment"):
            steps = list(_steps(env, actions))
        with self._changing() as memory:
            for action in sorted(blamed):
                memory.blame.setdefault(problem + action, Mean()).add(error)
            for state, action in () if blamed else steps:
                memory.touch(state).errors.setdefault(action, Mean()).add(error / len(steps))
                if cleared := memory.blame.get(problem + action):
                    cleared.add(0.0)

    def _inform(self, env: Environment) -> "Informed":
        return Informed(env, self._memory)

    def _learn(self, root: Node, result: MCTSResult) -> MCTSResult:
        """Keep the top of a search's tree and its best sequence, and return the result in the caller's terms."""
        from acm_planner.search.memory import Mean

        with self._changing() as memory:
            for node in reversed(_top_of(root)):
                record = memory.touch(_state_key(_inner(node.env)))
                for child in node.best_first():
                    if child.visits and node.weight:
                        to_go = (child.quality() - node.discounted) / node.weight
                        action = stable_key(node.actions[child.index])
                        record.transitions.setdefault(action, Mean()).add(to_go, child.visits)
            for state, action in _steps(_inner(root.env), result.best_actions):
                memory.touch(state).best = action
        return replace(result, best=_unwrapped(result.best), alternatives=list(map(_unwrapped, result.alternatives)))

    @contextmanager
    def _changing(self) -> Iterator["Memory"]:
        """Change a fresh copy, which keeps what other processes have added and leaves running searches alone."""
        from acm_planner.search.memory import changing_memory

        with self._lock:
            with changing_memory(self.path) if self.path else nullcontext(self._memory.twin()) as memory:
                yield memory
                for key in list(memory.states)[: -self.max_states]:
                    del memory.states[key]
            self._memory = memory


class Informed:
    """An environment seen through a memory: estimates shape its priors, and real errors its rewards."""

    def __init__(self, env: Environment, memory: "Memory") -> None:
        self.inner = env
        self._memory = memory
        self._problem = _state_key(env)
        self._has_errors = bool(memory.blame) or any(record.errors for record in memory.states.values())

    def __getattr__(self, name: str) -> Any:
        """A rollout policy reads the attributes of its own environment."""
        return getattr(object.__getattribute__(self, "inner"), name)

    def get_state_hash(self) -> Hashable:
        return self.inner.get_state_hash()

    def get_actions(self) -> Iterable[Any]:
        return self.inner.get_actions()

    def evaluate(self) -> Any:
        return self.inner.evaluate()

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = copy(self.__dict__) | {"inner": self.inner.clone()}
        return twin

    def step(self, action: Any) -> tuple[Any, float, bool]:
        if not self._has_errors:
            return self.inner.step(action)
        key, record = stable_key(action), self._memory.states.get(_state_key(self.inner))
        errors = (self._memory.blame.get(self._problem + key), record.errors.get(key) if record else None)
        state, reward, done = self.inner.step(action)
        return state, reward + sum(error.value for error in errors if error), done

    def get_priors(self) -> list[float] | None:
        record = self._memory.states.get(_state_key(self.inner))
        actions = actions_of(self.inner)
        priors = priors_of(self.inner, len(actions))
        values = {action: mean.value for action, mean in record.transitions.items()} if record else {}
        low, high = min(values.values(), default=0.0), max(values.values(), default=0.0)
        if low == high:
            return priors
        standing = [(values.get(stable_key(action), (low + high) / 2) - low) / (high - low) for action in actions]
        weights = priors or [1.0] * len(actions)
        return [weight * math.exp(_PRIOR_SHARPNESS * place) for weight, place in zip(weights, standing, strict=True)]

    def best_line(self, limit: int) -> list[Move]:
        """The remembered best sequence from here, as far as its actions are still on offer."""
        env = self.inner.clone()
        line: list[Move] = []
        while len(line) < limit and (record := self._memory.states.get(_state_key(env))):
            offered = {stable_key(action): (action, index) for index, action in enumerate(actions_of(env))}
            if record.best is None or record.best not in offered:
                break
            line.append(offered[record.best])
            if env.step(line[-1][0])[2]:
                break
        return line


def _state_key(env: Environment) -> str:
    return stable_key((type(env).__name__, env.get_state_hash()))


def _steps(start: Environment, actions: Sequence[Any]) -> Iterator[tuple[str, str]]:
    env = start.clone()
    for action in actions:
        yield _state_key(env), stable_key(action)
        if env.step(action)[2]:
            return


def _top_of(root: Node) -> list[Node]:
    """The nodes nearest the root that the search came back to."""
    nodes: list[Node] = []
    queue = deque([root])
    while queue and len(nodes) < _STATES_PER_SEARCH:
        nodes.append(queue.popleft())
        queue.extend(child for child in nodes[-1].best_first() if len(child.best_first()) > 1)
    return nodes


def _inner(env: Environment) -> Environment:
    return env.inner if isinstance(env, Informed) else env


def _unwrapped(candidate: Candidate) -> Candidate:
    return replace(candidate, env=_inner(candidate.env))
