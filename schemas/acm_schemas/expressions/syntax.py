"""Text to syntax tree. Paths and simple comparisons, which is most of what plans hold, never load the grammar."""

import re
from itertools import pairwise

from acm_schemas.expressions.nodes import (
    CONSTANTS,
    Accessor,
    Binary,
    Field,
    Literal,
    Logical,
    Name,
    Node,
    Unary,
    build_chain,
)
from acm_schemas.expressions.numbers import read_literal
from acm_schemas.expressions.semantics import ExpressionError

MAX_LENGTH = 20_000


_PATH = r"(?:outputs|tasks|context|params|input|output|item|policy|goal|\$\w+)(?:\??\.[A-Za-z_]\w*)+"
_LITERAL = r""""[ !#-\[\]-~]*"|'[ -&(-\[\]-~]*'|(?:0|[1-9]\d{0,8})(?:\.\d+)?|true|false|null|undefined"""
_TERM = rf"{_PATH}|{_LITERAL}"
_CLAUSE = re.compile(rf"(?:!({_PATH})|({_TERM})(?: *([=!]==?|[<>]=?) *({_TERM}))?) *(&& *|\|\| *|\?\? *|\Z)", re.ASCII)


def parse_tree(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        message = f"The expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
        raise ExpressionError.of(
            "expression-limit", message, "Move its data into the context, or its work into a tool."
        )
    if simple := _simple_tree(text):
        return simple
    from acm_schemas.expressions.grammar import parse_fully

    return parse_fully(text)


def _simple_tree(text: str) -> Node | None:
    """Paths, literals and comparisons of them, joined by one kind of logical operator."""
    clauses: list[Node] = []
    position, op = 0, ""
    while clause := _CLAUSE.match(text, position):
        negated, left, comparison, right, joiner = clause.groups()
        term = Unary("!", _term(negated)) if negated else _term(left)
        clauses.append(Binary(comparison, term, _term(right)) if comparison else term)
        if not joiner:
            return Logical(op, tuple(clauses)) if op else clauses[0]
        if op not in ("", joiner[:2]):
            break
        position, op = clause.end(), joiner[:2]
    return None


def _term(text: str) -> Node:
    if text[0] in "'\"":
        return Literal(text[1:-1])
    if text[0].isdigit():
        return Literal(read_literal(text))
    if text in CONSTANTS:
        return Literal(CONSTANTS[text])
    names = text.split(".")
    accessors: list[Accessor] = [Field(key.rstrip("?"), before[-1] == "?") for before, key in pairwise(names)]
    return build_chain(Name(names[0].rstrip("?")), accessors)
