"""The text that a session is fed: the prelude, each compute's function, and the accessors of variables."""

import ast
import warnings
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from acm_schemas.compute import dialect, faults, limits
from acm_schemas.compute.refusals import Fault
from acm_schemas.compute.rewriting import rewrite
from acm_schemas.compute.scopes import assigned_names, bound_names, free_names, name_bound_by

_PRELUDE_FILES = (
    *(
        "tables",
        "records",
        "exceptions",
        "sets",
        "iteration",
        "texts",
        "formatting",
        "dates",
        "date_reading",
        "operators",
    ),
    *("pattern_syntax", "patterns", "library", "giving", "driver"),
)
_TABLES = {
    "METHODS": {kind: sorted(names) for kind, names in dialect.METHODS.items()},
    "MEMBERS": {module: sorted(names) for module, names in dialect.MODULES.items()},
    "MAX_GIVEN_BYTES": limits.MAX_GIVEN_BYTES,
    "MAX_GIVEN_NESTING": limits.MAX_GIVEN_NESTING,
    "MAX_MESSAGE_CHARACTERS": limits.MAX_MESSAGE_CHARACTERS,
}


class Prelude(NamedTuple):
    text: str
    mended_methods: frozenset[str]


@cache
def prelude() -> Prelude:
    """The prelude's files as one program. All its global names get a prefix, so that no variable can hide one."""
    folder = files("acm_runtime.sandbox") / "prelude"
    sources = [(folder / f"{name}.py").read_text(encoding="utf-8") for name in _PRELUDE_FILES]
    tree = ast.parse("\n".join([*(f"{name} = {value!r}" for name, value in _TABLES.items()), *sources]))
    tree = _Stripper().visit(tree)
    own, used = bound_names(tree.body), free_names(tree)
    built_in = sorted(used - own | {"AssertionError"})
    _add_prefix(tree, own | used)
    methods = frozenset(name.removeprefix("method_") for name in own if name.startswith("method_"))
    replaced = [name for name in sorted(dialect.PREDEFINED) if f"builtin_{name}" in own]
    lines = [
        *(f"_acm_{name} = {name}" for name in built_in),
        ast.unparse(ast.fix_missing_locations(tree)),
        *(f"{name} = _acm_builtin_{name}" for name in replaced),
        *(f"{name} = _acm_MODULES[{name!r}]" for name in sorted(dialect.PREDEFINED_MODULES)),
        *(f"{name} = _acm_MODULES[{module!r}].{name}" for name, module in dialect.PREDEFINED_MEMBERS.items()),
        *(f"_acm_INITIAL[{name!r}] = {name}" for name in sorted(dialect.PREDEFINED | dialect.WITHHELD)),
        *(f"_acm_CALLERS[{name!r}] = {_caller(name, methods)}" for name in sorted(dialect.METHOD_NAMES)),
        "_acm_mend_exceptions()",
    ]
    return Prelude("\n".join(lines), methods)


def _caller(method: str, mended: frozenset[str]) -> str:
    return f"_acm_method_{method}" if method in mended else f"lambda o, /, *a, **k: o.{method}(*a, **k)"


class _Stripper(ast.NodeTransformer):
    """Removes what only people and type checkers read: annotations, docstrings, and imports between the files."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if (node.module or "").startswith(("acm_", "typing", "collections.abc")) else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value) if node.value else None

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)


def _add_prefix(tree: ast.Module, names: set[str]) -> None:
    for definition in tree.body:
        if isinstance(definition, ast.FunctionDef | ast.ClassDef):
            definition.name = f"_acm_{definition.name}"
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in names:
            node.id = f"_acm_{node.id}"
        elif isinstance(node, ast.Global):
            node.names = [f"_acm_{name}" for name in node.names]
        elif isinstance(node, ast.alias):
            node.asname = f"_acm_{name_bound_by(node)}"
        elif isinstance(node, ast.arg) and node.arg in names:
            raise ValueError(f"the prelude's parameter {node.arg} hides a global name")


@lru_cache(maxsize=4096)
def program(code: str) -> str | Fault:
    """Adds a function that runs `code` to the prelude's CODES. Or the first reason why there is none."""
    found = faults(code, dialect.PREDEFINED)  # An earlier compute may have assigned any of these.
    if found:
        return found[0]
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    later = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    later |= {node.target.id for node in ast.walk(tree) if isinstance(node, ast.NamedExpr)}
    added = f"_acm_add_code(_acm_code, {sorted(assigned_names(tree))!r}, {sorted(later)!r})"
    return f"{rewrite(code, '_acm_code', prelude().mended_methods)}\n{added}"


def accessors(name: str) -> str:
    """Lets the prelude read, assign and unbind a variable, as Monty has no `globals()`."""
    return f"""
def _acm_assign(_acm_value):
    global {name}
    {name} = _acm_value
def _acm_unbind():
    global {name}
    try:
        raise _acm_ValueError
    except _acm_ValueError as {name}:
        pass
_acm_VARIABLES[{name!r}] = (lambda: {name}, _acm_assign, _acm_unbind)
"""
