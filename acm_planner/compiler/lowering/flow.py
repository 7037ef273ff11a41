"""A script once its values are placed: what the graph will hold, before computes are merged and tasks get their ids.

Expressions name a task by a placeholder: `@7` is the output of the node with serial 7, and `@7.item`, `@7.index` and
`@7.outcomes` belong to that loop.
"""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_planner.compiler.lowering.terms import Term
from acm_planner.compiler.steps import CallStep, Label, ScriptStep
from acm_planner.compiler.types import Type
from acm_schemas.expressions.nodes import Node as Tree


@dataclass(eq=False)
class Binding:
    """One value of a variable. The sandbox has it only if `is_needed`: then `piece` runs, and `sources` are needed too.

    `term` says the value without the sandbox. `objection` is why nothing may need it.
    """

    name: str
    piece: "Piece | None" = None
    sources: list["Binding"] = field(default_factory=list)
    term: Term | None = None
    item_type: Type | None = None
    loop_depth: int = 0
    objection: str | None = None
    is_needed: bool = False
    is_read: bool = False


@dataclass(eq=False, kw_only=True)
class Node:
    """`origin` is the step to leave out, with those after it, if no run reaches the node."""

    line: int
    serial: int = 0
    origin: ScriptStep | None = None

    def bodies(self) -> Iterable[list["Node"]]:
        return ()


@dataclass(eq=False, kw_only=True)
class Piece(Node):
    """Code for the sandbox. It `needs` some variables to be there, and can be given those in `takes` as inputs."""

    code: list[ast.stmt] = field(default_factory=list)
    inputs: dict[str, Tree] = field(default_factory=dict)
    needs: list[Binding] = field(default_factory=list)
    takes: list[Binding] = field(default_factory=list)
    keeps: set[str] = field(default_factory=set)  # Variables that it may assign, or leave as they were.
    replaces: set[str] = field(default_factory=set)
    sets: set[str] = field(default_factory=set)
    gives: dict[str, dict[str, Any]] = field(default_factory=dict)  # Each with its schema, if that matters.
    is_needed: bool = True
    is_sensitive: bool = False
    is_joined: bool = False  # It must be in one compute with the piece before it.


@dataclass(eq=False, kw_only=True)
class Invocation(Node):
    """`reads` are the variables that its input comes from. Arguments in `optional` are left out if absent."""

    step: CallStep
    input: dict[str, Tree]
    optional: set[str]
    reads: set[str]
    settings: dict[str, Any]


@dataclass(eq=False, kw_only=True)
class Guard(Node):
    before: list[Node]
    condition: Tree

    def bodies(self) -> Iterable[list[Node]]:
        return (self.before,)


@dataclass(eq=False, kw_only=True)
class Guards(Node):
    operator: Literal["and", "or"]
    parts: list["Guard | Guards"]

    def bodies(self) -> Iterable[list[Node]]:
        return (body for part in self.parts for body in part.bodies())


@dataclass(eq=False, kw_only=True)
class Fork(Node):
    test: Guard | Guards
    then: list[Node]
    otherwise: list[Node]

    def bodies(self) -> Iterable[list[Node]]:
        return *self.test.bodies(), self.then, self.otherwise


@dataclass(eq=False, kw_only=True)
class Block(Node):
    label: Label | None = None
    title: str | None = None
    items: Tree | None = None
    test: Guard | None = None
    body: list[Node] = field(default_factory=list)
    handlers: list[tuple[list[str], list[Node]]] = field(default_factory=list)
    orelse: list[Node] = field(default_factory=list)
    final: list[Node] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def bodies(self) -> Iterable[list[Node]]:
        before = self.test.bodies() if self.test else ()
        return *before, self.body, *(body for _, body in self.handlers), self.orelse, self.final


@dataclass(eq=False, kw_only=True)
class Exit(Node):
    """A jump; or, with no label, a place that no run gets past."""

    kind: Literal["break", "continue"] = "break"
    label: Label | None = None


@dataclass
class Flow:
    """Outputs in `optional` are left out when they are absent."""

    nodes: list[Node] = field(default_factory=list)
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    outputs: dict[str, Tree] = field(default_factory=dict)
    optional: set[str] = field(default_factory=set)
    uncovered: list[str] = field(default_factory=list)


def all_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        pending += [inner for body in node.bodies() for inner in body][::-1]
