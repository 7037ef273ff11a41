"""All that can be found wrong with a script before it is lowered: constructs, names, fields, arguments and types.

`constructs` refuses what the language leaves out. The rest is abstract interpretation: `statements` and `expressions`
go through the script with, in place of each value, the set of things that it may be (`values`). Tools give the types of
their contracts, and `library`, `members` and `operators` say what Python's own functions make of such sets. The sets
only grow, so passes are repeated until they stand still. A last pass reports what fails for every possibility.
"""

import ast
from typing import Any

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.constructs import check_constructs, check_recursion, is_inert
from acm_planner.compiler.checks.statements import Statements
from acm_planner.compiler.checks.values import ANYTHING
from acm_planner.compiler.source import Faults, Script
from acm_planner.compiler.syntax import parameters_of

__all__ = ["check_script", "is_inert"]

_MOST_PASSES = 24


def check_script(script: Script, tools: ScriptTools, facts: dict[str, Any] | None, faults: Faults) -> None:
    """Report to `faults`. With `facts` None, any fact may exist.

    Passes are repeated until they learn nothing new of what each variable and container may hold, and one more then
    reports. If they do not come to rest, values are left to be checked when the plan runs.
    """
    check_constructs(tools, faults)
    analysis = Analysis(script, tools, facts)
    for _ in range(_MOST_PASSES):
        expected = len(analysis.expected_keys)
        _run_pass(analysis)
        if not analysis.heap.has_changed:
            _widen_unused_parameters(analysis)
        if not analysis.heap.has_changed and expected == len(analysis.expected_keys):
            analysis.is_settled = True
            break
    analysis.faults = faults
    _run_pass(analysis)
    check_recursion(analysis.calls, faults)


def _widen_unused_parameters(analysis: Analysis) -> None:
    """A helper that nothing calls yet must not be judged as if it were given nothing."""
    for node, scope in analysis.scopes.items():
        for name in parameters_of(node) if isinstance(node, ast.FunctionDef) else ():
            if not scope.cells[name].value:
                analysis.heap.add(scope.cells[name], ANYTHING)


def _run_pass(analysis: Analysis) -> None:
    tree = analysis.script.tree
    scope = analysis.scopes[tree]
    scope.latest, scope.assigned, analysis.heap.has_changed = {}, set(), False
    Statements(analysis, scope).run(tree.body)
