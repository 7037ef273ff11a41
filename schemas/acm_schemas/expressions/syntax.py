"""Text to syntax tree. Paths and simple comparisons, which is most of what plans hold, never load the grammar."""

import re

from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions.nodes import Binary, Chain, Field, Literal, Name, Node, Step, Unary
from acm_schemas.expressions.semantics import UNDEFINED, ExpressionError

MAX_LENGTH = 20_000
MAX_DEPTH = 64

CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}

_SIMPLE = re.compile(
    r"""(?:(!)(?![^=<>]*[=<>]))?((?:outputs|context|params|input|output|item|policy|goal)(?:\.[A-Za-z_]\w*)+)
    (?:\ *([=!]==?|[<>]=?)\ *
    (?:"([ !\#-\[\]-~]*)"|'([ -&(-\[\]-~]*)'|(0|[1-9]\d{0,8})|(true|false|null|undefined)))?""",
    re.VERBOSE | re.ASCII,
)


def parse_tree(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        message = f"The expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
        raise ExpressionError.of(
            "expression-limit", message, "Move its data into the context, or its work into a tool."
        )
    if simple := _SIMPLE.fullmatch(text):
        return _simple_tree(simple)
    from acm_schemas.expressions.grammar import parse_fully

    return parse_fully(text)


def _simple_tree(match: re.Match[str]) -> Node:
    negated, path, op, double_quoted, single_quoted, digits, constant = match.groups()
    root, *keys = path.split(".")
    chain = Chain(Name(root), [Field(key) for key in keys])
    if not op:
        return Unary("!", chain) if negated else chain
    value = int(digits) if digits else CONSTANTS[constant] if constant else double_quoted or single_quoted or ""
    return Binary(op, chain, Literal(value))


def build_chain(base: Node, steps: list[Step]) -> Node:
    """Join a base and its steps, spelling `$t1` and `tasks.t1.output` as `outputs.t1`."""
    if isinstance(base, Name) and base.id.startswith("$") and len(base.id) > 1:
        base, steps = Name("outputs"), [Field(base.id[1:]), *steps]
    elif base == Name("tasks") and len(steps) > 1 and isinstance(steps[1], Field) and steps[1].key == "output":
        base, task, output, rest = Name("outputs"), steps[0], steps[1], steps[2:]
        (rest[0] if rest else task).optional |= output.optional
        steps = [task, *rest]
    return Chain(base, steps) if steps else base


def syntax_error(message: str, hint: str) -> AcmError:
    return ExpressionError.of("expression-syntax", message, hint)
