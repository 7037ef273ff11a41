"""The options of each search, checked when they are made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, TypeVar

from acm_schemas.diagnostics import UsageError, near_matches

C = TypeVar("C")

RolloutPolicy = Callable[[Any, Sequence[Any], Random], Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class MCTSConfig:
    """An iteration tries one new sequence. Only a search that meets `time_limit_sec` depends on the clock.

    target_value: stop at a finished sequence worth this much.
    max_depth: the longest sequence, tree and rollout together.
    exploration: its weight, in units of the range of values seen.
    depth_preference: UCT-DP's bonus for the depth that a child's subtree has reached. 0 gives plain UCB1 or PUCT.
    refinement: the share of iterations that replace, swap, move, reverse or drop actions of the best sequence.
    rollout: random and weighted by any priors, or random, greedy, or `policy(env, actions, random) -> action`.
    rollout_depth: by default to the end, or 10 steps once 16 iterations have found no end but differing values.
        0 evaluates each new node as it is.
    simulations: rollouts from each new node.
    discount: applied to the values that steer the search. With `objective="discounted"`, also to those reported.
    workers: threads that roll out and evaluate at once, with virtual loss. Clones must be safe to use side by side.
    alternatives: how many finished sequences to keep.
    """

    iterations: int = 1000
    seed: int = 0
    time_limit_sec: float | None = 300
    target_value: float | None = None
    max_depth: int = 200
    exploration: float = math.sqrt(2)
    depth_preference: float = 0.5
    use_priors: bool = True
    refinement: float = 0.5
    rollout: Literal["random", "priors", "greedy"] | RolloutPolicy = "priors"
    rollout_depth: int | None = None
    simulations: int = 1
    discount: float = 0.99
    objective: Literal["total", "discounted"] = "total"
    share_states: bool = True
    workers: int = 1
    alternatives: int = 5

    def __post_init__(self) -> None:
        check_numbers(self, "iterations max_depth simulations workers alternatives", 1, whole=True)
        check_numbers(self, "seed", whole=True)
        check_numbers(self, "rollout_depth", 0, whole=True, optional=True)
        check_numbers(self, "time_limit_sec", 0, optional=True)
        check_numbers(self, "target_value", optional=True)
        check_numbers(self, "exploration depth_preference", 0)
        check_numbers(self, "refinement discount", 0, 1)
        check_choice(self, "objective", ("total", "discounted"))
        if not callable(self.rollout):
            check_choice(self, "rollout", ("random", "priors", "greedy"))


@dataclass(frozen=True, slots=True, kw_only=True)
class ToTConfig:
    """An iteration expands one thought. `solutions=None` spends the whole budget looking for better ones.

    Scores from an evaluator lie between 0 and 1, so the two thresholds default to 0.2 and 0.3 for them. An
    environment's values have no such scale, and none is applied unless it is given.
    """

    strategy: Literal["beam", "bfs", "dfs"] = "beam"
    beam_width: int = 3
    max_depth: int = 10
    branches: int = 5
    prune_below: float | None = None
    min_solution_score: float | None = None
    backtracking: bool = True
    temperature: float = 0.7
    iterations: int = 100
    time_limit_sec: float | None = 300
    solutions: int | None = 1
    alternatives: int = 5

    def __post_init__(self) -> None:
        check_choice(self, "strategy", ("beam", "bfs", "dfs"))
        check_numbers(self, "beam_width max_depth branches iterations alternatives", 1, whole=True)
        check_numbers(self, "solutions", 1, whole=True, optional=True)
        check_numbers(self, "prune_below min_solution_score", optional=True)
        check_numbers(self, "time_limit_sec", 0, optional=True)
        check_numbers(self, "temperature", 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class BranchConfig:
    """An iteration asks the agent once. The oldest evidence gives way to the newest."""

    iterations: int = 20
    time_limit_sec: float | None = 300
    max_evidence: int = 12
    max_evidence_chars: int = 2000

    def __post_init__(self) -> None:
        check_numbers(self, "iterations max_evidence max_evidence_chars", 1, whole=True)
        check_numbers(self, "time_limit_sec", 0, optional=True)


def config_or_default(config: C | None, kind: type[C]) -> C:
    if config is not None and not isinstance(config, kind):
        message = f"The options are a {type(config).__name__}."
        raise UsageError.of("bad-option", message, f"Give them as {kind.__name__}(...).")
    return kind() if config is None else config


def check_numbers(
    owner: object,
    names: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    optional: bool = False,
) -> None:
    """Refuse any of the attributes `names`, separated by spaces, that is not a number from `low` to `high`."""
    for name in names.split():
        value = getattr(owner, name)
        if value is None and optional:
            continue
        if isinstance(value, int if whole else int | float) and not isinstance(value, bool) and low <= value <= high:
            continue
        wanted = "a whole number" if whole else "a number"
        if low > -math.inf:
            wanted += f" from {low} to {high}" if high < math.inf else f" of {low} or more"
        raise _bad_option(owner, name, f"Give {wanted}.")


def check_choice(owner: object, name: str, choices: Sequence[str]) -> None:
    if getattr(owner, name) not in choices:
        raise _bad_option(owner, name, near_matches(str(getattr(owner, name)), choices))


def _bad_option(owner: object, name: str, hint: str) -> UsageError:
    return UsageError.of("bad-option", f"{type(owner).__name__}.{name} cannot be {getattr(owner, name)!r}.", hint)
