"""Which variables a piece of code reads and assigns."""

import ast
from collections.abc import Iterable, Iterator, Sequence

Code = str | ast.AST | Sequence[ast.AST]
Function = ast.FunctionDef | ast.Lambda


def nodes_of(code: Code) -> list[ast.AST]:
    """The statements or the expression that `code` is. Text with bad syntax raises SyntaxError."""
    tree = ast.parse(code) if isinstance(code, str) else code
    if isinstance(tree, ast.Module):
        return list(tree.body)
    return [tree] if isinstance(tree, ast.AST) else list(tree)


def assigned_names(code: Code) -> frozenset[str]:
    """The variables that the code may assign or delete, also through `global` in a function that it defines."""
    nodes = nodes_of(code)
    names = bound_names(nodes)
    for function in (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.FunctionDef)):
        names |= bound_names(function.body) & declared_names(function, ast.Global)
    return frozenset(names)


def free_names(code: Code) -> frozenset[str]:
    """The names that the code may read before it has assigned them, predefined ones included.

    What a function or lambda reads counts as read where it is defined.
    """
    reader = _Reader()
    reader.read_all(nodes_of(code))
    return frozenset(reader.free)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all within them, apart from the bodies of functions and the targets of comprehensions."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Function | ast.AsyncFunctionDef):
            pending += _evaluated_at_definition(node)
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes bind in their own scope."""
    return {name for node in in_scope(nodes) if (name := name_bound_by(node))}


def declared_names(function: ast.FunctionDef, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in in_scope(function.body) if isinstance(node, kind) for name in node.names}


def name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.AsyncFunctionDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
        case ast.MatchMapping():
            return node.rest
        case ast.alias() if node.name != "*":
            return node.asname or node.name.partition(".")[0]
    return None


def _evaluated_at_definition(function: Function | ast.AsyncFunctionDef) -> list[ast.expr]:
    decorators = [] if isinstance(function, ast.Lambda) else function.decorator_list
    return [*decorators, *function.args.defaults, *filter(None, function.args.kw_defaults)]


class _Reader:
    """Walks code in the order in which it runs, and keeps the names that are sure to have a value by then."""

    def __init__(self, sure: Iterable[str] = ()) -> None:
        self.sure = set(sure)
        self.free: set[str] = set()

    def read_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self._read(node)

    def _perhaps(self, *nodes: ast.AST | None) -> set[str]:
        """Read code that may not run. Gives the names that are sure if it does."""
        before, self.sure = self.sure, set(self.sure)
        self.read_all(nodes)
        after, self.sure = self.sure, before
        return after

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Name(ctx=ast.Load() | ast.Del()):
                self.free |= {node.id} - self.sure
            case ast.Assign():
                self.read_all([node.value, *node.targets])
            case ast.AugAssign(target=ast.Name(id=name)):
                self.read_all([ast.Name(name, ast.Load()), node.value, node.target])
            case ast.AnnAssign() | ast.NamedExpr():
                self.read_all([node.value, node.target] if node.value else [])
            case ast.FunctionDef() | ast.Lambda():
                self._read_function(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                self._perhaps(
                    *(part for loop in node.generators for part in (loop.iter, loop.target, *loop.ifs)), *results
                )
            case _:
                self._read_branches(node)

    def _read_branches(self, node: ast.AST) -> None:
        match node:
            case ast.If():
                self._read(node.test)
                self.sure = self._perhaps(*node.body) & self._perhaps(*node.orelse)
            case ast.IfExp():
                self._read(node.test)
                self.sure = self._perhaps(node.body) & self._perhaps(node.orelse)
            case ast.For() | ast.While():
                self._read(node.iter if isinstance(node, ast.For) else node.test)
                self._perhaps(getattr(node, "target", None), *node.body)
                self._perhaps(*node.orelse)
            case ast.Try():
                ends = [self._perhaps(*node.body, *node.orelse), *map(self._perhaps, node.handlers)]
                self.read_all(node.finalbody)
                self.sure |= set.intersection(*ends)
            case ast.BoolOp():
                self._read(node.values[0])
                self._perhaps(*node.values[1:])
            case ast.Compare():
                self.read_all([node.left, node.comparators[0]])
                self._perhaps(*node.comparators[1:])
            case ast.Assert():
                self._read(node.test)
                self._perhaps(node.msg)
            case ast.match_case():
                self._perhaps(node.pattern, node.guard, *node.body)
            case _:
                self.sure.update(filter(None, [name_bound_by(node)]))
                self.read_all(ast.iter_child_nodes(node))

    def _read_function(self, function: Function) -> None:
        self.read_all(_evaluated_at_definition(function))
        body: Sequence[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else function.body
        own = bound_names(body) | {
            node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)
        }
        if isinstance(function, ast.FunctionDef):
            own -= declared_names(function, ast.Global)
            self.sure.add(function.name)
        inner = _Reader(own)
        inner.read_all(body)
        self.free |= inner.free - self.sure
