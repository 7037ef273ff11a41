"""Reduced ordered decision diagrams whose branches are spans of values.

A condition is the number of a node, and two conditions are equivalent exactly when their numbers are equal. The newest
variable is tested first, so a guard late in a plan adds nodes on top of those for earlier guards without visiting them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from acm_schemas.checks.logic.domains import END, START, Cut, Domain, Span, merged

Condition = int
Example = list[tuple[int, Span]]
_Shortcut = Callable[[Condition, Condition], Condition | None]

FALSE: Condition = 0
TRUE: Condition = 1


class OverBudget(Exception):
    """The reasoning allowed for one plan is used up."""


class _Node(NamedTuple):
    """Tests one variable. `cuts` part its domain into one span for each child."""

    variable: int
    cuts: tuple[Cut, ...]
    children: tuple[Condition, ...]


def _both(first: Condition, second: Condition) -> Condition | None:
    if first == FALSE or second in (TRUE, first):
        return first
    return second if first == TRUE or second == FALSE else None


def _either(first: Condition, second: Condition) -> Condition | None:
    if first == TRUE or second in (FALSE, first):
        return first
    return second if first == FALSE or second == TRUE else None


def _without(first: Condition, second: Condition) -> Condition | None:
    if first == FALSE or second in (TRUE, first):
        return FALSE
    return first if second == FALSE else None


class Diagrams:
    def __init__(self, budget: int) -> None:
        self._work_left = budget
        self._domains: list[Domain] = []
        self._nodes = [_Node(-1, (), ()), _Node(-1, (), ())]
        self._numbers: dict[_Node, Condition] = {}
        self._results: dict[_Shortcut, dict[tuple[Condition, Condition], Condition]] = defaultdict(dict)

    def spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise OverBudget

    def variable(self, domain: Domain) -> int:
        self._domains.append(domain)
        return len(self._domains) - 1

    def among(self, variable: int, spans: Iterable[Span], *, inside: bool = True) -> Condition:
        """That the variable lies in one of the spans, or in none of them."""
        snap = self._domains[variable].snap
        edges = [snap(START), *(snap(cut) for span in merged(spans) for cut in span), END]
        hit, miss = (TRUE, FALSE) if inside else (FALSE, TRUE)
        parts = [(low, hit if at % 2 else miss) for at, (low, high) in enumerate(pairwise(edges)) if low < high]
        return self._node(variable, [low for low, _ in parts[1:]], [child for _, child in parts] or [FALSE])

    def both(self, first: Condition, second: Condition) -> Condition:
        return self._apply(_both, first, second)

    def either(self, first: Condition, second: Condition) -> Condition:
        return self._apply(_either, first, second)

    def without(self, first: Condition, second: Condition) -> Condition:
        return self._apply(_without, first, second)

    def all_of(self, conditions: Iterable[Condition]) -> Condition:
        return self._fold(_both, conditions, TRUE)

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        return self._fold(_either, conditions, FALSE)

    def support(self, condition: Condition) -> set[int]:
        """The variables that a condition depends on."""
        pending, seen = [condition], {condition}
        for number in pending:
            self.spend(1)
            fresh = set(self._nodes[number].children) - seen
            seen |= fresh
            pending += fresh
        return {self._nodes[number].variable for number in seen if number > TRUE}

    def examples(self, condition: Condition) -> Iterator[Example]:
        """Each way for the condition to hold, as spans of some variables, the newest first."""
        trail: Example = []
        pending: list[tuple[Condition, int, Example]] = [(condition, 0, [])] if condition != FALSE else []
        while pending:
            self.spend(1)
            number, depth, choice = pending.pop()
            trail[depth:] = choice
            if number == TRUE:
                yield list(trail)
                continue
            variable, cuts, children = self._nodes[number]
            spans = pairwise((self._domains[variable].snap(START), *cuts, END))
            branches = zip(children, spans, strict=True)
            pending += ((child, len(trail), [(variable, span)]) for child, span in branches if child != FALSE)

    def _fold(self, shortcut: _Shortcut, conditions: Iterable[Condition], result: Condition) -> Condition:
        """Oldest variables first, and in pairs within one variable: other orders are quadratic on wide joins."""
        groups = defaultdict(list)
        for condition in conditions:
            groups[self._nodes[condition].variable].append(condition)
        for _, group in sorted(groups.items()):
            while len(group) > 1:
                pairs = zip(group[::2], group[1::2], strict=False)
                group = [self._apply(shortcut, *pair) for pair in pairs] + group[len(group) // 2 * 2 :]
            result = self._apply(shortcut, result, group[0])
        return result

    def _apply(self, shortcut: _Shortcut, first: Condition, second: Condition) -> Condition:
        if (known := shortcut(first, second)) is not None:
            return known
        results = self._results[shortcut]
        pending = [(first, second)]
        while pending:
            pair = pending[-1]
            if pair in results:
                pending.pop()
                continue
            variable, cuts, pairs = self._align(*pair)
            self.spend(len(pairs))
            children = []
            for inner in pairs:
                child = shortcut(*inner)
                if child is None and (child := results.get(inner)) is None:
                    pending.append(inner)
                else:
                    children.append(child)
            if len(children) == len(pairs):
                results[pair] = self._node(variable, cuts, children)
        return results[first, second]

    def _align(self, first: Condition, second: Condition) -> tuple[int, list[Cut], list[tuple[Condition, Condition]]]:
        """Part the top variable's domain so that neither condition changes within a span."""
        left, right = self._nodes[first], self._nodes[second]
        if left.variable > right.variable:
            return left.variable, list(left.cuts), [(child, second) for child in left.children]
        if left.variable < right.variable:
            return right.variable, list(right.cuts), [(first, child) for child in right.children]
        cuts = sorted({*left.cuts, *right.cuts})
        pairs = [(left.children[0], right.children[0])]
        on_left = on_right = 0
        for cut in cuts:
            on_left += on_left < len(left.cuts) and left.cuts[on_left] == cut
            on_right += on_right < len(right.cuts) and right.cuts[on_right] == cut
            pairs.append((left.children[on_left], right.children[on_right]))
        return left.variable, cuts, pairs

    def _node(self, variable: int, cuts: list[Cut], children: list[Condition]) -> Condition:
        changes = [at for at in range(len(cuts)) if children[at] != children[at + 1]]
        if not changes:
            return children[0]
        node = _Node(
            variable, tuple([cuts[at] for at in changes]), (children[0], *[children[at + 1] for at in changes])
        )
        number = self._numbers.setdefault(node, len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
        return number
