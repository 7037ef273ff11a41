"""Playing on from a node to learn what it is worth. Nothing here changes the tree, so workers can run it."""

from collections.abc import Callable, Sequence
from math import floor, inf
from random import Random
from typing import Any

from acm_planner.search.environment import Environment, in_order, priors_of
from acm_planner.search.options import MCTSConfig
from acm_planner.search.refinement import Wishes, grant
from acm_planner.search.tree import Node
from acm_schemas.diagnostics import AcmError

AsNumber = Callable[[Any], float]
"""Turns what `evaluate()` returned into a float, waiting for it if it is async."""

_Chooser = Callable[[Environment, Sequence[Any], Random], int]


Rollout = tuple[list[Any], list[int], float, float, bool, Any, Environment]
"""The actions after the node, and their places; the total and the discounted return from the root; whether it
finished; the last state, and its environment. A bare tuple, because the search makes one in every iteration."""


class Player:
    def __init__(self, env: Environment, config: MCTSConfig, as_number: AsNumber) -> None:
        self._discount = config.discount
        self._as_number = as_number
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
        env, state, done, actions = node.env, node.state, node.finished, node.actions
        total, discounted = node.rewards, node.discounted
        taken: list[Any] = []
        places: list[int] = []
        if limit and not done:
            env = env.clone()
            choose, uniform = self._choose, random.random
            wished = wishes.moves if wishes else []
            for turn in range(limit):
                if wished:
                    action, index = wished.pop()
                    if index >= len(actions) or actions[index] is not action:
                        index = grant(action, index, wishes, actions, random)
                else:
                    index = floor(uniform() * len(actions)) if choose is None else choose(env, actions, random)
                action = actions[index]
                taken.append(action)
                places.append(index)
                state, reward, done = env.step(action)
                if reward:
                    total += reward
                    discounted += node.weight * self._discount**turn * reward
                if done:
                    break
                offered = env.get_actions()
                actions = offered if type(offered) is list else in_order(offered)
                if not actions:
                    done = True
                    break
        worth = env.evaluate()
        worth = worth if type(worth) is float else self._as_number(worth)
        total += worth
        if not total < inf:
            path = [action for action, _ in node.path()] + taken
            message = f"The rewards and evaluate() add up to {total} after the actions {path!r:.200}."
            raise AcmError.of("environment-failed", message, "Return finite numbers, or -inf to rule a state out.")
        discounted += node.weight * self._discount ** len(taken) * worth
        return taken, places, total, discounted, bool(done), state, env

    def _greedily(self, env: Environment, actions: Sequence[Any], random: Random) -> int:
        def outlook(index: int) -> tuple[float, float]:
            twin = env.clone()
            return twin.step(actions[index])[1] + self._as_number(twin.evaluate()), random.random()

        return max(range(len(actions)), key=outlook)

    def _by_policy(self, env: Environment, actions: Sequence[Any], random: Random) -> int:
        assert callable(self._policy)
        action = self._policy(env, actions, random)
        for index, offered in enumerate(actions):
            if offered is action:
                return index
        if action not in actions:
            message = f"The rollout policy chose {action!r:.80}, which is not on offer."
            raise AcmError.of("bad-rollout-policy", message, "Return one of the actions that it is given.")
        return actions.index(action)


def _by_priors(env: Environment, actions: Sequence[Any], random: Random) -> int:
    return random.choices(range(len(actions)), priors_of(env, len(actions)))[0]
