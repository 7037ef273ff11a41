"""Classical planning: reach a set of facts with steps that have preconditions and effects."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field

from acm_planner.domains.base import Amount, Share, Source, refuse, repeated_names, unknown_names
from acm_planner.domains.compiling import PlanDomain, fewest_edges, tasks_read
from acm_schemas.canonical import digest
from acm_schemas.documents import Document, Name, Plan, Task
from acm_schemas.reading import as_document

_HELPFUL_WEIGHT = 8.0


class StepData(Document):
    name: Name
    capability: Name | None = None
    requires: list[str] = Field(default_factory=list)
    forbids: list[str] = Field(default_factory=list)
    adds: list[str] = Field(default_factory=list)
    removes: list[str] = Field(default_factory=list)
    cost: Amount = 1
    risk: Share = 0
    input: dict[str, Any] = Field(default_factory=dict)


class PlanningData(Document):
    goal: Annotated[list[str], Field(min_length=1)]
    facts: list[str] = Field(default_factory=list)
    steps: Annotated[list[StepData], Field(min_length=1)]
    risk_weight: Amount = 10
    max_steps: Annotated[int, Field(ge=1)] = 50


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Operator:
    """A step as the search sees it. That a fact is absent is a fact too, so `needs` covers `forbids`."""

    name: str
    capability: str
    needs: frozenset[tuple[str, bool]]
    gives: frozenset[tuple[str, bool]]
    ends: frozenset[tuple[str, bool]]
    data: StepData

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


class Planning(PlanDomain):
    """Value: the share of the goal that holds, a little for what is still feasible, less cost and risk.

    Cost and risk are scaled so that they never outweigh one fact of the goal.
    """

    def __init__(self, data: Source) -> None:
        self._data = problem = as_document(PlanningData, data)
        names = [step.name for step in problem.steps]
        known = {*problem.facts, *(fact for step in problem.steps for fact in step.adds)}
        faults = repeated_names(names, "steps")
        for index, step in enumerate(problem.steps):
            faults += unknown_names(sorted(tasks_read(step.input)), names, "step", f"steps[{index}].input")
        refuse(faults, problem)
        self._id = digest(problem.to_dict())
        self._goal = frozenset((fact, True) for fact in problem.goal)
        self._steps = _relevant(_compiled(problem.steps), self._goal)
        self._unknown = unknown_names(problem.goal, known, "step that adds", "goal")
        dearest = max(map(self._burden, self._steps), default=0) or 1
        self._scale = 0.25 / (len(self._goal) * problem.max_steps * dearest)
        needed = frozenset[tuple[str, bool]]().union(*(step.needs for step in self._steps))
        absent = {(fact, False) for fact, holds in needed if not holds and fact not in problem.facts}
        self._holds = frozenset((fact, True) for fact in problem.facts) | absent
        self._outlook: tuple[int, set[Operator]] | None = None
        self.steps: tuple[Operator, ...] = ()

    @property
    def missing(self) -> list[str]:
        """The facts of the goal that do not hold yet."""
        return [fact for fact in self._data.goal if (fact, True) not in self._holds]

    def calls(self) -> list[Operator]:
        return self._steps

    def limited_to(self, capabilities: Collection[str]) -> Self:
        twin = super().limited_to(capabilities)
        twin._outlook = None
        return twin

    def get_state_hash(self) -> Hashable:
        return self._id, self._holds

    def get_actions(self) -> list[Operator]:
        if len(self.steps) >= self._data.max_steps or not self._look_ahead()[0]:
            return []
        return [step for step in self._usable() if step.needs <= self._holds and not step.gives <= self._holds]

    def get_priors(self) -> list[float]:
        helpful = self._look_ahead()[1]
        return [_HELPFUL_WEIGHT if step in helpful else 1.0 for step in self.get_actions()]

    def step(self, action: Operator) -> tuple[Self, float, bool]:
        self._holds = (self._holds - action.ends) | action.gives
        self.steps += (action,)
        self._outlook = None
        return self, -self._scale * self._burden(action), self._goal <= self._holds

    def evaluate(self) -> float:
        return (len(self._goal & self._holds) + 0.25 * self._look_ahead()[0] / len(self._goal)) / len(self._goal)

    def _burden(self, step: Operator) -> float:
        return step.data.cost + self._data.risk_weight * step.data.risk

    def _usable(self) -> list[Operator]:
        return [step for step in self._steps if step.capability not in self._unavailable]

    def _look_ahead(self) -> tuple[int, set[Operator]]:
        """If no step undid anything: how many missing facts could be reached, and the steps that would do it."""
        if self._outlook is None:
            reached, waiting = set(self._holds), sorted(self._usable(), key=self._burden)
            supplier: dict[tuple[str, bool], Operator] = {}
            while not self._goal <= reached and (ready := [step for step in waiting if step.needs <= reached]):
                waiting = [step for step in waiting if not step.needs <= reached]
                for step in ready:
                    supplier.update(dict.fromkeys(step.gives - reached, step))
                    reached |= step.gives
            wanted = [fact for fact in self._goal if fact in supplier]
            feasible, helpful = len(wanted), set[Operator]()
            while wanted:
                if (step := supplier[wanted.pop()]) not in helpful:
                    helpful.add(step)
                    wanted += [fact for fact in step.needs if fact in supplier]
            self._outlook = feasible, helpful
        return self._outlook

    def _draft(self) -> Plan:
        tasks: list[Task] = []
        before: dict[str, list[str]] = {}
        for turn, step in enumerate(self.steps):
            repeats = self.steps[:turn].count(step)
            name = f"{step.name}_{repeats + 1}" if repeats else step.name
            before[name] = [task.id for task, past in zip(tasks, self.steps, strict=False) if _ordered(past, step)]
            why = f"Gives {', '.join(step.data.adds)}." if step.data.adds else None
            tasks.append(Task(id=name, capability=step.capability, input=step.data.input, rationale=why))
        cost, goal = sum(step.data.cost for step in self.steps), len(self._goal)
        rationale = f"Reaches {goal - len(self.missing)} of the goal's {goal} facts at a cost of {cost:g}."
        rationale = " ".join([rationale, *(f"{fault.message} {fault.hint}".strip() for fault in self._unknown)])
        return Plan(tasks=tasks, edges=fewest_edges(tasks, before), uncovered=self.missing, rationale=rationale)


def _compiled(steps: list[StepData]) -> list[Operator]:
    """A step whose input reads another's output needs that step to have run."""
    read = {step.name: frozenset(tasks_read(step.input)) for step in steps}
    sources = frozenset[str]().union(*read.values())
    forbidden = {fact for step in steps for fact in step.forbids}
    compiled = []
    for step in steps:
        removes = set(step.removes).difference(step.adds)
        needs = {(fact, True) for fact in step.requires} | {(fact, False) for fact in step.forbids}
        needs |= {(f"outputs.{name}", True) for name in read[step.name]}
        gives = {(fact, True) for fact in step.adds} | {(fact, False) for fact in removes & forbidden}
        gives |= {(f"outputs.{name}", True) for name in sources & {step.name}}
        ends = {(fact, True) for fact in removes} | {(fact, False) for fact in step.adds}
        facts = frozenset(needs), frozenset(gives), frozenset(ends)
        compiled.append(Operator(step.name, step.capability or step.name, *facts, step))
    return compiled


def _relevant(steps: list[Operator], goal: frozenset[tuple[str, bool]]) -> list[Operator]:
    """The steps that give something which the goal needs, directly or through other steps."""
    wanted, size = set(goal), 0
    while len(wanted) > size:
        size = len(wanted)
        wanted = wanted.union(*(step.needs for step in steps if step.gives & wanted))
    return [step for step in steps if step.gives & wanted]


def _ordered(first: Operator, second: Operator) -> bool:
    """Whether the two may not run side by side: one supplies the other, or undoes what it needs or gives."""
    undoes = first.ends & (second.needs | second.gives) or second.ends & (first.needs | first.gives)
    return bool(first.gives & second.needs or undoes)
