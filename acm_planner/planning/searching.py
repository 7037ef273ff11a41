"""The `mcts` and `tot` strategies: search the partial plans, then build the best few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from acm_planner.planning.assembly import Assembly
from acm_planner.planning.fields import Field
from acm_planner.planning.matching import Match
from acm_planner.planning.problem import Problem
from acm_planner.planning.space import Choice, PlanSpace
from acm_planner.planning.steps import Step
from acm_planner.planning.wiring import wire
from acm_planner.search import MCTSConfig, SearchResult, ToTConfig, mcts, tree_of_thoughts
from acm_schemas.documents import Plan

_ALTERNATIVES = 8
_BUILT = 3
_BEAM = 6
_MOST_WORK = 1_000_000
"""An iteration costs the square of a plan's length, so a goal of very many requests gets fewer."""
_WORTH_BUILDING = 2.5
"""How far below the best a choice of capabilities may be and still become a candidate."""


@dataclass(frozen=True, slots=True)
class Search:
    name: str

    async def propose(self, problem: Problem) -> Sequence[Plan]:
        return search_plans(problem, self.name)


def search_plans(problem: Problem, method: str = "mcts") -> list[Plan]:
    """The candidates, best first and not yet hardened."""
    choices = search_choices(problem, method)
    built = [Assembly(problem).build(matches) for matches in choices[:_BUILT]]
    plans = [wire(steps, problem) for steps in built]
    distinct: list[Plan] = []
    for plan in (*plans, *_variants(problem, choices[0], built[0])):
        if plan not in distinct:
            distinct.append(plan)
    return distinct


def search_choices(problem: Problem, method: str = "mcts") -> list[tuple[Match, ...]]:
    result = _search(PlanSpace(problem.evidence, problem.requests), problem, method)
    problem.search = {"iterations": result.iterations, "stopReason": result.stop_reason, "tree": result.tree(3, 3)}
    found = result.alternatives or [result.best]
    best = found[0].state or ()
    served = {match.request for match in best}

    def is_rival(matches: Sequence[Match], value: float) -> bool:
        others = {match.request for match in matches} >= served and not set(matches) >= set(best)
        return others and (value > found[0].value - _WORTH_BUILDING or all(match.sure for match in matches))

    return [best, *(other.state for other in found[1:] if other.state and is_rival(other.state, other.value))]


def _search(space: PlanSpace, problem: Problem, method: str) -> SearchResult:
    if method == "tot":
        thinking = ToTConfig(
            beam_width=_BEAM,
            branches=_BEAM,
            max_depth=space.depth,
            iterations=max(problem.iterations, _BEAM * space.depth),
            solutions=None,
            prune_below=None,
            min_solution_score=None,
            time_limit_sec=None,
            alternatives=_ALTERNATIVES,
        )
        return tree_of_thoughts(space, thinking, on_event=problem.on_event)
    config = MCTSConfig(
        iterations=min(problem.iterations, max(1, _MOST_WORK // space.depth**2)),
        seed=problem.seed,
        rollout=_likeliest,
        max_depth=space.depth,
        time_limit_sec=None,
        alternatives=_ALTERNATIVES,
    )
    return mcts(space, config, on_event=problem.on_event)


def _likeliest(space: PlanSpace, choices: Sequence[Choice], random: Random) -> Choice:
    return choices[0]


def _variants(problem: Problem, matches: Sequence[Match], steps: Sequence[Step]) -> Iterator[Plan]:
    """The same capabilities with other suppliers, or in another order."""
    for helper in [step for step in steps if step.request is None][:3]:
        others = Assembly(problem, frozenset({helper.profile.name})).build(matches)
        if _open_inputs(others) <= _open_inputs(steps):
            yield wire(others, problem)
    yield wire(steps, problem, "serial")
    yield wire(steps, problem, "loose")


def _open_inputs(steps: Sequence[Step]) -> int:
    return sum(_is_open(field, step) for step in steps for field in step.profile.inputs)


def _is_open(field: Field, step: Step) -> bool:
    """A name that stands where an id should is as good as nothing."""
    if field.name not in step.input:
        return field.is_needed
    return field.sort == "id" and field.name in step.guessed and "${outputs" not in str(step.input[field.name])
