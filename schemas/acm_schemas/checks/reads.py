"""Reads of other tasks: the task must exist, come earlier, and have run whenever the read is evaluated."""

from collections.abc import Callable
from dataclasses import dataclass

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Link
from acm_schemas.checks.logic import domains
from acm_schemas.checks.logic.diagrams import FALSE, TRUE, Condition
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.outline import NO_TASK, Scope
from acm_schemas.checks.rewriting import parsed_with_loop_ids
from acm_schemas.diagnostics import Segments, Severity
from acm_schemas.documents import Task
from acm_schemas.expressions import Expression, Reference, nodes
from acm_schemas.expressions.nodes import Chain, Field, Name, Node, Tolerance, describe

TASK_ROOTS = nodes.TASK_ROOTS | {"outcomes"}
_HELD = {"outputs": "output", "policy": "verdict", "outcomes": "outcomes"}


@dataclass(slots=True)
class ReadChecker:
    """Where an expression is evaluated: for `task`, or at the plan's end if that is NO_TASK.

    `when` gives the condition under which it is. A guard has its `link`. With no `scope`, any task is in sight.
    """

    paths: Paths
    findings: Findings
    task: int
    link: Link | None
    when: Callable[[], Condition]
    scope: Scope | None = None

    def check_names(self, expression: Expression, at: Segments) -> None:
        for reference in expression.references:
            if reference.root in TASK_ROOTS:
                self._check_name(reference, expression, at)

    def check_presence(self, expression: Expression, at: Segments) -> None:
        if self.paths.branching and any(map(self.is_unsure, expression.references)):
            if self.scope and self.scope.blocks and (self.link or not self._has_own_items()):
                expression = parsed_with_loop_ids(expression, self.scope)
            with self.paths.reasoning(self.task):
                self._walk(expression.tree, Tolerance.NONE, self._with_values_present(expression), at)

    def _has_own_items(self) -> bool:
        task = self.paths.graph.tasks[self.task] if self.task != NO_TASK else None
        return task is not None and task.for_each is not None and task.block is None

    def is_unsure(self, reference: Reference) -> bool:
        """Whether it takes reasoning to tell that the task which is read has run."""
        if reference.root not in TASK_ROOTS or not reference.path:
            return False
        source = self.paths.graph.index.get(str(reference.path[0]))
        if source is None or self.paths.available(reference.root, str(reference.path[0])) == TRUE:
            return False
        if self.link and self.link.source == source and self.link.edge.on_error is None:
            return False
        return self.task == NO_TASK or not self.paths.follows_success(source, self.task)

    def sure_source(self, name: str) -> Task | None:
        """The task with this id, if it plainly has an output by now."""
        graph = self.paths.graph
        source = graph.index.get(name)
        if source is None or not graph.precedes(source, self.task):
            return None
        if self.scope and self.scope is not (home := graph.outline.scopes[source]) and home.hiding_loop(self.scope):
            return None
        sure = self.paths.succeeded[source] == TRUE or self.paths.follows_success(source, self.task)
        return graph.tasks[source] if sure else None

    def _check_name(self, reference: Reference, expression: Expression, at: Segments) -> None:
        graph = self.paths.graph
        if not reference.path:
            if self.task != NO_TASK:
                message = f"{reference.root} is read as a whole or by a computed key, so the tasks meant are unknown."
                self.findings.error("dynamic-read", at, message, f"Name each task, as in {reference.root}.t1.")
            return
        name = str(reference.path[0])
        source = graph.index.get(name)
        if source is None:
            self._report_unknown(name, reference, expression, at)
        elif self.scope and graph.outline.nests and (loop := graph.outline.scopes[source].hiding_loop(self.scope)):
            message = f"{name} runs in the rounds of {loop.task.id}, so it cannot be read from outside them."
            hint = f"Put what is needed in the outputs of {loop.task.id}, and read the list outputs.{loop.task.id}."
            self.findings.error("not-visible", at, message, hint)
        elif self.task != NO_TASK and not graph.precedes(source, self.task):
            self.findings.error("not-an-ancestor", at, *self._why_not_earlier(source))
        elif reference.root == "outcomes" and graph.tasks[source].for_each is None:
            message = f"{name} has no forEach, so it has no outcomes."
            self.findings.error("not-visible", at, message, f"Read outputs.{name}, or add an onError edge from it.")
        elif reference.root == "policy" and not graph.tasks[source].capability:
            message = f"{name} is no call, so the policy gives no verdict on it."
            self.findings.error("not-visible", at, message, "Read the verdict on a call.")

    def _why_not_earlier(self, source: int) -> tuple[str, str]:
        graph = self.paths.graph
        name, reader = graph.tasks[source].id, graph.tasks[self.task].id
        if name == reader:
            hint = "Read an earlier task. In verification and compensation, a task's own result is `output`."
            return f"{reader} reads itself before it has ended.", hint
        if self.task in graph.outline.nodes_of(source):
            hint = "Read a task inside it. In a while loop, the last round's outputs are `previous`."
            return f"{reader} reads {name}, which holds it and has not ended.", hint
        if graph.precedes(self.task, source):
            return f"{reader} reads {name}, which runs after it.", "Read an earlier task, or reorder them."
        first, second = graph.outline.side_by_side(source, self.task)
        hint = f"Add an edge from {first} to {second}." if first != second else f"Read it after {first}."
        return f"{name} is not an ancestor of {reader}, so it may not have ended when it is read.", hint

    def _report_unknown(self, name: str, reference: Reference, expression: Expression, at: Segments) -> None:
        ids = self.paths.graph.index
        hint = self._other_naming(name, reference.root, expression.text) if self.findings.can_compare(ids) else None
        # A read that allows for absence still has a defined value, though hardly the one meant.
        severity: Severity = "warning" if reference.first_optional else "error"
        message = f"There is no task {name!r}."
        self.findings.add(severity, "unknown-task", at, message, hint or self.findings.suggest(name, ids))

    def _other_naming(self, name: str, root: str, text: str) -> str | None:
        """A hint, if the name is a capability's, or the start of an id such as `fetch-order`."""
        tasks = self.paths.graph.tasks
        if callers := [task.id for task in tasks if task.capability == name][:3]:
            return f"Outputs are read by task id, not by capability: {' or '.join(map(repr, callers))}."
        spelt_out = (task.id for task in tasks if task.id.startswith(name) and task.id in text)
        meant = max(spelt_out, key=len, default=None)
        return meant and f"An id with such characters is written {root}[{meant!r}]."

    def _with_values_present(self, expression: Expression) -> Condition:
        """`outputs.a.x ?? outputs.b.x` picks between branches, and is not faulted because x itself might be null."""
        when = self.when()
        for reference in expression.references:
            if reference.first_optional and self.is_unsure(reference):
                variable = self.paths.conditions.variable((reference.root, *reference.path))
                present = self.paths.variables.among(variable, domains.NULLISH, inside=False)
                when = self.paths.diagrams.both(when, present or TRUE)
        return when

    def _walk(self, node: Node, tolerance: Tolerance, when: Condition, at: Segments) -> None:
        conditions, both = self.paths.conditions, self.paths.diagrams.both
        parts = nodes.operands(node, tolerance)
        reached = [when] * len(parts)
        if isinstance(node, Chain):
            self._check_chain(node, tolerance, when, at)
            if len(parts) > 1:
                not_skipped = self.paths.diagrams.without(when, conditions.skipped_by(node, tolerance))
                reached[1:] = [not_skipped] * (len(parts) - 1)
        elif isinstance(node, nodes.Conditional):
            reached[1:] = (both(when, side) for side in conditions.test(node.test))
        elif isinstance(node, nodes.Logical):
            for position, part in enumerate(parts[:-1]):
                passed = conditions.split(
                    conditions.cases(*part), domains.NULLISH if node.op == "??" else domains.FALSY
                )
                reached[position + 1] = both(reached[position], passed.false if node.op == "&&" else passed.true)
        for (part_node, granted), condition in zip(parts, reached, strict=True):
            if condition != FALSE:
                self._walk(part_node, granted, condition, at)

    def _check_chain(self, chain: Chain, tolerance: Tolerance, when: Condition, at: Segments) -> None:
        if not isinstance(chain.base, Name) or not isinstance(first := chain.accessors[0], Field):
            return
        root, name = chain.base.id, str(first.key)
        if nodes.skips_rest(chain, 0, tolerance) or not self.is_unsure(Reference(root, (name,))):
            return
        doubt = self.paths.doubt(self.paths.diagrams.without(when, self.paths.available(root, name)))
        if doubt is None:
            return
        rest = describe(chain).removeprefix(head := describe(chain, 1))
        tolerant = head + ("?" if rest.startswith(".") else "?." if rest else "") + rest
        hint = f"Give it a default, as in {tolerant} ?? null."
        if not doubt.proved:
            message = f"It could not be decided whether {name} has always run when {describe(chain)} is read."
            self.findings.warn("undecided", at, message, hint)
            return
        message = f"{describe(chain)} is read, but {name} has no {_HELD[root]}"
        self.findings.error("may-be-skipped", at, f"{message}{doubt.example}.", hint)
