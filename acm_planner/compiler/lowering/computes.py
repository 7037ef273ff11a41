"""Finds the pieces that the sandbox must run, and merges neighbours into compute tasks.

Code that depends on a write's output, or that handles a secret, is kept apart from other code. A preview then knows as
much as it can, and no more is hidden than must be.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from acm_planner.compiler.lowering.calls import is_sensitive
from acm_planner.compiler.lowering.flow import Binding, Flow, Invocation, Node, Piece, all_nodes
from acm_planner.compiler.source import Faults
from acm_schemas.expressions.nodes import Node as Tree

_Link = tuple[set[str], set[str]]
_MAX_STATEMENTS = 200


@dataclass(eq=False, kw_only=True)
class Compute(Node):
    pieces: list[Piece] = field(default_factory=list)
    inputs: dict[str, Tree] = field(default_factory=dict)
    reads: set[str] = field(default_factory=set)
    sets: set[str] = field(default_factory=set)
    _assigned: set[str] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)

    def accepts(self, piece: Piece) -> bool:
        """Inputs are assigned before all the code, so a new one must not disturb what is here."""
        new = (name for name, tree in piece.inputs.items() if self.inputs.get(name) is not tree)
        is_clear = not any(name in self.inputs or name in self.reads or name in self.sets for name in new)
        is_intact = all(name not in self._assigned for name in piece.inputs)
        return is_clear and is_intact and len(self.pieces) < _MAX_STATEMENTS

    def take(self, piece: Piece) -> None:
        match piece.code:
            case [ast.Expr(ast.Name(name))] if name in self._replaced:  # It only shows that the name is assigned.
                piece.code = []
        self.pieces.append(piece)
        self.inputs |= piece.inputs
        wanted = {*(binding.name for binding in piece.needs), *piece.keeps}
        self.reads |= {name for name in wanted if name not in self.inputs and name not in self._replaced}
        self.sets |= piece.sets
        self._assigned |= piece.sets if piece.code else set()
        self._replaced |= piece.replaces


def gather_computes(flow: Flow, faults: Faults) -> None:
    """Replace the pieces in a flow with computes."""
    every = list(all_nodes(flow.nodes))
    pieces = [node for node in every if isinstance(node, Piece)]
    _mark_needed(pieces, faults)
    colours = _colours(pieces, [node for node in every if isinstance(node, Invocation)])
    for node in takewhile(lambda node: not _holds_a_write(node), flow.nodes):
        colours |= {piece: (False, *colours[piece][1:]) for piece in all_nodes([node]) if isinstance(piece, Piece)}
    for piece in pieces:
        for binding in piece.takes:
            if binding.is_needed or (binding.piece and binding.piece.is_needed and not binding.sources):
                piece.needs.append(binding)
            elif binding.term:
                piece.inputs[binding.name] = binding.term.tree
    for body in (flow.nodes, *(body for node in every for body in node.bodies())):
        body[:] = _merged(body, colours)


def _holds_a_write(node: Node) -> bool:
    return any(isinstance(one, Invocation) and one.step.tool.contract.side_effects for one in all_nodes([node]))


def _mark_needed(pieces: list[Piece], faults: Faults) -> None:
    pending: list[tuple[Binding, int]] = [(b, p.line) for p in reversed(pieces) if p.is_needed for b in p.needs]
    while pending:
        binding, line = pending.pop()
        if binding.is_needed:
            continue
        binding.is_needed = True
        if binding.objection:
            hint = "Append it to a list, or assign it at the start of each item's round, or use a plain `for`."
            faults.error(line, "shared-state", f"{binding.name!r} {binding.objection}.", hint)
        pending += [(source, line) for source in binding.sources]
        if binding.piece and not binding.piece.is_needed:
            binding.piece.is_needed = True
            pending += [(need, binding.piece.line) for need in binding.piece.needs]


def _colours(pieces: list[Piece], calls: list[Invocation]) -> dict[Piece, tuple[bool, ...]]:
    links = {piece: ({one.name for one in (*piece.needs, *piece.takes)}, piece.sets) for piece in pieces}
    forward = [*links.values(), *((call.reads, {call.step.target}) for call in calls)]
    written = _spread((call.step.target for call in calls if call.step.tool.contract.side_effects), forward)
    schemas = {call.step.tool.name: call.step.tool.contract for call in calls}
    giving = {name for name, contract in schemas.items() if is_sensitive(contract.output_schema)}
    secret = _spread((call.step.target for call in calls if call.step.tool.name in giving), links.values())
    backward = [(sets, reads) for reads, sets in links.values()]
    feeding = _spread((name for piece in pieces if piece.is_sensitive for name in piece.gives), backward)

    def colour(piece: Piece) -> tuple[bool, ...]:
        sources = links[piece][0] if piece.code else {*links[piece][0], *piece.sets}
        return not written.isdisjoint(sources), not secret.isdisjoint(sources), not feeding.isdisjoint(piece.sets)

    return {piece: colour(piece) for piece in pieces}


def _spread(start: Iterable[str], links: Iterable[_Link]) -> set[str]:
    """The variables that are reached from `start`, where each link leads from any of some to all of others."""
    leading: dict[str, list[set[str]]] = defaultdict(list)
    for sources, targets in links:
        for name in sources:
            leading[name].append(targets)
    found = set(start)
    pending = list(found)
    while pending:
        for targets in leading.pop(pending.pop(), ()):
            pending += targets - found
            found |= targets
    return found


def _merged(body: list[Node], colours: dict[Piece, tuple[bool, ...]]) -> list[Node]:
    merged: list[Node] = []
    for node in body:
        if not isinstance(node, Piece):
            merged.append(node)
        elif node.is_needed:
            last = merged[-1] if merged else None
            is_alike = isinstance(last, Compute) and (node.is_joined or colours[last.pieces[-1]] == colours[node])
            if not (isinstance(last, Compute) and is_alike and last.accepts(node)):
                merged.append(last := Compute(line=node.line, origin=node.origin))
            last.take(node)
    return merged
