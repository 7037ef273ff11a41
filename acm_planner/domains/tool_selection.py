"""Tool selection: the few capabilities of a large catalogue that a goal needs."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

from acm_planner.domains.base import Domain
from acm_planner.domains.relevance import WordIndex
from acm_planner.search import MCTSConfig
from acm_planner.search.options import check_numbers
from acm_schemas.canonical import digest
from acm_schemas.documents import Capability, Catalogue, Goal
from acm_schemas.expressions import parse
from acm_schemas.expressions.expression import outputs_named
from acm_schemas.reading import as_catalogue, as_goal

_CERTAINTY = 0.5
_SPARE_CANDIDATES = 4
_PRICE_OF_A_PLACE = 1e-4


class ToolSelection(Domain):
    """An action adds a capability, with those that its `requires` and `compensation` name; None stops.

    Value: the chance that each part of the goal is served, plus the spread of categories, less cost. A capability's
    category is what `categories` says, or else the part of its name before a dot, slash or double underscore.
    """

    config = MCTSConfig(iterations=100, discount=1, max_depth=100_000)

    def __init__(
        self,
        goal: str | Mapping[str, Any] | Goal,
        capabilities: Any,
        *,
        max_tools: int = 12,
        categories: Mapping[str, str] | None = None,
        spread_weight: float = 0.01,
        cost_weight: float = 0.01,
    ) -> None:
        self.max_tools, self.spread_weight, self.cost_weight = max_tools, spread_weight, cost_weight
        check_numbers(self, "max_tools", 1, whole=True)
        check_numbers(self, "spread_weight cost_weight", 0)
        self._catalogue = as_catalogue(capabilities)
        self._contracts = {contract.name: contract for contract in self._catalogue.capabilities}
        parts = WordIndex(self._catalogue.capabilities).parts(as_goal(goal).intent, each=max_tools + _SPARE_CANDIDATES)
        self._serves: dict[str, list[tuple[int, float]]] = {}
        for part, (_, scores) in enumerate(parts):
            for name, score in scores.items():
                self._serves.setdefault(name, []).append((part, _CERTAINTY * score**2))
        self._bundles = {name: self._with_dependencies(name) for name in self._serves}
        offered = frozenset[str]().union(*self._bundles.values())
        self._categories = {name: (categories or {}).get(name) or re.split(r"[./]|__", name)[0] for name in offered}
        self._dearest = max((self._contracts[name].cost or 0 for name in offered), default=0) or 1
        self._id = digest([as_goal(goal).intent, sorted(offered)])
        self._unserved = [weight for weight, _ in parts]
        self._chosen: frozenset[str] = frozenset()

    def catalogue(self) -> Catalogue:
        """The capabilities chosen, in their catalogue's order and with its version."""
        chosen = [contract for name, contract in self._contracts.items() if name in self._chosen]
        return Catalogue(version=self._catalogue.version, capabilities=chosen)

    def get_state_hash(self) -> Hashable:
        return self._id, self._chosen

    def get_actions(self) -> list[str | None]:
        room = self.max_tools - len(self._chosen)
        fitting = [name for name, bundle in self._bundles.items() if 0 < len(bundle - self._chosen) <= room]
        return [*fitting, None] if fitting else []

    def get_priors(self) -> list[float]:
        """Steep in what each would add, so that rollouts are nearly greedy."""
        unserved = self._unserved
        gains = [
            sum(unserved[part] * chance for part, chance in self._serves[name]) if name else _PRICE_OF_A_PLACE
            for name in self.get_actions()
        ]
        return [gain**8 for gain in gains]

    def step(self, action: str | None) -> tuple[Self, float, bool]:
        if action is None:
            return self, 0.0, True
        reward, self._unserved = 0.0, self._unserved.copy()
        for name in sorted(self._bundles[action] - self._chosen):
            reward -= _PRICE_OF_A_PLACE + self.cost_weight * (self._contracts[name].cost or 0) / self._dearest
            for part, chance in self._serves.get(name, ()):
                reward += self._unserved[part] * chance
                self._unserved[part] *= 1 - chance
        self._chosen |= self._bundles[action]
        return self, reward, False

    def evaluate(self) -> float:
        return self.spread_weight * len({self._categories[name] for name in self._chosen}) / self.max_tools

    def _with_dependencies(self, name: str) -> frozenset[str]:
        found, waiting = set[str](), [name]
        while waiting:
            if (current := waiting.pop()) in self._contracts and current not in found:
                found.add(current)
                waiting += _named_by(self._contracts[current])
        return frozenset(found)


def select_tools(
    goal: str | Mapping[str, Any] | Goal, capabilities: Any, *, max_tools: int = 12, seed: int = 0
) -> Catalogue:
    """Narrow `capabilities` to at most `max_tools`, for `plan(capabilities=...)`. No word in common gives none."""
    selection = ToolSelection(goal, capabilities, max_tools=max_tools)
    best: ToolSelection = selection.search(replace(selection.config, seed=seed, time_limit_sec=None)).best.env
    return best.catalogue()


def _named_by(contract: Capability) -> list[str]:
    suppliers = outputs_named(read for condition in contract.requires for read in parse(condition).references)
    return [*suppliers, contract.compensation.capability] if contract.compensation else suppliers
