"""Playing on from a node to learn what it is worth. Nothing here changes the tree, so workers can run it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, actions_of, priors_of
from acm_planner.search.options import MCTSConfig
from acm_planner.search.refinement import Move, Wishes
from acm_planner.search.tree import Node
from acm_schemas.diagnostics import AcmError

Evaluate = Callable[[Environment], float]
_Chooser = Callable[[Environment, list[Any], Random], int]


@dataclass(slots=True)
class Rollout:
    """`moves` start at `node`; `total` and `discounted` count from the root."""

    node: Node
    moves: list[Move]
    total: float
    discounted: float
    finished: bool
    state: Any
    env: Environment


class Player:
    def __init__(self, env: Environment, config: MCTSConfig, evaluate: Evaluate) -> None:
        self._discount = config.discount
        self._evaluate = evaluate
        self._policy = config.rollout
        self._choose: _Chooser | None = None
        if callable(config.rollout):
            self._choose = self._by_policy
        elif config.rollout == "greedy":
            self._choose = self._greedily
        elif config.rollout == "priors" and config.use_priors and hasattr(env, "get_priors"):
            self._choose = _by_priors

    def play(self, node: Node, limit: int, wishes: Wishes | None, random: Random) -> Rollout:
        """Take up to `limit` steps: first the `wishes`, then what the rollout policy picks."""
        env, state, finished, actions = node.env, node.state, node.finished, node.actions
        total, discounted, weight = node.rewards, node.discounted, node.weight
        moves: list[Move] = []
        if limit > 0 and not finished:
            env = env.clone()
            choose, uniform, discount = self._choose, random.random, self._discount
            for _ in range(limit):
                if wishes and wishes.moves:
                    index = wishes.grant(actions, random)
                else:
                    index = choose(env, actions, random) if choose else int(uniform() * len(actions))
                action = actions[index]
                moves.append((action, index))
                state, reward, done = env.step(action)
                total += reward
                discounted += weight * reward
                weight *= discount
                if done or not (actions := actions_of(env)):
                    finished = True
                    break
        worth = self._evaluate(env)
        total += worth
        if not total < math.inf:
            path = [action for action, _ in node.path() + moves]
            message = f"The rewards and evaluate() add up to {total} after the actions {path!r:.200}."
            raise AcmError.of("environment-failed", message, "Return finite numbers, or -inf to rule a state out.")
        return Rollout(node, moves, total, discounted + weight * worth, finished, state, env)

    def _greedily(self, env: Environment, actions: list[Any], random: Random) -> int:
        def outlook(index: int) -> tuple[float, float]:
            twin = env.clone()
            return twin.step(actions[index])[1] + self._evaluate(twin), random.random()

        return max(range(len(actions)), key=outlook)

    def _by_policy(self, env: Environment, actions: list[Any], random: Random) -> int:
        assert callable(self._policy)
        action = self._policy(env, actions, random)
        for index, offered in enumerate(actions):
            if offered is action:
                return index
        if action not in actions:
            message = f"The rollout policy chose {action!r:.80}, which is not on offer."
            raise AcmError.of("bad-rollout-policy", message, "Return one of the actions that it is given.")
        return actions.index(action)


def _by_priors(env: Environment, actions: list[Any], random: Random) -> int:
    return random.choices(range(len(actions)), priors_of(env, len(actions)))[0]
