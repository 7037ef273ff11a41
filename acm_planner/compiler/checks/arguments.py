"""The arguments of a tool, against its contract."""

import ast

from acm_planner.compiler.catalogue import ScriptTool
from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.operators import SAMPLES
from acm_planner.compiler.checks.values import NONE, Atom, Box, Scalar, boxes, constants, describe
from acm_planner.compiler.source import Faults
from acm_planner.compiler.types import Type
from acm_schemas.diagnostics import close_names, near_matches

_TIMES = ("date", "datetime", "time", "timedelta")
# A value is sent in its JSON form, so a date passes for text, and text may spell a date.
_ACCEPTED = {
    "None": {"None"},
    "bool": {"bool"},
    "int": {"int", "float", "Decimal"},
    "float": {"int", "float", "Decimal"},
    "Decimal": {"int", "float", "Decimal", "str"},
    "str": {"str", "Decimal", *_TIMES},
    "date": {"str", "date", "datetime"},
    "datetime": {"str", "date", "datetime"},
    "time": {"str", "time"},
    "timedelta": {"str", "timedelta"},
}
_CONVERSIONS = {
    "str": "Write str(...) around it.",
    "int": "Write int(...) around it.",
    "float": "Write float(...) around it.",
}


def check_arguments(analysis: Analysis, tool: ScriptTool, call: ast.Call) -> None:
    if not (faults := analysis.faults):
        return
    bound = tool.bind(call, faults)
    if not analysis.is_settled:
        return
    names = {key: name for name, key in tool.keys.items()}
    for key, node in bound.items():
        _check(analysis, faults, node, tool.field(key).type, f"{names.get(key, key)!r} of {tool.name}()")
    for given in call.keywords:
        if given.arg is None and not isinstance(given.value, ast.Dict) and not tool.takes.item:
            _check_spread(analysis, faults, tool, given.value)


def _check_spread(analysis: Analysis, faults: Faults, tool: ScriptTool, node: ast.expr) -> None:
    """A dict may have lost a key by now, or be meant for another tool, so only a near miss is refused."""
    keys = [key for box in boxes(analysis.values[node]) for key in box.fields if isinstance(key, str)]
    elsewhere = {key for other in analysis.tools.by_name.values() for key in (*other.keys, *other.takes.fields)}
    for key in keys:
        if key not in elsewhere and close_names(key, tool.keys, 0.8):
            message = f"{tool.name}() has no argument {key!r}."
            faults.error(node, "unknown-argument", message, near_matches(key, tool.keys))


def _check(analysis: Analysis, faults: Faults, node: ast.expr, wanted: Type, what: str) -> None:
    if isinstance(node, ast.IfExp):
        for branch in (node.body, node.orelse):
            _check(analysis, faults, branch, wanted, what)
        return
    value = analysis.values[node]
    if value == NONE and not isinstance(node, ast.Constant):  # Most likely behind a test for it.
        return
    fitting = [member for member in wanted.members if any(_fits(atom, member) for atom in value)]
    if value and not fitting:
        faults.error(
            node,
            "wrong-type",
            f"{what} takes {wanted}, and this is {describe(value)}.",
            _remedy(analysis, node, wanted),
        )
    elif fitting and all(member.choices for member in fitting) and (given := constants(value)):
        allowed = [choice for member in fitting for choice in member.choices]
        if not any(one in allowed for one in given):
            hint = near_matches(str(given[0]), map(str, allowed))
            faults.error(node, "wrong-value", f"{what} cannot be {given[0]!r}.", hint)
    elif len(fitting) == 1:
        _check_contents(analysis, faults, node, fitting[0], what)


def _check_contents(analysis: Analysis, faults: Faults, node: ast.expr, wanted: Type, what: str) -> None:
    """The items or fields of a value that is written out in place."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set) and wanted.item:
        for item in node.elts:
            if not isinstance(item, ast.Starred):
                _check(analysis, faults, item, wanted.item, f"An item in {_inner(what)}")
    elif isinstance(node, ast.ListComp) and wanted.item:
        _check(analysis, faults, node.elt, wanted.item, f"An item in {_inner(what)}")
    elif isinstance(node, ast.Dict) and wanted.kind == "record":
        _check_record(analysis, faults, node, wanted, _inner(what))


def _check_record(analysis: Analysis, faults: Faults, node: ast.Dict, wanted: Type, what: str) -> None:
    written = {key.value: value for key, value in zip(node.keys, node.values, strict=True) if type(key) is ast.Constant}
    meant = set()
    for name, value in written.items():
        if isinstance(name, str) and name in wanted.fields:
            _check(analysis, faults, value, wanted.fields[name].type, f"{name!r} in {what}")
        elif not wanted.item:
            close = close_names(str(name), wanted.fields.keys() - written.keys(), 0.7)
            meant.update(close)
            report = faults.error if close or wanted.is_closed else faults.warning
            report(
                value, "unknown-field", f"There is no field {name!r} in {what}.", near_matches(str(name), wanted.fields)
            )
    missing = [name for name, one in wanted.fields.items() if one.is_required and name not in {*written, *meant}]
    if missing and len(written) == len(node.keys):
        faults.error(node, "missing-argument", f"{' and '.join(map(repr, missing))} is missing in {what}.", "Add it.")


def _inner(what: str) -> str:
    return what.replace("An item", "an item")


def _fits(atom: Atom, wanted: Type) -> bool:
    if wanted.kind == "any":
        return True
    if isinstance(atom, Box):
        return wanted.kind in (("dict", "record") if atom.is_mapping else ("list",))
    if isinstance(atom, Scalar):
        return atom.kind not in SAMPLES or atom.kind in _ACCEPTED.get(wanted.kind, ())
    return False


def _remedy(analysis: Analysis, node: ast.expr, wanted: Type) -> str:
    value, kind = analysis.values[node], wanted.members[0]
    for box in boxes(value):
        names = [name for name, cell in box.fields.items() if any(_fits(atom, kind) for atom in cell.value)]
        if box.is_mapping and names:
            return f"Pass one of its fields: {', '.join(map(repr, names[:8]))}."
        if not box.is_mapping:
            return "Loop over it, or take one item with one(...) or [0]."
    if describe(value) == "None":
        return "Give a value, or leave the argument out if it is optional."
    if kind.kind == "list":
        return "Put it in a list: [...]."
    return _CONVERSIONS.get(kind.kind, f"Give a value of type {kind}.")
