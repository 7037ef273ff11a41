"""One expression in its place: parsed, its reads checked, and typed."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.logic.diagrams import OverBudget
from acm_schemas.checks.reads import TASK_ROOTS, ReadChecker
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.inference import Inference, member_type
from acm_schemas.checks.types.shapes import ANY, Type
from acm_schemas.diagnostics import Segments, Severity
from acm_schemas.expressions import Expression, ExpressionError, Reference, nodes, parse
from acm_schemas.expressions.evaluation import Frame
from acm_schemas.expressions.semantics import UNDEFINED
from acm_schemas.expressions.templates import split

DYNAMIC = object()
_ESCAPED = re.compile(r"\$\$\{([^{}]*)\}")


class Typed(NamedTuple):
    """`value` is DYNAMIC unless it is known before the run."""

    type: Type
    value: Any = DYNAMIC


@dataclass(slots=True)
class Site:
    """What the expressions of one part of a plan or contract can see.

    `known` holds the values of some roots. `guarded_keys` are the root and last key of what guards look at, and
    `parameters_read` gathers the parameters in use. A contract's expressions have no `reader`.
    """

    findings: Findings
    roots: Mapping[str, Type]
    known: Mapping[str, Any]
    guarded_keys: Collection[Segments]
    parameters_read: set[str | int | None]
    reader: ReadChecker | None = None

    def seeing(self, **roots: Type) -> "Site":
        return replace(self, roots={**self.roots, **roots})

    def parsed(self, text: str, at: Segments) -> Expression | None:
        try:
            return parse(text)
        except ExpressionError as error:
            self._report(error, at, "error")
            return None

    def condition(self, text: str, at: Segments) -> Expression | None:
        """Check a condition. Returns it if it has no faults."""
        errors = self.findings.errors
        expression = self.parsed(text, at)
        if expression is None:
            return None
        type_ = self.check(expression, at).type
        if all(shape.kind in ("array", "object") and not shape.implied for shape in type_):
            message = f"{expression.text} is {shapes.in_words(type_)}, which is true even when it is empty."
            self.findings.warn("always-true", at, message, "Test its length, or one of its fields.")
        return expression if self.findings.errors == errors else None

    def text(self, template: str, at: Segments) -> Typed:
        """Check a string that may hold `${...}`."""
        try:
            parts = split(template) if "${" in template else (template,)
        except ExpressionError as error:
            self._report(error, at, "error")
            return Typed(ANY)
        if "$${" in template:
            self._check_escapes(template, at)
        if len(parts) == 1 and isinstance(parts[0], Expression):
            return self.check(parts[0], at)
        values = [part if isinstance(part, str) else self.check(part, at).value for part in parts]
        if all(isinstance(value, str) for value in values):
            text = "".join(values)
            return Typed(
                shapes.STRING if any(isinstance(p, Expression) for p in parts) else shapes.from_literal(text), text
            )
        return Typed(shapes.STRING)

    def leaf(self, template: Any, at: Segments) -> Typed:
        """Check a template that is no list or object."""
        if isinstance(template, str) and "${" in template:
            return self.text(template, at)
        if template is None or isinstance(template, str | int) or (type(template) is float and math.isfinite(template)):
            return Typed(shapes.from_literal(template), template)
        self.findings.error("not-json", at, "This value is not JSON.", "Use text, a finite number, a list or a dict.")
        return Typed(ANY)

    def template(self, template: Any, at: Segments) -> Type:
        """Check a template of which no type is demanded."""
        if isinstance(template, dict):
            return shapes.record({key: self.template(item, (*at, key)) for key, item in template.items()})
        if isinstance(template, list):
            return (shapes.ListOf(shapes.union([self.template(item, (*at, n)) for n, item in enumerate(template)])),)
        return self.leaf(template, at).type

    def _check_escapes(self, template: str, at: Segments) -> None:
        """`$${outputs.t1.total}` was most likely meant as a dollar sign and an amount."""
        for escaped in _ESCAPED.finditer(template):
            try:
                references = parse(escaped[1].strip()).references
            except ExpressionError:
                continue
            if references and all(map(self._exists, references)):
                message = f"{escaped[0]} is not evaluated: it gives the text {escaped[0][1:]}, since $${{ is an escape."
                hint = f"For a dollar sign and then the value, write ${{'$'}}{escaped[0][1:]}."
                self.findings.warn("escaped-expression", at, message, hint)

    def _exists(self, reference: Reference) -> bool:
        type_ = self.roots.get(reference.root, ())
        if reference.root in TASK_ROOTS:
            return bool(self.reader and reference.path and reference.path[0] in self.reader.paths.graph.index)
        for key in reference.path:
            type_ = member_type(type_, key)
        return bool(type_) and bool(reference.path or reference.root in ("item", "index"))

    def check(self, expression: Expression, at: Segments) -> Typed:
        references, errors = expression.references, self.findings.errors
        self.parameters_read.update(ref.path[0] if ref.path else None for ref in references if ref.root == "params")
        failure = None
        if all(reference.root in self.known for reference in references):
            try:
                value = expression.run(Frame(self.known))
            except ExpressionError as error:
                failure = error
            else:
                plain = value is UNDEFINED or (not references and not isinstance(value, dict | list))
                return Typed(shapes.from_literal(value) if plain else shapes.from_data(value), value)
        if self.reader:
            self.reader.check_names(expression, at)
            if self.findings.errors == errors:
                self.reader.check_presence(expression, at)
            elif "-" in expression.text:  # An id such as get-order was read as a subtraction, which is not typed.
                return Typed(ANY)
        inference = Inference(self.roots, self.findings, at, partial(self._is_tested, expression), self.fact_severity)
        type_ = inference.type_of(expression.tree)
        if failure and self.findings.errors == errors and (not references or self.fact_severity() == "error"):
            self._report(failure, at, "error")
        return Typed(type_)

    def _is_tested(self, expression: Expression, root: str, key: str | int) -> bool:
        """Whether the expression, or a guard before it, may have made sure of this key."""
        literals = (node.value for node, _ in nodes.descendants(expression.tree) if isinstance(node, nodes.Literal))
        allowed_for = any(key in reference.path for reference in expression.references if reference.optional)
        return allowed_for or (root, key) in self.guarded_keys or key in literals

    def fact_severity(self) -> Severity:
        """A fact that is wrong or absent does no harm on a branch that the facts themselves may rule out."""
        if self.reader is None:
            return "warning"
        try:
            return "warning" if self.reader.paths.depends_on_facts(self.reader.when()) else "error"
        except OverBudget:
            return "warning"

    def _report(self, error: ExpressionError, at: Segments, severity: Severity) -> None:
        for fault in error.diagnostics:
            self.findings.add(severity, fault.code, at, fault.message, fault.hint)
