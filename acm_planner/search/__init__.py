"""Monte Carlo tree search, Tree of Thoughts and branch search. They know nothing of plans or models."""

from acm_planner.search.environment import Environment, FunctionEnvironment
from acm_planner.search.monte_carlo import mcts, mcts_async
from acm_planner.search.options import MCTSConfig, ToTConfig
from acm_planner.search.results import Candidate, MCTSResult, SearchResult
from acm_planner.search.thinking import tree_of_thoughts, tree_of_thoughts_async
from acm_planner.search.thoughts import Judgement, ThoughtRequest

__all__ = [
    "Candidate",
    "Environment",
    "FunctionEnvironment",
    "Judgement",
    "MCTSConfig",
    "MCTSResult",
    "SearchResult",
    "ThoughtRequest",
    "ToTConfig",
    "mcts",
    "mcts_async",
    "tree_of_thoughts",
    "tree_of_thoughts_async",
]
