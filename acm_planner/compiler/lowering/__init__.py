"""Lowering: from steps to a flow, in which each value has its place in a template, a guard or the sandbox.

`points_to` and `effects` find what may change behind a variable's back. `translation` says expressions as terms of the
expression language. `variables`, `calls`, `control` and `loops` build up the one class that walks the steps and keeps
each variable's term. All pure code becomes pieces, of which `computes` keeps those that something needs.
"""

from typing import Any

from acm_planner.compiler.lowering.computes import gather_computes
from acm_planner.compiler.lowering.control import Advice
from acm_planner.compiler.lowering.effects import Analysis
from acm_planner.compiler.lowering.flow import Flow
from acm_planner.compiler.lowering.loops import Loops
from acm_planner.compiler.scopes import Names
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import Program

__all__ = ["Advice", "Analysis", "lower"]


def lower(
    program: Program, analysis: Analysis, facts: dict[str, Any], advice: Advice, names: Names, faults: Faults
) -> Flow:
    walker = Loops(analysis, names, faults, advice)
    walker.program(program, facts)
    gather_computes(walker.flow, faults)
    walker.drop_declarations()
    return walker.flow
