"""Follows the variables through loops, and chooses how each draws its items."""

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from acm_planner.compiler import steps
from acm_planner.compiler.lowering.control import Control
from acm_planner.compiler.lowering.flow import Block, Guard
from acm_planner.compiler.lowering.terms import INT, reference
from acm_planner.compiler.lowering.variables import Scope
from acm_planner.compiler.steps import all_steps
from acm_planner.compiler.syntax import expression, statement
from acm_planner.compiler.types import ANY
from acm_schemas.documents import DEFAULT_ROUNDS
from acm_schemas.expressions import nodes

_CARRIED = "is assigned for each item of an each(), and is read after the loop or before that item has assigned it"


class Loops(Control):
    def loop(self, step: steps.Loop) -> None:
        if isinstance(step, steps.For):
            self._for(step)
        elif isinstance(step, steps.While):
            self._while(step)

    @contextmanager
    def _rounds(self, step: steps.Loop, block: Block, assigned: Collection[str]) -> Iterator[list[Scope]]:
        """Write a loop's rounds, which add the paths on which it runs out to the list; then write its `else`."""
        since, is_each = len(self.history), "concurrency" in block.settings
        heads = self.forget_terms(sorted(assigned), _CARRIED if is_each else None)
        exhausted: list[Scope] = []
        self.loop_depth += 1
        self.catch_depth += is_each
        with self._conditional(block.body, self.ends(), since):
            yield exhausted
            self.sequence(step.body)
        self.loop_depth -= 1
        self.catch_depth -= is_each
        for scope in (*self.ends(), *self._jumps.pop((step.label, "continue"), [])):
            for name in heads.keys() & scope.keys():
                heads[name].sources.append(scope[name])
        with self._conditional(block.orelse, exhausted, since):
            self.forget_terms(self._bound(since) if step.orelse else ())
            self.sequence(step.orelse)
        self._leave([*self.ends(), *self._jumps.pop((step.label, "break"), [])], since, block, is_loop=True)

    def _block(self, step: steps.Loop) -> Block:
        self.origin = None
        settings = self.settings(step.options, "rounds", "concurrency")
        return Block(line=step.line, label=step.label, title=step.title, settings=settings)

    def _while(self, step: steps.While) -> None:
        block = self.add(self._block(step))
        block.origin = step
        with self._rounds(step, block, self.analysis.within([step.test, *step.body]).assigns) as exhausted:
            block.test, holds, fails = self._guard(step.test)
            exhausted += map(dict, fails)
            self.is_reached = bool(holds)

    def _for(self, step: steps.For) -> None:
        inside, line = self.analysis.within(step.body), step.line
        assigned = {*inside.assigns, step.target}
        if step.outcomes:
            self._refuse_sharing(step)
        elif not self._can_list_items(step):
            self._for_each_in_turn(step, assigned)
            return
        term, stated = self.translator.items(step.items), self.item_type(step.items)
        listing = statement(f"{step.holder} = [*ITEMS]", line, ITEMS=step.items)
        self.piece(listing, step.items, is_needed=term is None or (term.may_fail and self.catch_depth > 0))
        items = term.tree if term else self.computed("items", expression(f"_as_json({step.holder})", line))[1]
        block = self._block(step)
        block.items = items
        self.add(block).origin = step
        with self._rounds(step, block, assigned) as exhausted:
            exhausted.append(dict(self.scope))
            self.receive(step.index, reference(f"@{block.serial}.index", INT), line)
            is_path = bool(term and term.is_path)
            item = reference(f"@{block.serial}.item", stated, is_path=is_path) if stated else None
            if item and item.can_be_input and self.kept(step.target, item):
                self.receive(step.target, item, line)
            else:
                self.piece(statement(f"{step.target} = {step.holder}[{step.index}]", line), is_needed=False)
                self.scope[step.target].term = self.kept(step.target, item)
        if step.outcomes:
            self.receive(step.outcomes, reference(f"@{block.serial}.outcomes", ANY), line)

    def _can_list_items(self, step: steps.For) -> bool:
        match step.items:
            case ast.Call(ast.Name("range"), bounds) if not any("len(" in ast.unparse(bound) for bound in bounds):
                span = self.translator.span(step.items)
                if span is None or span[DEFAULT_ROUNDS:]:  # It may be huge, and meant to be left early.
                    leaves = any(isinstance(one, steps.Jump) and one.kind == "break" for one in all_steps(step.body))
                    if span is not None or leaves or self.catch_depth:
                        return False
        return self.analysis.can_list_items(step)

    def _for_each_in_turn(self, step: steps.For, assigned: set[str]) -> None:
        """Draw each item just before its round, as Python does, since the rounds bear on what is left."""
        line, more = step.line, self.names.scratch("has_item")
        start = statement(f"{step.holder} = {self.names.builtin('iter')}(ITEMS)", line, ITEMS=step.items)
        self.piece(start, step.items)
        block = self.add(self._block(step))
        block.origin = step
        draw = f"for {step.target} in {step.holder}:\n    {more} = True\n    break\nelse:\n    {more} = False"
        with self._rounds(step, block, assigned | self.analysis.of(step.items).assigns) as exhausted:
            block.test = Guard(line=line, before=[], condition=nodes.Literal(False))
            with self.writing(block.test.before):
                piece = self.piece(statement(draw, line))
            piece.sets.add(step.holder)
            piece.gives[more] = {}
            block.test.condition = reference(f"@{piece.serial}", ANY, more).tree
            exhausted.append(dict(self.scope))
            self.receive(step.index, reference(f"@{block.serial}.index", INT), line)

    def _refuse_sharing(self, step: steps.For) -> None:
        inside = self.analysis.within(step.body)
        own = {*inside.assigns, step.target, step.index, *step.gatherers.values()}
        for inner in all_steps(step.body):
            for name in sorted(self.analysis.holders(self.analysis.of_step(inner).changes) & inside.reads - own):
                message = f"The items of each() run side by side, and this changes {name!r}, which they share."
                hint = "Append to a list or add to a sum in the loop itself, and build the rest after it."
                self.faults.error(inner.line, "shared-state", message, hint)
            for name in sorted(self.analysis.of_step(inner).reads & step.gatherers.keys()):
                message = f"The items of each() add to {name!r} when all have ended, so it cannot be read here."
                self.faults.error(inner.line, "shared-state", message, "Read it after the loop, or use a plain `for`.")
