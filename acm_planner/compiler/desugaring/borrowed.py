"""Members of standard modules that the sandbox lacks. A script that imports one gets its definition in that place."""

import ast
from string import Template

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring.mentions import Mentions, Replacements, located
from acm_planner.compiler.scopes import free_names

_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = ["", "January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
_MONTHS += ["November", "December"]

_MONTH_RANGE = """
def $name(year, month):
    from datetime import date
    first = date(year, month, 1)
    return first.weekday(), 31 if month == 12 else (date(year, month + 1, 1) - first).days
"""
_BISECT = """
def $name(a, x, lo=0, hi=None, *, key=None):
    if lo < 0:
        raise ValueError("lo must be non-negative")
    end = len(a) if hi is None else hi
    while lo < end:
        middle = (lo + end) // 2
        item = a[middle] if key is None else key(a[middle])
        lo, end = (middle + 1, end) if {is_before} else (lo, middle)
    return lo
"""
_EXTREMES = """
def $name(n, iterable, key=lambda item: item):
    return sorted(iterable, key=key, reverse={reverse})[:n] if n > 0 else []
"""
_DEDENT = r"""
def $name(text):
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    margins = [line[: len(line) - len(line.lstrip(" \t"))] for line in lines if line] or [""]
    width = len(margins[0])
    while not all([margin.startswith(margins[0][:width]) for margin in margins]):
        width -= 1
    return "\n".join([line[width:] for line in lines])
"""
_INDENT = """
def $name(text, prefix, predicate=None):
    wanted = predicate or (lambda line: line.strip())
    return "".join([prefix + line if wanted(line) else line for line in text.splitlines(True)])
"""

BORROWED = {
    "bisect": {
        "bisect_left": _BISECT.format(is_before="item < x"),
        **dict.fromkeys(("bisect", "bisect_right"), _BISECT.format(is_before="not x < item")),
    },
    "calendar": {
        "monthrange": _MONTH_RANGE,
        "isleap": "def $name(year): return year % (16 if year % 25 == 0 else 4) == 0",
        "day_name": f"$name = {_DAYS}",
        "day_abbr": f"$name = {[day[:3] for day in _DAYS]}",
        "month_name": f"$name = {_MONTHS}",
        "month_abbr": f"$name = {[month[:3] for month in _MONTHS]}",
        **{day.upper(): f"$name = {number}" for number, day in enumerate(_DAYS)},
    },
    "heapq": {"nlargest": _EXTREMES.format(reverse=True), "nsmallest": _EXTREMES.format(reverse=False)},
    "textwrap": {"dedent": _DEDENT, "indent": _INDENT},
}


def borrowed_members(mentions: Mentions, tools: ScriptTools) -> Replacements:
    replacements = Replacements()
    standing_in: dict[ast.alias, list[ast.stmt]] = {}
    for alias, origin in mentions.imports.items():
        module, _, member = origin.partition(".")
        name = alias.asname or alias.name
        if module not in BORROWED or mentions.bindings[name] > 1:
            continue
        around = () if member else (mentions.parents[use] for use in mentions.uses(alias))
        uses = {use: _member_read(use) for use in around}
        names = {one: mentions.fresh(f"{module}_{one}") for one in sorted(set(uses.values()))}
        names |= {member: name} if member else {}
        if not names.keys() <= BORROWED[module].keys():
            continue
        texts = (Template(BORROWED[module][one]).substitute(name=new) for one, new in names.items())
        definitions = located("\n".join(texts), alias)
        needed = {one for node in definitions for one in free_names(node)}
        if not any(mentions.bindings[one] or one in tools.roots for one in needed):
            standing_in[alias] = definitions
            replacements |= {use: ast.copy_location(ast.Name(names[one], ast.Load()), use) for use, one in uses.items()}
    return replacements | mentions.replacing_imports(standing_in)


def _member_read(use: ast.AST) -> str:
    return use.attr if isinstance(use, ast.Attribute) and isinstance(use.ctx, ast.Load) else ""
