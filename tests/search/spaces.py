"""Tiny search spaces whose answers are known."""

from copy import copy
from random import Random

from acm_planner.search import FunctionEnvironment


class Table:
    """A graph given as {state: {action: (next state, reward)}}. A state that is not a key is an end."""

    def __init__(self, edges, worth=None):
        self.edges, self.worth, self.at = edges, worth or {}, "start"

    def get_state_hash(self):
        return self.at

    def get_actions(self):
        return list(self.edges.get(self.at, ()))

    def step(self, action):
        self.at, reward = self.edges[self.at][action]
        return self.at, reward, self.at not in self.edges

    def evaluate(self):
        return self.worth.get(self.at, 0)

    def clone(self):
        return copy(self)


class Word:
    """Spell `length` symbols. Only the whole word is scored."""

    def __init__(self, length, symbols, score):
        self.length, self.symbols, self.score, self.word = length, symbols, score, ()

    def get_state_hash(self):
        return self.word

    def get_actions(self):
        return list(range(self.symbols))

    def step(self, action):
        self.word += (action,)
        return self.word, 0.0, len(self.word) == self.length

    def evaluate(self):
        return self.score(self.word) if len(self.word) == self.length else 0.0

    def clone(self):
        return copy(self)


class Grid:
    """Walk to the far corner. Walls and steps back make cycles, and the hash leaves out the step limit."""

    def __init__(self, size, step_reward=0.0, limit=None):
        self.size, self.step_reward, self.limit, self.at, self.steps = size, step_reward, limit, (0, 0), 0

    def get_state_hash(self):
        return str(self.at)

    def get_actions(self):
        return [[0, 1], [1, 0], [0, -1], [-1, 0]]

    def step(self, action):
        self.at = tuple(min(self.size - 1, max(0, old + move)) for old, move in zip(self.at, action, strict=True))
        self.steps += 1
        home = self.at == (self.size - 1, self.size - 1)
        return self.at, 1.0 if home else self.step_reward, home or self.steps == self.limit

    def evaluate(self):
        return 0.0

    def clone(self):
        return copy(self)


def secret(length, symbols):
    return tuple(Random(length).choices(range(symbols), k=length))


def matching(length, symbols, kind=Word):
    """Worth the share of symbols that match a secret."""
    wanted = secret(length, symbols)
    return kind(length, symbols, lambda word: sum(map(int.__eq__, word, wanted)) / length)


def endless(evaluate=lambda _: 0.0):
    return FunctionEnvironment(0, get_actions=lambda _: [1, -1], apply_action=int.__add__, evaluate=evaluate)


def replayed(env, actions):
    """The value of a sequence, and whether it ends, worked out afresh."""
    env, total, done = env.clone(), 0.0, False
    for action in actions:
        assert not done and action in env.get_actions()
        _, reward, done = env.step(action)
        total += reward
    return total + env.evaluate(), done
