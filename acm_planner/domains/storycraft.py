"""The passages of a story, and six measures of a way through it. Each gives 0 to 1, from words and annotations."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean, pstdev

from pydantic import Field

from acm_planner.domains.base import Share
from acm_planner.planning.english.parsing.words import content_stems, pieces, stem_set
from acm_schemas.documents import Document, Name

_CLIMAX = 0.75
_TENSE_WORDS = (
    "afraid alarm attack blood break burn chase crash danger dark dead death desperate die dread enemy escape fall "
    "fear fight fire flee gun hide kill knife lost panic scream shout storm sudden terror threat trap tremble wound"
)


class Passage(Document):
    """`characters` gives the traits shown, by name. `changes` names those whom this passage is meant to change."""

    id: Name
    text: Name
    next: list[str] = Field(default_factory=list)
    tension: Share | None = None
    characters: dict[str, dict[str, str | bool]] = Field(default_factory=dict)
    changes: list[str] = Field(default_factory=list)
    establishes: list[str] = Field(default_factory=list)
    assumes: list[str] = Field(default_factory=list)


Judge = Callable[[Sequence[Passage]], float]


def coherence(passages: Sequence[Passage]) -> float:
    """Neighbours share words, and nothing is assumed before it is established."""
    links = [min(1, len(_stems(one) & _stems(other)) / 3) for one, other in pairwise(passages)]
    known: set[str] = set()
    gaps = 0
    for passage in passages:
        gaps += len(set(passage.assumes) - known)
        known.update(passage.establishes)
    return fmean(links or [1]) / (1 + 2 * gaps)


def consistency(passages: Sequence[Passage]) -> float:
    """Characters keep their traits, except in a passage that changes them."""
    shown: dict[tuple[str, str], str | bool] = {}
    slips = 0
    for passage in passages:
        for name, traits in passage.characters.items():
            for trait, value in traits.items():
                slips += shown.get((name, trait), value) != value and name not in passage.changes
                shown[name, trait] = value
    return 1 / (1 + 2 * slips)


def tension(passages: Sequence[Passage]) -> float:
    """Tension rises to a peak three quarters of the way through, and then falls."""
    misses = []
    for turn, passage in enumerate(passages):
        progress = turn / max(1, len(passages) - 1)
        wanted = 0.2 + 0.8 * min(progress / _CLIMAX, (1 - progress) / (1 - _CLIMAX))
        felt = min(1, len(_stems(passage) & stem_set(_TENSE_WORDS)) / 3) if passage.tension is None else passage.tension
        misses.append(abs(felt - wanted))
    return 1 - fmean(misses)


def agency(passages: Sequence[Passage]) -> float:
    """The share of passages that end in a real choice."""
    return fmean([len(set(passage.next)) > 1 for passage in passages[:-1]] or [0])


def novelty(passages: Sequence[Passage]) -> float:
    """The share of each passage's words that are new."""
    seen: set[str] = set()
    shares = []
    for stems in map(_stems, passages):
        shares.append(len(stems - seen) / max(1, len(stems)))
        seen |= stems
    return fmean(shares)


def prose(passages: Sequence[Passage]) -> float:
    """Sentences vary in length, and a passage does not repeat its words."""
    sentences = (sentence for passage in passages for sentence in re.split(r"[.!?]+", passage.text))
    lengths = [length for sentence in sentences if (length := len(sentence.split()))] or [1]
    variety = [len(set(words)) / max(1, len(words)) for words in (pieces(passage.text) for passage in passages)]
    return (min(1, 2 * pstdev(lengths) / fmean(lengths)) + fmean(variety)) / 2


def _stems(passage: Passage) -> set[str]:
    return set(content_stems(passage.text))


JUDGES: dict[str, Judge] = {
    judge.__name__: judge for judge in (coherence, consistency, tension, agency, novelty, prose)
}
