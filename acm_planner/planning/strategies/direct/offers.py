"""Which tools a model is shown: all that fit its context, the likeliest first, and then those that it asks for."""

from bisect import bisect_right
from collections.abc import Iterable

from acm_planner.compiler.stubs import stubs
from acm_planner.llm.exchange import estimate_tokens
from acm_planner.llm.session import Session
from acm_planner.planning.english.frontend import shortlist
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.advisor import similarities

_FOUND_BY_A_QUERY = 8
_LEAST_TOKENS_A_STUB = 10
_MOST_RANKED = 300


class Offer:
    def __init__(self, session: Session, problem: Problem) -> None:
        self._session, self._problem = session, problem
        self._order: list[str] = []
        self._most = len(problem.contracts)
        self.shown: set[str] = set()

    @property
    def is_partial(self) -> bool:
        return len(self.shown) < len(self._problem.contracts)

    async def stubs(self, room: int) -> str:
        """As many as fit in `room` tokens, and at least one. They keep the catalogue's order, for prefix caches."""
        everything = list(self._problem.contracts)
        most = min(self._most, max(room // _LEAST_TOKENS_A_STUB, 1))
        if most == len(everything) and estimate_tokens(text := self._text(everything)) <= room:
            self.shown = set(everything)
            return text
        order = self._order = self._order or await self._by_relevance()
        count = bisect_right(range(1, most + 1), room, key=lambda count: estimate_tokens(self._text(order[:count])))
        self.shown = set(order[: max(count, 1)])
        return self._text(self.shown)

    def shrink(self) -> bool:
        """For a server that found the prompt too long. False if there is nothing left to drop."""
        self._most = len(self.shown) // 2
        return self._most > 0

    def add(self, names: Iterable[str]) -> bool:
        """Put these first. False if all were shown already."""
        wanted = list(names)
        if is_new := not self.shown.issuperset(wanted):
            self._order = list(dict.fromkeys([*wanted, *self._order]))
        return is_new

    def search(self, query: str) -> bool:
        named = [word for word in query.replace(",", " ").split() if word in self._problem.contracts]
        return self.add([*named, *(one.name for one in shortlist(self._problem.index, query, _FOUND_BY_A_QUERY))])

    def _text(self, names: Iterable[str]) -> str:
        return stubs(self._problem.contracts.values(), set(names))

    async def _by_relevance(self) -> list[str]:
        """Each request's best matches go first, so that a long request cannot crowd out a short one."""
        problem = self._problem
        best = [name for request in problem.english.requests for name in list(request.options)[:1]]
        nearest = [name for near in await similarities(self._session, problem) for name in list(near)[:2]]
        shortlisted = [one.name for one in shortlist(problem.index, problem.goal.intent, _MOST_RANKED)]
        return list(dict.fromkeys([*best, *nearest, *shortlisted, *problem.contracts]))
