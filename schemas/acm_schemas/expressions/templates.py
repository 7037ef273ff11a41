"""Templates: JSON values whose strings hold `${...}`. What an expression gives is data, and is never expanded."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from acm_schemas.expressions.errors import syntax_error
from acm_schemas.expressions.evaluation import Frame
from acm_schemas.expressions.expression import Expression, Reference, parse
from acm_schemas.expressions.semantics import UNDEFINED, ExpressionError, to_json

_LONE = re.compile(r"""\$\{([^{}"']*)\}""")
_OPENING = re.compile(r"\$?\$\{")
_BRACE_OR_STRING = re.compile(r"""[{}]|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""")


def render(template: Any, scope: Mapping[str, Any]) -> Any:
    """Fill a template. A lone `${...}` keeps its value's type; if that is undefined, its key is left out."""
    value = _fill(template, Frame(scope))
    return None if value is UNDEFINED else value


def template_expressions(template: Any) -> list[Expression]:
    if isinstance(template, str):
        return [part for part in split(template) if isinstance(part, Expression)] if "${" in template else []
    items = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return [expression for item in items for expression in template_expressions(item)]


def template_references(template: Any) -> list[Reference]:
    return [reference for expression in template_expressions(template) for reference in expression.references]


def escape(value: Any) -> Any:
    """The template that renders to exactly this data."""
    if isinstance(value, str):
        return value.replace("${", "$${")
    if isinstance(value, dict):
        return {key: escape(item) for key, item in value.items()}
    return [escape(item) for item in value] if isinstance(value, list) else value


@lru_cache(maxsize=65_536)
def split(text: str) -> tuple[str | Expression, ...]:
    """A string's literal pieces and expressions, in order."""
    if lone := _LONE.fullmatch(text):
        return (parse(lone[1].strip()),)
    parts: list[str | Expression] = []
    position = 0
    while opening := _OPENING.search(text, position):
        parts.append(text[position : opening.start()])
        if opening[0] == "$${":
            parts.append("${")
            position = opening.end()
        else:
            end = _closing_brace(text, opening.end())
            parts.append(parse(text[opening.end() : end].strip()))
            position = end + 1
    parts.append(text[position:])
    return tuple(filter(None, parts))


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for token in _BRACE_OR_STRING.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.start()
    message = f"The '${{' at character {start - 1} is never closed."
    raise syntax_error(message, "Close its quotes and add '}', or write '$${' for a literal '${'.")


def _fill(template: Any, frame: Frame) -> Any:
    if isinstance(template, str):
        if "${" not in template:
            return template
        parts = split(template)
        if len(parts) == 1 and isinstance(parts[0], Expression):
            return parts[0].run(frame)
        return "".join(part if isinstance(part, str) else _as_text(part, frame) for part in parts)
    if isinstance(template, dict):
        return {key: value for key, item in template.items() if (value := _fill(item, frame)) is not UNDEFINED}
    if isinstance(template, list):
        return [None if (value := _fill(item, frame)) is UNDEFINED else value for item in template]
    return template


def _as_text(expression: Expression, frame: Frame) -> str:
    value = expression.run(frame)
    if value is UNDEFINED:
        message = f"{expression.text} is undefined, so it cannot be put into text."
        raise ExpressionError.of("absent-field", message, "Give it a default with ??.")
    return value if isinstance(value, str) else to_json(value, frame)
