"""Tasks that can never run, edges that can never be taken, and values that no branch handles."""

import json
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations, islice

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Link
from acm_schemas.checks.logic.diagrams import FALSE, Condition
from acm_schemas.checks.logic.domains import point
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.logic.variables import Variable
from acm_schemas.expressions import Expression
from acm_schemas.expressions.semantics import UNDEFINED

_PAIRS_TRIED = 500


def check_reachable(task: int, paths: Paths, findings: Findings) -> None:
    """Report where the trouble starts, and not the tasks that only come after it."""
    graph = paths.graph
    links = [link for link in graph.incoming[task] if paths.live(link) != FALSE]
    dead = [link for link in links if paths.taken(link) == FALSE]
    name = graph.tasks[task].id
    if paths.ran[task] != FALSE:
        for link in dead:
            message = f"The edge {link.edge.source} -> {name} is never taken: {_why_dead(link, paths)}."
            findings.warn("unused-edge", ("edges", link.number, "guard"), message, "Correct the guard, or remove it.")
    elif dead:
        message = f"{name} can never run: {_why_dead(dead[0], paths)}."
        findings.error("never-runs", ("edges", dead[0].number, "guard"), message, "Correct the guard.")
    elif len(links) == len(graph.incoming[task]) and paths.cut(task) != FALSE and len(links) == 1:
        return  # An earlier jump or exception always leaves the body, as in a script that returns early.
    elif len(links) == len(graph.incoming[task]):
        message = f"{name} can never run: it has join: all, but {_exclusive_sources(task, paths)}."
        hint = f"Set join: any on {name}, so that it runs after whichever branch was taken."
        findings.error("never-runs", ("tasks", task), message, hint)


def _why_dead(link: Link, paths: Paths) -> str:
    if paths.guards[link.number] == FALSE:
        return f"the guard {link.edge.guard} is never true"
    return f"the guard {link.edge.guard} contradicts the conditions under which {link.edge.source} runs"


def _exclusive_sources(task: int, paths: Paths) -> str:
    arrivals: dict[str, list[Condition]] = {paths.graph.tasks[source].id: [] for source in paths.graph.needs_all(task)}
    for link in paths.graph.incoming[task]:
        arrivals.get(link.edge.source, []).append(paths.taken(link))
    arrives = {name: paths.diagrams.any_of(conditions) for name, conditions in arrivals.items()}
    for first, second in islice(combinations(arrives, 2), _PAIRS_TRIED):
        if paths.diagrams.both(arrives[first], arrives[second]) == FALSE:
            return f"the edges from {first} and {second} exclude each other"
    return "its incoming edges are never all taken"


def check_branches(source: int, guards: Mapping[int, Expression], paths: Paths, findings: Findings) -> None:
    """Where guards after a task choose by an enum, each of its values should lead somewhere."""
    choosers: dict[int, list[Link]] = defaultdict(list)
    for link in paths.graph.outgoing[source]:
        for reference in guards[link.number].references if link.number in guards else ():
            variable = paths.variables.find((reference.root, *reference.path))
            if variable and variable.domain.is_enum and link.edge.on_error is None:
                choosers[variable.number].append(link)
    for number, links in choosers.items():
        conditions = {paths.guards[link.number] for link in links}
        variable = paths.variables.by_number[number]
        # A single condition is a filter, which is meant to stop some values.
        if len(conditions) > 1 and (values := _unhandled(variable, source, conditions, paths)):
            message = f"No branch after {links[0].edge.source} handles {variable.name} being {' or '.join(values[:5])}."
            hint = "Add an edge for it, unless nothing should happen then."
            findings.warn("unhandled-value", ("edges", links[0].number, "guard"), message, hint)


def _unhandled(variable: Variable, source: int, guards: set[Condition], paths: Paths) -> list[str]:
    both, handled = paths.diagrams.both, paths.diagrams.any_of(guards)
    found = []
    for value in variable.domain.values or ():
        has_value = paths.variables.among(variable, [point(value)])
        if value is not UNDEFINED and both(handled, has_value) == FALSE != both(paths.succeeded[source], has_value):
            found.append(json.dumps(value, ensure_ascii=False))
    return found
