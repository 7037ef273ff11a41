"""Warnings about a whole plan: writes that a later failure would strand, and time and cost beyond the goal's."""

import math
from collections import defaultdict
from collections.abc import Mapping

from acm_schemas.builtin_calls import BUILTIN_CALLS, SLEEP
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.logic.diagrams import FALSE, TRUE
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.outline import NO_TASK
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.documents import Capability


def check_stranded_writes(graph: Graph, contracts: Mapping[str, Capability], findings: Findings) -> None:
    """One warning for the plan, at the first such write."""
    lasting = {name for name, contract in contracts.items() if contract.side_effects and not contract.compensation}
    writes = [at for at in graph.order if graph.tasks[at].capability in lasting and not graph.tasks[at].compensation]
    fragile_after = _fragile_after(graph) if writes else []
    for write in writes:
        if fragile_after[write] == NO_TASK:
            fragile_after[write] = _fragile_in_next_round(graph, write, fragile_after)
    stranded = [write for write in writes if fragile_after[write] != NO_TASK]
    if not stranded:
        return
    first, later = graph.tasks[stranded[0]], graph.tasks[fragile_after[stranded[0]]].id
    message = f"{first.id} ({first.capability}) cannot be undone, and {later}, which comes after it, may fail."
    if others := ", ".join(graph.tasks[write].id for write in stranded[1:6]):
        message += f" The same holds for {others}" + (f" and {len(stranded) - 6:,} more." if stranded[6:] else ".")
    hint = f"Give it a compensation, move it last, or add an onError edge from {later}."
    findings.warn("irreversible-write", ("tasks", stranded[0]), message, hint)


def _fragile_after(graph: Graph) -> list[int]:
    """For each task, one that follows its success and whose failure nothing handles."""
    fragile = [NO_TASK] * len(graph.tasks)
    for task in reversed(graph.order):
        handled = "FATAL_ERROR" in [link.edge.on_error for link in graph.outgoing[task]]
        passed_back = fragile[task] if handled or not _may_fail_the_run(graph, task) else task
        for link in graph.incoming[task] if passed_back != NO_TASK else ():
            if link.edge.on_error is None:
                fragile[link.source] = passed_back
    return fragile


def _may_fail_the_run(graph: Graph, node: int) -> bool:
    task, scope = graph.tasks[node], graph.outline.scopes[node]
    if not task.compute and (not task.capability or task.capability in BUILTIN_CALLS):
        return False
    if not scope.blocks:
        return True
    inner = [*(graph.outline.scopes[nest.entry] for nest in scope.blocks[1:]), scope]
    bodies = (nest for nest, body in zip(scope.blocks, inner, strict=False) if body.part == "body")
    return not any(nest.block.handlers or nest.task.on_item_error == "continue" for nest in bodies)


def _fragile_in_next_round(graph: Graph, write: int, fragile_after: list[int]) -> int:
    firsts = (fragile_after[loop.entry] for loop in graph.outline.scopes[write].loops)
    return next((first for first in firsts if first not in (write, NO_TASK)), NO_TASK)


def _repeats(graph: Graph, types: PlanTypes, task: int, *, side_by_side: bool) -> int:
    """How many rounds hold the task, or how many in a row. A loop of unknown length counts as one round."""
    count = 1
    for loop in graph.outline.scopes[task].loops:
        lanes = (loop.task.concurrency or 1) if side_by_side else 1
        count *= math.ceil(types.rounds.get(loop.task.id, 1) / lanes)
    return count


def _duration(graph: Graph, types: PlanTypes, task: int) -> float:
    stated = graph.tasks[task]
    contract = types.contracts.get(stated.capability)
    seconds = stated.input.get("seconds") if stated.capability == SLEEP else contract and contract.latency_sec
    return seconds * _repeats(graph, types, task, side_by_side=True) if isinstance(seconds, int | float) else 0


def check_time(paths: Paths, types: PlanTypes, limit: float, findings: Findings) -> None:
    graph = paths.graph
    ends = [0.0] * len(graph.tasks)
    waits_for = [NO_TASK] * len(graph.tasks)
    for task in graph.order:
        if paths.ran[task] != FALSE:
            last = max((link.source for link in graph.incoming[task]), key=ends.__getitem__, default=NO_TASK)
            waits_for[task] = last
            ends[task] = (0 if last == NO_TASK else ends[last]) + _duration(graph, types, task)
    if round(max(ends, default=0), 9) <= limit:
        return
    route = [ends.index(max(ends))]
    while waits_for[route[-1]] != NO_TASK:
        route.append(waits_for[route[-1]])
    names = list(dict.fromkeys(graph.tasks[task].id for task in reversed(route)))
    shown = " -> ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])
    message = f"The critical path, {shown}, is expected to take {max(ends):g} s; the goal allows {limit:g} s."
    findings.warn("over-time", ("tasks", route[0]), message, "Run tasks side by side, or raise maxTimeSeconds.")


def check_cost(paths: Paths, types: PlanTypes, limit: float, findings: Findings) -> None:
    """Branches that exclude each other are not added up: the dearest are taken first, while one run can have them."""
    costs: dict[int, float] = defaultdict(float)
    for task, stated in enumerate(paths.graph.tasks):
        if (contract := types.contracts.get(stated.capability)) and contract.cost:
            costs[paths.ran[task]] += contract.cost * _repeats(paths.graph, types, task, side_by_side=False)
    if sum(costs.values()) <= limit:
        return
    total, together = 0.0, TRUE
    for condition in sorted(costs, key=costs.__getitem__, reverse=True):
        if (narrowed := paths.diagrams.both(together, condition)) != FALSE:
            total, together = total + costs[condition], narrowed
    if round(total, 9) > limit:
        message = f"A run can cost {total:g}; the goal allows {limit:g}."
        findings.warn("over-cost", ("tasks",), message, "Use cheaper capabilities, or raise maxCost.")
