"""Scheduling: choose a method and a start for each task, under dependencies and limited resources."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import Field

from acm_planner.domains.base import Amount, Source, refuse, repeated_names, unknown_names
from acm_planner.domains.compiling import PlanDomain, fewest_edges
from acm_planner.domains.timeline import Packing, Timeline
from acm_planner.search import MCTSConfig
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Document, Name, Plan, Task
from acm_schemas.reading import as_document

_Count = Annotated[int, Field(ge=0)]
_SLACK = 1e-9


class MethodData(Document):
    name: Name
    capability: Name | None = None
    duration: Amount
    cost: Amount = 0
    uses: dict[str, _Count] = Field(default_factory=dict)
    input: dict[str, Any] = Field(default_factory=dict)


class TaskData(Document):
    name: Name
    after: list[str] = Field(default_factory=list)
    methods: Annotated[list[MethodData], Field(min_length=1)]


class ExpeditionData(Document):
    tasks: Annotated[list[TaskData], Field(min_length=1)]
    resources: dict[str, _Count] = Field(default_factory=dict)
    time_weight: Amount = 1
    cost_weight: Amount = 1
    deadline: Amount | None = None
    budget: Amount | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Choice:
    """A task and the method to do it by. `number` is the task's place in the data."""

    task: str
    method: str
    capability: str = field(repr=False)
    number: int = field(repr=False)
    duration: float = field(repr=False)
    demand: int = field(repr=False)
    data: MethodData = field(repr=False)

    def __str__(self) -> str:
        return f"{self.task}: {self.method}"


@dataclass(frozen=True, slots=True)
class Booking:
    task: str
    method: str
    start: float
    end: float


class Expedition(PlanDomain):
    """Each action starts a task as early as it can go. Value: less the weighted finishing time and cost.

    With `tighten`, a complete schedule is packed to the right and then to the left, which never lengthens it
    (forward-backward improvement). An iteration then builds three schedules instead of one.
    """

    config = MCTSConfig(discount=1, refinement=0.7, max_depth=100_000)

    def __init__(self, data: Source, *, tighten: bool = True) -> None:
        self._data = problem = as_document(ExpeditionData, data)
        refuse(_faults(problem), problem)
        self._id = digest(problem.to_dict())
        self._tighten = tighten
        self._packing = Packing(problem.resources)
        self._choices = [self._choices_for(number, task) for number, task in enumerate(problem.tasks)]
        numbers = {task.name: number for number, task in enumerate(problem.tasks)}
        self._before = [sorted({numbers[name] for name in task.after}) for task in problem.tasks]
        self._after: list[list[int]] = [[] for _ in problem.tasks]
        for number, earlier in enumerate(self._before):
            for other in earlier:
                self._after[other].append(number)
        self._remaining = self._longest_chains()
        self._worst = sum(max(self._burden(each.duration, each.data.cost) for each in task) for task in self._choices)
        self._timeline = Timeline(self._packing)
        self._ends: list[float | None] = [None] * len(problem.tasks)
        self._ready = [number for number, earlier in enumerate(self._before) if not earlier]
        self._taken: tuple[Choice, ...] = ()
        self._methods: frozenset[tuple[int, str]] = frozenset()
        self._tightened: list[tuple[Choice, float]] = []
        self.cost = 0.0

    def schedule(self) -> list[Booking]:
        """The tasks placed so far, by start."""
        return [Booking(each.task, each.method, end - each.duration, end) for each, end in self._by_start()]

    def calls(self) -> list[Choice]:
        return [choice for task in self._choices for choice in task]

    def get_state_hash(self) -> Hashable:
        return self._id, tuple(self._ends), self._methods

    def get_actions(self) -> list[Choice]:
        barred = self._unavailable
        return [choice for number in self._ready for choice in self._choices[number] if choice.capability not in barred]

    def get_priors(self) -> list[float]:
        """Favour the tasks with the most work still to follow them."""
        urgency = [self._remaining[choice.number] for choice in self.get_actions()]
        least = min(urgency) - max(self._remaining) / 50
        return [each - least for each in urgency]

    def get_improved_actions(self) -> list[Choice]:
        """The order that gives the tightened schedule, which `evaluate` has already built."""
        return [choice for choice, _ in self._by_start()] if self._tightened else []

    def step(self, action: Choice) -> tuple[Self, float, bool]:
        self._timeline, self._ends = self._timeline.copy(), self._ends.copy()
        ends, number = self._ends, action.number
        earliest = max([ends[other] or 0.0 for other in self._before[number]], default=0.0)
        ends[number] = self._timeline.book(earliest, action.duration, action.demand) + action.duration
        freed = [later for later in self._after[number] if None not in [ends[other] for other in self._before[later]]]
        self._ready = sorted([other for other in self._ready if other != number] + freed)
        self._taken += (action,)
        if len(self._choices[number]) > 1:
            self._methods |= {(number, action.method)}
        self.cost += action.data.cost
        return self, 0.0, not self._ready

    def evaluate(self) -> float:
        """Breaking the deadline or the budget, or being stuck, is worse than any schedule that does not."""
        if self._ready and not self.get_actions():
            return -float("inf")
        finish = self._finish()
        excess = sum(amount / (limit or 1) - 1 + (not limit) for _, amount, limit in self._broken_limits(finish))
        return -self._burden(finish, self.cost) - ((self._worst + 1) * (1 + excess) if excess else 0)

    def _burden(self, time: float, cost: float) -> float:
        return self._data.time_weight * time + self._data.cost_weight * cost

    def _broken_limits(self, finish: float) -> list[tuple[str, float, float]]:
        limits = ("deadline", finish, self._data.deadline), ("budget", self.cost, self._data.budget)
        return [
            (name, amount, limit) for name, amount, limit in limits if limit is not None and amount > limit + _SLACK
        ]

    def _finish(self) -> float:
        """The finishing time, or for a partial schedule a lower bound of it."""
        placed = self._placed()
        if not self._ready:
            return max([end for _, end in placed])
        following = (end + self._remaining[later] for each, end in placed for later in self._after[each.number])
        return max([0.0, *(end for _, end in placed), *following])

    def _placed(self) -> list[tuple[Choice, float]]:
        """Each choice with its end, after all that it must follow."""
        placed = [(choice, self._ends[choice.number] or 0.0) for choice in self._taken]
        if self._tighten and not self._ready and not self._tightened:
            self._tightened = self._mirrored(self._mirrored(placed, self._after), self._before)
        return self._tightened or placed

    def _by_start(self) -> list[tuple[Choice, float]]:
        return sorted(self._placed(), key=lambda entry: (round(entry[1] - entry[0].duration, 9), entry[1]))

    def _mirrored(
        self, placed: list[tuple[Choice, float]], waits_for: Sequence[Iterable[int]]
    ) -> list[tuple[Choice, float]]:
        """Schedule again with time running the other way, taking first what ended last."""
        timeline, ends = Timeline(self._packing), [0.0] * len(self._ends)
        order = [choice for choice, _ in sorted(placed, key=lambda entry: entry[1])][::-1]
        for choice in order:
            earliest = max([ends[other] for other in waits_for[choice.number]], default=0.0)
            ends[choice.number] = timeline.book(earliest, choice.duration, choice.demand) + choice.duration
        return [(choice, ends[choice.number]) for choice in order]

    def _choices_for(self, number: int, task: TaskData) -> list[Choice]:
        pack = self._packing.pack
        return [
            Choice(task.name, each.name, each.capability or each.name, number, each.duration, pack(each.uses), each)
            for each in task.methods
            if _fits(each, self._data)
        ]

    def _longest_chains(self) -> list[float]:
        """For each task, the least time from its start to the end of all that must follow it."""
        chains = [0.0] * len(self._choices)
        for number in TopologicalSorter(dict(enumerate(self._after))).static_order():
            quickest = min(choice.duration for choice in self._choices[number])
            chains[number] = quickest + max((chains[later] for later in self._after[number]), default=0)
        return chains

    def _draft(self) -> Plan:
        placed, finish = self._by_start(), self._finish()
        for name, amount, limit in self._broken_limits(finish):
            message = f"The best schedule found needs {amount:g}, which is over the {name} of {limit:g}."
            raise AcmError.of(
                "no-solution", message, "Raise the limit, add resources, or search for longer.", path=name
            )
        tasks = [
            Task(
                id=choice.task,
                capability=choice.capability,
                input=choice.data.input,
                rationale=f"By {choice.method}, scheduled from {end - choice.duration:g} to {end:g}.",
            )
            for choice, end in placed
        ]
        before = _handovers(placed, self._data.resources)
        for task in self._data.tasks:
            before[task.name].update(task.after)
        rationale = f"Finishes at {finish:g} at a cost of {self.cost:g}."
        return Plan(tasks=tasks, edges=fewest_edges(tasks, before), rationale=rationale)


def _handovers(placed: list[tuple[Choice, float]], resources: dict[str, int]) -> dict[str, set[str]]:
    """Whom each task takes its resources from. Waiting for them keeps to the limits, however long tasks really take."""
    givers: dict[str, set[str]] = {choice.task: set() for choice, _ in placed}
    for resource, capacity in resources.items():
        holders: dict[str | None, tuple[float, int]] = {None: (0.0, capacity)}
        for choice, end in placed:
            wanted = needed = choice.data.uses.get(resource, 0)
            for holder, (free_at, held) in sorted(holders.items(), key=lambda entry: entry[1][0]):
                if taken := min(held, wanted):
                    holders[holder], wanted = (free_at, held - taken), wanted - taken
                    givers[choice.task].update([holder] if holder else [])
            holders[choice.task] = (end, needed)
    return givers


def _fits(method: MethodData, problem: ExpeditionData) -> bool:
    return all(amount <= problem.resources.get(name, amount) for name, amount in method.uses.items())


def _faults(problem: ExpeditionData) -> list[Diagnostic]:
    names = [task.name for task in problem.tasks]
    faults = repeated_names(names, "tasks")
    for index, task in enumerate(problem.tasks):
        path = f"tasks[{index}]"
        faults += unknown_names(task.after, names, "task", f"{path}.after")
        faults += repeated_names((method.name for method in task.methods), f"{path}.methods")
        for place, method in enumerate(task.methods):
            faults += unknown_names(method.uses, problem.resources, "resource", f"{path}.methods[{place}].uses")
        if not any(_fits(method, problem) for method in task.methods):
            message = f"Every method of {task.name!r} uses more of a resource than there is."
            faults.append(Diagnostic("no-solution", message, "Raise the resource, or add a lighter method.", path))
    try:
        TopologicalSorter({task.name: task.after for task in problem.tasks}).prepare()
    except CycleError as cycle:
        message = f"These tasks wait for each other: {' > '.join(cycle.args[1])}."
        faults.append(Diagnostic("cycle", message, "Remove one of them from an 'after'.", "tasks"))
    return faults
