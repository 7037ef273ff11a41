"""Partial plans as a search problem: request by request, add a capability or move on."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Self

from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any
from acm_planner.planning.english.selection.evidence import Evidence
from acm_planner.planning.english.selection.matching import Match

_MOST_FOR_A_REQUEST = 3
_WORTH_A_SECOND = 0.5
_OUT_OF_REACH = 5.0
_HOPELESS = -1.8
"""A step worth less than this cannot be redeemed by what it would supply to later ones."""


@dataclass(frozen=True, slots=True)
class Choice:
    """Serve `request` with a capability, or with None, leave it as it is."""

    request: Request
    match: Match | None
    worth: float = 0.0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and (self.request, self.match) == (other.request, other.match)

    def __hash__(self) -> int:
        return hash((self.request.index, self.match and self.match.profile.name))

    def __str__(self) -> str:
        words = self.request.text if len(self.request.text) <= 40 else self.request.text[:39] + "…"
        return f'"{words}": ' + (self.match.profile.name if self.match else "nothing more")


class PlanSpace:
    """A choice's reward is its evidence given the steps before it, so it can pay off through a later link."""

    def __init__(self, evidence: Evidence, requests: tuple[Request, ...]) -> None:
        self._evidence = evidence
        self._requests = [request for request in requests if not request.negated and evidence.options(request)]
        self._place = 0
        self.steps: tuple[Match, ...] = ()
        self._choices: dict[tuple[int, tuple[Match, ...]], list[Choice]] = {}
        self._skip_settled()

    @property
    def depth(self) -> int:
        return len(self._requests) * (_MOST_FOR_A_REQUEST + 1) + 1

    def get_state_hash(self) -> tuple[int, tuple[tuple[int, str], ...]]:
        return self._place, tuple((step.request.index, step.profile.name) for step in self.steps)

    def get_actions(self) -> list[Choice]:
        if self._place == len(self._requests):
            return []
        if (self._place, self.steps) not in self._choices:
            request = self._requests[self._place]
            choices = [Choice(request, match, self._evidence.worth(match, self.steps)) for match in self._open(request)]
            hopeful = [choice for choice in choices if choice.worth > _HOPELESS]
            self._choices[self._place, self.steps] = sorted([*hopeful, Choice(request, None)], key=lambda c: -c.worth)
        return self._choices[self._place, self.steps]

    def _open(self, request: Request) -> list[Match]:
        """The options that are still worth weighing."""
        options = self._evidence.options(request)
        taken = [step for step in self.steps if step.request is request]
        if not taken:
            return [m for at, m in enumerate(options) if at < 2 or m.score > options[0].score - _OUT_OF_REACH]
        is_list = has_any(request.tokens, {"and"})
        rest = [match for match in options if match not in taken and (is_list or match.score > _WORTH_A_SECOND)]
        return rest if len(taken) < _MOST_FOR_A_REQUEST else []

    def get_priors(self) -> list[float]:
        choices = self.get_actions()
        return [math.exp(max(-6.0, choice.worth - choices[0].worth)) for choice in choices]

    def step(self, choice: Choice) -> tuple[tuple[Match, ...], float, bool]:
        if choice.match is None:
            self._place += 1
        else:
            self.steps += (choice.match,)
        self._skip_settled()
        return self.steps, choice.worth, self._place == len(self._requests)

    def _skip_settled(self) -> None:
        while len(self.get_actions()) == 1:
            self._place += 1

    def evaluate(self) -> float:
        """A hopeful guess at what the remaining requests will add, so that partial plans can be compared."""
        served = {step.request for step in self.steps}
        waiting = (request for request in self._requests[self._place :] if request not in served)
        return sum(max(0.0, self._evidence.options(request)[0].score) for request in waiting)

    def clone(self) -> Self:
        return copy(self)
