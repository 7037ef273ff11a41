"""Monte Carlo tree search, Tree of Thoughts and branch search. They know nothing of plans or models."""

from acm_planner.search.branch_policy import BranchPolicy
from acm_planner.search.branching import BranchResult, branch_search, branch_search_async
from acm_planner.search.decisions import Act, Branch, Evidence, Final, Situation, Wait
from acm_planner.search.environment import Environment, FunctionEnvironment
from acm_planner.search.monte_carlo import mcts, mcts_async
from acm_planner.search.options import BranchConfig, MCTSConfig, ToTConfig
from acm_planner.search.prompts import prompt_agent, prompt_evaluator, prompt_generator, prompt_verifier
from acm_planner.search.results import Candidate, MCTSResult, SearchResult
from acm_planner.search.thinking import tree_of_thoughts, tree_of_thoughts_async
from acm_planner.search.thoughts import Judgement, Thought, ThoughtRequest
from acm_planner.search.world_model import WorldModel

__all__ = [
    "Act",
    "Branch",
    "BranchConfig",
    "BranchPolicy",
    "BranchResult",
    "Candidate",
    "Environment",
    "Evidence",
    "Final",
    "FunctionEnvironment",
    "Judgement",
    "MCTSConfig",
    "MCTSResult",
    "SearchResult",
    "Situation",
    "Thought",
    "ThoughtRequest",
    "ToTConfig",
    "Wait",
    "WorldModel",
    "branch_search",
    "branch_search_async",
    "mcts",
    "mcts_async",
    "prompt_agent",
    "prompt_evaluator",
    "prompt_generator",
    "prompt_verifier",
    "tree_of_thoughts",
    "tree_of_thoughts_async",
]
