"""Short names for tools, as in `crm = customer_records` and `plot = partial(draw, kind="bar")`, written out."""

import ast
from collections.abc import Callable

from acm_planner.compiler.catalogue import ScriptTools, dotted_name
from acm_planner.compiler.desugaring.mentions import Mentions, Replacements
from acm_planner.compiler.syntax import changed

_Rewriting = tuple[list[ast.stmt], Replacements]
"""What stands in for an assignment, and for the uses of its name."""
_Rewrite = Callable[[str, ast.expr, Mentions, ScriptTools], _Rewriting | None]


def unpacked_groups(mentions: Mentions, tools: ScriptTools) -> Replacements:
    """`a, b = first, second` names two groups of tools, one after the other."""
    found = Replacements()
    for node in mentions.nodes:
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if names and len(names) == len(values):
                if all(_tool_name(value, mentions) in tools.groups for value in values):
                    pairs = zip(names, values, strict=True)
                    found[node] = [changed(node, targets=[name], value=value) for name, value in pairs]
    return found


def group_aliases(mentions: Mentions, tools: ScriptTools) -> Replacements:
    return _written_out(_group, mentions, tools)


def partials(mentions: Mentions, tools: ScriptTools) -> Replacements:
    return _written_out(_partial, mentions, tools)


def _written_out(rewrite: _Rewrite, mentions: Mentions, tools: ScriptTools) -> Replacements:
    replacements = Replacements()
    for node in mentions.nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if mentions.bindings[name] == 1:
                if (found := rewrite(name, value, mentions, tools)) and _comes_first(node, name, mentions):
                    held, uses = found
                    replacements |= {**uses, node: held or ast.copy_location(ast.Pass(), node)}
    return replacements


def _comes_first(statement: ast.stmt, name: str, mentions: Mentions) -> bool:
    """Whether every use stands after the assignment in its block, and so finds a value."""
    fields = (value for _, value in ast.iter_fields(mentions.parents[statement]))
    block = next(value for value in fields if isinstance(value, list) and statement in value)
    later = set(block[block.index(statement) + 1 :])

    def is_later(node: ast.AST) -> bool:
        return node in later or (node in mentions.parents and is_later(mentions.parents[node]))

    return all(map(is_later, mentions.reads[name]))


def _tool_name(node: ast.expr, mentions: Mentions) -> str:
    """Its dotted name, unless the script has a variable that hides it."""
    name = dotted_name(node) or ""
    return name if mentions.is_predefined(name.partition(".")[0]) else ""


def _moved(node: ast.expr, place: ast.AST) -> ast.expr:
    inner = {"value": _moved(node.value, place)} if isinstance(node, ast.Attribute) else {}
    return ast.copy_location(changed(node, **inner), place)


def _group(name: str, value: ast.expr, mentions: Mentions, tools: ScriptTools) -> _Rewriting | None:
    if _tool_name(value, mentions) not in tools.groups:
        return None
    return [], {use: _moved(value, use) for use in mentions.reads[name]}


def _partial(name: str, value: ast.expr, mentions: Mentions, tools: ScriptTools) -> _Rewriting | None:
    if not (isinstance(value, ast.Call) and value.args and mentions.origin(value.func) == "functools.partial"):
        return None
    function, *fixed = value.args
    parents = {use: mentions.parents[use] for use in mentions.reads[name]}
    calls = [call for use, call in parents.items() if isinstance(call, ast.Call) and call.func is use]
    is_spread = any(isinstance(one, ast.Starred) for one in fixed)
    is_spread |= any(given.arg is None for call in (value, *calls) for given in call.keywords)
    if is_spread or len(calls) < len(parents) or not _is_tool_or_helper(function, mentions, tools):
        return None
    held: list[ast.stmt] = []

    def hold(argument: ast.expr) -> ast.expr:
        if isinstance(argument, ast.Constant):
            return argument
        variable = ast.copy_location(ast.Name(mentions.fresh(f"{name}_argument"), ast.Load()), argument)
        held.append(ast.copy_location(ast.Assign([changed(variable, ctx=ast.Store())], argument), argument))
        return variable

    positional = [hold(argument) for argument in fixed]
    named = {given.arg: changed(given, value=hold(given.value)) for given in value.keywords}
    uses = Replacements()
    for call in calls:
        own = {given.arg for given in call.keywords}
        keywords = [*(given for key, given in named.items() if key not in own), *call.keywords]
        uses[call] = changed(call, func=_moved(function, call), args=[*positional, *call.args], keywords=keywords)
    return held, uses


def _is_tool_or_helper(function: ast.expr, mentions: Mentions, tools: ScriptTools) -> bool:
    name = dotted_name(function) or ""
    is_helper = any(isinstance(node, ast.FunctionDef) and node.name == name for node in mentions.nodes)
    return (is_helper and mentions.bindings[name] == 1) or _tool_name(function, mentions) in tools.by_name
