"""The five-method protocol that every search runs on, and what happens when an environment breaks it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from traceback import extract_tb
from typing import Any, Protocol, Self

from acm_planner.search.keys import stable_text
from acm_schemas.diagnostics import AcmError, UsageError

_METHODS = ("get_state_hash", "get_actions", "step", "evaluate", "clone")
_CONTRACT = (
    "get_actions() returns a list, step(action) returns (state, reward, done), evaluate() returns a number "
    "and clone() returns an independent copy."
)


class Environment(Protocol):
    """A single-player problem. A sequence is worth its rewards plus `evaluate()` of the state that it ends in.

    An environment may also have `get_priors()`: a weight for each action of `get_actions()`, or None. One whose
    `evaluate()` improves on the actions taken may have `get_improved_actions()`, for the search to vary instead.
    """

    def get_state_hash(self) -> Hashable:
        """Equal for states that have the same future."""

    def get_actions(self) -> Iterable[Any]: ...

    def step(self, action: Any, /) -> tuple[Any, float, bool]:
        """Change this object in place, and return (state, reward, done)."""

    def evaluate(self) -> Any:
        """The worth of this state, finished or not. It may be `async`."""

    def clone(self) -> Self: ...


class FunctionEnvironment:
    """An environment made of functions over a state that `apply_action` never changes in place."""

    def __init__(
        self,
        state: Any,
        *,
        get_actions: Callable[[Any], Iterable[Any]],
        apply_action: Callable[[Any, Any], Any],
        evaluate: Callable[[Any], Any],
        is_terminal: Callable[[Any], bool] | None = None,
        state_hash: Callable[[Any], Hashable] = stable_text,
    ) -> None:
        self.state = state
        self._get_actions = get_actions
        self._apply_action = apply_action
        self._evaluate = evaluate
        self._is_terminal = is_terminal or (lambda _: False)
        self._state_hash = state_hash

    def get_state_hash(self) -> Hashable:
        return self._state_hash(self.state)

    def get_actions(self) -> Iterable[Any]:
        return () if self._is_terminal(self.state) else self._get_actions(self.state)

    def step(self, action: Any) -> tuple[Any, float, bool]:
        self.state = self._apply_action(self.state, action)
        return self.state, 0.0, self._is_terminal(self.state)

    def evaluate(self) -> Any:
        return self._evaluate(self.state)

    def clone(self) -> Self:
        return copy(self)


def actions_of(env: Environment) -> tuple[Any, ...]:
    """A copy, which no later step can change."""
    actions = env.get_actions()
    return tuple(actions) if type(actions) is list else in_order(actions)


def in_order(actions: Iterable[Any] | None) -> tuple[Any, ...]:
    """An order that is the same in every process."""
    if isinstance(actions, (set, frozenset)):
        return tuple(sorted(actions, key=stable_text))
    return () if actions is None else tuple(actions)


def priors_of(env: Environment, count: int) -> list[float] | None:
    """The environment's weights for its `count` actions, scaled to sum to 1."""
    get_priors = getattr(env, "get_priors", None)
    weights: Sequence[float] | None = get_priors() if get_priors else None
    if weights is None:
        return None
    if len(weights) != count or not all(0 <= weight < float("inf") for weight in weights):
        raise AcmError.of(
            "bad-priors",
            f"get_priors() returned {list(weights)[:8]} for {count} actions.",
            "Return one finite weight of 0 or more for each action, in the order of get_actions().",
        )
    total = sum(weights)
    return [weight / total for weight in weights] if total else None


def state_key(env: Environment) -> Hashable:
    key = env.get_state_hash()
    try:
        hash(key)
    except TypeError:
        return stable_text(key)
    return key


def check_environment(env: Any) -> None:
    if isinstance(env, type):
        raise UsageError.of("not-an-environment", f"{env.__name__} is a class.", "Pass an instance of it.")
    if missing := [name for name in _METHODS if not callable(getattr(env, name, None))]:
        message = f"{type(env).__name__} is not an environment: it lacks {', '.join(missing)}."
        raise UsageError.of("not-an-environment", message, f"It needs {', '.join(_METHODS)}.")
    with blaming("environment"):
        twin = env.clone()
    if twin is env or twin is None:
        message = f"{type(env).__name__}.clone() did not return a new object."
        raise UsageError.of("not-an-environment", message, "Return a copy: step() changes its object in place.")


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Turn an exception from the caller's `part` into an error that names the function, with it as the cause."""
    try:
        yield
    except AcmError:
        raise
    except Exception as error:
        ours = Path(__file__).parent
        frames = extract_tb(error.__traceback__)
        last_ours = max(index for index, frame in enumerate(frames) if Path(frame.filename).parent == ours)
        problem = f"{type(error).__name__}: {error}"
        if theirs := frames[last_ours + 1 :]:
            names = [frame.name for frame in theirs if frame.name in _METHODS] or [theirs[-1].name]
            message = f"The {part}'s {names[0]}() raised {problem}"
            hint = f"It was raised at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}."
        else:
            message = f"The search could not use the {part}: {problem}"
            hint = _CONTRACT if part == "environment" else "Check what it takes and returns."
        raise AcmError.of(f"{part}-failed", message, hint) from error
