import pytest
from hypothesis import given
from hypothesis import strategies as st

from acm_schemas.expressions import ExpressionError, escape, render, template_expressions

SCOPE = {"params": {"n": 2.0, "list": [1, "a"], "none": None, "text": "${params.n}"}}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${params.list}", [1, "a"]),
        ("${ params.none }", None),
        ("${params.n} of ${params.list}, ${params.none}", '2 of [1,"a"], null'),
        ("$${params.n} costs $5", "${params.n} costs $5"),
        ("""${'/"}' + "'{"}""", "/\"}'{"),
        ("${{a: {b: 1}}}", {"a": {"b": 1}}),
        ("${params.text} ", "${params.n} "),
        ({"${key}": ["${params?.x}"], "left out": "${params?.x}", "kept": None}, {"${key}": [None], "kept": None}),
    ],
)
def test_render(template, expected):
    assert render(template, SCOPE) == expected


@pytest.mark.parametrize(
    ("template", "said"), [("${params.n", "never closed"), ("${}", "empty"), ("Dear ${params?.name}", "undefined")]
)
def test_faults(template, said):
    with pytest.raises(ExpressionError, match=said):
        render(template, SCOPE)


def test_template_expressions():
    found = template_expressions({"a": ["x ${params.n} $${no}"], "b": 1, "c": "${params.list}"})
    assert [expression.text for expression in found] == ["params.n", "params.list"]


@given(st.recursive(st.text("${}a'"), lambda inner: st.lists(inner) | st.dictionaries(st.text("${a"), inner)))
def test_escaped_data_renders_to_itself(data):
    assert render(escape(data), {}) == data
