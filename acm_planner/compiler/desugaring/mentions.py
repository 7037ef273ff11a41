"""What the names of a script surely stand for, and the replacement of their mentions."""

import ast
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from acm_planner.compiler.syntax import changed, mapped
from acm_schemas.compute.scopes import name_bound_by

Replacements = dict[ast.AST, ast.AST | list[ast.stmt]]


class Mentions:
    """Names are counted over all scopes, so one that is bound once means the same wherever it has a value."""

    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.bindings: Counter[str] = Counter()
        self.reads: defaultdict[str, list[ast.Name]] = defaultdict(list)
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.imports: dict[ast.alias, str] = {}
        """Each import, with the dotted name of what it gives."""
        self._origins: dict[str, str] = {}
        for node in self.nodes:
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        if name := node.arg if isinstance(node, ast.arg) else name_bound_by(node):
            self.bindings[name] += 1
        match node:
            case ast.Name(name, ast.Load()):
                self.reads[name].append(node)
            case ast.Global(names) | ast.Nonlocal(names):
                self.bindings.update(names)
            case ast.alias(name, alias):
                source = self.parents[node]
                module = f"{'.' * source.level}{source.module}." if isinstance(source, ast.ImportFrom) else ""
                self.imports[node] = self._origins[alias or name] = module + name

    def origin(self, node: ast.AST) -> str | None:
        """As in "sys.exit" for what an import gives, or the bare name where the script never binds it."""
        if isinstance(node, ast.Attribute):
            return (owner := self.origin(node.value)) and f"{owner}.{node.attr}"
        if not isinstance(node, ast.Name) or self.bindings[node.id] > 1:
            return None
        return self._origins.get(node.id) if self.bindings[node.id] else node.id

    def is_predefined(self, name: str) -> bool:
        """Whether the script binds it at most by an import, as one that is there for editors does."""
        return self.bindings[name] == sum(alias.name == name and not alias.asname for alias in self.imports)

    def uses(self, alias: ast.alias) -> list[ast.Name]:
        return self.reads[alias.asname or alias.name]

    def fresh(self, stem: str) -> str:
        while self.bindings[stem] or self.reads[stem]:
            stem += "_"
        self.bindings[stem] += 1
        return stem

    def replacing_imports(self, standing_in: Mapping[ast.alias, list[ast.stmt]]) -> Replacements:
        """Each of these imports gives way to its statements, and the others of its line stay."""
        found: Replacements = {}
        for source in {self.parents[alias] for alias in standing_in}:
            assert isinstance(source, ast.Import | ast.ImportFrom)
            kept = [alias for alias in source.names if alias not in standing_in]
            first = changed(source, names=kept) if kept else ast.copy_location(ast.Pass(), source)
            found[source] = [first, *(new for alias in source.names for new in standing_in.get(alias, ()))]
        return found


def replaced(tree: ast.Module, replacements: Replacements) -> ast.Module:
    """A copy, in which the parts of a replacement are replaced too. A statement may give way to several."""

    def visit(node: Any) -> Any:
        new = replacements.get(node, node)
        if isinstance(new, list):
            return [visit(part) for part in new]
        copy = mapped(new, visit)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(copy, field, None), list):
                setattr(copy, field, [one for part in block for one in (part if isinstance(part, list) else [part])])
        return copy

    result: ast.Module = visit(tree)
    return result


def located(text: str, place: ast.AST) -> list[ast.stmt]:
    """The statements of a text, all at one place of the script."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body
