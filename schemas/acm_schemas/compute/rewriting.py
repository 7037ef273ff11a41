"""Rewrites the dialect into the Python that Monty runs, so that it means what it means in CPython.

The result calls functions of the sandbox's prelude, whose names begin with `_acm_`.
"""

import ast
import warnings
from collections.abc import Sequence

from acm_schemas.compute.dialect import BUILTINS, METHOD_NAMES, METHODS, WITHHELD
from acm_schemas.compute.scopes import assigned_names, declared_names, in_scope

_PLAIN_FUNCTIONS = BUILTINS - {"list", "object", "str", "tuple"}
_CLASS_METHODS = frozenset(name for name in METHOD_NAMES if name.startswith("from")) | {"combine", "strptime"}
_OPERATORS = {
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "modulo",
    ast.FloorDiv: "floor_divide",
    ast.BitOr: "union",
}
_IN_PLACE = {ast.Mult: "multiply_in_place", ast.Div: "divide", ast.Mod: "modulo", ast.FloorDiv: "floor_divide"}
_EAGER_FUNCTIONS = frozenset({"Counter", "dict", "frozenset", "list", "max", "min", "set", "sorted", "sum", "tuple"})
_NEVER_SETS = (ast.List, ast.Tuple, ast.ListComp, ast.Constant, ast.Dict, ast.DictComp, ast.JoinedStr)


_LINE = "_acm_CURRENT_LINE"


def rewrite(code: str, function_name: str, mended_methods: frozenset[str]) -> str:
    """Code without `faults` as a function, whose variables are global.

    The prelude has a `method_NAME` for each of `mended_methods`.
    """
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    function = _statement(f"def {function_name}(): pass")
    assert isinstance(function, ast.FunctionDef)
    function.body = [ast.Global([_LINE, *sorted(assigned_names(tree))]), *_with_lines(tree.body)]
    return ast.unparse(ast.fix_missing_locations(_Rewriter(mended_methods).visit(function)))


def _with_lines(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Each statement outside of functions first notes its line, as Monty's tracebacks do not outlast a `try`."""
    noted = []
    for statement in statements:
        note = _statement(f"{_LINE} = {statement.lineno}")
        if isinstance(statement, ast.If | ast.While):
            noting = ast.NamedExpr(ast.Name(_LINE, ast.Store()), ast.Constant(statement.lineno))
            statement.test = ast.BoolOp(ast.And(), [noting, statement.test])
        else:
            noted.append(note)
        noted.append(statement)
        if isinstance(statement, ast.FunctionDef):
            continue
        for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                if getattr(part, field, None):
                    setattr(part, field, _with_lines(getattr(part, field)))
        if isinstance(statement, ast.For):
            statement.body.append(note)
        elif isinstance(statement, ast.Try) and statement.finalbody:
            kept = f"_acm_line_{statement.lineno}"
            keep, restore = _statement(f"{kept} = {_LINE}"), _statement(f"{_LINE} = {kept}")
            statement.finalbody = [keep, *statement.finalbody, restore]
    return noted


def _statement(text: str) -> ast.stmt:
    return ast.parse(text).body[0]


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _prelude(function: str, *arguments: ast.expr | str) -> ast.Call:
    values = [ast.Constant(argument) if isinstance(argument, str) else argument for argument in arguments]
    return ast.Call(_name(f"_acm_{function}"), values, [])


def _lambda(parameters: str, body: ast.expr) -> ast.Lambda:
    function = ast.parse(f"lambda {parameters}: 0", mode="eval").body
    assert isinstance(function, ast.Lambda)
    function.body = body
    return function


def _in_order(items: ast.expr) -> ast.expr:
    return items if isinstance(items, _NEVER_SETS) else _prelude("in_order", items)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, mended_methods: frozenset[str]) -> None:
        self._mended_methods = mended_methods
        # A generator expression becomes a lambda, so its `:=` needs a setter in the enclosing function.
        self._setters: set[str] = set()
        self._in_generator = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.args = self.visit(node.args)
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        global_names = declared_names(node, ast.Global)
        outer, self._setters = self._setters, set()
        body = self._block(node.body)
        opening: list[ast.stmt] = [ast.Global(sorted(global_names))] if global_names else []
        closing = []
        for name in sorted(self._setters):
            scope = "global" if name in global_names else "nonlocal"
            setter = f"def _acm_set_{name}(_acm_value):\n {scope} {name}\n {name} = _acm_value\n return {name}"
            opening.append(_statement(setter))
            closing.append(_statement(f"if False: {name} = None"))
        node.body, self._setters = [*opening, *body, *closing], outer
        return node

    def _block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        results = [self.visit(statement) for statement in statements]
        return [part for result in results for part in (result if isinstance(result, list) else [result])]

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.Pass()

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return ast.Pass()
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = _in_order(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add):
            node.value = _in_order(node.value)
        if type(node.op) not in _IN_PLACE:
            return [node]
        target, preparations = node.target, []
        if isinstance(target, ast.Subscript):
            parts = ast.Tuple([target.value, _key(target.slice)], ast.Load())
            preparations = [ast.Assign([_name("_acm_owner, _acm_key")], parts)]
            target = ast.Subscript(_name("_acm_owner"), _name("_acm_key"), ast.Load())
        return [*preparations, ast.Assign([target], _prelude(_IN_PLACE[type(node.op)], target, node.value))]

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        error = _prelude("new_exception", _name("_acm_AssertionError"), *filter(None, [node.msg]))
        return ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Raise(error, None)], [])

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [_statement(f"{each.asname or each.name} = _acm_MODULES[{each.name!r}]") for each in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        module = f"_acm_MODULES[{node.module!r}]"
        return [_statement(f"{each.asname or each.name} = {module}.{each.name}") for each in node.names]

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for target in node.targets:
            if isinstance(target, ast.Name):
                # The end of a handler is the only place where Monty unbinds a name.
                unbind = f"try: raise _acm_ValueError\nexcept _acm_ValueError as {target.id}: pass"
                statements += [_statement(target.id), _statement(unbind)]
            elif isinstance(target, ast.Subscript):
                key = _key(self.visit(target.slice))
                statements.append(ast.copy_location(ast.Expr(_prelude("delete", self.visit(target.value), key)), node))
            elif isinstance(target, ast.Tuple | ast.List):
                statements += self.visit_Delete(ast.copy_location(ast.Delete(target.elts), node))
        return statements or [ast.Pass()]

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _in_order(node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return self.visit_For(node)

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        node.value = self.visit(node.value)
        return ast.Starred(_in_order(node.value), node.ctx) if isinstance(node.ctx, ast.Load) else node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node

    def visit_MatchClass(self, node: ast.MatchClass) -> ast.AST:
        node.patterns = [self.visit(pattern) for pattern in node.patterns]
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in WITHHELD and isinstance(node.ctx, ast.Load):
            return _prelude("own", node, node.id)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self.visit(node.value)
        if not self._in_generator:
            return node
        self._setters.add(node.target.id)
        return _prelude(f"set_{node.target.id}", node.value)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.args = self.visit(node.args)
        outer, self._in_generator = self._in_generator, False
        node.body = self.visit(node.body)
        self._in_generator = outer
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        """Each loop becomes a lazy map, from an item to the list of what it yields."""
        outer, self._in_generator = self._in_generator, True
        self.generic_visit(node)
        self._in_generator = outer
        result, function = node.elt, "generate"
        for loop in reversed(node.generators):
            once = ast.comprehension(loop.target, ast.List([_name("_acm_item")], ast.Load()), loop.ifs, 0)
            result = _prelude(function, _lambda("_acm_item", ast.ListComp(result, [once])), loop.iter)
            function = "generate_nested"
        return result

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        """The fields leave the string, so that no Python has to quote them within quotes."""
        parts: list[ast.expr] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = self.visit(part.format_spec) if part.format_spec else ""
                conversion = chr(part.conversion) if part.conversion > 0 else ""
                part = _prelude("field", self.visit(part.value), conversion, spec)
            parts.append(part)
        if len(parts) == 1:
            return parts[0]
        return ast.Call(ast.Attribute(ast.Constant(""), "join", ast.Load()), [ast.List(parts, ast.Load())], [])

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return _prelude("attribute", self.visit(node.value), node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        is_text = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        if is_text or not isinstance(node.ctx, ast.Load) or isinstance(node.slice, ast.Slice):
            return node
        return _prelude("item_of", node.value, _key(node.slice))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _prelude(_OPERATORS[type(node.op)], node.left, node.right) if type(node.op) in _OPERATORS else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        if node.args and isinstance(first := node.args[0], ast.GeneratorExp) and _takes_all_at_once(function, first):
            node.args[0] = ast.ListComp(first.elt, first.generators)
        arguments = [self.visit(argument) for argument in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        if isinstance(function, ast.Attribute) and function.attr in METHOD_NAMES and not _may_be_unbound(function):
            return self._method_call(self.visit(function.value), function.attr, arguments, keywords)
        if isinstance(function, ast.Name) and function.id in _PLAIN_FUNCTIONS:
            return ast.Call(function, arguments, keywords)
        return ast.Call(_prelude("constructor", self.visit(function)), arguments, keywords)

    def _method_call(self, owner: ast.expr, name: str, arguments: list[ast.expr], named: list[ast.keyword]) -> ast.Call:
        if name in METHODS["dict"]:
            owner = _prelude("without_field", owner, name)
        if name in self._mended_methods:
            return ast.Call(_name(f"_acm_method_{name}"), [owner, *arguments], named)
        return ast.Call(ast.Attribute(owner, name, ast.Load()), arguments, named)


def _key(index: ast.expr) -> ast.expr:
    """What stands between brackets, as an expression that can stand anywhere."""
    has_slice = any(isinstance(part, ast.Slice) for part in (index, *getattr(index, "elts", ())))
    return ast.Subscript(_name("_acm_KEY"), index, ast.Load()) if has_slice else index


def _may_be_unbound(method: ast.Attribute) -> bool:
    """As in `str.lower(text)`."""
    owner = getattr(method.value, "id", None) or getattr(method.value, "attr", None)
    return owner in METHODS and method.attr not in _CLASS_METHODS


def _takes_all_at_once(function: ast.expr, generator: ast.GeneratorExp) -> bool:
    """Whether a list, which is much faster, does as well as the generator."""
    if any(isinstance(node, ast.NamedExpr) for node in in_scope([generator])):
        return False
    return getattr(function, "id", None) in _EAGER_FUNCTIONS or getattr(function, "attr", None) == "join"
