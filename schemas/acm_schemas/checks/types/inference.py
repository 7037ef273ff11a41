"""The type of an expression, and its faults. An operation is refused only if no value of its operands could suit it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.types import quantities, shapes
from acm_schemas.checks.types.shapes import (
    ABSENT,
    ANY,
    BOOLEAN,
    NUMBER,
    STRING,
    ListOf,
    Shape,
    Type,
    in_words,
    kinds_of,
)
from acm_schemas.diagnostics import Segments, Severity
from acm_schemas.expressions import nodes
from acm_schemas.expressions.evaluation import name_hint
from acm_schemas.expressions.library import FUNCTIONS, METHODS, Builtin
from acm_schemas.expressions.nodes import Chain, Field, Literal, Method, Name, Node, Tolerance, describe
from acm_schemas.expressions.quantities import WORDS
from acm_schemas.expressions.semantics import a_kind, kind_of
from acm_schemas.quantities import DECIMAL, DURATION

_NOTHING = {"null", "undefined"}
_CONVERT = "Convert with Number() or String(), or read another field."
RESULTS: dict[str, Type] = {"boolean": BOOLEAN, "number": NUMBER, "string": STRING, "array": (ListOf(ANY),)}
_TYPE_NAMES = shapes.from_schema({"enum": ["boolean", "number", "object", "string", "undefined"]}, {})
_WHERE = {
    "item": "in a task or a block with forEach. That of an outer loop is loops.<id>.item",
    "index": "in a task with forEach, or in a loop",
    "loops": "in the rounds of a loop",
    "previous": "in a while loop",
    "error": "in a block's handlers",
    "output": "in verification, invariants and a compensation's input. Another task's output is outputs.<id>",
    "input": "once a task's input is bound: in verification, approval, idemKey, policyInput and compensation",
}


@dataclass(slots=True)
class Inference:
    """Types one expression. `is_tested` tells whether the plan looks at a root's key before relying on it."""

    roots: Mapping[str, Type]
    findings: Findings
    at: Segments
    is_tested: Callable[[str, str | int], bool]
    fact_severity: Callable[[], Severity]

    def type_of(self, node: Node, tolerance: Tolerance = Tolerance.NONE) -> Type:
        if isinstance(node, Chain):
            return self._chain(node, tolerance)
        if isinstance(node, Literal):
            return shapes.from_literal(node.value)
        if isinstance(node, Name):
            return self._name(node.id, tolerance)
        return self._combined(node, [self.type_of(*operand) for operand in nodes.operands(node, tolerance)])

    def _combined(self, node: Node, types: list[Type]) -> Type:
        """The type of a node, from those of its operands."""
        match node:
            case nodes.Binary():
                return self._binary(node, *types)
            case nodes.Unary():
                return self._unary(node, types[0])
            case nodes.Logical(op):
                passed_on = (tuple(s for s in one if op == "&&" or s.kind not in _NOTHING) for one in types[:-1])
                return shapes.union([*passed_on, types[-1]])
            case nodes.Conditional():
                return shapes.union(types[1:])
            case nodes.FunctionCall(function, args):
                self._arguments(function, FUNCTIONS[function], args, types)
                gives = FUNCTIONS[function].gives
                return _amount_type(types) if gives == "amount" else RESULTS.get(gives, ANY)
            case nodes.Array():
                return (ListOf(shapes.union(types)),)
            case nodes.Object(keys):
                return shapes.record(dict(zip(keys, types, strict=True)))
        return ANY

    def _unary(self, node: nodes.Unary, operand: Type) -> Type:
        if node.op in ("!", "typeof"):
            return BOOLEAN if node.op == "!" else _TYPE_NAMES
        if signed := tuple(shape for shape in operand if shape.format in (DECIMAL, DURATION)):
            return (*signed, *NUMBER) if "number" in kinds_of(operand) else signed
        self._expect(node.operand, operand, {"number"}, node.op)
        return NUMBER

    def _name(self, name: str, tolerance: Tolerance) -> Type:
        if name in self.roots:
            return self.roots[name]
        hint = f"It exists only {_WHERE[name]}." if name in _WHERE else name_hint(name, list(self.roots))
        if name not in _WHERE and hint.startswith("Known"):
            hint = f"If it is text, put it in quotes. {hint}"
        severity: Severity = "warning" if tolerance is Tolerance.ALL else "error"
        self.findings.add(severity, "unknown-name", self.at, f"{name!r} is not defined here.", hint)
        return ANY

    def _chain(self, chain: Chain, tolerance: Tolerance) -> Type:
        current = self.type_of(chain.base, max(tolerance, Tolerance.LAST) if chain.accessors[0].optional else tolerance)
        may_skip = False
        for position, accessor in enumerate(chain.accessors):
            tolerant = nodes.skips_rest(chain, position, tolerance)
            may_skip |= tolerant or accessor.optional
            if isinstance(accessor, Method):
                current = self._method(chain, position, accessor, current)
            elif isinstance(accessor, Field):
                current = self._field(chain, position, accessor.key, current, tolerant)
            else:
                self._expect(accessor.key, self.type_of(accessor.key), {"string", "number"}, "A key")
                current = shapes.union(STRING if s.kind == "string" else s.item() for s in current)
        return shapes.union([current, (ABSENT,)]) if may_skip else shapes.present(current) or ANY

    def _field(self, chain: Chain, position: int, key: str | int, holder: Type, tolerant: bool) -> Type:
        found = member_type(holder, key)
        if not found:
            self._report_no_field(chain, position, key, holder, tolerant)
            return ANY
        if not tolerant and shapes.OPTIONAL in found and not self.is_tested(describe(chain.base), key):
            message = f"{describe(chain, position + 1)} is optional, and reading it fails when it is absent."
            self.findings.warn("optional-field", self.at, message, "Give it a default with ??, or test it first.")
        return found

    def _report_no_field(self, chain: Chain, position: int, key: str | int, holder: Type, tolerant: bool) -> None:
        path = describe(chain, position)
        names = [name for shape in holder for name in shape.names]
        names += ["length"] if kinds_of(holder) & {"array", "string"} else []
        misspelt = bool(self.findings.closest(str(key), names, cutoff=0.8))
        code, message = "unknown-field", f"{path} has no field {key!r}."
        hint = self.findings.suggest(key, names)
        severity: Severity = "warning" if tolerant and not misspelt else "error"
        if not any(shape.kind == "object" for shape in holder):
            message = f"{path} is {in_words(holder)}, so it has no field {key!r}."
            if not misspelt:
                hint = "Pick an item with [0], or use map() or some()." if "array" in kinds_of(holder) else "Remove it."
        elif path == "params":
            code, message = "unknown-parameter", f"The plan has no parameter {key!r}."
            hint = hint if names else "Declare it under the plan's parameters."
        elif re.match(r"(context|goal)\b", path):
            if tolerant or self.is_tested(describe(chain.base), key):
                return
            code, severity = "unknown-fact", self.fact_severity()
            if path == "goal" and not names:
                code, message = "no-goal", f"goal.{key} is read, but the plan has no goal, so it cannot be run."
                hint = "Put the plan in a plan file that states its goal, or use a parameter."
            elif path == "context" and not misspelt:
                hint = f"Facts are read as context.facts.{key}."
        self.findings.add(severity, code, self.at, message, hint)

    def _method(self, chain: Chain, position: int, accessor: Method, receiver: Type) -> Type:
        offers = {
            kind: METHODS[kind][accessor.name] for kind in kinds_of(receiver) if accessor.name in METHODS.get(kind, ())
        }
        if accessor.name == "toFixed" and DECIMAL in shapes.formats_of(receiver):
            offers = {"number": METHODS["number"][accessor.name]}
        if not offers:
            message = f"{describe(chain, position)} is {in_words(receiver)}, which has no method {accessor.name}()."
            self.findings.error("type-mismatch", self.at, message, _CONVERT)
            return ANY
        items = shapes.union(shape.item() for shape in receiver if shape.kind in ("array", "any")) or ANY
        types = [self._argument_type(accessor.name, arg, items) for arg in accessor.args]
        if len(offers) > 1:
            return shapes.union(RESULTS.get(builtin.gives, ANY) for builtin in offers.values())
        [(kind, builtin)] = offers.items()
        self._arguments(accessor.name, builtin, accessor.args, types)
        if kind == "array" and accessor.name in ("includes", "indexOf"):
            holder = Chain(chain.base, chain.accessors[:position]) if position else chain.base
            self._check_listed(accessor.args[0], items, f"an item of {describe(holder)}")
            for listed in holder.items if isinstance(holder, nodes.Array) else ():
                self._check_listed(listed, types[0], describe(accessor.args[0]))
        special: dict[str, Type] = {"map": (ListOf(shapes.union(types)),), "split": (ListOf(STRING),)}
        if accessor.name == "reduce" and any(map(shapes.formats_of, types)):
            special["reduce"] = shapes.union(types if types[1:] else [*types, items])
        derived = {"same": (ListOf(items),), "item": (*items, ABSENT)}
        return special.get(accessor.name) or derived.get(builtin.gives) or RESULTS.get(builtin.gives, ANY)

    def _argument_type(self, method: str, arg: Node, items: Type) -> Type:
        """For an arrow function, the type of what it gives."""
        if not isinstance(arg, nodes.Arrow):
            return self.type_of(arg)
        given = [ANY, items, shapes.COUNT] if method == "reduce" else [items, shapes.COUNT]
        outer = self.roots
        self.roots = {**outer, **dict.fromkeys(arg.params, ANY), **dict(zip(arg.params, given, strict=False))}
        result = self.type_of(arg.body)
        self.roots = outer
        return result

    def _arguments(self, name: str, builtin: Builtin, args: Sequence[Node], types: list[Type]) -> None:
        for position, arg in enumerate(args):
            if (wanted := builtin.kind_at(position)) == "amount":
                wanted = "any" if DECIMAL in shapes.formats_of(types[position]) else "number"
            if wanted not in ("any", "function"):
                self._expect(arg, types[position], {wanted}, f"{name}()")

    def _binary(self, node: nodes.Binary, left: Type, right: Type) -> Type:
        op, shared = node.op, kinds_of(left) & kinds_of(right)
        if op != "in" and (shapes.formats_of(left) or shapes.formats_of(right)):
            return self._with_quantities(node, left, right)
        if op == "in":
            self._expect(node.right, right, {"object", "array"}, "The right side of `in`")
        elif op in nodes.EQUALITIES:
            self._equality(node, left, right, shared)
        elif op == "+":
            addable = tuple(Shape(kind) for kind in ("number", "string") if kind in shared)
            return addable or self._unlike(node, left, right, "added")
        elif op not in nodes.ORDERINGS:
            self._expect(node.left, left, {"number"}, op)
            self._expect(node.right, right, {"number"}, op)
            return NUMBER
        elif not shared & {"number", "string", "boolean"}:
            self._unlike(node, left, right, "compared")
        return BOOLEAN

    def _with_quantities(self, node: nodes.Binary, left: Type, right: Type) -> Type:
        op = node.op
        if op not in nodes.EQUALITIES and op not in nodes.ORDERINGS:
            return quantities.result_type(op, left, right) or self._unlike(node, left, right, f"combined with {op}")
        with_null = op in nodes.EQUALITIES and (kinds_of(left) <= _NOTHING or kinds_of(right) <= _NOTHING)
        if not (with_null or "boolean" in kinds_of(left) & kinds_of(right) or quantities.may_be_compared(left, right)):
            self._unlike(node, left, right, "compared")
        for side, other in ((node.left, right), (node.right, left)) if op in nodes.ORDERINGS else ():
            text = side.value if isinstance(side, Literal) else None
            if isinstance(text, str) and (name := quantities.unreadable_as(text, other)):
                message = f"{describe(side)} cannot be read as {WORDS[name]}."
                self.findings.error("type-mismatch", self.at, message, "Write a plain numeral, or ISO 8601.")
        return BOOLEAN

    def _equality(self, node: nodes.Binary, left: Type, right: Type, shared: set[str]) -> None:
        if shared & {"number", "string", "boolean"}:
            if isinstance(node.right, Literal):
                self._check_listed(node.right, left, describe(node.left) if left[0].declared else "The value")
            elif isinstance(node.left, Literal):
                self._check_listed(node.left, right, describe(node.right))
        elif not (kinds_of(left) <= _NOTHING or kinds_of(right) <= _NOTHING):
            self._unlike(node, left, right, "compared")

    def _check_listed(self, node: Node, wanted: Type, name: str) -> None:
        if isinstance(node, Literal) and not nodes.is_nullish(node) and (allowed := excluded_by(node.value, wanted)):
            message = f"{describe(node)} is not a value that {name} can have."
            self.findings.error("not-in-enum", self.at, message, enum_hint(node.value, allowed, self.findings))

    def _expect(self, node: Node, actual: Type, kinds: set[str], user: str) -> None:
        if not kinds & kinds_of(actual):
            wanted = " or ".join(map(a_kind, sorted(kinds)))
            message = f"{user} needs {wanted}, but {describe(node)} is {in_words(actual)}."
            self.findings.error("type-mismatch", self.at, message, _CONVERT)

    def _unlike(self, node: nodes.Binary, left: Type, right: Type, verb: str) -> Type:
        sides = f"{describe(node.left)} is {in_words(left)} and {describe(node.right)} is {in_words(right)}"
        hint = "Compare their fields or lengths." if kinds_of(left) & kinds_of(right) - _NOTHING else _CONVERT
        self.findings.error("type-mismatch", self.at, f"{sides}, so they cannot be {verb}.", hint)
        return ANY


def quiet_type_of(node: Node, roots: Mapping[str, Type], tolerance: Tolerance = Tolerance.NONE) -> Type:
    """The type alone, of an expression whose faults are reported elsewhere."""
    return Inference(roots, Findings(), (), lambda *_: True, lambda: "warning").type_of(node, tolerance)


def _amount_type(arguments: list[Type]) -> Type:
    if not any(DECIMAL in shapes.formats_of(one) for one in arguments):
        return NUMBER
    may_be_numbers = all("number" in kinds_of(one) for one in arguments)
    return (*shapes.QUANTITIES[DECIMAL], *(NUMBER if may_be_numbers else ()))


def member_type(holder: Type, key: str | int) -> Type:
    """The type of `holder[key]`; empty when none of its shapes has such a member."""
    found = [_member(shape, key) for shape in holder if shape.kind not in _NOTHING]
    if len(found) == 1:
        return found[0]
    return shapes.union(one or (ABSENT,) for one in found) if any(found) else ()


def _member(shape: Shape, key: str | int) -> Type:
    if shape.kind in ("any", "object"):
        return shape.child(key)
    if shape.kind not in ("array", "string"):
        return ()
    if key == "length":
        return shapes.COUNT
    if not (str(key).isascii() and str(key).isdigit() and len(str(key)) < 10):
        return ()
    return shape.child(int(key)) if shape.kind == "array" else (*STRING, ABSENT)


def excluded_by(value: object, wanted: Type) -> list[object]:
    """The values of an enum that `value` is not among; empty if it is, or if there is no enum."""
    alike = [shape for shape in wanted if shape.kind in ("any", kind_of(value))]
    if not any(shape.declared for shape in alike) or any(s.values is None or value in s.values for s in alike):
        return []
    return [allowed for shape in alike for allowed in shape.values or ()]


def enum_hint(value: object, allowed: list[object], findings: Findings) -> str:
    if isinstance(value, str):
        return findings.suggest(value, [str(one) for one in allowed])
    return f"Use one of {', '.join(map(json.dumps, allowed[:8]))}."
