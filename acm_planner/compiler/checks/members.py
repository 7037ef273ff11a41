"""Fields, keys and methods: `r.name`, `r["name"]` and `text.upper`."""

import ast
from collections import Counter
from typing import Any

from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.operators import SAMPLES
from acm_planner.compiler.checks.predefined import member_of, members_of
from acm_planner.compiler.checks.values import (
    ANYTHING,
    INT,
    NOTHING,
    STR,
    Atom,
    Box,
    Named,
    Scalar,
    Value,
    boxes,
    constants,
    describe,
    join,
    only,
    scalar,
)
from acm_schemas.compute import MODULES
from acm_schemas.diagnostics import close_names, did_you_mean, near_matches

_CONTAINERS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "dict": Counter, "record": dict}
_NUMBER_PARTS = {"year", "month", "day", "hour", "minute", "second", "microsecond", "days", "seconds", "microseconds"}
_HABITS = {
    "length": "Write len(x).",
    "size": "Write len(x).",
    "push": "Write x.append(item).",
    "includes": "Write `item in x`.",
    "contains": "Write `item in x`.",
    "trim": "Write x.strip().",
}


def attribute(analysis: Analysis, node: ast.Attribute, owner: Value, *, is_called: bool = False) -> Value:
    found = [_attribute(analysis, atom, node.attr, is_called) for atom in owner]
    if _may_work(owner, found):
        return join(value for value in found if value is not None)
    if (faults := analysis.judging("AttributeError")) and not node.attr.startswith("__"):
        faults.error(_name_in(node), *_no_attribute(analysis, node, owner, is_called))
    return ANYTHING


def possible(analysis: Analysis, owner: Value, name: str) -> Value:
    """What `owner.name(...)` may call, apart from methods."""
    holders = [atom for atom in owner if isinstance(atom, Named | Box) and not is_method(atom, name)]
    return join(_attribute(analysis, atom, name, True) or NOTHING for atom in holders)


def subscript(analysis: Analysis, node: ast.Subscript, owner: Value, key: Value) -> Value:
    found = [_item(analysis, atom, key, isinstance(node.slice, ast.Slice)) for atom in owner]
    if _may_work(owner, found):
        return join(value for value in found if value is not None)
    if any(box.is_mapping for box in boxes(owner)) and (names := constants(key)):
        if faults := analysis.judging("KeyError", "LookupError"):
            faults.error(node.slice, *_no_field(analysis, node.value, owner, names[0]))
    elif faults := analysis.judging("TypeError"):
        message = f"{_subject(node.value, owner)} cannot be indexed by {describe(key) or 'a slice'}."
        faults.error(node, "wrong-type", message, _shape_hint(owner, (constants(key) or [""])[0]))
    return ANYTHING


def check_get(analysis: Analysis, node: ast.Call, owner: Value, key: Value) -> None:
    """`r.get("nmae")` raises nothing, which makes the slip worse."""
    names, records = constants(key), boxes(owner)
    faults = analysis.judging()
    if not faults or not names or not records or not node.args or not isinstance(node.func, ast.Attribute):
        return
    is_closed = all(box.is_given and box.is_mapping for box in records) and owner.isdisjoint(ANYTHING)
    if is_closed and all(_lacks(analysis, box, name) for box in records for name in names):
        is_slip = close_names(str(names[0]), _fields(owner), 0.7)
        (faults.error if is_slip else faults.warning)(
            node.args[0], *_no_field(analysis, node.func.value, owner, names[0])
        )


def is_method(atom: Atom, name: str) -> bool:
    if isinstance(atom, Box):
        return hasattr(_CONTAINERS.get(atom.kind), name) and not (atom.is_given and name in atom.fields)
    return isinstance(atom, Scalar) and atom.kind in SAMPLES and callable(getattr(SAMPLES[atom.kind], name, None))


def _name_in(node: ast.Attribute) -> ast.AST:
    """The place of the name itself, which may be lines below the start of its owner."""
    return ast.Pass(
        lineno=node.end_lineno or node.lineno, col_offset=(node.end_col_offset or 0) - len(node.attr.encode())
    )


def _may_work(owner: Value, found: list[Value | None]) -> bool:
    """A value that is only ever None is most likely behind a test for it."""
    return owner <= scalar("None") or any(value is not None for value in found)


def _attribute(analysis: Analysis, atom: Atom, name: str, is_called: bool) -> Value | None:
    """None if it has no such attribute."""
    if isinstance(atom, Named):
        return member_of(analysis, atom, name)
    if isinstance(atom, Scalar) and atom.kind in SAMPLES:
        return (INT if name in _NUMBER_PARTS else ANYTHING) if hasattr(SAMPLES[atom.kind], name) else None
    if not isinstance(atom, Box):
        return ANYTHING
    is_record = atom.kind == "record"
    if is_method(atom, name):
        is_guess = is_record and not is_called and name in ("items", "values", "keys") and _lacks(analysis, atom, name)
        is_key = atom.kind == "dict" and not is_called and name in atom.fields and not hasattr(dict, name)
        return None if is_guess or is_key else ANYTHING
    if not is_record or _lacks(analysis, atom, name):
        return None
    return _field(analysis, atom, only(Scalar("str", (name,))))


def _item(analysis: Analysis, atom: Atom, key: Value, is_slice: bool) -> Value | None:
    is_by_name = bool(key) and all(isinstance(one, Scalar) and one.kind == "str" for one in key)
    if isinstance(atom, Scalar) and atom.kind in SAMPLES:
        return STR if atom.kind == "str" and not is_by_name else None
    if not isinstance(atom, Box):
        return ANYTHING
    if atom.kind in ("set", "iterator") or (is_slice if atom.is_mapping else is_by_name):
        return None
    if is_slice:
        is_row = atom.kind == "tuple" and atom.fields
        return analysis.heap.collection(atom, "tuple", analysis.heap.get(atom, None)) if is_row else only(atom)
    if atom.is_mapping and (names := constants(key)) and all(_lacks(analysis, atom, name) for name in names):
        return None
    return _field(analysis, atom, key)


def _field(analysis: Analysis, box: Box, key: Value) -> Value:
    is_undeclared = any(name in analysis.expected_keys and name not in box.fields for name in constants(key) or ())
    return analysis.heap.get(box, key) | (ANYTHING if is_undeclared and box.is_mapping else NOTHING)


def _lacks(analysis: Analysis, box: Box, name: Any) -> bool:
    is_open = box.is_open or (not box.is_given and (analysis.heap.has_blind_writes or not box.fields))
    return name not in box.fields and not is_open and name not in analysis.expected_keys


def _fields(owner: Value) -> list[str]:
    return [name for box in boxes(owner) if box.is_mapping for name in box.fields if isinstance(name, str)]


def _subject(node: ast.expr, value: Value) -> str:
    text = f"{ast.unparse(node.func)}(...)" if isinstance(node, ast.Call) else ast.unparse(node)
    return f"`{text}` ({describe(value)})" if len(text) <= 60 else f"This {describe(value)}"


def _no_field(analysis: Analysis, node: ast.expr, owner: Value, name: Any) -> tuple[str, str, str]:
    hint = near_matches(str(name), _fields(owner))
    if owner == analysis.facts:
        return "unknown-fact", f"The context has no fact {name!r}.", hint or "It has none. Give one with --context."
    hint = _shape_hint(owner, name) or hint
    return "unknown-field", f"{_subject(node, owner)} has no field {name!r}.", hint


def _no_attribute(analysis: Analysis, node: ast.Attribute, owner: Value, is_called: bool) -> tuple[str, str, str]:
    name, subject = node.attr, _subject(node.value, owner)
    if named := next((atom for atom in owner if isinstance(atom, Named)), None):
        return _no_member(analysis, named, name)
    if any(box.kind == "dict" and name in box.fields for box in boxes(owner)):
        return "unknown-field", f"{subject} is a plain dict, whose keys are not attributes.", f"Write [{name!r}]."
    if any(box.is_mapping for box in boxes(owner)) and not is_called:
        return _no_field(analysis, node.value, owner, name)
    kinds = [_CONTAINERS.get(atom.kind, SAMPLES.get(atom.kind)) for atom in owner if isinstance(atom, Box | Scalar)]
    known = [one for kind in kinds for one in dir(kind) if not one.startswith("_")]
    hint = _HABITS.get(name) or _shape_hint(owner, name) or near_matches(name, known)
    if isinstance(node.value, ast.Name) and f"{node.value.id}.{name}" in analysis.tools.by_name:
        hint = f"The variable {node.value.id!r} hides the tools of that name. Rename it."
    elif describe(owner) == "str" and hasattr(SAMPLES["datetime"], name):
        hint = "It is text. Read it with date.fromisoformat(...) or datetime.fromisoformat(...) first."
    elif describe(owner) == "str" and not is_called and name not in _HABITS:
        hint = "It is text. A loop over a record or a dict sees its keys, not its values."
    code, noun = ("unknown-method", "method") if is_called else ("unknown-field", "field")
    return code, f"{subject} has no {noun} {name!r}.", hint


def _no_member(analysis: Analysis, owner: Named, name: str) -> tuple[str, str, str]:
    whole = f"{owner.name}.{name}"
    if owner.name == "datetime" and name in MODULES["datetime"]:
        return "unknown-method", "Here datetime is the class, not the module.", f"Write {name} alone."
    if whole == "time.sleep":
        return "unknown-method", "Here time is the class, not the module.", "Write sleep(seconds)."
    if owner.kind != "group":
        return "unknown-method", f"Scripts have no {whole}.", near_matches(name, members_of(owner))
    siblings = {tool.removeprefix(f"{owner.name}."): tool for tool in analysis.tools.by_name}
    siblings = {short: tool for short, tool in siblings.items() if short != tool}
    close = [siblings[short] for short in close_names(name, siblings)]
    close = [tool for tool in analysis.tools.by_name if tool.rpartition(".")[2] == name] or close
    hint = did_you_mean(close) if close else near_matches("", siblings.values())
    return "unknown-tool", f"There is no tool {whole!r}.", hint


def _shape_hint(owner: Value, name: Any) -> str:
    """For a field that is looked for one level too high, or a record that is taken for its list."""
    for box in boxes(owner):
        if not box.is_mapping and name in _fields(box.rest.value):
            return "Its items have. Loop over it, or take one with one(...) or [0]."
        for outer, cell in box.fields.items() if box.is_mapping else ():
            if name in _fields(cell.value):
                return f"It is inside {outer!r}."
            if any(
                inner.kind == "list" and (type(name) is int or name in _fields(inner.rest.value))
                for inner in boxes(cell.value)
            ):
                return f"The list is its field {outer!r}."
    return ""


def check_iterable(analysis: Analysis, node: ast.expr, value: Value) -> None:
    is_single = all(isinstance(atom, Scalar) and atom.kind in SAMPLES and atom.kind != "str" for atom in value)
    if value and is_single and value != scalar("None") and (faults := analysis.judging("TypeError")):
        faults.error(
            node, "wrong-type", f"{_subject(node, value)} has no items to loop over.", "Give a list or a range()."
        )
    lists = [
        name
        for box in boxes(value)
        if box.kind == "record"
        for name, cell in box.fields.items()
        if any(inner.kind == "list" for inner in boxes(cell.value))
    ]
    if len(value) == 1 and lists and value != analysis.facts and (faults := analysis.judging()):
        message = f"{_subject(node, value)} is a record, so a loop sees the names of its fields."
        faults.warning(node, "wrong-type", message, f"The list is its field {lists[0]!r}.")
