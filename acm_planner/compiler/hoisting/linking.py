"""Finds what each name in a script stands for, and takes out what has no meaning at run time.

A mention of a tool or of a function of the runtime becomes one name that no variable can have, so that later passes
need not think of imports or of scopes that hide it. `print` becomes an addition to a list.
"""

import ast
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from acm_planner.compiler.catalogue import ScriptTool, ScriptTools, dotted_name
from acm_planner.compiler.hoisting.functions import FORMS, RUNTIME_CALLS, RuntimeCall
from acm_planner.compiler.scopes import Names, in_scopes
from acm_planner.compiler.syntax import assignment, changed, defined_function, expression, own_nodes, statement
from acm_schemas.compute import MODULES, PREDEFINED
from acm_schemas.compute.scopes import name_bound_by

_ORIGINS = {"date": "datetime.date", "datetime": "datetime.datetime"}


@dataclass(frozen=True)
class External:
    """`root` is the name that the script reached it by, which an assignment would hide."""

    target: ScriptTool | RuntimeCall | str
    spelling: str
    root: str


@dataclass
class Linked:
    body: list[ast.stmt] = field(default_factory=list)
    externals: dict[str, External] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=lambda: dict(_ORIGINS))
    printed: str | None = None


def link(module: ast.Module, tools: ScriptTools, names: Names) -> Linked:
    return _Linker(module, tools, names).link()


class _Linker:
    def __init__(self, module: ast.Module, tools: ScriptTools, names: Names) -> None:
        self._module, self._tools, self._names = module, tools, names
        self._linked = Linked()
        self._origins = self._linked.origins
        self._imported: set[str] = set()
        self._prints: list[ast.expr] = []
        self._rebound: set[str | None] = set()  # Names that lose their predefined value, which an import brings back.
        for node in ast.walk(module):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node)
                self._rebound.update(name_bound_by(alias) for alias in node.names if _changes_a_name(node, alias))
            elif not isinstance(node, ast.alias):
                self._rebound.add(node.arg if isinstance(node, ast.arg) else name_bound_by(node))
        self._functions = {name for node in own_nodes(module) if (name := defined_function(node))}

    def link(self) -> Linked:
        body = [self._visit(node, frozenset()) for node in self._module.body]
        if name := self._linked.printed:
            first = next((node for node in body if not isinstance(node, ast.Expr | ast.AnnAssign)), self._prints[0])
            line = min(first.lineno, self._prints[0].lineno)  # One that surely runs, since views mark it so.
            body = [statement(f"{name} = []", line), *self._without_mutation(body, name)]
        self._linked.body = body
        return self._linked

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = alias.asname or alias.name
            self._imported.add(name)
            if isinstance(node, ast.ImportFrom):
                self._origins[name] = f"{node.module}.{alias.name}" if _is_standard(node.module) else alias.name
            else:
                self._origins[name] = alias.name if _is_standard(alias.name) or alias.name in self._tools.roots else ""

    def _visit(self, node: Any, hidden: frozenset[str]) -> Any:
        match node:
            case ast.Import() | ast.ImportFrom():
                kept = [alias for alias in node.names if _changes_a_name(node, alias, self._rebound)]
                return changed(node, names=kept) if kept else statement("pass", node.lineno)
            case ast.arg():
                return changed(node, annotation=None)
            case ast.FunctionDef():
                return in_scopes(changed(node, returns=None), self._visit, hidden)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._visit(assignment(target, value, node.lineno), hidden)
            case ast.AnnAssign():
                return node if node in self._module.body else statement("pass", node.lineno)
            case ast.Call(ast.Name("print")) if "print" not in hidden and "print" not in self._names.of_module:
                return self._print(in_scopes(node, self._visit, hidden))
            case ast.Call(function) if found := self._external(function, hidden, is_called=True):
                return in_scopes(changed(node, func=found), self._visit, hidden)
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) if found := self._external(node, hidden):
                return found
        return in_scopes(node, self._visit, hidden)

    def _external(self, node: ast.expr, hidden: frozenset[str], *, is_called: bool = False) -> ast.expr | None:
        spelling = dotted_name(node) or ""
        root, dot, rest = spelling.partition(".")
        is_variable = root in hidden or root in self._names.of_module
        if root in self._functions or (
            is_variable and root not in self._imported and (root in hidden or not is_called)
        ):
            return None
        path = (self._origins.get(root, root) + dot + rest).lstrip(".")
        target = self._tools.by_name.get(path) or RUNTIME_CALLS.get(path) or (path if path in FORMS else None)
        if target is None:
            is_renamed = path != spelling and path in {*PREDEFINED, "facts"} and not _is_standard(path)
            return expression(path, node.lineno) if is_renamed else None
        self._linked.externals[f"<{spelling}>"] = External(target, spelling, root)
        return ast.copy_location(ast.Name(f"<{spelling}>", ast.Load()), node)

    def _print(self, call: ast.Call) -> ast.expr:
        self._linked.printed = self._linked.printed or self._names.fresh("printed")
        to_text, line = self._names.builtin("str"), call.lineno
        separator = next((given.value for given in call.keywords if given.arg == "sep"), ast.Constant(" ", lineno=line))

        def as_text(value: ast.expr) -> ast.expr:
            if isinstance(value, ast.Starred):
                return changed(value, value=expression(f"[{to_text}(v) for v in ALL]", line, ALL=value.value))
            is_text = isinstance(value, ast.JoinedStr) or (type(value) is ast.Constant and type(value.value) is str)
            return value if is_text else expression(f"{to_text}(VALUE)", line, VALUE=value)

        parts = [as_text(value) for value in call.args]
        text = expression("SEP.join(PARTS)", line, SEP=separator, PARTS=ast.List(parts, ast.Load(), lineno=line))
        if len(parts) == 1 and not isinstance(parts[0], ast.Starred):
            text = parts[0]
        self._prints.append(expression(f"{self._linked.printed}.append(TEXT)", line, TEXT=text))
        return self._prints[-1]

    def _without_mutation(self, body: list[ast.stmt], name: str) -> list[ast.stmt]:
        """Where all prints stand at the top level, their list can be a template, and needs no sandbox."""
        texts = {
            node: node.value.args[0]
            for node in body
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and node.value in self._prints
        }
        if len(texts) < len(self._prints):
            return body
        return [
            statement(f"{name} = [*{name}, TEXT]", node.lineno, TEXT=texts[node]) if node in texts else node
            for node in body
        ]


def _is_standard(module: str | None) -> bool:
    return module in MODULES or module == "time"


def _changes_a_name(node: ast.Import | ast.ImportFrom, alias: ast.alias, rebound: Container[str | None] = ()) -> bool:
    """Whether the sandbox must see this import: it is of a standard module, and gives what is not predefined."""
    module = node.module if isinstance(node, ast.ImportFrom) else alias.name
    is_predefined = alias.name in PREDEFINED and (isinstance(node, ast.ImportFrom) or module != "datetime")
    return module in MODULES and (alias.asname is not None or not is_predefined or alias.name in rebound)
