"""The text of a compute: as its author wrote it wherever the compiler has changed nothing."""

import ast
import warnings
from contextlib import suppress
from textwrap import dedent

from acm_planner.compiler.source import Script


def code_lines(node: ast.stmt, script: Script) -> list[tuple[str, int]]:
    """Each line of a statement's text, with its line in the script."""
    if written := _as_written(node, script):
        return [(text, node.lineno + at) for at, text in enumerate(written.split("\n"))]
    text = ast.unparse(node)
    if "\n" not in text:
        return [(text, node.lineno)]
    numbers = {
        new.lineno: old.lineno for old, new in zip(_statements(node), _statements(_parsed(text)[0]), strict=False)
    }
    lines, number = [], node.lineno
    for at, line in enumerate(text.split("\n"), 1):
        lines.append((line, number := numbers.get(at, number)))
    return lines


def _as_written(node: ast.stmt, script: Script) -> str | None:
    if getattr(node, "end_lineno", None) is None:
        return None
    text = dedent("\n".join(script.lines[node.lineno - 1 : node.end_lineno]))
    if len(text) > 50 * sum(1 for _ in ast.walk(node)) and node.lineno == node.end_lineno and ";" in text:
        return None  # One of many statements on a long line.
    with suppress(SyntaxError):
        if [ast.dump(found) for found in _parsed(text)] == [ast.dump(node)]:
            return text
    return None


def _parsed(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body


def _statements(node: ast.stmt) -> list[ast.stmt]:
    found = [node]
    for child in ast.iter_child_nodes(node):
        inner = [child] if isinstance(child, ast.stmt) else child.body if isinstance(child, ast.ExceptHandler) else []
        found += [part for one in inner for part in _statements(one)]
    return found
