"""A contract's `requires`: on every path to a task, a supplier has run and the guards have ensured the condition."""

import math
from collections.abc import Mapping
from itertools import product

from acm_schemas.checks.deferral import Deferral
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.logic.diagrams import TRUE, Condition
from acm_schemas.checks.logic.paths import Doubt, Paths
from acm_schemas.checks.rewriting import follow, output_of, rewrite, template_tree, with_loop_ids
from acm_schemas.checks.supply import Match, Supply, capabilities_read
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.diagnostics import Severity
from acm_schemas.documents import Capability
from acm_schemas.expressions import ExpressionError, escape, nodes, parse, truthy
from acm_schemas.expressions.evaluation import Frame, compile_node
from acm_schemas.expressions.expression import outputs_named, references_of
from acm_schemas.expressions.nodes import Accessor, Field, Node, describe

_MAX_COMBINATIONS = 4096
_AT_RUN_TIME = "It is tested when the task runs, which is refused if it is false."


class Preconditions:
    def __init__(self, paths: Paths, types: PlanTypes, findings: Findings) -> None:
        self._paths = paths
        self._diagrams = paths.diagrams
        self._tasks = paths.graph.tasks
        self._types = types
        self._findings = findings
        self._deferral = Deferral(paths)
        self._supplies: dict[str, Supply] = {}

    def check(self, task: int, contract: Capability, *, faulty_input: bool) -> None:
        """The contract must be free of faults. What rests on a faulty input is passed over."""
        matches = {name: self._supply(name).match(task) for name in capabilities_read(contract)}
        if faulty_input and any(match.unsure for match in matches.values()):
            return
        deferred = {name for name, match in matches.items() if any(map(self._deferral.is_consulted, match.in_loops))}
        matches = {name: match for name, match in matches.items() if name not in deferred}
        supplied = [self._is_supplied(task, name, match, faulty_input) for name, match in matches.items()]
        if not all(supplied):
            return
        for text in contract.requires:
            for part in nodes.conjuncts(parse(text).tree):
                references = references_of(part)
                if faulty_input and any(reference.root == "input" for reference in references):
                    continue
                if names := outputs_named(references):
                    if deferred.isdisjoint(names):
                        self._check_supplied(task, text, part, {name: matches[name] for name in names})
                elif not self._check_own(task, text, self._restated(task, part, {})):
                    break

    def _supply(self, capability: str) -> Supply:
        if capability not in self._supplies:
            self._supplies[capability] = Supply(self._paths.graph, capability, self._types.known)
        return self._supplies[capability]

    def _is_supplied(self, task: int, capability: str, match: Match, faulty_input: bool) -> bool:
        stated, paths, found = self._tasks[task], self._paths, match.equal or match.unsure
        needs = f"{stated.capability} requires the output of {capability}"
        hint = f"Add a task that calls {capability} with the same inputs, and an edge from it to {stated.id}."
        if match.in_loops:
            return True
        if not found:
            message = f"{needs}, but no ancestor of {stated.id} calls it."
            if match.unequal is not None:
                other = self._tasks[match.unequal]
                names = ", ".join(sorted(other.input.keys() & stated.input.keys()))
                message = f"{needs} for the same {names}, but {other.id} is given other inputs than {stated.id}."
                hint = "Bind them to the same values in both tasks."
            self._report("error", "missing-supplier", task, message, hint)
            return False
        first = self._tasks[found[0]]
        if not match.equal:
            message = f"{needs}. It could not be decided whether {first.id} is given the same inputs as {stated.id}."
            self._report("warning", "undecided", task, message, _AT_RUN_TIME)
        elif not (faulty_input or first.input.keys() & stated.input.keys()):
            message = f"{needs}, but {first.id} and {stated.id} have no input in common to tie them to one subject."
            self._report("warning", "unrelated-supplier", task, message, "Give both the same identifying input.")
        none_ran = self._diagrams.without(paths.ran[task], self._diagrams.any_of(paths.succeeded[one] for one in found))
        failures = (self._diagrams.without(paths.ran[one], paths.succeeded[one]) for one in match.equal)
        one_failed = self._diagrams.both(paths.ran[task], self._diagrams.any_of(failures))
        doubt = paths.doubt(self._diagrams.either(none_ran, one_failed))
        if doubt and self._deferral.code_decides(found, task):
            return True
        if doubt and doubt.proved:
            message = f"{needs}, but {stated.id} is reached without its success{doubt.example}."
            self._report("error", "missing-supplier", task, message, f"Put {first.id} on every path to {stated.id}.")
        elif doubt:
            message = f"{needs}. It could not be decided whether that has always run."
            self._report("warning", "undecided", task, message, _AT_RUN_TIME)
        return not (doubt and doubt.proved)

    def _check_supplied(self, task: int, text: str, part: Node, matches: Mapping[str, Match]) -> None:
        """Each sure supplier must satisfy the condition. Of the unsure ones, it is enough that one does."""
        choices = [match.equal or match.unsure or match.in_loops for match in matches.values()]
        if any(self._tasks[one].for_each is not None for found in choices for one in found):
            return  # Which item supplies it is known only at run time, as has been reported.
        if math.prod(map(len, choices)) > _MAX_COMBINATIONS:
            self._report_unproved(task, text, text, Doubt(proved=False))
            return
        faults = []
        for chosen in product(*choices):
            restated = self._restated(task, part, dict(zip(matches, chosen, strict=True)))
            supplied = self._diagrams.all_of(self._paths.succeeded[one] for one in chosen)
            faults.append((self._violated(task, restated, supplied), restated))
        if not all(match.equal for match in matches.values()):
            faults = [(self._diagrams.all_of(fault for fault, _ in faults), faults[0][1])]
        for fault, restated in faults:
            if doubt := self._paths.doubt(fault):
                if self._deferral.code_decides((one for found in choices for one in found), task):
                    return
                if doubt.proved and not all(match.equal or match.unsure for match in matches.values()):
                    self._report_unheeded(task, text, choices)
                    return
                per_item = any(reference.root in ("item", "index") for reference in references_of(restated))
                self._report_unproved(task, text, describe(restated), Doubt(False) if per_item else doubt)
                return

    def _report_unheeded(self, task: int, text: str, choices: list[list[int]]) -> None:
        stated, names = self._tasks[task], " or ".join(self._tasks[found[0]].id for found in choices)
        message = f"{stated.capability} requires {text}, but nothing tests the output of {names}, in an earlier loop."
        hint = f"Move {stated.id} into that loop behind a guard, or keep only the items that pass."
        self._report("error", "requires-unguarded", task, message, hint)

    def _report_unproved(self, task: int, text: str, guard: str, doubt: Doubt) -> None:
        stated = self._tasks[task]
        needs = f"{stated.capability} requires {text}"
        if doubt.proved:
            message = f"{needs}, but no guard keeps {stated.id} from running{doubt.example}."
            self._report("error", "requires-unguarded", task, message, f"Guard the edge into {stated.id} with: {guard}")
        else:
            message = f"{needs}. It could not be decided whether that holds whenever {stated.id} runs."
            self._report("warning", "undecided", task, message, _AT_RUN_TIME)

    def _check_own(self, task: int, text: str, restated: Node) -> bool:
        """A condition that needs no supplier needs no guard either. Returns whether those after it are worth a look."""
        stated, known = self._tasks[task], self._types.known
        if any(link.edge.on_error == "REFUSED" for link in self._paths.graph.outgoing[task]):
            return True
        if not all(reference.root in known for reference in references_of(restated)):
            if self._paths.doubt(self._violated(task, restated, TRUE)):
                self._report_unproved(task, text, text, Doubt(proved=False))
            return True
        try:
            holds = truthy(compile_node(restated)(Frame(known)))
        except ExpressionError:
            holds = False
        if not holds and not self._paths.depends_on_facts(self._paths.ran[task]):
            message = f"{stated.capability} requires {text}, which does not hold for {stated.id}."
            self._report("error", "requires-false", task, message, "Change the input, or guard the task.")
        return holds

    def _violated(self, task: int, condition: Node, supplied: Condition) -> Condition:
        reached = self._diagrams.both(self._paths.ran[task], supplied)
        return self._diagrams.without(reached, self._paths.conditions.test(condition).true)

    def _restated(self, task: int, condition: Node, chosen: Mapping[str, int]) -> Node:
        stated = self._tasks[task]
        schema = self._types.signature(stated.capability).input
        defaults = schema.validator.with_defaults({}) if schema.body else {}

        def substitute(root: str, accessors: list[Accessor]) -> Node | None:
            if root == "outputs" and isinstance(accessors[0], Field):
                return output_of(self._tasks[chosen[str(accessors[0].key)]].id, accessors[1:])
            return follow(template_tree(escape(defaults) | stated.input), accessors) if root == "input" else None

        scope = self._paths.graph.outline.scopes[task]
        return with_loop_ids(rewrite(condition, substitute), scope, own_items=stated.for_each is not None)

    def _report(self, severity: Severity, code: str, task: int, message: str, hint: str) -> None:
        if code != "undecided" or not self._deferral.has_computed_input(task):
            self._findings.add(severity, code, ("tasks", task), message, hint)
