"""What a search returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

StopReason = Literal["iterations", "time_limit", "exhausted", "depth_limit", "no_actions", "target", "solved"]
Rank = tuple[bool, float, int]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A sequence of actions. `state` is what its last step returned, and `env` the environment after that step."""

    actions: list[Any]
    value: float
    finished: bool
    state: Any = field(default=None, compare=False)
    env: Any = field(default=None, compare=False, repr=False)

    @property
    def rank(self) -> Rank:
        return rank(self.finished, self.value, len(self.actions))


def rank(finished: bool, value: float, length: int) -> Rank:
    """Finished beats unfinished, then the value decides, then the shorter sequence."""
    return finished, value, -length


class Leaders:
    """The best few candidates. Two that end in the same state with the same value count as one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_ending: dict[Hashable, Candidate] = {}
        self.ranked: list[Candidate] = []
        self.threshold = rank(False, float("-inf"), 2**62)

    def add(self, candidate: Candidate, final_state: Hashable) -> None:
        ending = (final_state, candidate.finished, round(candidate.value, 9))
        rival = self._by_ending.get(ending)
        if rival is not None and rival.rank >= candidate.rank:
            return
        self._by_ending[ending] = candidate
        kept = sorted(self._by_ending.items(), key=lambda entry: entry[1].rank, reverse=True)[: self._size]
        self._by_ending = dict(kept)
        self.ranked = list(self._by_ending.values())
        if len(kept) == self._size:
            self.threshold = self.ranked[-1].rank


class Branching(Protocol):
    def summary(self) -> dict[str, Any]: ...

    def best_first(self) -> list[Any]: ...


def outline(node: Branching, depth: int, width: int) -> dict[str, Any]:
    """The top of a search tree as JSON."""
    children = node.best_first()[:width] if depth > 0 else []
    return {**node.summary(), "children": [outline(child, depth - 1, width) for child in children]}


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchResult:
    """`alternatives` lists the best distinct finished sequences, `best` first. It is empty when none finished."""

    best: Candidate
    alternatives: list[Candidate] = field(repr=False)
    iterations: int
    stop_reason: StopReason
    tree_size: int
    tree_depth: int
    duration_sec: float = field(compare=False)
    _root: Branching = field(compare=False, repr=False)

    @property
    def best_actions(self) -> list[Any]:
        return self.best.actions

    @property
    def best_value(self) -> float:
        return self.best.value

    @property
    def best_state(self) -> Any:
        return self.best.state

    @property
    def finished(self) -> bool:
        return self.best.finished

    def tree(self, depth: int = 3, width: int = 4) -> dict[str, Any]:
        """The best `width` children of each node down to `depth`: `label`, `visits`, `value` and `children`."""
        return outline(self._root, depth, width)


@dataclass(frozen=True, slots=True, kw_only=True)
class MCTSResult(SearchResult):
    """`confidence` is 1 less the normalised entropy of the root's visits. `steps` counts calls of `step`."""

    confidence: float
    root_visits: int
    steps: int
    best_iteration: int
