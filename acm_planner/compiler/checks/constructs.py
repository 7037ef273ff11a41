"""What a script may not hold. The sandbox's dialect decides, apart from what only scripts have."""

import ast
import sys
import warnings
from collections.abc import Iterator, Mapping

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring.borrowed import BORROWED
from acm_planner.compiler.desugaring.mentions import Mentions
from acm_planner.compiler.language import SCRIPT_NAMES, TIME_MEMBERS
from acm_planner.compiler.source import Faults, syntax_fault
from acm_schemas import compute
from acm_schemas.diagnostics import close_names

_FOR_EDITORS = ("typing", "typing_extensions", "__future__")
_CODES = {"too-deep": "script-too-deep", "unknown-member": "unknown-method", "unknown-module": "unsupported-construct"}


def is_inert(node: ast.Import | ast.ImportFrom, alias: ast.alias, tools: ScriptTools) -> bool:
    """Whether an import is there only so that editors can follow, and changes nothing."""
    module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
    if module in _FOR_EDITORS:
        return True
    if alias.asname not in (None, alias.name) or (isinstance(node, ast.ImportFrom) and module in compute.MODULES):
        return False
    if isinstance(node, ast.Import):
        return module in tools.roots
    is_ours = alias.name in tools.roots or alias.name in SCRIPT_NAMES
    return is_ours or (alias.name == "*" and module.partition(".")[0] not in sys.stdlib_module_names)


def check_constructs(tools: ScriptTools, faults: Faults) -> None:
    tree = faults.script.tree
    excused: dict[tuple[int, int], ast.AST] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            _check_import(node, tools, faults)
        if isinstance(node, ast.Import | ast.ImportFrom) or (isinstance(node, ast.With) and _is_options(node)):
            excused[node.lineno, node.col_offset + 1] = node
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield | ast.YieldFrom):
            excused[node.value.lineno, node.value.col_offset + 1] = node
    for fault in compute.faults(tree):
        # The clock is a recorded call, and members are judged with the values that names really have.
        if fault.code not in ("clock", "unknown-member") and (fault.line, fault.column) not in excused:
            _report(fault, faults)
    _check_groups(tools, faults)
    if not faults.has_errors:
        _check_placement(faults)


def check_recursion(calls: Mapping[ast.AST, Mapping[ast.AST, ast.Call]], faults: Faults) -> None:
    finished: set[ast.AST] = set()
    for start in calls:
        path: dict[ast.AST, Iterator[tuple[ast.AST, ast.Call]]] = {start: iter(calls[start].items())}
        while path and start not in finished:
            caller = next(reversed(path))
            callee, call = next(path[caller], (None, None))
            if callee is None or call is None:
                finished.add(path.popitem()[0])
            elif callee in path:
                message = f"A script cannot use recursion, and {ast.unparse(call.func)}() leads back to itself."
                faults.error(
                    call, "unsupported-construct", message, "Write a while loop over a list of what is left to do."
                )
            elif callee not in finished:
                path[callee] = iter(calls.get(callee, {}).items())


def _check_groups(tools: ScriptTools, faults: Faults) -> None:
    """A group of tools has no value at run time. Desugaring has written out the short names that it could."""
    if not tools.groups:
        return
    mentions = Mentions(faults.script.tree)
    for group in filter(mentions.is_predefined, sorted(tools.groups & tools.roots)):
        for use in mentions.reads[group]:
            parent = mentions.parents[use]
            if not isinstance(parent, ast.Attribute) and getattr(parent, "func", None) is not use:
                hint = f"Call its tools in full, or give it one short name above all uses, as in `short = {group}`."
                faults.error(use, "unsupported-construct", f"The group of tools {group} is used as a value here.", hint)


def _is_options(node: ast.With) -> bool:
    calls = [item.context_expr for item in node.items if item.optional_vars is None]
    names = [getattr(call.func, "id", "") for call in calls if isinstance(call, ast.Call)]
    return names == ["options"] * len(node.items)


def _check_import(node: ast.Import | ast.ImportFrom, tools: ScriptTools, faults: Faults) -> None:
    for alias in node.names:
        module = node.module if isinstance(node, ast.ImportFrom) else alias.name
        if is_inert(node, alias, tools) or (module == "time" and alias.name in TIME_MEMBERS):
            continue
        is_foreign = isinstance(node, ast.ImportFrom) and node.module not in sys.stdlib_module_names
        if is_foreign and (close := close_names(alias.name, tools.roots | SCRIPT_NAMES, 0.75)):
            if close[0] == alias.name:
                faults.error(alias, "unsupported-construct", f"{alias.name} cannot be renamed.", "Leave out the `as`.")
            else:
                faults.error(alias, "unknown-tool", f"There is no tool {alias.name!r}.", f"Did you mean {close[0]!r}?")
            continue
        alone = (
            ast.ImportFrom(node.module, [alias], node.level)
            if isinstance(node, ast.ImportFrom)
            else ast.Import([alias])
        )
        for fault in compute.faults(ast.copy_location(alone, node)):
            _report(_of_some_members(fault, module) if module in BORROWED else fault, faults)


def _of_some_members(fault: compute.Fault, module: str) -> compute.Fault:
    message = f"Of {module}, a script can use only {', '.join(BORROWED[module])}."
    return fault._replace(message=message, hint="Do without the rest. Import it once, and hide no built-in.")


def _report(fault: compute.Fault, faults: Faults) -> None:
    place = ast.Pass(lineno=fault.line, col_offset=fault.column - 1)
    faults.error(place, _CODES.get(fault.code, "unsupported-construct"), fault.message, fault.hint)


def _check_placement(faults: Faults) -> None:
    """Python's own compiler finds a `return` or a `break` out of place. The code that it makes is thrown away."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(faults.script.tree, "<script>", "exec", dont_inherit=True)
    except SyntaxError as error:
        faults.extend([syntax_fault(faults.script, error)])
