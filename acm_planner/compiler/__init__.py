"""The compiler: from a Python script to a plan graph that makes the writes which CPython would make, or a refusal.

    source, checks   read the text, and refuse unknown names, wrong types and what the language leaves out
    hoisting         gives each tool call a statement of its own, in Python's order, and inlines the helpers that call
    lowering         says each value as a template or guard where that is exact, and leaves the rest to the sandbox
    drawing          turns control flow into tasks and edges
    pipeline         runs these and then the plan checker, whose faults `remedies` places at the script's lines

Every call, and every condition and loop around one, ends in the graph. All other code is pure. Its compute tasks share
one Python session, in which the script's variables live under their own names, so aliases and closures need no
translation. A variable goes there only if such code reads it, and so a simple script needs no sandbox at all.
"""

from acm_planner.compiler.language import language_in_brief
from acm_planner.compiler.pipeline import compile_source, compile_with_warnings, matches_source

__all__ = ["compile_source", "compile_with_warnings", "language_in_brief", "matches_source"]
