"""Sure types for values that only the sandbox can compute, where they are selections from a list whose type is known.

With them, a loop over `[i for i in page.items if i.due < today]` still reads `${item.id}`.
"""

import ast
from collections.abc import Callable

from acm_planner.compiler.lowering.terms import INT
from acm_planner.compiler.lowering.translation import Translator
from acm_planner.compiler.types import Type


def item_type(node: ast.expr, translator: Translator, of_variable: Callable[[str], Type | None]) -> Type | None:
    def of(part: ast.expr) -> Type | None:
        return item_type(part, translator, of_variable)

    if (term := translator.term(node)) and term.kind == "list":
        return term.present.item
    match node:
        case ast.Name(name):
            return of_variable(name)
        case ast.Subscript(items, ast.Slice()):
            return of(items)
        case ast.Call(ast.Name("range")) if translator.is_builtin("range"):
            return INT
        case ast.Call(ast.Name("sorted" | "list" | "reversed" as name), [items]) if translator.is_builtin(name):
            return of(items)
        case ast.ListComp(ast.Name(name), [clause]) | ast.GeneratorExp(ast.Name(name), [clause]):
            return of(clause.iter) if isinstance(clause.target, ast.Name) and clause.target.id == name else None
    return None
