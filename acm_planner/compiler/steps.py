"""A script once its calls are hoisted: control flow as steps, whose Python expressions and statements call no tool."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_planner.compiler.catalogue import ScriptTool

Options = Mapping[str, ast.expr]
"""The settings of the surrounding `with options(...)`."""


class Label:
    """The identity of a loop or a group, for jumps to name."""


@dataclass(eq=False)
class ScriptStep:
    line: int

    def bodies(self) -> Iterable[list["ScriptStep"]]:
        return ()


@dataclass(eq=False)
class Pure(ScriptStep):
    """A statement of any size that calls no tool, and that no jump leaves."""

    node: ast.stmt


@dataclass(eq=False)
class Unbind(ScriptStep):
    """A variable's scope starts afresh or ends, so its old value is gone."""

    name: str


@dataclass(eq=False)
class Parameter(ScriptStep):
    name: str
    schema: dict[str, Any]


@dataclass(eq=False)
class CallStep(ScriptStep):
    """`spread`, if there is one, is a dict of all the arguments, whose keys are known only at run time."""

    target: str
    tool: ScriptTool
    arguments: dict[str, ast.expr]
    options: Options
    spread: ast.expr | None = None
    output_schema: dict[str, Any] | None = None


@dataclass(eq=False)
class Condition(ScriptStep):
    """A condition, after the steps that it needs."""

    steps: list[ScriptStep]
    condition: ast.expr

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return (self.steps,)


@dataclass(eq=False)
class Junction(ScriptStep):
    """Conditions that are tested in turn, until one decides."""

    operator: Literal["and", "or"]
    parts: list["Condition | Junction"]

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return (list(self.parts),)


@dataclass(eq=False)
class If(ScriptStep):
    """`is_authored`: it stands so in the script, outside helpers, so a branch that no run takes is a mistake."""

    test: Condition | Junction
    body: list[ScriptStep]
    orelse: list[ScriptStep]
    is_authored: bool = False

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return [self.test], self.body, self.orelse


@dataclass(eq=False, kw_only=True)
class Loop(ScriptStep):
    """`index` is the variable that holds the number of the round."""

    label: Label
    title: str
    options: Options
    index: str
    body: list[ScriptStep]
    orelse: list[ScriptStep] = field(default_factory=list)

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return self.body, self.orelse


@dataclass(eq=False, kw_only=True)
class For(Loop):
    """`holder` is the variable for the items. With `outcomes` it is an `each`, and that one tells how they ended."""

    target: str
    items: ast.expr
    holder: str
    outcomes: str | None = None
    gatherers: dict[str, str] = field(default_factory=dict)  # For each outer list or sum, where its additions wait.


@dataclass(eq=False, kw_only=True)
class While(Loop):
    test: Condition

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return [self.test], self.body, self.orelse


@dataclass(eq=False)
class Handler:
    catch: list[str]
    name: str
    body: list[ScriptStep]
    line: int


@dataclass(eq=False)
class Try(ScriptStep):
    body: list[ScriptStep]
    handlers: list[Handler]
    orelse: list[ScriptStep]
    final: list[ScriptStep]

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return self.body, *(handler.body for handler in self.handlers), self.orelse, self.final


@dataclass(eq=False)
class Group(ScriptStep):
    """Steps that a jump may leave, such as a helper with an early return."""

    label: Label
    title: str
    body: list[ScriptStep]

    def bodies(self) -> Iterable[list[ScriptStep]]:
        return (self.body,)


@dataclass(eq=False)
class Jump(ScriptStep):
    kind: Literal["break", "continue"]
    label: Label


@dataclass
class Program:
    """`outputs` has the variable that holds each of the run's outputs."""

    steps: list[ScriptStep]
    outputs: dict[str, str]


def all_steps(steps: Iterable[ScriptStep]) -> Iterator[ScriptStep]:
    """The steps, each followed by those that it holds."""
    pending = list(steps)[::-1]
    while pending:
        yield (step := pending.pop())
        pending += [inner for body in step.bodies() for inner in body][::-1]


def jumps_to(label: Label, steps: Iterable[ScriptStep]) -> list[Jump]:
    return [step for step in all_steps(steps) if isinstance(step, Jump) and step.label is label]
