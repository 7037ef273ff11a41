"""Monte Carlo tree search for single-player problems: the entry points."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from threading import Event
from typing import TYPE_CHECKING, Any

from acm_planner.search.engine import Search
from acm_planner.search.environment import Environment, blaming, check_environment
from acm_planner.search.keys import label
from acm_planner.search.options import MCTSConfig, config_or_default
from acm_planner.search.results import MCTSResult
from acm_planner.search.waiting import awaited, waited
from acm_schemas.events import OnEvent, emit

if TYPE_CHECKING:
    from acm_planner.search.world_model import WorldModel


def mcts(
    env: Environment,
    config: MCTSConfig | None = None,
    *,
    world_model: "WorldModel | None" = None,
    on_event: OnEvent | None = None,
) -> MCTSResult:
    """Find the best sequence of actions in `env`, which is left as it was.

    A `world_model` informs the search, and then learns from it.
    """
    config = _begin(env, config, on_event)
    return _end(env, _search(env, config, world_model, waited, Event()), on_event)


async def mcts_async(
    env: Environment,
    config: MCTSConfig | None = None,
    *,
    world_model: "WorldModel | None" = None,
    on_event: OnEvent | None = None,
) -> MCTSResult:
    """`mcts` on a thread. An async `evaluate()` and `on_event` run on the caller's loop; cancelling stops it."""
    import asyncio

    loop, cancelled = asyncio.get_running_loop(), Event()

    def wait(value: Awaitable[Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(awaited(value), loop).result()

    config = _begin(env, config, on_event)
    try:
        return _end(env, await asyncio.to_thread(_search, env, config, world_model, wait, cancelled), on_event)
    finally:
        cancelled.set()


def _search(
    env: Environment,
    config: MCTSConfig,
    world_model: "WorldModel | None",
    wait: Callable[[Awaitable[Any]], Any],
    cancelled: Event,
) -> MCTSResult:
    def as_number(value: Any) -> float:
        return float(value if type(value) is int or not isawaitable(value) else wait(value))

    with blaming("environment"):
        if world_model is None:
            return Search(env, config, as_number, (), cancelled.is_set).run()
        informed = world_model._inform(env)
        search = Search(informed, config, as_number, [informed.best_line(config.max_depth)], cancelled.is_set)
        return world_model._learn(search.tree.root, search.run())


def _begin(env: Environment, config: MCTSConfig | None, on_event: OnEvent | None) -> MCTSConfig:
    check_environment(env)
    config = config_or_default(config, MCTSConfig)
    emit(
        on_event,
        "MCTS_SEARCH_STARTED",
        domain=type(env).__name__,
        iterations=config.iterations,
        timeLimitSec=config.time_limit_sec,
        maxDepth=config.max_depth,
        explorationWeight=config.exploration,
    )
    return config


def _end(env: Environment, result: MCTSResult, on_event: OnEvent | None) -> MCTSResult:
    if on_event:
        emit(
            on_event,
            "MCTS_SEARCH_COMPLETE",
            domain=type(env).__name__,
            iterations=result.iterations,
            bestValue=result.best_value,
            confidence=result.confidence,
            elapsedSec=result.duration_sec,
            depth=result.tree_depth,
            bestAction=label(result.best_actions[0]) if result.best_actions else None,
            pathLength=len(result.best_actions),
            stopReason=result.stop_reason,
        )
    return result
