"""A run's results by task. A task in a loop has an instance for each round, and a view sums them up."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from acm_planner.solving.task_paths import LAST_INDEX
from acm_planner.views.words import count
from acm_runtime.results import TaskResult

T = TypeVar("T")
PARTLY_FAILED = "partly failed"
TROUBLES = ("unknown", "waiting", "failed")

_URGENCY = (*TROUBLES, "running", "compensated", "succeeded", "cancelled", "pending", "skipped")
_FIRST_INDEX = re.compile(r"(.*?)\[\d+\]")
_ANY_PATH = re.compile(r"\S*\[\d+\]\S*")


class Instance(NamedTuple):
    path: str
    result: TaskResult


@dataclass
class Tally:
    """Every instance of one task. `inner` has the tasks of a block."""

    task_id: str
    instances: list[Instance] = field(default_factory=list)
    inner: list["Tally"] = field(default_factory=list)

    @property
    def first(self) -> TaskResult:
        return self.instances[0].result

    @property
    def is_batch(self) -> bool:
        return self.first.items is not None

    @cached_property
    def members(self) -> list[Instance]:
        """The items of a `forEach`, the rounds of a loop, or else the instances."""
        if not self.is_batch:
            return self.instances
        return [
            Instance(f"{path}[{index}]", item)
            for path, result in self.instances
            for index, item in enumerate(result.items or ())
        ]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(member.result.status for member in self.members)

    @cached_property
    def status(self) -> str:
        """The status that most needs telling. A batch that went on past failed items is no plain success."""
        own: Counter[str] = Counter(instance.result.status for instance in self.instances)
        status = next(status for status in _URGENCY if own[status])
        if status == "failed" and own["succeeded"]:
            return PARTLY_FAILED
        if status == "succeeded" and self.counts["failed"]:
            return "failed" if self.counts["failed"] == len(self.members) else PARTLY_FAILED
        return status

    @property
    def noun(self) -> str:
        if not self.is_batch:
            return "call" if self.first.kind == "call" else "time"
        return "round" if self.first.kind == "block" and all(m.result.input is None for m in self.members) else "item"

    @property
    def trouble(self) -> str:
        """`200 of 200 items failed`, if there are several members and any went wrong."""
        worst = next((status for status in TROUBLES if self.counts[status]), None)
        if worst is None or not (self.is_batch or len(self.instances) > 1):
            return ""
        return f"{self.counts[worst]:,} of {count(len(self.members), self.noun)} {worst}"

    @property
    def summary(self) -> str:
        """`2,000 items: 286 failed, 1,714 succeeded`. Empty for a task that ran once."""
        if not self.is_batch:
            return counted(self.counts) if len(self.instances) > 1 else ""
        total = count(len(self.members), self.noun)
        return total if set(self.counts) <= {"succeeded"} else f"{total}: {counted(self.counts)}"

    def troubled(self) -> list[Instance]:
        """The members that went wrong. One of each cause comes first, so that a short list misses no cause."""
        by_cause: dict[str, list[Instance]] = {}
        for member in self.members:
            if member.result.status in TROUBLES:
                cause = re.sub(r"\d+", "", _ANY_PATH.sub("", f"{member.result.status} {member.result.reason}"))
                by_cause.setdefault(cause, []).append(member)
        return in_turns(by_cause.values())


def tallies_of(tasks: Mapping[str, TaskResult]) -> list[Tally]:
    """Those of the plan's own tasks, which hold the rest."""
    top: list[Tally] = []
    by_id: dict[str, Tally] = {}
    tally_at: dict[str, Tally] = {}
    for path, result in tasks.items():
        outer, _, task_id = path.rpartition(".")
        block = tally_at.get(LAST_INDEX.sub("", outer))
        if block is None or block.first.kind != "block":  # In format 1, an id may hold a dot.
            block, task_id = None, path
        if task_id not in by_id:
            by_id[task_id] = Tally(task_id)
            (block.inner if block else top).append(by_id[task_id])
        tally_at[path] = by_id[task_id]
        by_id[task_id].instances.append(Instance(path, result))
    return top


def all_tallies(tallies: Sequence[Tally]) -> Iterator[Tally]:
    for tally in tallies:
        yield tally
        yield from all_tallies(tally.inner)


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [member for turn in zip_longest(*groups) for member in turn if member]


def counted(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts, key=lambda status: _URGENCY.index(status) if status in _URGENCY else 0)
    return ", ".join(f"{counts[status]:,} {status}" for status in ranked if counts[status])


def outer_item(path: str) -> tuple[str, str] | None:
    """The outermost batch that a path lies in, and its item there: `t3` and `t3[17]` for `t3[17].t2[4]`."""
    return (found[1], found[0]) if (found := _FIRST_INDEX.match(path)) else None


def result_at(tasks: Mapping[str, TaskResult], path: str) -> TaskResult | None:
    """The result of a task, or of one of its items."""
    if path in tasks or not (index := LAST_INDEX.search(path)):
        return tasks.get(path)
    whole, position = tasks.get(path[: index.start()]), int(index[0][1:-1])
    return whole.items[position] if whole and whole.items and position < len(whole.items) else None


def round_around(tasks: Mapping[str, TaskResult], path: str) -> TaskResult | None:
    """The result of the innermost round or item that a path lies in."""
    return result_at(tasks, path[: path.rfind("]") + 1])
