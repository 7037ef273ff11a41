"""The full grammar. Whatever JavaScript would read differently is a syntax error here."""

import json
import re
from functools import cache
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from acm_schemas.diagnostics import AcmError, near_matches
from acm_schemas.expressions import nodes
from acm_schemas.expressions.errors import syntax_error
from acm_schemas.expressions.library import FUNCTIONS, METHODS_BY_NAME, Builtin
from acm_schemas.expressions.nodes import (
    CONSTANTS,
    Accessor,
    Arrow,
    Field,
    FunctionCall,
    Literal,
    Method,
    Name,
    Node,
    build_chain,
)
from acm_schemas.expressions.numbers import read_literal
from acm_schemas.expressions.semantics import ExpressionError, from_units

MAX_DEPTH = 64

_GRAMMAR = r"""
?start: short | short "?" start ":" start       -> conditional
?short: either | equality ("??" equality)+      -> nullish
?either: both ("||" both)*
?both: equality ("&&" equality)*
?equality: order | equality EQUALITY order      -> binary
?order: sum | order (ORDER | IN) sum            -> binary
?sum: product | sum SIGN product                -> binary
?product: unary | product TIMES unary           -> binary
?unary: chain | (NOT | SIGN | TYPEOF) unary     -> prefix
chain: atom accessor*
accessor: PROPERTY                              -> field
    | PROPERTY arguments                        -> method
    | OPEN_INDEX start "]"                      -> index
?atom: NUMBER                                   -> number
    | STRING                                    -> string
    | NAME                                      -> name
    | NAME arguments                            -> call
    | "(" start ")"
    | "[" (start ("," start)* ","?)? "]"        -> array
    | "{" (pair ("," pair)* ","?)? "}"          -> object
pair: (NAME | STRING) ":" start
arguments: "(" (argument ("," argument)* ","?)? ")"
?argument: start | PARAMETERS start             -> arrow

EQUALITY: /[=!]==?/
ORDER: /[<>]=?/
SIGN: /\+(?!\+)|-(?!-)/
TIMES: /[*\/%]/
NOT: "!"
IN: /in(?![\w$])/
TYPEOF.2: /typeof(?![\w$])/
NAME: /(?!\d)[\w$]+/
PROPERTY.2: /\??\.\s*/ NAME
OPEN_INDEX.2: /(\?\.\s*)?\[/
PARAMETERS.3: (NAME | /\(\s*/ (NAME (/\s*,\s*/ NAME)*)? /\s*\)/) /[ \t]*=>(?!\s*\{)/
NUMBER: /((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?(?![\w$.])/
STRING: /"([^"\\\r\n]|\\.)*"|'([^'\\\r\n]|\\.)*'/
%ignore /[ \t\r\n\f\u00a0\u2000-\u200a\u202f\u3000\ufeff]+/
"""

_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5}|10[0-9a-fA-F]{4})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(0(?!\d)|.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_NAMESPACES = {name.partition(".")[0] for name in FUNCTIONS}
_RESERVED = {*_NAMESPACES, *CONSTANTS, "tasks"}
_REMEDIES = {
    r"=>": "An arrow function is the argument of a method such as some(), and its body is one expression.",
    r"=": "Compare with ===.",
    r"and\b|&": "Write && for 'and'.",
    r"or\b|\|(?!\|)": "Write || for 'or'.",
    r"\?\?|\|\|": "Put parentheses around ?? where it meets && or ||.",
    r"[\"']": "Close the quotes.",
    r"`": "Join text with +.",
    r"/": "There are no regular expressions: use includes(), startsWith() or endsWith().",
    r"\$?\{": "A condition is written bare, without ${...}.",
    r"[“”‘’]": "Use straight quotes.",
}


def parse_fully(text: str) -> Node:
    try:
        tree = cast(Node, _parser().parse(text))
    except UnexpectedInput as error:
        raise _unexpected(text, error) from None
    if len(text) > MAX_DEPTH and any(depth > MAX_DEPTH for _, depth in nodes.descendants(tree)):
        message = f"The expression is nested more than {MAX_DEPTH} deep."
        raise ExpressionError.of("expression-limit", message, "Split it up, or move its work into a tool.")
    return tree


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


def _unexpected(text: str, error: UnexpectedInput) -> AcmError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        message = "The expression ends too early." if text.strip() else "The expression is empty."
        return syntax_error(message, "Complete it, and close every bracket.")
    position = error.pos_in_stream or 0
    rest = text[position:]
    hint = next((hint for start, hint in _REMEDIES.items() if re.match(start, rest)), None)
    if re.search(r"\bnot\s+$", text[:position]):
        hint = "Write ! for 'not'."
    elif hint is None and rest[:1].isalnum() and re.search(r"\.\w+ *$", text[:position]):
        hint = "A field whose name has a space is written ['unit price']."
    message = f"Unexpected {rest[:12]!r} at character {position + 1} of the expression."
    return syntax_error(message, hint or "Expressions are a subset of JavaScript, such as outputs.t1.total > 100.")


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        if digits := match[1] or match[2] or match[3]:
            return chr(int(digits, 16))
        if match[4] in "123456789ux\r\u2028\u2029" or (match[4] == "0" and match.string[match.end() :][:1].isdigit()):
            raise syntax_error(f"{json.dumps(match[0])} does not start a valid escape.", "Write a backslash as \\\\.")
        return _ESCAPED.get(match[4], match[4])

    return from_units(_ESCAPE.sub(unescape, token[1:-1]))


def _checked_arguments(name: str, builtin: Builtin, args: list[Node]) -> list[Node]:
    usage = f"Call it as {name}({', '.join(builtin.takes.replace('amount', 'number').split())})."
    if not builtin.accepts(len(args)):
        raise syntax_error(f"{name}() does not take {len(args)} argument{'s' * (len(args) != 1)}.", usage)
    for position, arg in enumerate(args):
        wants_function = builtin.kind_at(position) == "function"
        if wants_function and isinstance(arg, Name) and arg.id in FUNCTIONS:
            args[position] = Arrow(["value"], FunctionCall(arg.id, [Name("value")]))
        elif wants_function != isinstance(arg, Arrow):
            need = "must be an arrow function, such as x => x.ok" if wants_function else "cannot be a function"
            raise syntax_error(f"Argument {position + 1} of {name}() {need}.", usage)
    return args


def _call(name: str, args: list[Node]) -> FunctionCall:
    if name not in FUNCTIONS:
        hint = "Read .length." if name in ("len", "size", "length") else near_matches(name, FUNCTIONS)
        raise ExpressionError.of("unknown-function", f"There is no function {name}().", hint)
    return FunctionCall(name, _checked_arguments(name, FUNCTIONS[name], args))


def _check_method(method: Method) -> None:
    if method.name not in METHODS_BY_NAME:
        hint = "Did you mean 'includes'?" if method.name == "contains" else near_matches(method.name, METHODS_BY_NAME)
        raise ExpressionError.of("unknown-function", f"There is no method {method.name}().", hint)
    method.args = _checked_arguments(method.name, METHODS_BY_NAME[method.name], list(method.args))


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def conditional(self, test: Node, then: Node, otherwise: Node) -> Node:
        return nodes.Conditional(test, then, otherwise)

    def nullish(self, *operands: Node) -> Node:
        return nodes.Logical("??", operands)

    def either(self, *operands: Node) -> Node:
        return nodes.Logical("||", operands)

    def both(self, *operands: Node) -> Node:
        return nodes.Logical("&&", operands)

    def binary(self, left: Node, op: Token, right: Node) -> Node:
        return nodes.Binary(str(op), left, right)

    def prefix(self, op: Token, operand: Node) -> Node:
        if op == "-" and isinstance(operand, Literal) and type(operand.value) in (int, float):
            return Literal(-operand.value)
        return nodes.Unary(str(op), operand)

    def chain(self, base: Node, *accessors: Accessor) -> Node:
        if accessors and isinstance(base, Name) and base.id in _NAMESPACES and isinstance(accessors[0], Method):
            base, accessors = _call(f"{base.id}.{accessors[0].name}", list(accessors[0].args)), accessors[1:]
        for accessor in accessors:
            if isinstance(accessor, Method):
                _check_method(accessor)
        return build_chain(base, list(accessors))

    def field(self, token: Token) -> Accessor:
        return Field(token.lstrip("?.").strip(), token[0] == "?")

    def method(self, token: Token, args: list[Node]) -> Accessor:
        return Method(token.lstrip("?.").strip(), args, token[0] == "?")

    def index(self, bracket: Token, key: Node) -> Accessor:
        if isinstance(key, Literal) and type(key.value) in (str, int):
            return Field(key.value, bracket[0] == "?")
        return nodes.Index(key, bracket[0] == "?")

    def number(self, token: Token) -> Node:
        return Literal(read_literal(str(token)))

    def string(self, token: Token) -> Node:
        return Literal(_unquote(token))

    def name(self, token: Token) -> Node:
        return Literal(CONSTANTS[str(token)]) if token in CONSTANTS else Name(str(token))

    def call(self, name: Token, args: list[Node]) -> Node:
        return _call(str(name), args)

    def array(self, *items: Node) -> Node:
        return nodes.Array(items)

    def object(self, *pairs: tuple[str, Node]) -> Node:
        return nodes.Object([key for key, _ in pairs], [item for _, item in pairs])

    def pair(self, token: Token, item: Node) -> tuple[str, Node]:
        key = _unquote(token) if token.type == "STRING" else str(token)
        if key == "__proto__":
            raise syntax_error("JavaScript does not treat '__proto__' as a key.", "Use another key.")
        return key, item

    def arguments(self, *args: Any) -> list[Node]:
        return list(args)

    def arrow(self, head: Token, body: Node) -> Node:
        params = re.findall(r"[\w$]+", head)
        for param in params:
            if param in _RESERVED or "$" in param or params.count(param) > 1:
                raise syntax_error(f"{param!r} cannot name a parameter here.", "Choose another name.")
        return Arrow(params, body)
