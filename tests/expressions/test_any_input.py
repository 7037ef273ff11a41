import json
import random
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from acm_schemas.expressions import ExpressionError, parse, render
from acm_schemas.expressions.grammar import parse_fully
from acm_schemas.expressions.library import FUNCTIONS, METHODS_BY_NAME
from acm_schemas.expressions.syntax import parse_tree

SCOPE = {"params": {"n": -1.5, "big": 10**400, "s": "a👍", "list": [1, "a", None, [], {}], "o": {"a": None}}}
ATOMS = [*(f"params.{name}" for name in [*SCOPE["params"], "x"]), "0", "1e300", "''", "null", "undefined", "x => x"]
OPERATORS = ["===", "!=", "<", "+", "-", "/", "%", "in", "&&", "??"]


def only_our_errors(text):
    with suppress(ExpressionError):
        return json.dumps(parse(text).evaluate(SCOPE), allow_nan=False)


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    first, second = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    args = rng.choice(["", second, f"{second}, {rng.choice(ATOMS)}"])
    return rng.choice(
        [
            f"({first} {rng.choice(OPERATORS)} {second})",
            f"{rng.choice(list(FUNCTIONS))}({args})",
            f"({first})?.{rng.choice(list(METHODS_BY_NAME))}({args})",
            f"({first})[{second}]",
            f"[{first}, {{a: {second}}}]",
        ]
    )


@settings(max_examples=500)
@given(st.text(st.characters()) | st.text("ab$.?[](){}'\"\\ux01e=!<>&|+-,: \n\ud800"))
def test_any_text_gives_a_value_or_our_error(text):
    only_our_errors(text)
    with suppress(ExpressionError):
        assert render(text, SCOPE) == text or "${" in text
        render("${" + text + "}", SCOPE)


def test_any_operation_on_any_value_gives_json_or_our_error():
    rng = random.Random(0)
    answers = [only_our_errors(random_expression(rng, rng.randint(1, 2))) for _ in range(8000)]
    assert sum(answer is not None for answer in answers) > 500


def test_the_shortcut_reads_as_the_grammar_does():
    def outcome(read, text):
        with suppress(ExpressionError):
            return repr(read(text))

    terms = ["outputs.t1?.a", "!item.in", "tasks.t1?.output.a", "$t1.true", "0", "010", "1.50", "1.", "null", "nullx"]
    terms += ["''", "'a && b'", '"it\'s"', "'\\n'", "'é'", "params.a.includes(1)"]
    joiners = [" === ", "!=", " <= ", ">", " && ", "||", " ?? ", " ", "=>", "\n"]
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choice(pieces) for pieces in ([terms, joiners] * 4)[: rng.randint(1, 7)])
        assert outcome(parse_tree, text) == outcome(parse_fully, text), text
