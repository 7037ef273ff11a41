"""Follows the variables through branches, groups and handlers."""

import ast
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from acm_planner.compiler import steps
from acm_planner.compiler.lowering.calls import Calls
from acm_planner.compiler.lowering.effects import Analysis
from acm_planner.compiler.lowering.flow import Binding, Block, Exit, Fork, Guard, Guards, Node
from acm_planner.compiler.lowering.terms import Term, reference
from acm_planner.compiler.lowering.variables import Scope
from acm_planner.compiler.scopes import Names
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import Label, ScriptStep, all_steps
from acm_planner.compiler.syntax import expression, load, statement
from acm_planner.compiler.types import ANY, type_of_schema, type_of_value
from acm_schemas.expressions import nodes


@dataclass
class Advice:
    """What the checker made of an earlier attempt: the steps that no run reaches, and whether it could follow terms."""

    unreached: set[ScriptStep] = field(default_factory=set)
    is_plain: bool = False


class Control(Calls, ABC):
    def __init__(self, analysis: Analysis, names: Names, faults: Faults, advice: Advice) -> None:
        super().__init__(analysis, names, faults)
        self._advice = advice
        self._jumps: dict[tuple[Label, str], list[Scope]] = defaultdict(list)
        self._jump_log: list[Scope] = []
        self._parameters: list[Binding] = []

    def program(self, program: steps.Program, facts: dict[str, Any]) -> None:
        term = reference("context", type_of_value(facts), "facts")
        self.receive("facts", Term(term.tree, term.type, is_path=True, fixed=(facts,)), 1)
        self.sequence(program.steps)
        self.origin, line = None, len(self.faults.script.text.rstrip().split("\n"))
        for output, name in program.outputs.items() if self.is_reached else ():
            if name in self.scope and (known := self.scope[name].term):
                self.flow.outputs[output] = known.tree
            elif name in self.scope:
                piece = self.piece(statement("pass", line), load(name, line))
                piece.code, piece.gives[name] = [], {}
                self.flow.outputs[output] = reference(f"@{piece.serial}", ANY, name).tree
                self.flow.optional.add(output)

    def drop_declarations(self) -> None:
        """An annotation whose variable is always assigned before it is read only declares a type."""
        counts = Counter(binding.name for binding in self.history)
        for binding in self._parameters:
            if counts[binding.name] > 1 and not (binding.is_read or binding.is_needed):
                self.flow.parameters.pop(binding.name, None)

    def sequence(self, body: Sequence[ScriptStep]) -> None:
        for step in body:
            if not self.is_reached:
                return
            self.origin = step
            if step in self._advice.unreached:
                self.stop(step.line)
            else:
                self._step(step)

    def _step(self, step: ScriptStep) -> None:
        match step:
            case steps.Pure():
                self.run(step.node)
            case steps.CallStep():
                self.call(step)
            case steps.Unbind(line, name):
                piece = self.piece(statement(f"{name} = None", line), is_needed=False)
                piece.code.append(statement(f"del {name}", line))
            case steps.Parameter(line, name, schema):
                self.flow.parameters[name] = schema
                self.receive(name, reference("params", type_of_schema(schema), name), line)
                self._parameters.append(self.scope[name])
            case steps.Jump(line, kind, label):
                self.add(Exit(line=line, kind=kind, label=label))
                self._jumps[label, kind].append(self.scope)
                self._jump_log.append(self.scope)
                self.scope, self.is_reached = dict(self.scope), False
            case _:
                self._compound(step)

    def _compound(self, step: ScriptStep) -> None:
        match step:
            case steps.If():
                self._if(step)
            case steps.Loop():
                self.loop(step)
            case steps.Try():
                self._try(step)
            case steps.Group():
                self._group(step)

    @contextmanager
    def _conditional(self, body: list[Node], scopes: Sequence[Scope], since: int) -> Iterator[None]:
        """Write a body that starts where one of these paths ended."""
        self.condition_depth += 1
        with self.writing(body):
            self.join(scopes, since)
            yield
        self.condition_depth -= 1

    def _guard(self, test: steps.Condition) -> tuple[Guard, list[Scope], list[Scope]]:
        """The guard, and the paths on which it holds and fails."""
        guard, node = Guard(line=test.line, before=[], condition=nodes.Literal(False)), test.condition
        with self.writing(guard.before):
            self.sequence([*test.steps, test][: None if test in self._advice.unreached else -1])
            if not self.is_reached:
                return guard, [], []
            self.origin = test
            term = self.translator.condition(node)
            if term and (term.is_literal or not self._advice.is_plain) and self.term(node, term):
                guard.condition = term.tree
            else:
                is_boolean = isinstance(node, ast.Compare) or (type(node) is ast.UnaryOp and type(node.op) is ast.Not)
                spelling = "TEST" if is_boolean else "True if TEST else False"
                if not is_boolean and "bool" not in self.scope:
                    spelling = "bool(TEST)"
                _, guard.condition = self.computed("holds", expression(spelling, node.lineno, TEST=node), node)
        decided = guard.condition.value if isinstance(guard.condition, nodes.Literal) else None
        return guard, [] if decided is False else [self.scope], [] if decided is True else [self.scope]

    def _test(self, test: steps.Condition | steps.Junction) -> tuple[Guard | Guards, list[Scope], list[Scope]]:
        if isinstance(test, steps.Condition):
            return self._guard(test)
        guards, since = Guards(line=test.line, operator=test.operator, parts=[]), len(self.history)
        going_on: list[Scope] = [self.scope]
        decided: list[Scope] = []
        for part in test.parts:
            self.join(going_on, since)
            if going_on:
                guard, holds, fails = self._test(part)
                guards.parts.append(guard)
                going_on, decided = (holds, decided + fails) if test.operator == "and" else (fails, decided + holds)
        return (guards, going_on, decided) if test.operator == "and" else (guards, decided, going_on)

    def _if(self, step: steps.If) -> None:
        since = len(self.history)
        test, holds, fails = self._test(step.test)
        first = test
        while isinstance(first, Guards):
            first = first.parts[0]
        self.nodes += first.before  # It always runs, so it may share a compute with the code before.
        first.before = []
        if isinstance(test, Guard) and isinstance(test.condition, nodes.Literal):
            self.sequence(step.body if holds else step.orelse)
            return
        self.origin = None
        fork, ends = self.add(Fork(line=step.line, test=test, then=[], otherwise=[])), []
        self._refuse_dead_branch(step)
        for body, source, scopes in ((fork.then, step.body, holds), (fork.otherwise, step.orelse, fails)):
            with self._conditional(body, scopes, since):
                self.sequence(source)
                ends += self.ends()
        self.join(ends, since)

    def _refuse_dead_branch(self, step: steps.If) -> None:
        first = next((one for one in step.body if one in self._advice.unreached or type(one) is not steps.Pure), None)
        calls = [inner.tool.name for inner in all_steps(step.body) if isinstance(inner, steps.CallStep)]
        if step.is_authored and calls and first in self._advice.unreached:
            message = f"This condition is never true here, so {calls[0]}() is never called."
            self.faults.error(step.line, "never-runs", message, "Correct the condition, or remove its branch.")

    def _group(self, step: steps.Group) -> None:
        since, block = len(self.history), self.add(Block(line=step.line, label=step.label, title=step.title))
        with self._conditional(block.body, self.ends(), since):
            self.sequence(step.body)
        self._leave([*self.ends(), *self._jumps.pop((step.label, "break"), [])], since, block)

    def _leave(self, scopes: Sequence[Scope], since: int, block: Block, *, is_loop: bool = False) -> None:
        self.join(scopes, since)
        if not scopes:
            self.stop(block.line)
        elif is_loop or self._advice.is_plain:
            self.forget_terms(self._bound(since))
        else:  # A jump may have come out of an inner loop.
            self.forget_terms([name for name in self._bound(since) if self.scope[name].loop_depth > self.loop_depth])

    def _try(self, step: steps.Try) -> None:
        since, jumps_before = len(self.history), len(self._jump_log)
        block, start = self.add(Block(line=step.line)), dict(self.scope)
        self.catch_depth += 1
        with self.writing(block.body):
            self.sequence(step.body)
        completed, interrupted, ends = self.ends(), self._anywhere_since(start, since), []
        for handler in step.handlers:
            body: list[Node] = []
            block.handlers.append((handler.catch, body))
            with self._conditional(body, [interrupted], since):
                self.receive(handler.name, reference("error", ANY), handler.line)
                self.scope[handler.name].term = None  # In a nested handler, `error` is another.
                self.sequence(handler.body)
                ends += self.ends()
        with self._conditional(block.orelse, completed, since):
            self.sequence(step.orelse)
            ends += self.ends()
        self.catch_depth -= 1
        if step.final:
            last = self._anywhere_since(start, since)
            before_final, passing = len(self.history), self._jump_log[jumps_before:]
            with self.writing(block.final, last):
                self.sequence(step.final)
            changed = {name: Binding(name, sources=[self.scope[name]]) for name in self._bound(before_final)}
            for scope in (*ends, *passing):
                scope.update(changed)
            ends = ends if self.is_reached else []
        self._leave(ends, since, block)

    def _bound(self, since: int) -> list[str]:
        return [name for name in self.bound_since(since) if name in self.scope]

    def _anywhere_since(self, start: Scope, since: int) -> Scope:
        """The variables as an exception may have left them."""
        merged: Scope = {}
        for binding in self.history[since:]:
            earlier = [start[binding.name]] if binding.name in start else []
            merged.setdefault(binding.name, Binding(binding.name, sources=earlier)).sources.append(binding)
        return start | merged

    @abstractmethod
    def loop(self, step: steps.Loop) -> None: ...
