"""Make 24 from four numbers, with MCTS and with Tree of Thoughts. It shows how to write an environment."""

import argparse
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple, Self

from acm_planner.examples.search.common import start
from acm_planner.search import Judgement, MCTSConfig, ThoughtRequest, ToTConfig, mcts, tree_of_thoughts

Numbers = tuple[Fraction, ...]


class Sum(NamedTuple):
    left: Fraction
    sign: str
    right: Fraction
    result: Fraction

    def __str__(self) -> str:
        return f"{self.left} {self.sign} {self.right} = {self.result}"

    def applied_to(self, numbers: Numbers) -> Numbers:
        rest = list(numbers)
        rest.remove(self.left)
        rest.remove(self.right)
        return tuple(sorted([*rest, self.result]))


def sums(numbers: Numbers) -> Iterator[Sum]:
    for one, other in dict.fromkeys(combinations(numbers, 2)):
        yield Sum(one, "+", other, one + other)
        yield Sum(one, "*", other, one * other)
        for left, right in dict.fromkeys([(one, other), (other, one)]):
            yield Sum(left, "-", right, left - right)
            if right:
                yield Sum(left, "/", right, left / right)


class Game24:
    """The only reward comes at the end."""

    def __init__(self, numbers: Iterable[int | Fraction], target: int = 24) -> None:
        self.numbers: Numbers = tuple(sorted(map(Fraction, numbers)))
        self.target = Fraction(target)

    def get_state_hash(self) -> Numbers:
        return self.numbers

    def get_actions(self) -> list[Sum]:
        return list(sums(self.numbers))

    def step(self, action: Sum) -> tuple[Numbers, float, bool]:
        self.numbers = action.applied_to(self.numbers)
        return self.numbers, 0.0, len(self.numbers) == 1

    def evaluate(self) -> float:
        return float(self.numbers == (self.target,))

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.numbers, twin.target = self.numbers, self.target
        return twin


def after(game: Game24, path: list[Sum]) -> Numbers:
    numbers = game.numbers
    for step in path:
        numbers = step.applied_to(numbers)
    return numbers


def propose(request: ThoughtRequest) -> list[Sum]:
    return list(sums(after(request.problem, request.path)))


def judge(game: Game24, path: list[Sum]) -> Judgement:
    """A rule of thumb that does not look ahead: small whole numbers are good, and factors of the target better."""
    numbers = after(game, path)
    if len(numbers) == 1:
        return Judgement(float(numbers[0] == game.target), terminal=True)
    whole = [number for number in numbers if number.denominator == 1 and 0 <= number <= 2 * game.target]
    factors = [number for number in whole if number and game.target % number == 0]
    return Judgement(0.2 + 0.4 * (len(whole) + len(factors)) / len(numbers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, default=[4, 7, 8, 8])
    game = Game24(parser.parse_args().numbers)
    results = {
        "MCTS": mcts(game, MCTSConfig(iterations=2000, target_value=1)),
        "Tree of Thoughts": tree_of_thoughts(game, ToTConfig(iterations=1000), generator=propose, evaluator=judge),
    }
    for name, result in results.items():
        solved = after(game, result.best_actions) == (game.target,)
        answer = "; ".join(map(str, result.best_actions)) if solved else "no solution"
        print(f"{name}: {answer} ({result.iterations} iterations)")


if __name__ == "__main__":
    start(main)
