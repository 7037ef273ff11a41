"""Expressions as conditions.

A term is a list of cases, each a condition and the constant or variable that the term then is. Where no case holds,
evaluation fails; so a test has both a condition for true and one for false.
"""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from acm_schemas.checks.logic import domains
from acm_schemas.checks.logic.diagrams import FALSE, TRUE, Condition, Diagrams
from acm_schemas.checks.logic.domains import Span, point, whole
from acm_schemas.checks.logic.variables import Variable, Variables
from acm_schemas.checks.types import quantities, shapes
from acm_schemas.checks.types.inference import RESULTS, member_type, quiet_type_of
from acm_schemas.checks.types.shapes import ABSENT, ANY, Type
from acm_schemas.diagnostics import Segments
from acm_schemas.expressions import nodes
from acm_schemas.expressions.evaluation import Frame, compile_node
from acm_schemas.expressions.expression import Reference, references_of
from acm_schemas.expressions.library import METHODS_BY_NAME
from acm_schemas.expressions.nodes import Chain, Field, Literal, Name, Node, Tolerance, describe
from acm_schemas.expressions.semantics import OPERATORS, UNDEFINED, ExpressionError, kind_of

_MAX_COMBINATIONS = 1024
_INDEPENDENT_ROOTS = ("outputs", "params", "context", "goal", "loops")
_UNKNOWN: Type = (*ANY, ABSENT)
_ORDER = shapes.from_schema({"enum": ["<", "=", ">"]}, {})
_HOLDS_FOR = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "===": "=", "==": "="}
_MIRRORED = str.maketrans("<>", "><")
_TYPEOF = {kind: "object" if kind in ("null", "array") else kind for kind in domains.KINDS}

Cases = list[tuple[Condition, Any]]


class Truth(NamedTuple):
    true: Condition
    false: Condition

    def negated(self) -> "Truth":
        return Truth(self.false, self.true)


@dataclass(slots=True)
class Conditions:
    """`available` tells when `outputs.<task>` or `policy.<task>` exists, given the root and the task.

    The outputs of `blocks` restate other values, so no fault is proved from them.
    """

    diagrams: Diagrams
    variables: Variables
    roots: Mapping[str, Type]
    available: Callable[[str, str], Condition]
    blocks: Container[str | int] = ()

    def test(self, node: Node) -> Truth:
        if isinstance(node, nodes.Binary) and (node.op in nodes.EQUALITIES or node.op in nodes.ORDERINGS):
            return self._comparison(node)
        if isinstance(node, nodes.Unary) and node.op == "!":
            return self.test(node.operand).negated()
        if isinstance(node, nodes.Logical) and node.op != "??":
            truths = [self.test(part) for part in node.operands]
            return self._all(truths) if node.op == "&&" else self._all([t.negated() for t in truths]).negated()
        return self.split(self.cases(node, Tolerance.NONE), domains.FALSY).negated()

    def split(self, cases: Cases, spans: list[Span]) -> Truth:
        """When a term lies in the spans, and when it lies outside them."""
        return self._gathered([(when, self._within(value, spans)) for when, value in cases])

    def cases(self, node: Node, tolerance: Tolerance) -> Cases:
        self.diagrams.spend(1)
        match node:
            case Literal(value):
                return [(TRUE, value)]
            case Chain(Name(), accessors) if all(isinstance(accessor, Field) for accessor in accessors):
                return self._path(node, tolerance)
            case Chain(nodes.Array(items), [nodes.Method("includes", [wanted])]) if all(
                isinstance(item, Literal) for item in items
            ):
                listed = [item.value for item in items if isinstance(item, Literal)]
                term = self.cases(wanted, Tolerance.NONE)
                return _as_cases(self._gathered([(when, self._is_among(value, listed)) for when, value in term]))
            case nodes.Binary(op) | nodes.Unary(op) if op == "!" or op in nodes.EQUALITIES or op in nodes.ORDERINGS:
                return _as_cases(self.test(node))
            case nodes.Logical():
                return self._first_decisive(node, tolerance)
            case nodes.Conditional(test, then, otherwise):
                branches = zip(self.test(test), (then, otherwise), strict=True)
                return [case for when, part in branches for case in self._under(when, self.cases(part, tolerance))]
            case nodes.Unary("typeof"):
                return self._type_names(node, tolerance)
            case nodes.FunctionCall("exists" | "Array.isArray" | "Boolean" as function, [operand]):
                return self._predicate(function, operand)
        exact = self._enumerated(node, tolerance)
        return self._opaque(node, tolerance) if exact is None else exact

    def _type_names(self, node: nodes.Unary, tolerance: Tolerance) -> Cases:
        term = self.cases(node.operand, Tolerance.LAST)
        if any(isinstance(value, Variable) and value.domain.quantities for _, value in term):
            return self._opaque(node, tolerance)
        return [(self.split(term, [whole(kind)]).true, name) for kind, name in _TYPEOF.items()]

    def _predicate(self, function: str, operand: Node) -> Cases:
        if function == "exists":
            return _as_cases(self.split(self.cases(operand, Tolerance.ALL), domains.NULLISH).negated())
        if function == "Array.isArray":
            return _as_cases(self.split(self.cases(operand, Tolerance.LAST), [whole("array")]))
        return _as_cases(self.test(operand))

    def variable(self, path: Segments) -> Variable:
        """The value at a path, which starts with its root."""
        if known := self.variables.find(path):
            return known
        type_ = self.roots.get(str(path[0]), _UNKNOWN)
        for key in path[1:]:
            may_stop = any(shape.kind in ("null", "undefined") for shape in type_)
            type_ = member_type(type_, key) or _UNKNOWN
            type_ = (*type_, ABSENT) if may_stop else type_
        name = describe(Chain(Name(str(path[0])), [Field(key) for key in path[1:]]))
        return self.variables.add(path, name, type_, [path], uncertain=not self._is_independent(path))

    def _is_independent(self, path: Segments) -> bool:
        restated = path[0] == "outputs" and len(path) > 1 and path[1] in self.blocks
        return path[0] in _INDEPENDENT_ROOTS and not restated

    def skipped_by(self, chain: Chain, tolerance: Tolerance) -> Condition:
        """When the chain is undefined because it allows for a task that is not there."""
        first = chain.accessors[0]
        names_task = isinstance(chain.base, Name) and chain.base.id in nodes.TASK_ROOTS and isinstance(first, Field)
        if not names_task or not nodes.skips_rest(chain, 0, tolerance):
            return FALSE
        return self.diagrams.without(TRUE, self.available(describe(chain.base), str(nodes.static_path(chain)[0])))

    def _path(self, chain: Chain, tolerance: Tolerance) -> Cases:
        variable = self.variable((describe(chain.base), *nodes.static_path(chain)))
        if not nodes.skips_rest(chain, len(chain.accessors) - 1, tolerance):
            return [(self.variables.among(variable, [whole("undefined")], inside=False), variable)]
        return self._unless(self.skipped_by(chain, tolerance), variable)

    def _unless(self, skipped: Condition, variable: Variable) -> Cases:
        cases: Cases = [(self.diagrams.without(TRUE, skipped), variable), (skipped, UNDEFINED)]
        return [case for case in cases if case[0] != FALSE]

    def _first_decisive(self, node: nodes.Logical, tolerance: Tolerance) -> Cases:
        *leading, last = nodes.operands(node, tolerance)
        found: Cases = []
        reached = TRUE
        for operand in leading:
            term = self._under(reached, self.cases(*operand))
            passed = self.split(term, domains.NULLISH if node.op == "??" else domains.FALSY)
            reached, decided = passed.negated() if node.op == "&&" else passed
            found += self._under(decided, term)
        return found + self._under(reached, self.cases(*last))

    def _enumerated(self, node: Node, tolerance: Tolerance) -> Cases | None:
        """Evaluate the term for each combination of what it reads, if those are few."""
        options = [self._options(reference) for reference in references_of(node, tolerance)]
        if not 0 < math.prod(map(len, options)) <= _MAX_COMBINATIONS:
            return None
        code = compile_node(node, tolerance)
        found: dict[tuple[str, Any], list[Condition]] = {}
        for choice in product(*options):
            self.diagrams.spend(len(choice))
            try:
                value = code(Frame(_scope([(path, value) for _, path, value in choice])))
            except ExpressionError:
                continue
            if kind_of(value) in ("array", "object"):
                return None
            found.setdefault((kind_of(value), value), []).append(self.diagrams.all_of(when for when, _, _ in choice))
        return [(self.diagrams.any_of(conditions), value) for (_, value), conditions in found.items()]

    def _options(self, reference: Reference) -> list[tuple[Condition, Segments, Any]]:
        """Each value that a reference can have, with when and where; none if they cannot be listed."""
        path = (reference.root, *reference.path)
        if len(path) < 2 or not all(isinstance(key, str) and key != "length" for key in path):
            return []
        listed = self._listed(self.variable(path)) or []
        if not (listed and self._may_be_missing(reference)):
            return [(when, path, value) for when, value in listed]
        there = self.available(reference.root, str(path[1]))
        missing = (self.diagrams.without(TRUE, there), path[:2], UNDEFINED)
        return [*((when, path, value) for when, value in self._under(there, listed)), missing]

    def _opaque(self, node: Node, tolerance: Tolerance) -> Cases:
        references = references_of(node, tolerance)
        skipped = self.skipped_by(node, tolerance) if isinstance(node, Chain) else FALSE
        # A term that allows for a missing task depends on what ran, unless that has been split off here.
        uncertain = any(
            not self._is_independent((ref.root, *ref.path)) or self._may_be_missing(ref)
            for ref in references[skipped != FALSE :]
        )
        reads = [(reference.root, *reference.path) for reference in references]
        name = describe(node)
        variable = self.variables.find(name) or self.variables.add(
            name, name, self._type_of_term(node, tolerance), reads, uncertain=uncertain
        )
        return self._unless(skipped, variable)

    def _type_of_term(self, node: Node, tolerance: Tolerance) -> Type:
        inferred = quiet_type_of(node, self.roots, tolerance)
        return inferred if shapes.formats_of(inferred) else _result_type(node)

    def _may_be_missing(self, reference: Reference) -> bool:
        """Whether the reference allows for a task that really may not have run."""
        root, path = reference.root, reference.path
        return (
            root in nodes.TASK_ROOTS
            and reference.first_optional
            and bool(path)
            and self.available(root, str(path[0])) != TRUE
        )

    def _comparison(self, node: nodes.Binary) -> Truth:
        op = node.op.replace("!", "=")
        left, right = (self.cases(*operand) for operand in nodes.operands(node))
        self.diagrams.spend(len(left) * len(right))
        pairs = product(left, right)
        truth = self._gathered([(self.diagrams.both(a[0], b[0]), self._compare(op, a[1], b[1])) for a, b in pairs])
        return truth if op == node.op else truth.negated()

    def _compare(self, op: str, left: Any, right: Any) -> Truth:
        if isinstance(left, Variable):
            return self._relate(op, left, right) if isinstance(right, Variable) else self._against(op, left, right)
        if isinstance(right, Variable):
            return self._against(op.translate(_MIRRORED), right, left)
        try:
            return Truth(TRUE, FALSE) if OPERATORS[op](left, right) else Truth(FALSE, TRUE)
        except ExpressionError:
            return Truth(FALSE, FALSE)

    def _against(self, op: str, variable: Variable, constant: Any) -> Truth:
        if constant is None or constant is UNDEFINED:
            spans = domains.NULLISH if op == "==" else [point(constant)]
            return Truth(FALSE, FALSE) if op in nodes.ORDERINGS else self._within(variable, spans)
        if variable.domain.quantities:
            if (place := quantities.position(constant, variable.domain.quantities)) is None:
                name = f"how {variable.name} compares with {constant!r}"
                order = self.variables.add(name, name, _ORDER, variable.reads, uncertain=variable.uncertain)
                return self._within(order, [point(sign) for sign in _HOLDS_FOR[op]])
            constant = place
        if op in nodes.ORDERINGS:
            opposite = op.translate(_MIRRORED)[0] + "=" * (len(op) == 1)
            true, false = [domains.ordered(op, constant)], [domains.ordered(opposite, constant)]
        else:
            true = [point(constant)]
            false = [*domains.NULLISH, domains.ordered("<", constant), domains.ordered(">", constant)]
        return Truth(self.variables.among(variable, true), self.variables.among(variable, false))

    def _is_among(self, value: Any, listed: list[Any]) -> Truth:
        if listed and isinstance(value, Variable) and value.domain.quantities:
            return self._all([self._against("===", value, item).negated() for item in listed]).negated()
        return self._within(value, list(map(point, listed)))

    def _relate(self, op: str, left: Variable, right: Variable) -> Truth:
        if left is right:
            return Truth(TRUE, FALSE) if "=" in op else Truth(FALSE, TRUE)
        if right.domain.values is not None and (listed := self._listed(left)) is not None:
            return self._gathered([(when, self._compare(op, value, right)) for when, value in listed])
        if left.number > right.number:
            left, right, op = right, left, op.translate(_MIRRORED)
        name, reads = f"how {left.name} compares with {right.name}", [*left.reads, *right.reads]
        uncertain = left.uncertain or right.uncertain
        order = self.variables.add((left.number, right.number), name, _ORDER, reads, uncertain=uncertain)
        return self._within(order, [point(sign) for sign in _HOLDS_FOR[op]])

    def _within(self, value: Any, spans: list[Span]) -> Truth:
        if isinstance(value, Variable):
            return Truth(self.variables.among(value, spans), self.variables.among(value, spans, inside=False))
        inside = any(low <= point(value)[0] < high for low, high in spans)
        return Truth(TRUE, FALSE) if inside else Truth(FALSE, TRUE)

    def _listed(self, variable: Variable) -> Cases | None:
        if variable.domain.values is None:
            return None
        self.diagrams.spend(len(variable.domain.values))
        return [(self.variables.among(variable, [point(value)]), value) for value in variable.domain.values]

    def _under(self, condition: Condition, cases: Cases) -> Cases:
        narrowed = [(self.diagrams.both(condition, when), value) for when, value in cases]
        return [case for case in narrowed if case[0] != FALSE]

    def _gathered(self, parts: list[tuple[Condition, Truth]]) -> Truth:
        if len(parts) == 1 and parts[0][0] == TRUE:
            return parts[0][1]
        both, any_of = self.diagrams.both, self.diagrams.any_of
        return Truth(*(any_of(both(when, truth[side]) for when, truth in parts) for side in (0, 1)))

    def _all(self, truths: list[Truth]) -> Truth:
        true, false = truths[0]
        for truth in truths[1:]:
            false = self.diagrams.either(false, self.diagrams.both(true, truth.false))
            true = self.diagrams.both(true, truth.true)
        return Truth(true, false)


def _as_cases(truth: Truth) -> Cases:
    return [(truth.true, True), (truth.false, False)]


def _result_type(node: Node) -> Type:
    if isinstance(node, nodes.Binary) and node.op != "+":
        return shapes.BOOLEAN if node.op == "in" else shapes.NUMBER
    accessors = node.accessors if isinstance(node, Chain) else []
    last = accessors[-1] if accessors else None
    type_ = RESULTS.get(METHODS_BY_NAME[last.name].gives) if isinstance(last, nodes.Method) else None
    if type_ is None:
        return _UNKNOWN
    return (*type_, ABSENT) if any(accessor.optional for accessor in accessors) else type_


def _scope(values: list[tuple[Segments, Any]]) -> dict[Any, Any]:
    scope: dict[Any, Any] = {}
    for path, value in sorted(values, key=lambda pair: len(pair[0])):
        holder = scope
        for key in path[:-1]:
            holder = holder.setdefault(key, {}) if isinstance(holder, dict) else None
        if isinstance(holder, dict) and value is not UNDEFINED:
            holder[path[-1]] = value
    return scope
