"""All the checks of one plan, in order."""

from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.checks import advice
from acm_schemas.checks.computes import Computes
from acm_schemas.checks.contracts import check_contract
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Link
from acm_schemas.checks.logic.diagrams import FALSE, TRUE, Condition
from acm_schemas.checks.logic.flow import Flow
from acm_schemas.checks.logic.joins import check_join
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.logic.reachability import check_branches, check_reachable
from acm_schemas.checks.outline import NO_TASK, Nest, Scope
from acm_schemas.checks.preconditions import Preconditions
from acm_schemas.checks.reads import ReadChecker
from acm_schemas.checks.rewriting import parsed_with_loop_ids
from acm_schemas.checks.sites import Site
from acm_schemas.checks.structure import check_size, checked_graph
from acm_schemas.checks.tasks import check_items, check_roles, check_task, sameness_key
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.checks.types.schemas import prepared
from acm_schemas.diagnostics import Diagnostic, Segments, child_path
from acm_schemas.documents import FALLBACK_PLAN_ID, Capability, Context, Goal, Plan
from acm_schemas.expressions import Expression, ExpressionError, Reference, parse
from acm_schemas.system.collector import collector_paused

# Advice on how a graph is drawn, which the author of a script neither chose nor could follow.
_NOT_FOR_SCRIPTS = (
    *("always-true", "duplicate-edge", "irreversible-write", "optional-field", "possible-mismatch", "skipped-join"),
    *("undecided", "unhandled-value", "unrelated-supplier", "unused-edge"),
)


def check_plan(
    plan: Plan, contracts: Mapping[str, Capability] | None, *, context: Context | None = None, goal: Goal | None = None
) -> list[Diagnostic]:
    """Every fault of a plan, with paths relative to it. With no contracts or context, the checks of those are left out.

    A fault in a contract is reported where the plan first names that capability.
    """
    checker = PlanChecker(plan, contracts, context, goal)
    found = checker.run()
    for name, (at, faults) in checker.contract_faults.items():
        path = child_path("", *checker.findings.place(at), "capability")
        found += (replace(f, path=path, message=f"In the contract of {name}, {f.path}: {f.message}") for f in faults)
    if context is not None and plan.context_ref is not None:
        from acm_schemas.binding import check_context_ref

        found += check_context_ref(plan.context_ref, context)
    return found


class PlanChecker:
    """`contract_faults` has, by capability, where the plan first names it and the faults within its contract."""

    @collector_paused()
    def __init__(
        self, plan: Plan, contracts: Mapping[str, Capability] | None, context: Context | None, goal: Goal | None
    ) -> None:
        is_compiled = any(task.metadata and task.line is not None for task in plan.tasks)
        self.findings = Findings(_NOT_FOR_SCRIPTS if is_compiled else ())
        check_size(plan, self.findings)
        self.plan = Plan(tasks=[]) if self.findings.errors else plan
        self.goal = goal
        self.contract_faults: dict[str, tuple[Segments, list[Diagnostic]]] = {}
        self.graph, self._doubtful = checked_graph(self.plan, self.findings)
        self.types = PlanTypes(self.plan, self.graph, contracts, context, goal)
        self.outline = self.graph.outline
        self.paths = (Flow if self.outline.is_format_2 else Paths)(self.plan, self.graph, self.types)
        self._computes = Computes(self.graph, self.findings)
        self._preconditions = Preconditions(self.paths, self.types, self.findings)
        # For an expression whose place is in doubt: the tasks that it reads need only exist.
        self._unplaced = ReadChecker(self.paths, self.findings, NO_TASK, None, lambda: FALSE)
        self._guards: dict[int, Expression] = {}
        self._parameters_read: set[str | int | None] = set()
        self._faultless: set[Hashable] = set()

    @collector_paused()
    def run(self) -> list[Diagnostic]:
        nests = self.outline.nests
        for task in self.graph.order:
            if task in nests and isinstance(self.paths, Flow):
                self._check_marker(task, nests[task], self.paths)
            else:
                if self.paths.branching:
                    self._check_guards(task)
                self._check_task(task)
        for number in self.graph.loose:
            if (guard := self.outline.edges[number].guard) is not None:
                site = self._site(self._unplaced, self._tolerated_keys, self.outline.edge_scopes[number])
                site.condition(guard, ("edges", number, "guard"))
        self._check_conclusion()
        self._check_parameters()
        self._advise()
        if self.paths.gave_up_at is not None:
            self._report_budget(self.paths.gave_up_at)
        return self.findings.diagnostics()

    def _check_guards(self, task: int) -> None:
        paths = self.paths
        guarded = [link for link in self.graph.incoming[task] if link.edge.guard is not None]
        understood = [(link, self._check_guard(link)) for link in guarded]
        paths.add(task, understood)
        if (paths.ran[task] != TRUE or guarded) and not self.outline.is_inner_marker(task):
            with paths.reasoning(task):
                paths.diagrams.spend(1)
                check_reachable(task, paths, self.findings)
                if len(self.graph.incoming[task]) > 1 and task not in self._doubtful:
                    check_join(task, self.types.contracts.get(self.graph.tasks[task].capability), paths, self.findings)

    def _check_marker(self, node: int, nest: Nest, flow: Flow) -> None:
        """A block's expressions, each at the marker where it is evaluated."""
        task, scope, at = nest.task, self.outline.scopes[node], ("tasks", node)
        if node == scope.start and scope.part == "body" and nest.block.while_ is not None:
            site = self._site_at(node, lambda: flow.tested(nest))
            test = site.condition(nest.block.while_, (*at, "block", "while"))
            flow.add_test(nest, test and parsed_with_loop_ids(test, scope))
        self._check_guards(node)
        if node == nest.entry:
            self.types.items[task.id] = check_items(task, self.types, self._site_at(node, lambda: flow.ran[node]), at)
        elif node == (nest.parts("body")[0].end if task.is_loop else nest.exit):
            site = self._site_at(node, lambda: flow.output_rendered(nest))
            outputs = nest.block.outputs
            self.types.block_outputs[task.id] = site.template(outputs or None, (*at, "block", "outputs"))

    def _check_guard(self, link: Link) -> Expression | None:
        """The guard, if paths can be worked out from it."""
        at, scope = ("edges", link.number, "guard"), self.outline.scopes[link.target]
        reader = ReadChecker(self.paths, self.findings, link.target, link, lambda: self.paths.evaluated(link), scope)
        guard = self._site(reader, self._tolerated_keys, scope).condition(link.edge.guard or "", at)
        if guard and not guard.references and not guard.test({}):
            # A plain `false` is how people switch a branch off, so it is no ground for refusing the plan.
            message = f"This guard is always false, so the edge to {link.edge.target} is never taken."
            self.findings.warn("unused-edge", at, message, "Remove it, if the branch is not wanted.")
            return None
        if guard:
            guard = self._guards[link.number] = parsed_with_loop_ids(guard, scope)
        return guard

    def _check_task(self, position: int) -> None:
        task, paths, findings = self.graph.tasks[position], self.paths, self.findings
        errors, scope = findings.errors, self.outline.scopes[position]
        reader = ReadChecker(paths, findings, position, None, lambda: paths.ran[position], scope)
        if task.output_schema is not None:
            prepared(task.output_schema).report_faults(("tasks", position, "outputSchema"), findings)
        if task.compute:
            self._site(reader, self._guarded_keys, scope).template(task.input, ("tasks", position, "input"))
            self._computes.check(position, task.compute, placed=position not in self._doubtful)
        if not task.capability:
            return
        kind = sameness_key(task, reader)
        if kind not in self._faultless:
            before = findings.count
            check_task(task, self.types, self._site(reader, self._guarded_keys, scope), ("tasks", position))
            if kind is not None and findings.count == before:
                self._faultless.add(kind)
        self._check_against_contracts(position, task.capability, errors)

    def _check_against_contracts(self, position: int, capability: str, errors: int) -> None:
        """`errors` is how many there were before this task."""
        task, paths, findings = self.graph.tasks[position], self.paths, self.findings
        if capability not in self.contract_faults:
            self._check_contract(capability, ("tasks", position))
        if task.compensation:
            self._check_contract(task.compensation.capability, ("tasks", position, "compensation"))
        contract = self.types.contracts.get(capability)
        if self.goal and self.goal.policy_context.approvals_required:
            check_roles(task, contract, self.goal.policy_context.roles, findings, ("tasks", position))
        if not (contract and contract.requires) or position in self._doubtful:
            return
        if not any(fault.severity == "error" for fault in self.contract_faults[capability][1]):
            with paths.reasoning(position):
                self._preconditions.check(position, contract, faulty_input=findings.errors > errors)

    def _check_contract(self, name: str, at: Segments) -> None:
        contract = self.types.contracts.get(name)
        if contract is None or name in BUILTIN_CALLS:
            return
        if name not in self.contract_faults:
            findings = Findings()
            site = Site(findings, self.types.run_roots, self.types.known, (), self._parameters_read)
            check_contract(contract, self.types, site)
            self.contract_faults[name] = at, findings.diagnostics()
            if contract.compensation and contract.side_effects:
                self._check_contract(contract.compensation.capability, at)

    def _check_conclusion(self) -> None:
        site = self._site_at(NO_TASK, self.paths.at_end)
        site.template(self.plan.outputs, ("outputs",))
        if self.plan.success_when is not None:
            site.condition(self.plan.success_when, ("successWhen",))

    def _check_parameters(self) -> None:
        # The fallback declares the chosen plan's parameters, so that one command line runs either.
        excused = None in self._parameters_read or self.findings.errors or self.plan.id == FALLBACK_PLAN_ID
        in_use = [name for name in self.plan.parameters if name in self._parameters_read]
        for name, schema in self.types.parameters.items():
            at = ("parameters", name)
            schema.report_faults(at, self.findings)
            if schema.body.get("default") is not None:
                for _, message in schema.validator.faults(schema.body["default"])[:1]:
                    self.findings.error("bad-value", (*at, "default"), message, "Give a default that suits the schema.")
            if name not in self._parameters_read and not excused:
                message = f"Nothing in the plan reads the parameter {name!r}."
                hint = f"Bind it with ${{params.{name}}}, or remove it."
                if close := self.findings.closest(name, in_use, cutoff=0.8):
                    hint = f"Did you mean {close[0]!r}? {hint}"
                self.findings.warn("unused-parameter", at, message, hint)

    def _advise(self) -> None:
        paths, contracts = self.paths, self.types.contracts
        if self.plan.on_failure == "stop":
            advice.check_stranded_writes(self.graph, contracts, self.findings)
        limits = self.goal.constraints if self.goal else None
        if limits and limits.max_time_seconds is not None:
            advice.check_time(paths, self.types, limits.max_time_seconds, self.findings)
        with paths.reasoning(NO_TASK):
            if limits and limits.max_cost is not None:
                advice.check_cost(paths, self.types, limits.max_cost, self.findings)
            for source, links in enumerate(self.graph.outgoing if self._guards and paths.gave_up_at is None else ()):
                if len(links) > 1:
                    check_branches(source, self._guards, paths, self.findings)

    def _report_budget(self, task: int) -> None:
        at: Segments = ("tasks",) if task == NO_TASK else ("tasks", task)
        message = f"The guards are too intricate to reason about in {self.paths.budget:,} steps."
        hint = (
            "From here on, skipped tasks and `requires` are left to the run. Simpler guards would let them be checked."
        )
        self.findings.warn("undecided", at, message, hint)

    def _site_at(self, node: int, when: Callable[[], Condition]) -> Site:
        scope = self.outline.top if node == NO_TASK else self.outline.scopes[node]
        return self._site(ReadChecker(self.paths, self.findings, node, None, when, scope), self._guarded_keys, scope)

    def _site(self, reader: ReadChecker, guarded_keys: Collection[Segments], scope: Scope) -> Site:
        reader = self._unplaced if reader.task in self._doubtful else reader
        roots = self.types.roots_in(scope)
        return Site(self.findings, roots, self.types.known, guarded_keys, self._parameters_read, reader)

    @cached_property
    def _guard_references(self) -> list[Reference]:
        found: list[Reference] = []
        tests = (nest.block.while_ for node, nest in self.outline.nests.items() if node == nest.entry)
        for text in filter(None, chain((edge.guard for edge in self.outline.edges), tests)):
            with suppress(ExpressionError):
                found += parse(text).references
        return found

    @cached_property
    def _guarded_keys(self) -> set[Segments]:
        return {(reference.root, *reference.path[-1:]) for reference in self._guard_references}

    @cached_property
    def _tolerated_keys(self) -> set[Segments]:
        """A guard cannot vouch for its own read, unless it allows for absence."""
        return {(reference.root, *reference.path[-1:]) for reference in self._guard_references if reference.optional}
