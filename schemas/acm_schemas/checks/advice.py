"""Warnings about a whole plan: writes that a later failure would strand, and time and cost beyond the goal's."""

from collections import defaultdict
from collections.abc import Mapping

from acm_schemas.checks.diagrams import FALSE, TRUE
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import NO_TASK, Graph
from acm_schemas.checks.paths import Paths
from acm_schemas.documents import Capability


def check_stranded_writes(graph: Graph, contracts: Mapping[str, Capability], findings: Findings) -> None:
    """One warning for the plan, at the first such write."""
    lasting = {name for name, contract in contracts.items() if contract.side_effects and not contract.compensation}
    writes = [at for at in graph.order if graph.tasks[at].capability in lasting and not graph.tasks[at].compensation]
    fragile_after = _fragile_after(graph) if writes else []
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
        handled = any(link.edge.on_error == "FATAL_ERROR" for link in graph.outgoing[task])
        passed_back = fragile[task] if handled else task
        for link in graph.incoming[task] if passed_back != NO_TASK else ():
            if link.edge.on_error is None:
                fragile[link.source] = passed_back
    return fragile


def check_time(paths: Paths, contracts: Mapping[str, Capability], limit: float, findings: Findings) -> None:
    graph = paths.graph
    ends = [0.0] * len(graph.tasks)
    waits_for = [NO_TASK] * len(graph.tasks)
    for task in graph.order:
        if paths.ran[task] != FALSE:
            contract = contracts.get(graph.tasks[task].capability)
            last = max((link.source for link in graph.incoming[task]), key=ends.__getitem__, default=NO_TASK)
            waits_for[task] = last
            ends[task] = (0 if last == NO_TASK else ends[last]) + ((contract and contract.latency_sec) or 0)
    if round(max(ends, default=0), 9) <= limit:
        return
    route = [ends.index(max(ends))]
    while waits_for[route[-1]] != NO_TASK:
        route.append(waits_for[route[-1]])
    names = [graph.tasks[task].id for task in reversed(route)]
    shown = " -> ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])
    message = f"The critical path, {shown}, is expected to take {max(ends):g} s; the goal allows {limit:g} s."
    findings.warn("over-time", ("tasks", route[0]), message, "Run tasks side by side, or raise maxTimeSeconds.")


def check_cost(paths: Paths, contracts: Mapping[str, Capability], limit: float, findings: Findings) -> None:
    """Branches that exclude each other are not added up: the dearest are taken first, while one run can have them."""
    costs: dict[int, float] = defaultdict(float)
    for task, stated in enumerate(paths.graph.tasks):
        if (contract := contracts.get(stated.capability)) and contract.cost:
            costs[paths.ran[task]] += contract.cost
    if sum(costs.values()) <= limit:
        return
    total, together = 0.0, TRUE
    for condition in sorted(costs, key=costs.__getitem__, reverse=True):
        if (narrowed := paths.diagrams.both(together, condition)) != FALSE:
            total, together = total + costs[condition], narrowed
    if round(total, 9) > limit:
        message = f"A run can cost {total:g}; the goal allows {limit:g}."
        findings.warn("over-cost", ("tasks",), message, "Use cheaper capabilities, or raise maxCost.")
