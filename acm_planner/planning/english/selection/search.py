"""Searching the partial plans, by `mcts` or `tot`, for the best few choices of capabilities."""

from collections.abc import Sequence
from random import Random
from typing import Any

from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.english.selection.space import Choice, PlanSpace
from acm_planner.search import MCTSConfig, SearchResult, ToTConfig, mcts, tree_of_thoughts
from acm_schemas.events import OnEvent

_ALTERNATIVES = 8
_BEAM = 6
_MOST_WORK = 1_000_000
"""An iteration costs the square of a plan's length, so a goal of very many requests gets fewer."""
_WORTH_BUILDING = 2.5
"""How far below the best a choice of capabilities may be and still become a candidate."""


def search_choices(
    space: PlanSpace, method: str, seed: int, iterations: int, on_event: OnEvent | None
) -> tuple[list[tuple[Match, ...]], dict[str, Any]]:
    """The best choice and its close rivals, with a summary of the search."""
    result = _search(space, method, seed, iterations, on_event)
    summary = {"iterations": result.iterations, "stopReason": result.stop_reason, "tree": result.tree(3, 3)}
    found = result.alternatives or [result.best]
    best = found[0].state or ()
    served = {match.request for match in best}

    def is_rival(matches: Sequence[Match], value: float) -> bool:
        others = {match.request for match in matches} >= served and not set(matches) >= set(best)
        return others and (value > found[0].value - _WORTH_BUILDING or all(match.sure for match in matches))

    return [best, *(one.state for one in found[1:] if one.state and is_rival(one.state, one.value))], summary


def _search(space: PlanSpace, method: str, seed: int, iterations: int, on_event: OnEvent | None) -> SearchResult:
    if method == "tot":
        thinking = ToTConfig(
            beam_width=_BEAM,
            branches=_BEAM,
            max_depth=space.depth,
            iterations=max(iterations, _BEAM * space.depth),
            solutions=None,
            prune_below=None,
            min_solution_score=None,
            time_limit_sec=None,
            alternatives=_ALTERNATIVES,
        )
        return tree_of_thoughts(space, thinking, on_event=on_event)
    config = MCTSConfig(
        iterations=min(iterations, max(1, _MOST_WORK // space.depth**2)),
        seed=seed,
        rollout=_likeliest,
        max_depth=space.depth,
        time_limit_sec=None,
        alternatives=_ALTERNATIVES,
    )
    return mcts(space, config, on_event=on_event)


def _likeliest(space: PlanSpace, choices: Sequence[Choice], random: Random) -> Choice:
    return choices[0]
