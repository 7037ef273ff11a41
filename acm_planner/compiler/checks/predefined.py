"""The names that a script has without assigning them: tools, facts, built-ins, and what it imports."""

import ast
import builtins
from collections.abc import Iterator

from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.scopes import Scope
from acm_planner.compiler.checks.values import ANYTHING, Named, Value, only
from acm_planner.compiler.language import EXIT, FUNCTIONS, TIME_MEMBERS
from acm_schemas.compute import METHODS, MODULES, PREDEFINED
from acm_schemas.compute.dialect import CLOCK_METHODS, PREDEFINED_MEMBERS, PREDEFINED_MODULES
from acm_schemas.diagnostics import close_names, did_you_mean, near_matches

_MODULES = MODULES | {"time": TIME_MEMBERS}
_CLASSES = ("date", "datetime", "time", "timedelta")
_CLASS_MEMBERS = CLOCK_METHODS | {"min", "max", "resolution", "year", "month", "day", "hour", "minute", "days"}
_NO_CODE = "Write the code itself."
_NO_EXIT = "Write exit() as a statement of its own, and do not catch it."
_NO_NAMES = "Keep the values in a dict."
_WITHHELD = {
    "__name__": "A script is never imported. Leave out the test, and call the function at the top level.",
    "open": "A script reaches no file. Call a tool, or pass the data as a fact or a parameter.",
    "input": "Declare a parameter, such as `name: str`.",
    "setattr": 'To change a field, write r["name"] = value.',
    **dict.fromkeys(("eval", "exec", "compile"), _NO_CODE),
    **dict.fromkeys(("exit", "quit", "SystemExit"), _NO_EXIT),
    **dict.fromkeys(("globals", "locals", "vars", "dir"), _NO_NAMES),
}
_OTHER_LANGUAGES = {"true": "True", "false": "False", "null": "None", "context": "facts"}


def lookup(analysis: Analysis, name: str) -> Value | None:
    if tool := analysis.tools.by_name.get(name):
        return only(tool)
    if name in analysis.tools.groups:
        return only(Named(name, "group"))
    if name == "facts":
        return analysis.facts
    if name == EXIT:
        return ANYTHING
    if name in PREDEFINED_MODULES:
        return only(Named(name, "module"))
    return only(Named(name)) if name in FUNCTIONS or (name in PREDEFINED and not name.startswith("_")) else None


def members_of(owner: Named) -> frozenset[str]:
    return _MODULES[owner.name] if owner.kind == "module" else METHODS[owner.name] | _CLASS_MEMBERS


def member_of(analysis: Analysis, owner: Named, name: str) -> Value | None:
    whole = f"{owner.name}.{name}"
    if owner.kind == "group":
        return lookup(analysis, whole)
    if (owner.kind == "module" or owner.name in _CLASSES) and name not in members_of(owner):
        return None
    if owner.kind == "module" and PREDEFINED_MEMBERS.get(name) == owner.name:
        return only(Named(name))
    # A constant, such as math.pi or date.max, is no function.
    is_function = name in METHODS.get(owner.name, ()) or name in CLOCK_METHODS
    return only(Named(whole)) if is_function and owner.kind != "module" else ANYTHING


def imported(analysis: Analysis, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Value]]:
    for alias in node.names:
        if isinstance(node, ast.Import) and alias.name in _MODULES and alias.name not in analysis.tools.roots:
            found: Value | None = only(Named(alias.name, "module"))
        elif isinstance(node, ast.ImportFrom) and node.module in _MODULES:
            found = member_of(analysis, Named(node.module, "module"), alias.name)
        else:
            found = lookup(analysis, alias.name)
        yield alias.asname or alias.name.partition(".")[0], found or ANYTHING


def report_unknown(analysis: Analysis, scope: Scope, node: ast.Name, use: ast.expr | None) -> None:
    """`use` is the function of the call that the name begins, if it begins one."""
    name, tools = node.id, analysis.tools.by_name
    is_reserved = name.startswith("_acm") or (name.startswith("__") and name.endswith("__") and name not in _WITHHELD)
    if not (faults := analysis.faults) or is_reserved or "NameError" in analysis.caught:
        return
    variables = {one for outer in scope.chain() for one in outer.names}
    if name in _WITHHELD or (hasattr(builtins, name) and name != "_"):
        faults.error(
            node, "unsupported-construct", f"A script cannot use {name}.", _WITHHELD.get(name, "Do without it.")
        )
    elif homes := [module for module, names in MODULES.items() if name == module or (name in names and len(name) > 2)]:
        line = f"import {name}" if name in MODULES else f"from {homes[0]} import {name}"
        faults.error(node, "unknown-name", f"{name!r} is not defined.", f"Add `{line}`.")
    elif use is not None and (use is node or _is_like_a_tool(analysis, use) or not close_names(name, variables, 0.75)):
        whole = ast.unparse(use)
        last = whole.rpartition(".")[2]
        same = [one for one, tool in tools.items() if last in (one.rpartition(".")[2], tool.contract.name)]
        close = same or close_names(whole, [*tools, *variables, *FUNCTIONS, *PREDEFINED])
        hint = did_you_mean(close) if close else _listing(analysis)
        faults.error(node, "unknown-tool", f"There is no tool or function {whole!r}.", hint)
    else:
        faults.error(node, "unknown-name", f"{name!r} is not defined.", _variable_hint(analysis, name, variables))


def _is_like_a_tool(analysis: Analysis, function: ast.expr) -> bool:
    return bool(close_names(ast.unparse(function), analysis.tools.by_name, 0.85))


def _listing(analysis: Analysis) -> str:
    if not analysis.tools.by_name:
        return "No tools were given. Add --tools or --capabilities."
    return f'{near_matches("", analysis.tools.by_name)} If no tool serves, write cannot("why").'


def _variable_hint(analysis: Analysis, name: str, variables: set[str]) -> str:
    if name in _OTHER_LANGUAGES:
        return f"Write {_OTHER_LANGUAGES[name]}."
    if any(name in getattr(atom, "fields", ()) for atom in analysis.facts):
        return f"Write facts.{name}."
    if close := close_names(name, [*variables, *analysis.tools.roots, "facts", *PREDEFINED], 0.7):
        return did_you_mean(close)
    return f"Assign it first, or make it a parameter with a line such as `{name}: str`."
