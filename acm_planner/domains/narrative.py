"""Narrative: the best way through a branching story whose passages are written beforehand."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Self

from pydantic import Field

from acm_planner.domains.base import Amount, Domain, Source, refuse, repeated_names, unknown_names
from acm_planner.domains.storycraft import JUDGES, Judge, Passage
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Document
from acm_schemas.reading import as_document

_WEIGHTS = {"coherence": 0.25, "consistency": 0.2, "tension": 0.2, "agency": 0.15, "novelty": 0.1, "prose": 0.1}


class StoryData(Document):
    """The story starts at the first passage, and ends at any that has no `next`."""

    passages: Annotated[list[Passage], Field(min_length=1)]
    weights: dict[str, Amount] = Field(default_factory=dict)


class Narrative(Domain):
    """Value: the weighted mean of six measures. `judges` replaces some, say with a model, or adds others."""

    def __init__(self, data: Source, *, judges: Mapping[str, Judge] | None = None) -> None:
        story = as_document(StoryData, data)
        self._id = digest(story.to_dict())
        self._passages = {passage.id: passage for passage in story.passages}
        self._judges = {**JUDGES, **(judges or {})}
        self._weights = dict.fromkeys(self._judges, 0.2) | _WEIGHTS | story.weights
        faults = repeated_names((passage.id for passage in story.passages), "passages")
        faults += unknown_names(story.weights, self._judges, "measure", "weights")
        for index, passage in enumerate(story.passages):
            faults += unknown_names(passage.next, self._passages, "passage", f"passages[{index}].next")
        if all(passage.next for passage in story.passages):
            faults.append(Diagnostic("no-solution", "The story has no ending.", "Leave a 'next' out.", "passages"))
        if not any(self._weights.values()):
            faults.append(Diagnostic("bad-option", "Every weight is 0.", "Raise one.", "weights"))
        refuse(faults, story)
        self.reading: tuple[Passage, ...] = (story.passages[0],)

    def text(self) -> str:
        return "\n\n".join(passage.text for passage in self.reading)

    def scores(self) -> dict[str, float]:
        return {name: judge(self.reading) for name, judge in self._judges.items() if self._weights[name]}

    def get_state_hash(self) -> Hashable:
        return self._id, tuple(passage.id for passage in self.reading)

    def get_actions(self) -> list[str]:
        """No passage is read twice."""
        read = {passage.id for passage in self.reading}
        return [name for name in dict.fromkeys(self.reading[-1].next) if name not in read]

    def step(self, action: str) -> tuple[Self, float, bool]:
        self.reading += (self._passages[action],)
        return self, 0.0, not self.reading[-1].next

    def evaluate(self) -> float:
        if self.reading[-1].next and not self.get_actions():
            return -float("inf")
        return sum(self._weights[name] * score for name, score in self.scores().items()) / sum(self._weights.values())
