"""A run's plans, indexed for the state machine. Nothing here changes while the run goes on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from acm_runtime.machine.places import EarlierCalls
from acm_runtime.machine.previewed import PreviewedWrites
from acm_runtime.rules import RULES
from acm_runtime.spec import PREVIEW, SIMULATION, RunSpec
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.checks import suppliers
from acm_schemas.compute import assigned_names
from acm_schemas.documents import (
    Approval,
    Body,
    Capability,
    Compute,
    Constraints,
    Edge,
    ErrorKind,
    Plan,
    PlanSet,
    Task,
    TaskKind,
    all_tasks,
)
from acm_schemas.expressions import Expression, parse, template_expressions

UNDO = ":undo"

_NO_CONTRACT = Capability.model_construct(name="", side_effects=False)


@dataclass(slots=True)
class Node:
    """A task with its contract and edges. A compensation is a node too, with no edges.

    `loop` is the innermost loop whose rounds hold the task, and `path` leads to it from one of those, or from the top.
    """

    task: Task
    contract: Capability
    expressions: list[Expression]
    incoming: list[Edge] = field(default_factory=list)
    outgoing: list[Edge] = field(default_factory=list)
    suppliers: dict[str, list[str]] = field(default_factory=dict)
    undo: "Node | None" = None
    kind: TaskKind = "call"
    is_builtin: bool = False
    loop: "Node | None" = None
    path: str = ""
    supplies: bool = False
    is_plainly_reached: bool = True  # No edge into it has a guard or is for an error.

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
        self.nodes: dict[str, Node] = {}
        self._variables: dict[str, frozenset[str]] = {}
        self._add(plan, contracts, None, "")
        self.has_blocks = len(self.nodes) > len(plan.tasks)
        self.has_batches = any(node.task.for_each for node in self.nodes.values())
        self.has_computes = any(node.kind == "compute" for node in self.nodes.values())
        if any(contract.requires for contract in contracts.values()):
            self._find_suppliers(contracts)
        self.conclusion = template_expressions(plan.outputs) + _parse_all([plan.success_when])

    def node(self, job_id: str) -> Node:
        if node := self.nodes.get(job_id):
            return node
        last = job_id.rpartition(".")[2] if self.has_blocks else job_id
        if node := self.nodes.get(last):
            return node
        node = self.nodes[last.removesuffix(UNDO).partition("[")[0]]
        if not last.endswith(UNDO):
            return node
        assert node.undo is not None
        return node.undo

    @cached_property
    def outcomes_read(self) -> set[str]:
        """The tasks whose items' outcomes some expression may read."""
        expressions = [*self.conclusion]
        for node in self.nodes.values():
            expressions += node.expressions + _parse_all(edge.guard for edge in node.incoming)
            if node.undo:
                expressions += node.undo.expressions
            if block := node.task.block:
                expressions += template_expressions(block.outputs) + _parse_all([block.while_])
        paths = {ref.path[:1] for expression in expressions for ref in expression.references if ref.root == "outcomes"}
        return set(self.nodes) if () in paths else {str(path[0]) for path in paths}

    def variables_of_rounds(self, loop_id: str) -> frozenset[str]:
        """The variables that each independent round of this loop has for itself."""
        if loop_id not in self._variables:
            tasks = all_tasks([self.nodes[loop_id].task])
            names = (name for task in tasks if task.compute for name in (*task.input, *variables_set(task.compute)))
            self._variables[loop_id] = frozenset(names)
        return self._variables[loop_id]

    def _add(self, body: Plan | Body, contracts: Mapping[str, Capability], loop: Node | None, prefix: str) -> None:
        for task in body.tasks:
            node = self.nodes[task.id] = _node(task, contracts)
            node.loop, node.path = loop, prefix + task.id
            if node.undo:
                node.undo.loop = loop
            for place, inner in task.block.bodies() if task.block else ():
                if task.is_loop and place != ("else",):
                    self._add(inner, contracts, node, "")
                else:
                    self._add(inner, contracts, loop, f"{node.path}.")
        for edge in body.edges:
            self.nodes[edge.source].outgoing.append(edge)
            self.nodes[edge.target].incoming.append(edge)
            if edge.guard or edge.on_error:
                self.nodes[edge.target].is_plainly_reached = False

    def _find_suppliers(self, contracts: Mapping[str, Capability]) -> None:
        for task_id, found in suppliers(self.plan, contracts).items():
            self.nodes[task_id].suppliers = found
        # A compensation has no ancestors of its own, so any task of the plan may supply it.
        for undo in (node.undo for node in self.nodes.values() if node.undo):
            for name in outputs_read(_parse_all(undo.contract.requires)):
                undo.suppliers[name] = [task.id for task in self.plan.calls if task.capability == name]
        if self.has_blocks:
            needing = (part for node in self.nodes.values() for part in (node, node.undo) if part)
            for task_id in {task_id for part in needing for found in part.suppliers.values() for task_id in found}:
                self.nodes[task_id].supplies = True


class Program:
    def __init__(self, spec: RunSpec, plans: PlanSet | None = None) -> None:
        self.spec = spec
        self.rules = RULES[spec.rules_version]
        self.plans = plans or PlanSet.model_validate(spec.plans)
        self.stated_contracts = {entry["name"]: Capability.model_validate(entry) for entry in spec.contracts}
        self.contracts = self.stated_contracts
        if self.plans.goal and self.plans.goal.policy_context.approvals_required:
            self.contracts = {name: _always_approved(contract) for name, contract in self.contracts.items()}
        self.goal_roles = (
            self.plans.goal.policy_context.roles if self.plans.goal and self.rules.strict_approvals else []
        )
        self.limits = self.plans.goal.constraints if self.plans.goal else Constraints()
        self.is_limited = self.limits.max_time_seconds is not None or self.limits.max_cost is not None
        # What the runs that this one replaces have used of the goal's limits.
        self.spent_cost: float = (spec.replan or spec.retry or {}).get("spentCost", 0)
        self.spent_ms: int = (spec.replan or {}).get("spentMs", 0)
        self.inherited: list[dict[str, Any]] = [*spec.earlier_writes, *(spec.retry["calls"] if spec.retry else ())]
        self.earlier = EarlierCalls(self.inherited)
        self.paced = [] if spec.engine in (PREVIEW, SIMULATION) else paced_tools(self.contracts)
        self.has_sheet = spec.policy is not None and spec.policy["kind"] == "sheet"
        self.keeps_totals = self.rules.run_totals and spec.policy is not None and _may_read_totals(spec.policy)
        plan_ids = filter(None, (spec.plan_id, spec.failover_to))
        self.graphs = {plan_id: Graph(self.plans.get(plan_id), self.contracts) for plan_id in plan_ids}
        self.has_computes = any(graph.has_computes for graph in self.graphs.values())
        self.previewed = PreviewedWrites(spec.preview)
        marked = any(graph.plan.needs_review for graph in self.graphs.values())
        # Whether a person may come to judge any write by its values.
        self.shows_writes = marked or spec.preview is not None or spec.engine == PREVIEW

    def node(self, plan_id: str, job_id: str) -> Node:
        graph = self.graphs[plan_id]
        return graph.nodes.get(job_id) or graph.node(job_id)


def has_code(plans: Iterable[Plan]) -> bool:
    """Whether any has a compute task. Python, unlike JSON, gives a meaning to the order of an object's keys."""
    return any(task.compute for plan in plans for task in all_tasks(plan.tasks))


def paced_tools(contracts: Mapping[str, Capability]) -> list[str]:
    return [name for name, contract in contracts.items() if contract.rate or contract.concurrency]


def _may_read_totals(policy: Mapping[str, Any]) -> bool:
    """A sheet says what it reads. Any other policy may read anything."""
    if policy["kind"] != "sheet":
        return True
    conditions = _parse_all(rule.get("when") for rule in policy["sheet"].get("rules", ()))
    return any(read.root == "totals" for condition in conditions for read in condition.references)


def outputs_read(expressions: Iterable[Expression]) -> list[str]:
    """The names that follow `outputs.` in these expressions, each once."""
    references = (reference for expression in expressions for reference in expression.references)
    return list(dict.fromkeys(str(ref.path[0]) for ref in references if ref.root == "outputs" and ref.path))


def variables_set(compute: Compute) -> list[str]:
    """A task written by hand may leave its `sets` out. In a bundle, masking may have broken its code."""
    if "sets" in compute.model_fields_set:
        return compute.sets
    try:
        return sorted(assigned_names(compute.code))
    except SyntaxError:
        return []


def _always_approved(contract: Capability) -> Capability:
    if not contract.side_effects:
        return contract
    stated = contract.approval if isinstance(contract.approval, Approval) else Approval()
    return contract.model_copy(update={"approval": Approval(expires_sec=stated.expires_sec, roles=stated.roles)})


def _node(task: Task, contracts: Mapping[str, Capability]) -> Node:
    if not task.capability:
        return Node(task, _NO_CONTRACT, _task_expressions(task, _NO_CONTRACT), kind=task.kind)
    contract = contracts.get(task.capability) or BUILTIN_CALLS[task.capability]
    if task.output_schema is not None:
        contract = contract.model_copy(update={"output_schema": task.output_schema})
    node = Node(task, contract, _task_expressions(task, contract), is_builtin=task.capability not in contracts)
    compensation = task.compensation or contract.compensation
    if compensation and contract.side_effects:
        undo = Task(id=task.id, capability=compensation.capability, input=compensation.input, retry=task.retry)
        node.undo = Node(undo, contracts[undo.capability], _task_expressions(undo, contracts[undo.capability]))
    return node


def _task_expressions(task: Task, contract: Capability) -> list[Expression]:
    found = template_expressions(task.input)
    if task.for_each or task.idem_key or task.policy_input:
        found += template_expressions([task.for_each, task.idem_key, task.policy_input])
    if task.verification or task.approval or contract.approval:
        conditions = [rule.when for rule in (task.approval, contract.approval) if isinstance(rule, Approval)]
        found += _parse_all([*task.verification, *conditions])
    return found


def _parse_all(texts: Iterable[str | None]) -> list[Expression]:
    return [parse(text) for text in texts if text]
