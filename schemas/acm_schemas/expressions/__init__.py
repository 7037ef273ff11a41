"""The expression language: a subset of JavaScript that gives JavaScript's answer or an error."""

from acm_schemas.expressions.expression import Expression, Reference, parse
from acm_schemas.expressions.semantics import ExpressionError, truthy
from acm_schemas.expressions.templates import escape, render, template_expressions, template_references

__all__ = [
    "Expression",
    "ExpressionError",
    "Reference",
    "escape",
    "parse",
    "render",
    "template_expressions",
    "template_references",
    "truthy",
]
