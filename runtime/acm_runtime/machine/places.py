"""Where in a plan a call is made, in terms that hold from a run to its retry.

A path such as `t3[17].t2` does not: once a failed item has succeeded, a list that the plan gathers is longer. So a
place names each round by its item, and by how many equal items came before. Only a `while` counts its rounds.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from acm_runtime.machine.state import Job, Progress

_DIGITS = 16


class Places:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._marks: dict[str, list[str]] = {}

    def of_call(self, job: Job, index: int, is_item: bool) -> str:
        return f"{self.of_job(job)}[{self.marks(job)[index]}]" if is_item else self.of_job(job)

    def of_job(self, job: Job) -> str:
        if job.frame is None:
            return job.id
        frame = self._progress.frames[job.frame]
        block = self._progress.jobs[frame.block]
        around = self.of_job(block)
        if frame.index is not None:
            around += f"[{frame.index if is_while(block) else self.marks(block)[frame.index]}]"
        return around + job.id.removeprefix(frame.id)

    def marks(self, job: Job) -> list[str]:
        """What stands for each item of a `forEach`. That of a call goes by its input."""
        if job.id not in self._marks:
            items = job.loop.items or [] if job.loop else [call.planned or "" for call in job.calls]
            self._marks[job.id] = list(_numbered(items))
        return self._marks[job.id]


def is_while(job: Job) -> bool:
    return job.loop is not None and job.loop.items is None


def _numbered(digests: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for digest in digests:
        yield f"{digest[-_DIGITS:]}#{seen[digest]}"
        seen[digest] += 1


class EarlierCalls:
    """A retry's inherited calls by place, and its writes by each loop and item around them."""

    def __init__(self, calls: Sequence[Mapping[str, Any]]) -> None:
        self.at: dict[str, list[int]] = {}
        self.writes_under: dict[str, dict[str, list[int]]] = {}
        for position, call in enumerate(calls):
            if place := call.get("place"):
                self.at.setdefault(place, []).append(position)
                for loop, mark in _rounds_in(place) if is_write(call) else ():
                    self.writes_under.setdefault(loop, {}).setdefault(mark, []).append(position)


def is_write(call: Mapping[str, Any]) -> bool:
    """The other kinds are `read` and `failure`."""
    return "kind" not in call


def task_at(place: str, has_blocks: bool) -> str:
    last = place.rpartition(".")[2] if has_blocks else place
    return last.partition("[")[0]


def _rounds_in(place: str) -> Iterator[tuple[str, str]]:
    end = 0
    while (start := place.find("[", end)) >= 0 and (end := place.find("]", start)) >= 0:
        yield place[:start], place[start + 1 : end]
