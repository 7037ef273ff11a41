"""What the dialect does not take, each with what to write instead."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from acm_schemas.canonical import SURROGATE
from acm_schemas.compute.dialect import (
    CLOCK_METHODS,
    METHODS,
    MODULES,
    PREDEFINED_MEMBERS,
    PREDEFINED_MODULES,
    RESERVED_PREFIX,
)
from acm_schemas.compute.limits import MAX_ARGUMENTS, MAX_CODE_CHARACTERS, MAX_CODE_NESTING, MAX_LITERAL_ITEMS
from acm_schemas.compute.scopes import Code, in_scope, name_bound_by, nodes_of
from acm_schemas.diagnostics import close_names


class Fault(NamedTuple):
    """Something that the dialect does not take. Lines and columns count from 1."""

    line: int
    column: int
    code: str
    message: str
    hint: str


_Reason = tuple[str, str, str]

_ASYNC = ("async code", "Write plain functions and loops.")
_GENERATOR = ("yield", "Return a list, or write a generator expression.")
_CONSTRUCTS: dict[str, tuple[str, str]] = {
    "AsyncFor": _ASYNC,
    "AsyncFunctionDef": _ASYNC,
    "AsyncWith": _ASYNC,
    "Await": _ASYNC,
    "ClassDef": ("a class", "Use a dict or a namedtuple for data, and a built-in exception such as ValueError."),
    "TemplateStr": ("a t-string", "Write an f-string."),
    "TryStar": ("except*", "Write except."),
    "TypeAlias": ("a type statement", "Leave it out."),
    "With": ("this with statement", "Write try and finally."),
    "Yield": _GENERATOR,
    "YieldFrom": _GENERATOR,
}
_MISSING_METHODS = {
    "add_note": "Put the note in the message.",
    "conjugate": "Use the number itself.",
    "from_bytes": "Write int(data.hex(), 16).",
    "to_bytes": "Write bytes.fromhex(format(number, '08x')).",
    "utctimetuple": "Write moment.astimezone(timezone.utc).timetuple().",
    "with_traceback": "Raise the exception itself.",
}
_CLASS_CONSTANTS = frozenset({"max", "min", "resolution", "utc", "__name__"})
_DUNDER = re.compile(r"__\w+__")


def faults(code: Code, variables: Iterable[str] = ()) -> list[Fault]:
    """All that the dialect does not take in `code`, in the order of its lines.

    Text must be whole statements. A tree may be any part of a script, so a `break` without its loop passes there.
    `variables` have values from elsewhere, so one that is named like a module is not taken for it.
    """
    if isinstance(code, str) and len(code) > MAX_CODE_CHARACTERS:
        return [Fault(1, 1, "too-large", f"The code has more than {MAX_CODE_CHARACTERS:,} characters.", "Shorten it.")]
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = nodes_of(code)
            if too_deep := _too_deep(nodes):
                return [_nesting_fault(too_deep)]
            found = _refusals(nodes, variables)
            if isinstance(code, str) and not found:
                compile(code, "<compute>", "exec", dont_inherit=True)  # Only to find misplaced statements; never run.
    except SyntaxError as error:
        return [Fault(error.lineno or 1, error.offset or 1, "syntax", f"This is not valid Python: {error.msg}.", "")]
    except ValueError as error:
        return [Fault(1, 1, "syntax", f"This is not valid Python: {error}.", "")]
    except (RecursionError, MemoryError):
        return [_nesting_fault(1)]
    return found


def _nesting_fault(line: int) -> Fault:
    message = f"The code is nested more than {MAX_CODE_NESTING} levels deep."
    return Fault(line, 1, "too-deep", message, "Give its parts names, one statement for each.")


def _too_deep(nodes: list[ast.AST]) -> int | None:
    """The line at which the nesting passes its limit, if it does."""
    pending = [(node, 1, 1) for node in nodes]
    while pending:
        node, depth, line = pending.pop()
        line = getattr(node, "lineno", line)
        if depth > MAX_CODE_NESTING:
            return line
        depth += 4 * len(node.generators) if isinstance(node, ast.GeneratorExp) else 1  # As deep as its rewriting.
        pending += ((child, depth, line) for child in ast.iter_child_nodes(node))
    return None


def _refusals(nodes: list[ast.AST], variables: Iterable[str]) -> list[Fault]:
    everything = [inner for node in nodes for inner in ast.walk(node)]
    library = _library_names(everything).difference(variables)
    return sorted(
        {
            Fault(getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1, *reason)
            for node in everything
            for reason in (*_construct(node), *_size(node), *_name(node), *_import(node), *_member(node, library))
        }
    )


def _unsupported(what: str, hint: str) -> _Reason:
    return "unsupported", f"A script cannot use {what}.", hint


def _construct(node: ast.AST) -> Iterator[_Reason]:
    if type(node).__name__ in _CONSTRUCTS:
        yield _unsupported(*_CONSTRUCTS[type(node).__name__])
    match node:
        case ast.Constant(value=complex()):
            yield _unsupported("complex numbers", "Keep the two parts in a tuple.")
        case ast.Constant(value=str(text)) if SURROGATE.search(text):
            yield _unsupported("half of a surrogate pair", r"Write the character itself, or its \U escape.")
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            yield _unsupported(f".{node.attr} as a target", f'To change a field, write ["{node.attr}"].')
        case ast.Attribute(attr=name) if _DUNDER.fullmatch(name) and name not in ("__name__", "__class__", "__cause__"):
            yield _unsupported(f".{name}", f'Use the operator or built-in. For a field, write ["{name}"].')
        case ast.Call(func=ast.Attribute(attr=name)) if name in _MISSING_METHODS:
            yield _unsupported(f"the method {name}", _MISSING_METHODS[name])
        case ast.Call(func=ast.Name(id="type"), args=[_, _, _]):
            yield _unsupported(*_CONSTRUCTS["ClassDef"])
        case _:
            yield from _binding_construct(node)


def _binding_construct(node: ast.AST) -> Iterator[_Reason]:
    """What is refused in comprehensions, functions and patterns."""
    match node:
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            if any(loop.is_async for loop in node.generators):
                yield _unsupported(*_ASYNC)
        case ast.Lambda() if any(map(_is_assigning_generator, in_scope([node.body]))):
            yield _unsupported(":= in a generator expression within a lambda", "Write the function with def.")
        case ast.MatchClass() if node.kwd_attrs:
            yield _unsupported("attributes in a class pattern", 'Match the keys, as in case {"name": name}.')
        case ast.FunctionDef() if getattr(node, "type_params", None):
            yield _unsupported("type parameters", "Leave them out.")


def _size(node: ast.AST) -> Iterator[_Reason]:
    match node:
        case ast.Call() if len(node.args) + len(node.keywords) > MAX_ARGUMENTS:
            yield (
                "too-large",
                f"This call has more than {MAX_ARGUMENTS} arguments.",
                "Pass a list, or unpack one with *.",
            )
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.Dict(values=items):
            if len(items) > MAX_LITERAL_ITEMS:
                yield (
                    "too-large",
                    f"This literal has more than {MAX_LITERAL_ITEMS:,} items.",
                    "Pass them as a parameter.",
                )


def _is_assigning_generator(node: ast.AST) -> bool:
    return isinstance(node, ast.GeneratorExp) and any(isinstance(part, ast.NamedExpr) for part in in_scope([node]))


def _name(node: ast.AST) -> Iterator[_Reason]:
    names = [name_bound_by(node), *(getattr(node, field, None) for field in ("id", "arg", "attr"))]
    if isinstance(node, ast.Global | ast.Nonlocal):
        names += node.names
    for name in filter(None, names):
        is_special = (
            _DUNDER.fullmatch(name) and name != "__name__" and not isinstance(node, ast.Attribute | ast.keyword)
        )
        if name.startswith(RESERVED_PREFIX) or is_special:
            yield "reserved-name", f"The name {name} is reserved.", "Choose another name."


def _import(node: ast.AST) -> Iterator[_Reason]:
    if isinstance(node, ast.Import):
        yield from (_unknown_module(alias.name) for alias in node.names if alias.name not in MODULES)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        if module not in MODULES:
            yield _unknown_module(module)
            return
        for alias in node.names:
            if alias.name == "*":
                yield _unsupported("import *", "Import each name that you use.")
            elif alias.name not in MODULES[module]:
                yield _unknown_member(module, alias.name, MODULES[module])


def _unknown_module(module: str) -> _Reason:
    hint = {
        "calendar": "A month ends on (day.replace(day=28) + timedelta(days=4)).replace(day=1) - timedelta(days=1).",
        "csv": 'Write ",".join(...) for each row.',
        "dataclasses": "Use a dict or a namedtuple.",
        "logging": "Write print(...).",
        "time": "Write now() for the time, and sleep(seconds) to wait.",
        "zoneinfo": "Use a fixed offset, such as timezone(timedelta(hours=-5)).",
    }.get(module, f"It can import {', '.join(MODULES)}.")
    return "unknown-module", f"A script cannot import {module}.", hint


def _unknown_member(owner: str, name: str, members: frozenset[str]) -> _Reason:
    near = close_names(name, sorted(members))
    hint = f"Did you mean {near[0]}?" if near else f"It has {', '.join(sorted(members))}."
    return "unknown-member", f"In a script, {owner} has no {name}.", hint


def _library_names(everything: list[ast.AST]) -> set[str]:
    """The names of modules and classes that this code does not use for something else."""
    imported = {node.name for node in everything if isinstance(node, ast.alias) and not node.asname}
    taken = {name_bound_by(node) for node in everything if not isinstance(node, ast.alias) or node.asname}
    taken |= {node.arg for node in everything if isinstance(node, ast.arg)}
    return {
        *PREDEFINED_MODULES,
        "datetime",
        "timedelta",
        "timezone",
        "Decimal",
        *(imported & {*MODULES, *PREDEFINED_MEMBERS}),
    } - taken


def _member(node: ast.AST, library: set[str]) -> Iterator[_Reason]:
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=owner) | ast.Attribute(attr=owner), attr=name)) if (
            name in CLOCK_METHODS and owner in ("date", "datetime")
        ):
            yield "clock", f"A compute task has no clock, so it cannot call {name}().", "Pass it the result of now()."
        case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in library and owner != "date":
            # `datetime` is the class or the module, as the last import left it.
            members = MODULES.get(owner, frozenset()) | METHODS.get(owner, frozenset())
            if members and name not in members | CLOCK_METHODS | (_CLASS_CONSTANTS if owner in METHODS else set()):
                yield _unknown_member(owner, name, members)
