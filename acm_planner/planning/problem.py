"""Everything that a strategy is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from acm_planner.planning.english.frontend import English, Index
from acm_schemas.documents import Capability, Catalogue, Context, Goal, JsonSchema
from acm_schemas.events import OnEvent


@dataclass(eq=False)
class Problem:
    goal: Goal
    context: Context
    index: Index
    params: Mapping[str, JsonSchema] = field(default_factory=dict)
    seed: int = 0
    iterations: int = 200
    on_event: OnEvent | None = None
    notes: list[str] = field(default_factory=list)
    """Remarks for the plan file."""
    search: dict[str, Any] = field(default_factory=dict)
    """A summary of the search, for the plan file."""

    @property
    def catalogue(self) -> Catalogue:
        return self.index.catalogue

    @property
    def contracts(self) -> Mapping[str, Capability]:
        return self.index.contracts

    @cached_property
    def english(self) -> English:
        """The rules' analysis of the goal, which no model's advice reaches."""
        return English(self.goal, self.context, self.index, self.params)
