"""A run's plans, indexed for the state machine. Nothing here changes while the run goes on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from acm_runtime.rules import RULES
from acm_runtime.spec import RunSpec
from acm_schemas.checks import suppliers
from acm_schemas.documents import Approval, Capability, Constraints, Edge, ErrorKind, Plan, PlanSet, Task
from acm_schemas.expressions import Expression, parse, template_expressions

UNDO = ":undo"


@dataclass(slots=True)
class Node:
    """A task with its contract and edges. A compensation is a node too, with no edges."""

    task: Task
    contract: Capability
    expressions: list[Expression]
    incoming: list[Edge] = field(default_factory=list)
    outgoing: list[Edge] = field(default_factory=list)
    suppliers: dict[str, list[str]] = field(default_factory=dict)
    undo: "Node | None" = None

    @property
    def approvals(self) -> list[Approval]:
        stated = (self.task.approval, self.contract.approval)
        return [rule if isinstance(rule, Approval) else Approval() for rule in stated if rule]

    @property
    def checks_output(self) -> bool:
        return bool(self.contract.output_schema or self.contract.invariants or self.task.verification)

    def error_edges(self, error: ErrorKind | None) -> list[Edge]:
        """The edges that this failure matches. `FATAL_ERROR` catches what no other edge does, bar a refusal."""
        exact = [edge for edge in self.outgoing if error and edge.on_error == error]
        if exact or error in (None, "REFUSED"):
            return exact
        return [edge for edge in self.outgoing if edge.on_error == "FATAL_ERROR"]


class Graph:
    def __init__(self, plan: Plan, contracts: Mapping[str, Capability]) -> None:
        self.plan = plan
        self.nodes = {task.id: _node(task, contracts) for task in plan.tasks}
        for edge in plan.edges:
            self.nodes[edge.source].outgoing.append(edge)
            self.nodes[edge.target].incoming.append(edge)
        if any(contract.requires for contract in contracts.values()):
            self._find_suppliers(contracts)
        self.conclusion = template_expressions(plan.outputs) + _parse_all([plan.success_when])

    def node(self, job_id: str) -> Node:
        if node := self.nodes.get(job_id):
            return node
        undo = self.nodes[job_id.removesuffix(UNDO).partition("[")[0]].undo
        assert undo is not None
        return undo

    def _find_suppliers(self, contracts: Mapping[str, Capability]) -> None:
        for task_id, found in suppliers(self.plan, contracts).items():
            self.nodes[task_id].suppliers = found
        # A compensation has no ancestors of its own, so any task of the plan may supply it.
        for undo in (node.undo for node in self.nodes.values() if node.undo):
            for name in outputs_read(_parse_all(undo.contract.requires)):
                undo.suppliers[name] = [task.id for task in self.plan.tasks if task.capability == name]


class Program:
    def __init__(self, spec: RunSpec, plans: PlanSet | None = None) -> None:
        self.spec = spec
        self.rules = RULES[spec.rules_version]
        self.plans = plans or PlanSet.model_validate(spec.plans)
        self.contracts = {entry["name"]: Capability.model_validate(entry) for entry in spec.contracts}
        if self.plans.goal and self.plans.goal.policy_context.approvals_required:
            self.contracts = {name: _always_approved(contract) for name, contract in self.contracts.items()}
        self.limits = self.plans.goal.constraints if self.plans.goal else Constraints()
        self.is_limited = self.limits.max_time_seconds is not None or self.limits.max_cost is not None
        # What the runs that this one replaces have used of the goal's limits.
        self.spent_cost: float = (spec.replan or {}).get("spentCost", 0)
        self.spent_ms: int = (spec.replan or {}).get("spentMs", 0)
        plan_ids = filter(None, (spec.plan_id, spec.failover_to))
        self.graphs = {plan_id: Graph(self.plans.get(plan_id), self.contracts) for plan_id in plan_ids}

    def node(self, plan_id: str, job_id: str) -> Node:
        return self.graphs[plan_id].node(job_id)


def outputs_read(expressions: Iterable[Expression]) -> list[str]:
    """The names that follow `outputs.` in these expressions, each once."""
    references = (reference for expression in expressions for reference in expression.references)
    return list(dict.fromkeys(str(ref.path[0]) for ref in references if ref.root == "outputs" and ref.path))


def _always_approved(contract: Capability) -> Capability:
    if not contract.side_effects:
        return contract
    expiry = contract.approval.expires_sec if isinstance(contract.approval, Approval) else None
    return contract.model_copy(update={"approval": Approval(expires_sec=expiry)})


def _node(task: Task, contracts: Mapping[str, Capability]) -> Node:
    contract = contracts[task.capability]
    node = Node(task, contract, _task_expressions(task, contract))
    compensation = task.compensation or contract.compensation
    if compensation and contract.side_effects:
        undo = Task(id=task.id, capability=compensation.capability, input=compensation.input, retry=task.retry)
        node.undo = Node(undo, contracts[undo.capability], _task_expressions(undo, contracts[undo.capability]))
    return node


def _task_expressions(task: Task, contract: Capability) -> list[Expression]:
    templates: list[Any] = [part for part in (task.input, task.for_each, task.idem_key, task.policy_input) if part]
    conditions = [rule.when for rule in (task.approval, contract.approval) if isinstance(rule, Approval)]
    return template_expressions(templates) + _parse_all([*task.verification, *conditions])


def _parse_all(texts: Iterable[str | None]) -> list[Expression]:
    return [parse(text) for text in texts if text]
