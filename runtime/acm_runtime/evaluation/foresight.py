"""Telling which computes the machine will ask for next, so that they can share one trip to the sandbox.

Nothing that is recorded depends on this. An outcome that was fetched early is used only for the very command that was
foreseen. If another comes, the variables are made again, and the run does without foresight from then on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from acm_runtime.evaluation.routes import Route, Routes
from acm_runtime.evaluation.sandboxes import Foreseen
from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine.commands import Compute, Question, Reads, Round
from acm_runtime.machine.computes import command_for
from acm_runtime.machine.core import Core
from acm_runtime.machine.program import Node
from acm_runtime.machine.state import Frame, State
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import Expression

_MOST_AHEAD = 32


@dataclass(slots=True)
class _Place:
    """How far the look ahead has come from a compute in the round `frame`. The tasks `passed` have no outputs yet."""

    frame: Frame
    loop: Node
    next_round: Round | None
    passed: set[str] = field(default_factory=set)
    is_in_next_round: bool = False


class Foresight:
    """It only reads the state, and so must be used on the thread that drives the run."""

    def __init__(self, data: RunData, state: State) -> None:
        self._data, self._core = data, Core(data.program, state)
        self._routes: dict[str, Routes] = {}

    def after(self, command: Compute) -> list[Foreseen]:
        core, state = self._core, self._core.state
        if core.progress is not state.progress:
            core.take_up(state.progress)
        if queued := core.progress.to_compute:
            return [Foreseen(command_for(core, core.progress.jobs[job])) for job in islice(queued, _MOST_AHEAD)]
        is_alone = len(state.pending) == 1 and not (state.waiting or core.progress.queue or core.progress.lines)
        return list(islice(self._along_routes(command), _MOST_AHEAD)) if is_alone else []

    def _along_routes(self, command: Compute) -> Iterator[Foreseen]:
        node = self._core.graph.node(command.job)
        if node.loop is None:  # It runs once, and code that is new to the sandbox needs a trip of its own anyway.
            return
        if command.plan not in self._routes:
            self._routes[command.plan] = Routes(self._core.graph)
        routes = self._routes[command.plan]
        if not routes.leaving(node):
            return
        place = self._place_of(command, node.loop)
        place.passed.add(node.task.id)
        while route := next((route for route in routes.leaving(node) if self._is_open(route, place)), None):
            node = route.target
            place.is_in_next_round |= route.to_next_round
            if (reads := self._reads(node.expressions, place, place.is_in_next_round)) is None:
                return
            place.passed.add(node.task.id)
            frame = place.frame
            job = f"{frame.block}[{(frame.index or 0) + place.is_in_next_round}].{node.path}"
            following = Compute(plan=command.plan, job=job, reads=reads, rounds=command.rounds, spent_rounds=[])
            yield Foreseen(following, route.if_given)

    def _place_of(self, command: Compute, loop: Node) -> _Place:
        jobs = self._core.progress.jobs
        frame = next(frame for frame in self._core.frames_around(jobs[command.job].frame) if frame.index is not None)
        rounds, block = jobs[frame.block].loop, loop.task.block
        assert rounds is not None and block is not None
        items, index = rounds.items, rounds.begun
        is_last = index >= block.rounds or (items is not None and index >= len(items))
        return _Place(frame, loop, None if is_last else Round(index, items[index] if items else None))

    def _is_open(self, route: Route, place: _Place) -> bool:
        if route.target.task.id in place.passed:
            return False
        if route.to_next_round and (place.is_in_next_round or place.next_round is None):
            return False
        for condition in route.conditions:
            reads = self._reads([condition.expression], place, place.is_in_next_round or condition.in_next_round)
            if reads is None or self._result_of(condition.expression, reads) != condition.result:
                return False
        return True

    def _result_of(self, expression: Expression, reads: Reads) -> bool | None:
        try:
            return expression.test(self._data.scope(Question(plan=self._core.progress.plan, reads=reads)).real)
        except AcmError:
            return None

    def _reads(self, expressions: list[Expression], place: _Place, in_next_round: bool) -> Reads | None:
        """None if they read something that is not there yet."""
        if not all(self._are_known(expressions, place, in_next_round)):
            return None
        reads = self._core.reads(expressions, place.frame.id)
        if in_next_round and reads.loops and place.next_round:
            reads.loops[place.loop.task.id] = place.next_round
        return reads

    def _are_known(self, expressions: Iterable[Expression], place: _Place, in_next_round: bool) -> Iterator[bool]:
        for read in (read for expression in expressions for read in expression.references):
            if read.root in ("outputs", "outcomes", "policy"):
                source = self._core.graph.nodes.get(str(read.path[0])) if read.path else None
                is_to_come = source is None or source.task.id in place.passed
                yield not (is_to_come or (in_next_round and source and source.loop is place.loop))
            else:
                yield read.root not in ("previous", "error")
