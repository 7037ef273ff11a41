"""Calls of helpers and of the script's own functions, against their parameters."""

import ast
from functools import cache

from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.predefined import lookup
from acm_planner.compiler.checks.values import NONE, UNKNOWN, Box, Function, Named, Scalar, Value, describe
from acm_planner.compiler.language import FUNCTIONS
from acm_planner.compiler.source import Faults
from acm_schemas.diagnostics import close_names, near_matches


def check_signature(analysis: Analysis, function: Function | Named, call: ast.Call) -> None:
    if not (faults := analysis.judging("TypeError")):
        return
    if isinstance(function, Function):
        _check(faults, call, function.node.args)
    elif tool := analysis.tools.by_capability.get(function.name):
        is_meant = any(given.arg in tool.keys for given in call.keywords)
        message = f"This calls Python's {function.name}, not the tool of that name."
        (faults.error if is_meant else faults.warning)(call, "unknown-tool", message, f"The tool is {tool.name}.")
    elif function.name in FUNCTIONS:
        _check(faults, call, _declared(function.name))


def check_callable(analysis: Analysis, callee: Value, call: ast.Call) -> None:
    is_data = all(isinstance(atom, Box | Scalar) and atom != UNKNOWN for atom in callee)
    if is_data and callee - NONE and (faults := analysis.judging("TypeError")):
        name = ast.unparse(call.func)
        hint = f"A variable hides the function {name}. Rename it." if lookup(analysis, name) else "Leave out the ()."
        faults.error(call, "wrong-type", f"`{name}` is {describe(callee)}, and cannot be called.", hint)


def type_argument(callee: Value, call: ast.Call) -> ast.expr | None:
    """What a call of one of the script's own functions gives for its parameter `type`."""
    function = next(iter(callee)) if len(callee) == 1 else None
    if not (isinstance(function, Named) and function.name in FUNCTIONS):
        return None
    given = dict(zip((one.arg for one in _declared(function.name).args), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return given.get("type") if any(one.arg == "type" for one in _declared(function.name).args) else None


@cache
def _declared(name: str) -> ast.arguments:
    tree = ast.parse(f"lambda {FUNCTIONS[name]}: None")
    return next(node for node in ast.walk(tree) if isinstance(node, ast.arguments))


def _check(faults: Faults, call: ast.Call, declared: ast.arguments) -> None:
    if any(isinstance(one, ast.Starred) for one in call.args) or any(one.arg is None for one in call.keywords):
        return
    name = ast.unparse(call.func)
    usage = f"It is {name}({ast.unparse(declared)})."
    ordered = [one.arg for one in (*declared.posonlyargs, *declared.args)]
    by_name = [one.arg for one in (*declared.args, *declared.kwonlyargs)]
    given = set(ordered[: len(call.args)])
    if len(call.args) > len(ordered) and not declared.vararg:
        faults.error(call.args[len(ordered)], "unknown-argument", f"{name}() is given too many arguments.", usage)
    for keyword in call.keywords:
        key = keyword.arg or ""
        if key in by_name and key in given:
            faults.error(keyword, "repeated-argument", f"{name}() is given {key!r} twice.", "Remove one.")
        elif key not in by_name and not declared.kwarg:
            hint = near_matches(key, by_name) or usage
            faults.error(keyword, "unknown-argument", f"{name}() has no argument {key!r}.", hint)
            given.update(close_names(key, ordered + by_name)[:1])
        given.add(key)
    needed = ordered[: len(ordered) - len(declared.defaults)]
    needed += (one.arg for one, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True) if not default)
    if missing := [one for one in needed if one not in given]:
        faults.error(call, "missing-argument", f"{name}() needs {' and '.join(map(repr, missing))}.", usage)
