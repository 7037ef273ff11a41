"""The checker's faults, said of the script: at its lines, and for a missing precondition with the lines to add."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.drawing import Drawing
from acm_planner.compiler.source import Script
from acm_planner.compiler.steps import CallStep
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.diagnostics import Diagnostic, path_segments
from acm_schemas.documents import Edge, Plan, Task, all_tasks
from acm_schemas.expressions import nodes, parse

_OPERATORS = {"===": "==", "!==": "!=", "&&": "and", "||": "or", "??": "or", "!": "not "}
_METHODS = {"startsWith": "startswith", "endsWith": "endswith", "toLowerCase": "lower", "toUpperCase": "upper"}
_WORD = re.compile(r"\w+")
_TASK = re.compile(r"(?<![\w.'\"])(outputs\.)?(t[0-9]+)\b")


class Places:
    """Finds the tasks and lines that the checker's paths mean."""

    def __init__(self, plan: Plan, script: Script, drawing: Drawing, tools: ScriptTools) -> None:
        self._plan, self._script, self._calls, self._tools = plan, script, drawing.calls, tools
        self._conditions = drawing.conditions
        self._tasks = {task.id: task for task in all_tasks(plan.tasks)}

    def task_of(self, fault: Diagnostic) -> Task | None:
        """The innermost task on a fault's path. An edge counts as its target."""
        place = self._place_of(fault)
        return self._tasks.get(place.target) if isinstance(place, Edge) else place

    def restated(self, fault: Diagnostic) -> Diagnostic:
        task, hint = self.task_of(fault), fault.hint
        if task and task.id in self._calls and fault.code in ("missing-supplier", "requires-unguarded"):
            hint = _lines_to_add(self._calls[task.id].step, self._tools)
        message = _TASK.sub(self._named, fault.message)
        line = self._line_of_condition(fault) or (task.line if task else None)
        return self._script.diagnostic(line, fault.code, message, hint, fault.severity)

    def _place_of(self, fault: Diagnostic) -> Task | Edge | None:
        part: Any = self._plan
        place = None
        for segment in path_segments(fault.path):
            if isinstance(segment, int):
                part = part[segment] if isinstance(part, list) and segment < len(part) else None
            else:
                part = getattr(part, f"{segment}_" if segment in ("else", "finally") else segment, None)
            place = part if isinstance(part, Task | Edge) else place
        return place

    def _line_of_condition(self, fault: Diagnostic) -> int | None:
        """A guard may join several conditions. Its fault is in the one that it quotes most, or else the innermost."""
        if not (isinstance(edge := self._place_of(fault), Edge) and fault.path.endswith(".guard")):
            return None
        named = set(_WORD.findall(fault.message))
        conditions = self._conditions[edge.source, edge.target][::-1]
        return max(conditions, key=lambda one: len(named.intersection(_WORD.findall(nodes.describe(one[1])))))[0]

    def _named(self, mention: re.Match[str]) -> str:
        if (task := self._tasks.get(mention[2])) is None:
            return mention[0]
        if call := self._calls.get(task.id):
            name = call.step.tool.name
            return f"{name}(...)" if mention[1] else f"the call of {name} at line {task.line}"
        return f"(the value at line {task.line})" if mention[1] else f"the code at line {task.line}"


def _lines_to_add(call: CallStep, tools: ScriptTools) -> str:
    given = {key: ast.unparse(value) for key, value in call.arguments.items()}
    variables, lines = {}, []
    for name in capabilities_read(call.tool.contract):
        if supplier := tools.by_capability.get(name):
            keys = supplier.keys or {key: key for key in given}
            needed = {alias: key for alias, key in keys.items() if key in given or supplier.field(key).is_required}
            arguments = ", ".join(f"{alias}={given.get(key, '...')}" for alias, key in needed.items())
            variables[name] = f"{supplier.name.rpartition('.')[2]}_result"
            lines.append(f"{variables[name]} = {supplier.name}({arguments})")
    roots = {"outputs": variables, "input": given}
    condition = " and ".join(_grouped(parse(text).tree, roots) for text in call.tool.contract.requires)
    lines += [f"if not {condition}:" if len(call.tool.contract.requires) == 1 else f"if not ({condition}):"]
    lines += [f'    raise ValueError("{call.tool.name} is not allowed")']
    return "Add these lines before the call, with `continue` or `return` in place of `raise` to go on:\n" + "\n".join(
        f"    {line}" for line in lines
    )


def _grouped(tree: nodes.Node, roots: Mapping[str, Mapping[str, str]]) -> str:
    is_simple = isinstance(tree, nodes.Literal | nodes.Name | nodes.Array) or (
        isinstance(tree, nodes.Chain) and getattr(tree.accessors[-1], "name", "") != "includes"
    )
    return _python(tree, roots) if is_simple else f"({_python(tree, roots)})"


def _python(tree: nodes.Node, roots: Mapping[str, Mapping[str, str]]) -> str:
    """A contract's condition as a script would write it."""
    match tree:
        case nodes.Literal(value):
            return "None" if nodes.is_nullish(tree) else repr(value)
        case nodes.Unary(operator, operand):
            return _OPERATORS.get(operator, operator) + _grouped(operand, roots)
        case nodes.Binary(operator, left, right):
            return f"{_grouped(left, roots)} {_OPERATORS.get(operator, operator)} {_grouped(right, roots)}"
        case nodes.Logical(operator, parts):
            return f" {_OPERATORS[operator]} ".join(_grouped(part, roots) for part in parts)
        case nodes.Conditional(test, then, otherwise):
            return f"{_grouped(then, roots)} if {_grouped(test, roots)} else {_grouped(otherwise, roots)}"
        case nodes.Array(items):
            return f"[{', '.join(_python(item, roots) for item in items)}]"
        case nodes.FunctionCall("exists", [value]):
            return f"{_grouped(value, roots)} is not None"
        case nodes.Chain():
            return _path(tree, roots)
    return nodes.describe(tree)


def _path(chain: nodes.Chain, roots: Mapping[str, Mapping[str, str]]) -> str:
    accessors, text = list(chain.accessors), _grouped(chain.base, roots)
    if isinstance(first := accessors[0], nodes.Field) and text in (*roots, "context", "params"):
        text, accessors = roots.get(text, {}).get(str(first.key), str(first.key)), accessors[1:]
    for accessor in accessors:
        match accessor:
            case nodes.Field("length"):
                text = f"len({text})"
            case nodes.Field(key):
                text += f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]"
            case nodes.Index(key):
                text += f"[{_python(key, roots)}]"
            case nodes.Method("includes", [wanted]):
                text = f"{_grouped(wanted, roots)} in {text}"
            case nodes.Method(name, arguments):
                text += f".{_METHODS.get(name, name)}({', '.join(_python(one, roots) for one in arguments)})"
    return text
