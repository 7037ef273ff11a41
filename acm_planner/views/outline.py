"""What there is to say about a plan and its tasks, whatever the format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from acm_planner.views.words import binding, compact, count, prose
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.documents import DEFAULT_ROUNDS, Approval, Block, Body, Capability, Edge, Plan, PlanSet, Retry, Task


@dataclass(frozen=True, slots=True)
class Fact:
    label: str
    text: str
    condition: str = ""


@dataclass(frozen=True, slots=True)
class InnerBody:
    """One body of a block. `path` is as in `Block.bodies`."""

    path: tuple[str | int, ...]
    title: str
    outlines: list["OutlinedTask"]


@dataclass(frozen=True, slots=True)
class OutlinedTask:
    """A task with its contract, where one is known, the edges that lead to it, and the bodies of a block."""

    task: Task
    contract: Capability | None
    incoming: list[Edge]
    bodies: list[InnerBody]

    @property
    def name(self) -> str:
        """The tool, or else what the task is, in a few words."""
        task = self.task
        if task.block:
            return prose(task.title or "") or _block_name(task, task.block)
        if task.compute:
            first, *rest = task.compute.code.strip().split("\n")
            return first + (" ..." if rest else "")
        return task.capability or f"{task.kind} {task.break_ or task.continue_}"

    @property
    def effect(self) -> str:
        """What a call does to the world, or the kind of any other task."""
        if self.task.kind != "call":
            return "loop" if self.task.is_loop else self.task.kind
        if self.contract is None:
            return "may write"
        return "write" if self.contract.side_effects else "read"

    @property
    def may_write(self) -> bool:
        return self.effect in ("write", "may write")

    def with_inner(self) -> Iterator["OutlinedTask"]:
        yield self
        for body in self.bodies:
            for outlined in body.outlines:
                yield from outlined.with_inner()

    @property
    def approvals(self) -> list[Approval]:
        stated = (self.task.approval, self.contract.approval if self.contract else False)
        approvals = [Approval() if approval is True else approval for approval in stated if approval is not False]
        return approvals[:1] if approvals[:1] == approvals[1:] else approvals

    @property
    def tags(self) -> list[str]:
        flags = {
            "approval": bool(self.approvals),
            "for each": self.task.for_each is not None and not self.task.block,
            "join any": self.task.join == "any",
        }
        return [self.effect, *(tag for tag, holds in flags.items() if holds)]

    def facts(self) -> Iterator[Fact]:
        task = self.task
        if task.title and not task.block and task.title not in (task.rationale or ""):
            yield Fact("title", prose(task.title))
        if task.rationale:
            yield Fact("why", prose(task.rationale))
        if task.milestone:
            yield Fact("milestone", task.milestone)
        yield from (Fact("after", edge.source, edge_label(edge)) for edge in self.incoming)
        if task.for_each is not None:
            yield Fact("for each", task.for_each + _item_rules(task))
        yield from (Fact("input", f"{name} = {binding(value)}") for name, value in task.input.items())
        if task.block:
            yield from _block_facts(task.block)
        if task.compute:
            yield from (Fact("code", line) for line in task.compute.code.split("\n"))
            yield from [Fact("gives", ", ".join(task.compute.gives))] if task.compute.gives else ()
        yield from self._safeguards()

    def _safeguards(self) -> Iterator[Fact]:
        task, contract = self.task, self.contract
        yield from (Fact("requires", "", text) for text in (contract.requires if contract else ()))
        for approval in self.approvals:
            expiry = f", within {approval.expires_sec:g} s" if approval.expires_sec else ""
            roles = " or ".join(approval.roles)
            yield Fact("approval", f"by {roles or 'a person'}{expiry}", f"if {approval.when}" if approval.when else "")
        yield from (Fact("verify", "", text) for text in task.verification)
        if task.retry and task.retry.attempts > 1:
            yield Fact("retry", _retry_rules(task.retry))
        if task.timeout_sec:
            yield Fact("time-out", f"{task.timeout_sec:g} s")
        if task.idem_key:
            yield Fact("key", task.idem_key)
        yield from (Fact("policy", f"{name} = {binding(value)}") for name, value in task.policy_input.items())
        if undo := task.compensation or (contract.compensation if contract else None):
            arguments = ", ".join(f"{name} = {binding(value)}" for name, value in undo.input.items())
            yield Fact("undo", f"{undo.capability}({arguments})")


def outline_of(plan: Plan, capabilities: Iterable[Capability]) -> list[OutlinedTask]:
    return _outlined_tasks(plan, BUILTIN_CALLS | {contract.name: contract for contract in capabilities})


def _outlined_tasks(body: Plan | Body, contracts: Mapping[str, Capability]) -> list[OutlinedTask]:
    incoming = defaultdict(list)
    for edge in body.edges:
        incoming[edge.target].append(edge)
    return [
        OutlinedTask(task, contracts.get(task.capability), incoming[task.id], list(_bodies(task, contracts)))
        for task in body.tasks
    ]


def _bodies(task: Task, contracts: Mapping[str, Capability]) -> Iterator[InnerBody]:
    if (block := task.block) is None:
        return
    for path, body in block.bodies():
        match path:
            case ("handlers", int(position)):
                title = "except " + ", ".join(block.handlers[position].catch)
            case ("test",):
                title = "before each test"
            case ():
                title = "each round" if block.test else ""
            case _:
                title = str(path[0])
        if body.tasks or title:
            yield InnerBody(path, title, _outlined_tasks(body, contracts))


def _block_name(task: Task, block: Block) -> str:
    if task.is_loop:
        return f"while {block.while_}" if block.while_ else f"for each {task.for_each}"
    return "try" if block.handlers or block.finally_ else "group"


def _block_facts(block: Block) -> Iterator[Fact]:
    if block.while_:
        yield Fact("while", "", block.while_)
    if block.rounds != DEFAULT_ROUNDS:
        yield Fact("at most", count(block.rounds, "round"))
    yield from (Fact("output", f"{name} = {binding(value)}") for name, value in block.outputs.items())


def edge_label(edge: Edge) -> str:
    return " ".join(f"{word} {text}" for word, text in (("on", edge.on_error), ("if", edge.guard)) if text)


def plan_facts(plan: Plan) -> Iterator[Fact]:
    if plan.rationale:
        yield Fact("why", prose(plan.rationale))
    yield from (Fact("not covered", prose(part)) for part in plan.uncovered)
    yield from (Fact("parameter", _parameter(name, schema)) for name, schema in plan.parameters.items())
    yield from (Fact("output", f"{name} = {binding(value)}") for name, value in plan.outputs.items())
    if plan.success_when:
        yield Fact("goal met", "", f"if {plan.success_when}")
    if plan.on_failure == "continue":
        yield Fact("on failure", "independent tasks go on, and nothing is undone")


def size_of(top: Iterable[OutlinedTask]) -> str:
    outlines = [inner for outlined in top for inner in outlined.with_inner()]
    tasks = count(len(outlines), "task")
    if any(outlined.effect == "may write" for outlined in outlines):
        return tasks
    return f"{tasks}, {count(sum(outlined.effect == 'write' for outlined in outlines), 'write')}"


def scores_of(plans: PlanSet) -> dict[str, Mapping[str, Any]]:
    """Each plan's scores. The `planner` section is free in form, so what has another shape is passed over."""
    scores = section(plans.planner, "scores")
    return {plan.id: found for plan in plans.plans if (found := section(scores, plan.id))}


def notes_of(plans: PlanSet) -> list[str]:
    """The file's own remarks, less what one of its plans says too."""
    listed = plans.planner.get("notes")
    notes = [plans.rationale, *(listed if isinstance(listed, list) else ())]
    return [prose(str(note)) for note in notes if note and all(note != plan.rationale for plan in plans.plans)]


def method_of(plans: PlanSet) -> str:
    """How the plans were found: `mcts, seed 0, 200 iterations`."""
    planner, search = plans.planner, section(plans.planner, "search")
    parts = [str(planner.get("strategy", plans.selection.method))]
    if "seed" in planner:
        parts.append(f"seed {planner['seed']}")
    if isinstance(iterations := search.get("iterations"), int):
        parts.append(count(iterations, "iteration"))
    if isinstance(calls := planner.get("modelCalls"), list):
        parts.append(count(len(calls), "model call") if calls else "no model")
    return ", ".join(parts)


def section(data: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    found = data.get(key)
    return found if isinstance(found, Mapping) else {}


def _parameter(name: str, schema: Mapping[str, Any]) -> str:
    choices = schema.get("enum")
    kind = " | ".join(map(compact, choices)) if isinstance(choices, list) else str(schema.get("type", "any"))
    default = f" = {compact(schema['default'])}" if "default" in schema else ""
    about = f" ({prose(str(schema['description']))})" if schema.get("description") else ""
    return f"{name}: {kind}{default}{about}"


def _item_rules(task: Task) -> str:
    limit = f", {task.concurrency} at a time" if task.concurrency else ""
    return limit + (", going on when an item fails" if task.on_item_error == "continue" else "")


def _retry_rules(retry: Retry) -> str:
    if retry.backoff_seconds:
        waits = ", ".join(f"{seconds:g}" for seconds in retry.backoff_seconds) + " s"
    else:
        waits = f"{retry.base_ms:g} ms" + (" and doubling" if retry.backoff == "exp" else "")
    return f"{retry.attempts} attempts, waiting {waits}"
