"""`sys.exit()` and its like, and `with suppress(...)`."""

import ast

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring.mentions import Mentions, Replacements, located
from acm_planner.compiler.language import EXIT
from acm_planner.compiler.syntax import changed

_EXITS = ("exit", "quit", "sys.exit")
_GONE = ("sys", "sys.exit", "contextlib", "contextlib.suppress")


def plain_statements(mentions: Mentions, tools: ScriptTools) -> Replacements:
    replacements = Replacements()
    served: set[ast.AST] = set()

    def means(function: ast.expr, *names: str) -> bool:
        origin = mentions.origin(function) or ""
        if is_meant := origin in names and origin.partition(".")[0] not in tools.roots:
            served.update(ast.walk(function))
        return is_meant

    for node in mentions.nodes:
        match node:
            case ast.Expr(ast.Call(function, [] | [_] as status, [])) if means(function, *_EXITS):
                replacements[node] = _exit(status, node, mentions)
            case ast.Raise(ast.Call(function, [] | [_] as status, []), None) if means(function, "SystemExit"):
                replacements[node] = _exit(status, node, mentions)
            case ast.Raise(ast.Name() as function, None) if means(function, "SystemExit"):
                replacements[node] = _exit([], node, mentions)
            case ast.With([ast.withitem(ast.Call(function, [_, *_] as kinds, []), None)], body):
                if means(function, "contextlib.suppress"):
                    caught = ast.copy_location(ast.Tuple(kinds, ast.Load()), function)
                    handler = ast.copy_location(ast.ExceptHandler(caught, None, located("pass", node)), node)
                    replacements[node] = ast.copy_location(ast.Try(body, [handler], [], []), node)
    imports = (alias for alias, origin in mentions.imports.items() if origin in _GONE)
    gone = [alias for alias in imports if served.issuperset(mentions.uses(alias))]
    return replacements | mentions.replacing_imports({alias: [] for alias in gone})


def _exit(status: list[ast.expr], place: ast.stmt, mentions: Mentions) -> list[ast.stmt]:
    """A status of None or 0 ends the run well. Any other fails it, past every `except Exception`."""
    leaving = ast.copy_location(ast.Name(EXIT, ast.Load()), place)
    leave = ast.copy_location(ast.Expr(ast.copy_location(ast.Call(leaving, [], []), place)), place)
    match status:
        case [] | [ast.Constant(None | False | 0)]:
            return [leave]
    name = mentions.fresh("exit_status")
    failure = f"raise BaseException(f'The script exited with: {{{name}}}')"
    is_sure = isinstance(status[0], ast.Constant | ast.JoinedStr)
    text = failure if is_sure else f"if {name} not in (None, 0): {failure}"
    held, failing = located(f"{name} = None\n{text}", place)
    return [changed(held, value=status[0]), failing, *([] if is_sure else [leave])]
