"""How well each capability's words answer each part of a goal."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from acm_planner.planning.english.parsing.words import content_stems
from acm_schemas.documents import Capability, JsonSchema

_CLAUSE_BREAK = re.compile(r"[.?!;,]\s+|\n|\b(?:and|then|also)\b", re.IGNORECASE)
_NAME, _DESCRIPTION, _FIELD = 1.0, 0.8, 0.4
_SUPPLIER_SHARE = 0.6


class WordIndex:
    def __init__(self, contracts: Sequence[Capability]) -> None:
        self._contracts = {contract.name: contract for contract in contracts}
        self._postings: dict[str, dict[str, float]] = defaultdict(dict)
        self._producers: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for contract in contracts:
            fields = [*_fields(contract.input_schema), *_fields(contract.output_schema)]
            texts = [(f"{name} {schema.get('description', '')}", _FIELD) for name, schema in fields]
            for text, weight in (
                *texts,
                (f"{contract.title or ''} {contract.description}", _DESCRIPTION),
                (contract.name, _NAME),
            ):
                for stem in content_stems(text):
                    self._postings[stem][contract.name] = weight
            for name, _ in _fields(contract.output_schema):
                self._producers[content_stems(name)].append(contract.name)

    def parts(self, goal: str, *, each: int) -> list[tuple[float, dict[str, float]]]:
        """For the whole goal and for each clause: its weight, and its `each` best capabilities scored up to 1."""
        whole = self._scores(goal)
        parts = []
        for text in dict.fromkeys([goal, *_CLAUSE_BREAK.split(goal)]):
            # The rest of the goal settles what a clause leaves open.
            scores = {name: score + 0.25 * whole.get(name, 0) for name, score in self._scores(text).items()}
            if scores:
                top = max(scores.values())
                self._credit_suppliers(scores, whole)
                parts.append((top, {name: scores[name] / top for name in _best(scores, each)}))
        total = sum(weight for weight, _ in parts)
        return [(weight / total, scores) for weight, scores in parts]

    def _scores(self, text: str) -> dict[str, float]:
        """Rare words count for more, and so does a capability whose whole name is in the text."""
        stems = content_stems(text)
        scores: dict[str, float] = defaultdict(float)
        for stem in stems:
            postings = self._postings.get(stem, {})
            rarity = math.log(1 + len(self._contracts) / (sum(postings.values()) or 1))
            for name, weight in postings.items():
                scores[name] += weight * rarity
        said = set(stems)
        for name in scores:
            own = content_stems(name)
            scores[name] *= 1 + len(said.intersection(own)) / max(1, len(own))
        return scores

    def _credit_suppliers(self, scores: dict[str, float], whole: dict[str, float]) -> None:
        """A goal seldom names the look-up that a required input comes from."""
        for name in _best(scores, 2):
            for needed in self._contracts[name].input_schema.get("required", ()):
                producers = {other: whole.get(other, 0) for other in self._producers.get(content_stems(needed), ())}
                producers.pop(name, None)
                for producer in _best(producers, 1):
                    scores[producer] = max(scores.get(producer, 0), _SUPPLIER_SHARE * scores[name])


def _best(scores: dict[str, float], count: int) -> list[str]:
    return sorted(scores, key=lambda name: (-scores[name], name))[:count]


def _fields(schema: JsonSchema) -> list[tuple[str, dict[str, Any]]]:
    items = schema.get("items")
    properties = (items if isinstance(items, dict) else schema).get("properties", {})
    return [(name, part if isinstance(part, dict) else {}) for name, part in properties.items()]
