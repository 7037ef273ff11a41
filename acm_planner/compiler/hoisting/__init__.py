"""Hoisting: from a script's syntax tree to steps, in which every tool call is a statement of its own.

`linking` finds the mentions of tools, and `dispatch` deals with those that are kept as values.
One object then walks the script. Its class is built up over `emitter`,
`helpers`, `iteration`, `adapters`, `consumers`, `expressions` and `statements`, each of which adds a part of Python.
`sharing` then rewrites the loops whose rounds run side by side.
"""

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.hoisting.dispatch import with_dispatch
from acm_planner.compiler.hoisting.linking import link
from acm_planner.compiler.hoisting.sharing import separate_rounds
from acm_planner.compiler.hoisting.statements import Statements
from acm_planner.compiler.scopes import Names
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import Group, Label, Program, Pure, ScriptStep, Try, all_steps, jumps_to
from acm_planner.compiler.syntax import statement


def hoist(tools: ScriptTools, names: Names, faults: Faults) -> Program:
    linked = link(faults.script.tree, tools, names)
    scout = Statements(linked, names, Faults(faults.script))
    scout.declare(linked.body)
    body = with_dispatch(linked.body, scout, faults)
    walker = Statements(linked, names, faults)
    walker.declare(body)
    walker.statements(body)
    separate_rounds(walker.steps, names, faults)
    steps = _with_exits(walker.steps, walker.on_exit, faults)
    names.builtin("iter")  # Lowering may need it.
    aliases = [Pure(1, statement(f"{alias} = {name}", 1)) for name, alias in names.builtin_aliases.items()]
    printed = {"printed": linked.printed} if linked.printed else {}
    return Program([*aliases, *steps], printed | walker.outputs)


def _with_exits(steps: list[ScriptStep], label: Label, faults: Faults) -> list[ScriptStep]:
    """From the first step that may exit, the rest of the script is a group for it to leave."""
    for step in all_steps(steps):
        if isinstance(step, Try) and any("BaseException" in handler.catch for handler in step.handlers):
            for jump in jumps_to(label, step.body):
                message = f"The `try` at line {step.line} would catch this exit."
                faults.error(jump.line, "unsupported-construct", message, "Write `except Exception:` there.")
    first = next((at for at, step in enumerate(steps) if jumps_to(label, [step])), None)
    if first is None:
        return steps
    return [*steps[:first], Group(steps[first].line, label, "until the script exits", steps[first:])]
