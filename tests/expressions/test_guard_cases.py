import json

from acm_schemas.expressions import ExpressionError, parse


def answer(text, scope):
    try:
        return parse(text).test(scope)
    except ExpressionError:
        return "error"


def test_every_recorded_guard_gets_an_accepted_answer(shared):
    recorded = json.loads((shared / "data/acm/guards.json").read_text(encoding="utf-8"))
    wrong = [case for case in recorded["cases"] if answer(case["expr"], recorded["scope"]) not in case["accept"]]
    assert recorded["cases"]
    assert wrong == []
