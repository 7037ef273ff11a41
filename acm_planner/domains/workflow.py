"""Workflows: give each stage an execution mode and an agent, for the best quality within a budget."""

import json
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field

from acm_planner.domains.base import Amount, Share, Source, refuse, repeated_names
from acm_planner.domains.compiling import PlanDomain, fewest_edges
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Document, Name, Plan, Task
from acm_schemas.expressions import escape
from acm_schemas.reading import as_document

_SLACK = 1e-9
_THRIFT = 1e-6
_PRICE_ROUNDS = 60
_PRIOR_WIDTH = 0.03


class Agent(Document):
    name: Name
    capability: Name | None = None
    cost: Amount
    quality: Share
    latency_sec: Amount = 0
    skills: list[str] | None = None


class Mode(Document):
    """Each figure multiplies the agent's."""

    name: Name
    cost: Amount = 1
    quality: Amount = 1
    latency: Amount = 1


class Stage(Document):
    name: Name
    skill: str | None = None
    weight: Annotated[float, Field(gt=0)] = 1
    input: dict[str, Any] | None = None


class WorkflowData(Document):
    stages: Annotated[list[Stage], Field(min_length=1)]
    agents: Annotated[list[Agent], Field(min_length=1)]
    modes: Annotated[list[Mode], Field(min_length=1)] = Field(default_factory=lambda: [Mode(name="direct")])
    budget: Amount | None = None
    max_latency_sec: Amount | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Assignment:
    """`gain` is its share of the whole workflow's quality."""

    stage: str
    mode: str
    agent: str
    capability: str = field(repr=False)
    cost: float = field(repr=False)
    latency_sec: float = field(repr=False)
    gain: float = field(repr=False)

    def __str__(self) -> str:
        return f"{self.stage}: {self.agent} ({self.mode})"


class Workflow(PlanDomain):
    """Value: the stages' mean quality, by weight. Of two workflows that are as good, the cheaper wins."""

    def __init__(self, data: Source) -> None:
        self._data = problem = as_document(WorkflowData, data)
        self._id = digest(problem.to_dict())
        self._budget = math.inf if problem.budget is None else problem.budget + _SLACK
        self._deadline = math.inf if problem.max_latency_sec is None else problem.max_latency_sec + _SLACK
        self._options = [_options(stage, problem) for stage in problem.stages]
        self._least_cost = [min((each.cost for each in stage), default=0) for stage in self._options]
        self._least_time = [min((each.latency_sec for each in stage), default=0) for stage in self._options]
        refuse(self._faults(), problem)
        self._dearest = sum(max(each.cost for each in stage) for stage in self._options) or 1
        self._priors = self._priced_priors()
        self.assignments: tuple[Assignment, ...] = ()
        self.cost = self.latency_sec = self.quality = 0.0

    def calls(self) -> list[Assignment]:
        return [option for stage in self._options for option in stage]

    def get_state_hash(self) -> Hashable:
        return self._id, len(self.assignments), self.cost, self.latency_sec

    def get_actions(self) -> list[Assignment]:
        """The pairs that leave enough for the cheapest and the quickest way through the later stages."""
        turn = len(self.assignments)
        if turn == len(self._options):
            return []
        money = self._budget - self.cost - sum(self._least_cost[turn + 1 :])
        time = self._deadline - self.latency_sec - sum(self._least_time[turn + 1 :])
        return [
            option
            for option in self._options[turn]
            if option.cost <= money and option.latency_sec <= time and option.capability not in self._unavailable
        ]

    def get_priors(self) -> list[float]:
        return [self._priors[option] for option in self.get_actions()]

    def step(self, action: Assignment) -> tuple[Self, float, bool]:
        self.assignments += (action,)
        self.cost += action.cost
        self.latency_sec += action.latency_sec
        self.quality += action.gain
        return self, action.gain - _THRIFT * action.cost / self._dearest, len(self.assignments) == len(self._options)

    def evaluate(self) -> float:
        """The rewards hold the quality. A workflow that cannot be completed is worse than any that can."""
        return -2.0 if len(self.assignments) < len(self._options) and not self.get_actions() else 0.0

    def _faults(self) -> list[Diagnostic]:
        problem = self._data
        faults = repeated_names((stage.name for stage in problem.stages), "stages")
        faults += repeated_names((agent.name for agent in problem.agents), "agents")
        faults += repeated_names((mode.name for mode in problem.modes), "modes")
        for index, stage in enumerate(problem.stages):
            if not self._options[index]:
                message = f"No agent has the skill {stage.skill!r}."
                faults.append(Diagnostic("no-solution", message, "Add it to an agent.", f"stages[{index}].skill"))
        limits = {"budget": (self._least_cost, self._budget), "maxLatencySec": (self._least_time, self._deadline)}
        for path, (least, limit) in limits.items():
            if sum(least) > limit:
                message = f"Every workflow needs at least {sum(least):g}."
                faults.append(Diagnostic("no-solution", message, "Raise the limit, or drop a stage.", path))
        return faults

    def _priced_priors(self) -> dict[Assignment, float]:
        """Put prices on money and time at which the best pairs just fit the limits, and favour those pairs."""
        money = time = 0.0

        def profit(option: Assignment) -> float:
            return option.gain - money * option.cost / self._budget - time * option.latency_sec / self._deadline

        for turn in range(_PRICE_ROUNDS):
            picks = [max(stage, key=profit) for stage in self._options]
            pace = 0.5 / (1 + turn)
            money = max(0, money + pace * min(1, sum(pick.cost for pick in picks) / self._budget - 1))
            time = max(0, time + pace * min(1, sum(pick.latency_sec for pick in picks) / self._deadline - 1))
        priors = {}
        for stage in self._options:
            top, width = max(map(profit, stage)), _PRIOR_WIDTH / len(self._options)
            priors.update({option: (1 + (top - profit(option)) / width) ** -3 for option in stage})
        return priors

    def _draft(self) -> Plan:
        stages = self._data.stages
        if len(self.assignments) < len(stages):
            message = f"No available agent can take the stage {stages[len(self.assignments)].name!r} within the limits."
            raise AcmError.of("no-solution", message, "Raise budget or maxLatencySec, or add an agent.")
        tasks: list[Task] = []
        for stage, chosen in zip(stages, self.assignments, strict=True):
            given = {"stage": escape(stage.name)} | ({"previous": _output_of(tasks[-1])} if tasks else {})
            arguments = {"mode": escape(chosen.mode)} | (given if stage.input is None else stage.input)
            tasks.append(Task(id=stage.name, capability=chosen.capability, title=str(chosen), input=arguments))
        return Plan(
            tasks=tasks,
            edges=fewest_edges(tasks, {task.id: [past.id for past in tasks[:turn]] for turn, task in enumerate(tasks)}),
            outputs={"result": _output_of(tasks[-1])},
            rationale=f"Quality {self.quality:.3f} at a cost of {self.cost:g}, in {self.latency_sec:g} s.",
        )


def _output_of(task: Task) -> str:
    return f"${{outputs.{task.id}}}" if task.id.isidentifier() else f"${{outputs[{json.dumps(task.id)}]}}"


def _options(stage: Stage, problem: WorkflowData) -> list[Assignment]:
    share = stage.weight / sum(each.weight for each in problem.stages)
    return [
        Assignment(
            stage.name,
            mode.name,
            agent.name,
            agent.capability or agent.name,
            cost=agent.cost * mode.cost,
            latency_sec=agent.latency_sec * mode.latency,
            gain=share * min(1, agent.quality * mode.quality),
        )
        for agent in problem.agents
        if stage.skill is None or agent.skills is None or stage.skill in agent.skills
        for mode in problem.modes
    ]
