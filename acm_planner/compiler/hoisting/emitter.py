"""What the parts of hoisting share: the steps written so far, the surroundings, and the names that stand for code."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from acm_planner.compiler.catalogue import ScriptTool
from acm_planner.compiler.hoisting.linking import External, Linked
from acm_planner.compiler.scopes import Names, body_of, free_names
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import (
    Condition,
    Group,
    If,
    Jump,
    Junction,
    Label,
    Loop,
    Options,
    Pure,
    ScriptStep,
    jumps_to,
)
from acm_planner.compiler.syntax import Function, assignment, load, none, own_nodes, statement
from acm_schemas.diagnostics import AcmError

MAX_STEPS = 50_000
MAX_INLINED_NODES = 200_000

Consumer = Callable[[ast.expr], None]
"""Writes the steps for one item."""
Stream = Callable[[Consumer], None]
"""Writes the loops that draw an iterable's items, with the consumer's steps at the place where each is ready."""


@dataclass(eq=False)
class Helper:
    """`defaults` are as they were evaluated at the definition. A pure helper, which the sandbox defines, has None."""

    name: str
    node: Function
    defaults: dict[str, ast.expr] | None = None
    is_defined: bool = False
    size: int | None = None  # In nodes, once the helpers that it calls are written out.

    def __post_init__(self) -> None:
        self.mentions = free_names(self.node)
        self.is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own_nodes(*body_of(self.node)))


@dataclass(eq=False)
class Deferred:
    """A generator that calls tools, kept in a variable until its one use."""

    stream: Stream | None
    loop_depth: int


@dataclass(frozen=True)
class Surroundings:
    """What a statement's meaning depends on, by where its author wrote it."""

    on_break: Label | None = None
    on_continue: Label | None = None
    continues_loop: bool = True  # Otherwise `on_continue` is a group around the body.
    on_return: tuple[Label, str] | None = None
    on_yield: Consumer | None = None
    exception: str | None = None
    options: Options = field(default_factory=dict)
    inlining: tuple[Helper, ...] = ()


class Emitter(ABC):
    def __init__(self, linked: Linked, names: Names, faults: Faults) -> None:
        self.names, self.faults, self.printed = names, faults, linked.printed
        self.statics: dict[str, External | Helper | Deferred] = dict(linked.externals)
        targets = [external.target for external in linked.externals.values()]
        self.has_preconditions = any(isinstance(tool, ScriptTool) and tool.contract.requires for tool in targets)
        self.origins = linked.origins
        self.around = Surroundings()
        self.steps: list[ScriptStep] = []
        self.outputs: dict[str, str] = {}
        self.assigned: set[str] = set()
        self.assigned_once: set[str] = set()
        self.may_be_unassigned: set[str] = set()
        self.may_be_none: set[str] = set()
        self.on_exit = Label()
        self.loop_depth = 0
        self.is_in_each = self.is_deferring = False
        self._step_count = self._inlined_nodes = 0
        self._needs_graph: dict[tuple[Helper, bool], bool] = {}

    @abstractmethod
    def value(self, node: ast.expr) -> ast.expr:
        """Write the steps for the calls in an expression, and give the pure expression that is left."""

    @abstractmethod
    def test(self, node: ast.expr) -> Condition | Junction: ...

    @abstractmethod
    def statements(self, body: Sequence[ast.stmt]) -> None: ...

    @abstractmethod
    def stream(self, node: ast.expr, target: str | None = None) -> Stream:
        """Evaluate an iterable as far as Python does before it asks for an item. A plain loop assigns `target`."""

    @abstractmethod
    def calls_lazily(self, node: ast.expr) -> bool:
        """Whether drawing an item of an iterable calls a tool."""

    def has_effects(self, *nodes: ast.AST) -> bool:
        """Whether the nodes mention anything that must be in the graph."""
        return any(self._is_effect(name) for node in nodes for name in free_names(node))

    def is_inlined(self, helper: Helper) -> bool:
        key = helper, self.is_in_each
        if key not in self._needs_graph:
            self._needs_graph[key] = False  # While its own mentions are followed.
            prints = self.is_in_each and self.printed in helper.mentions
            self._needs_graph[key] = helper.is_generator or prints or any(map(self._is_effect, sorted(helper.mentions)))
        return self._needs_graph[key]

    def _is_effect(self, name: str) -> bool:
        static = self.statics.get(name)
        return self.is_inlined(static) if isinstance(static, Helper) else static is not None

    def static(self, node: ast.expr) -> External | Helper | Deferred | None:
        return self.statics.get(node.id) if isinstance(node, ast.Name) else None

    def is_form(self, node: ast.expr, form: str) -> bool:
        static = self.static(node.func) if isinstance(node, ast.Call) else None
        return isinstance(static, External) and static.target == form

    def builtin_called(self, node: ast.expr) -> str | None:
        """The name of the function that a call names, unless the script has given that name another meaning."""
        match node:
            case ast.Call(ast.Name(name)) if name not in self.assigned and name not in self.statics:
                return name
        return None

    def emit(self, step: ScriptStep) -> None:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            self._stop(step.line)
        self.steps.append(step)

    def count_inlined(self, node: ast.AST, line: int, coming: int = 0) -> None:
        self._inlined_nodes += sum(1 for _ in ast.walk(node))
        if self._inlined_nodes + coming > MAX_INLINED_NODES:
            self._stop(line)

    def _stop(self, line: int) -> None:
        message = "The plan grows too large: a helper that calls a tool is written out at each of its calls."
        self.faults.error(line, "script-too-large", message, "Call it in a loop, in place of many times over.")
        raise AcmError(self.faults.diagnostics)

    def write(self, text: str, line: int, **parts: ast.AST) -> None:
        self.emit(Pure(line, statement(text, line, **parts)))

    def assign(self, target: str | ast.expr, value: ast.expr, line: int) -> None:
        self.emit(Pure(line, assignment(target, value, line)))

    def hold(self, value: ast.expr, stem: str = "_value") -> ast.expr:
        """Evaluate a pure expression now, and give what stands for its value from here on."""
        is_steady = isinstance(value, ast.Name) and self.is_steady(value.id) and not self.is_deferring
        return value if is_steady else self.copy(value, stem)

    def is_steady(self, name: str) -> bool:
        """Whether a variable may as well be read after a call as before it."""
        return name not in self.names.volatile and (self.is_in_each or name not in self.may_be_unassigned)

    def copy(self, value: ast.expr, stem: str) -> ast.expr:
        """As `hold`, for a value that must outlast later statements."""
        if isinstance(value, ast.Constant):
            return value
        self.assign(name := self.names.fresh(stem), value, value.lineno)
        return load(name, value.lineno)

    def refuse(self, node: ast.AST, message: str, hint: str) -> ast.expr:
        self.faults.error(node, "unsupported-construct", message, hint)
        return none(getattr(node, "lineno", 1))

    @contextmanager
    def collecting(self) -> Iterator[list[ScriptStep]]:
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    @contextmanager
    def within(self, around: Surroundings | None = None, **changes: Any) -> Iterator[None]:
        outer, self.around = self.around, replace(around or self.around, **changes)
        yield
        self.around = outer

    @contextmanager
    def branch(self, test: Condition | Junction | ast.expr) -> Iterator[None]:
        """What is written inside runs only if the test holds."""
        with self.collecting() as body:
            yield
        condition = Condition(test.lineno, [], test) if isinstance(test, ast.expr) else test
        self.emit(If(condition.line, condition, body, []))

    @contextmanager
    def group(self, title: str, line: int) -> Iterator[Label]:
        """Steps that a jump may leave. They make a group of their own only where no simpler shape does that."""
        label = Label()
        with self.collecting() as body:
            yield label
        if body and isinstance(body[-1], Jump) and body[-1].label is label:
            body.pop()
        jumps = jumps_to(label, body)
        if jumps and isinstance(last := body[-1], Loop) and not last.orelse and jumps_to(label, last.body) == jumps:
            for jump in jumps:
                jump.label = last.label
            jumps = []
        self.steps += [Group(line, label, title, body)] if jumps else body
