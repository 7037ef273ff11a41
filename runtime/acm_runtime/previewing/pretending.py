"""Answering the machine's questions where some of what they read is unknown."""

from typing import Any

from acm_runtime.evaluation import RunData, answer
from acm_runtime.evaluation.origins import plain_read
from acm_runtime.evaluation.scopes import Scope
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.machine.program import Node
from acm_runtime.previewing.unknowns import UNKNOWN, digests_read, holds_unknown, reads_unknown, render_known
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import Expression, parse, render, template_expressions
from acm_schemas.json_paths import reach


class Pretender:
    """`partly_unknown` has the digests of the values that hold an unknown. Most questions read none of those."""

    def __init__(self, data: RunData) -> None:
        self._data = data
        self.unknown = data.values.put(UNKNOWN, UNKNOWN)
        self.partly_unknown = {self.unknown}

    def answer(self, question: cmd.Question) -> ev.Answer | None:
        """None if the path itself depends on something unknown."""
        if not self._may_read_unknown(question):
            return answer(self._data, question)
        try:
            return self._pretend(question)
        except AcmError:  # A known part is at fault, and the run's own answer says how.
            return answer(self._data, question)

    def reads_unknown(self, question: cmd.Question, expressions: list[Expression]) -> bool:
        return self._may_read_unknown(question) and reads_unknown(self._data.scope(question).real, expressions)

    def keep(self, value: Any, shown: Any) -> str:
        digest = self._data.values.put(value, shown)
        if holds_unknown(value):
            self.partly_unknown.add(digest)
        return digest

    def _may_read_unknown(self, question: cmd.Question) -> bool:
        digests = [*digests_read(question.reads)]
        if isinstance(question, cmd.Collect):
            digests += question.outputs
        elif isinstance(question, cmd.CheckOutput):
            digests += question.call.input, question.call.output
        elif isinstance(question, cmd.Bind):
            calls = [call for calls in question.suppliers.values() for call in calls]
            calls += [log.calls[log.count - 1] for logs in (question.supplied_in_loops or {}).values() for log in logs]
            digests += (part for call in (*calls, question.undoes) if call for part in (call.input, call.output))
        return not self.partly_unknown.isdisjoint(digests)

    def _pretend(self, question: cmd.Question) -> ev.Answer | None:
        data, ticket = self._data, question.ticket
        graph = data.program.graphs[question.plan]
        match question:
            case cmd.Bind():
                return self._bind(question, graph.node(question.job))
            case cmd.CheckOutput():
                return ev.Checked(ticket=ticket)
            case cmd.Conclude():
                return ev.Concluded(ticket=ticket, outputs=self._render(graph.plan.outputs, data.scope(question)))
            case cmd.Collect():
                collected = answer(data, question)
                assert isinstance(collected, ev.Collected)
                self.partly_unknown.add(collected.output)
                return collected
        node = graph.node(question.job)
        if isinstance(question, cmd.EvaluateGuards):
            conditions = [parse(node.incoming[position].guard or "") for position in question.edges]
            return None if self.reads_unknown(question, conditions) else answer(data, question)
        assert node.task.block is not None
        if isinstance(question, cmd.EvaluateWhile):
            is_unknown = self.reads_unknown(question, [parse(node.task.block.while_ or "")])
            return None if is_unknown else answer(data, question)
        if isinstance(question, cmd.RenderOutputs):
            return ev.Rendered(ticket=ticket, output=self._render(node.task.block.outputs, data.scope(question)))
        items = self._items(node.task.for_each or "", data.scope(question))
        return None if items is None else ev.Listed(ticket=ticket, items=[self.keep(*item) for item in items])

    def _render(self, template: Any, scope: Scope) -> str:
        value = render_known(template, scope.real)
        return self.keep(value, self._data.shown_form(scope, template, value))

    def _items(self, template: str, scope: Scope) -> list[tuple[Any, Any]] | None:
        """A list's length may be known though its items are not."""
        items = None
        if not reads_unknown(scope.real, template_expressions(template)):
            items = render(template, scope.real)
        elif read := plain_read(template):
            there, taken = reach(scope.real, (read.root, *read.path))
            items = there if len(taken) > len(read.path) else None
        if not isinstance(items, list):
            return None
        shown = self._data.shown_form(scope, template, items)
        return list(zip(items, shown if isinstance(shown, list) else map(self._data.masker.token, items), strict=True))

    def _bind(self, question: cmd.Bind, node: Node) -> ev.Answer | None:
        """Schemas, `requires` and validators are left to the run where they would see an unknown."""
        scope = self._data.scope(question, question.undoes)
        exact = answer(self._data, question) if not reads_unknown(scope.real, node.expressions) else None
        if isinstance(exact, ev.Bound) and not any(call.error == "REFUSED" for call in exact.calls):
            return exact
        scopes = [scope]
        if node.task.for_each is not None:
            if (items := self._items(node.task.for_each, scope)) is None:
                return None
            scopes = [scope.extend("item", *item).extend("index", at, at) for at, item in enumerate(items)]
        calls = [ev.BoundCall(input=self._input(node, own)) for own in scopes]
        may_need_approval = f"{node.contract.name} may need approval." if node.approvals else None
        return ev.Bound(ticket=question.ticket, calls=calls, approval=may_need_approval)

    def _input(self, node: Node, scope: Scope) -> str:
        validator = self._data.validators[node.contract.name].input
        real = validator.with_defaults(render_known(node.task.input, scope.real))
        return self.keep(real, self._data.shown_form(scope, node.task.input, real, validator.sensitive_paths(real)))
