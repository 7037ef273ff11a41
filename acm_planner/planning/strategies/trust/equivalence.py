"""Whether two plans make the same writes, under the same guards and in a fitting order. In doubt, they do not."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from acm_schemas.checks.rewriting import follow, rewrite, template_tree
from acm_schemas.documents import Body, Capability, Plan, Task
from acm_schemas.expressions import ExpressionError, nodes, parse

_MOST_ATOMS = 10
_MAY_DECIDE = re.compile(r"\b(raise|assert|one)\b")  # Other code counts only where a call or a guard reads it.
_ALWAYS = nodes.Literal(True)
# Each comparison as (operator, whether its sides swap, whether it is negated).
_COMPARISONS = {
    "<": ("<", False, False),
    ">": ("<", True, False),
    ">=": ("<", False, True),
    "<=": ("<", True, True),
    "===": ("==", False, False),
    "==": ("==", False, False),
    "!==": ("==", False, True),
    "!=": ("==", False, True),
}


class _TooIntricate(Exception):
    """The plan has code that decides, a jump or a handler, or a cycle."""


@dataclass(frozen=True, slots=True)
class _Write:
    call: str
    condition: nodes.Node
    approval: Any
    after: frozenset[str]


def makes_same_writes(plan: Plan, known: Plan, contracts: Mapping[str, Capability], facts: Mapping[str, Any]) -> bool:
    """`plan` may wait for more than `known` does, but not for less."""
    try:
        ours, theirs = (_CanonicalForm(one, contracts, facts).writes for one in (plan, known))
        for write in ours:
            if (twin := next((other for other in theirs if _is_same(write, other)), None)) is None:
                return False
            theirs.remove(twin)
    except (_TooIntricate, ExpressionError):
        return False
    return not theirs


def _is_same(write: _Write, known: _Write) -> bool:
    if write.call != known.call or not write.after >= known.after or known.approval not in (False, write.approval):
        return False
    atoms: dict[str, bool] = {}
    for condition in (write.condition, known.condition):
        _is_true(condition, atoms)
    if len(atoms) > _MOST_ATOMS:
        return False
    worlds = (dict(zip(atoms, values, strict=True)) for values in product((False, True), repeat=len(atoms)))
    return all(_is_true(write.condition, world) == _is_true(known.condition, world) for world in worlds)


def _is_true(node: nodes.Node, atoms: dict[str, bool]) -> bool:
    """Atoms that have no value yet are added."""
    match node:
        case nodes.Literal(bool(value)):
            return value
        case nodes.Unary("!", inner):
            return not _is_true(inner, atoms)
        case nodes.FunctionCall("Boolean", [inner]):
            return _is_true(inner, atoms)
        case nodes.Logical("&&" | "||" as operator, parts):
            truths = [_is_true(part, atoms) for part in parts]
            return all(truths) if operator == "&&" else any(truths)
        case nodes.Binary("===" | "==", inner, nodes.Literal(bool(value))):
            return _is_true(inner, atoms) == value
        case nodes.Binary(operator, left, right) if operator in _COMPARISONS:
            operator, swaps, is_negated = _COMPARISONS[operator]
            sides = [nodes.describe(side) for side in ((right, left) if swaps else (left, right))]
            return atoms.setdefault(repr([operator, sorted(sides) if operator == "==" else sides]), False) != is_negated
    return atoms.setdefault(nodes.describe(node), False)


class _CanonicalForm:
    """Ids differ from plan to plan, so a call is named by its capability and input, and an item by its list."""

    def __init__(self, plan: Plan, contracts: Mapping[str, Capability], facts: Mapping[str, Any]) -> None:
        self._contracts, self._facts = contracts, facts
        self._names: dict[str, str] = {}
        self._budget = 20_000
        self.writes: list[_Write] = []
        self._read(plan, _ALWAYS, (), frozenset())

    def _read(
        self, body: Plan | Body, entered: nodes.Node, loops: tuple[str, ...], before: frozenset[str]
    ) -> frozenset[str]:
        reached: dict[str, tuple[nodes.Node, frozenset[str]]] = {}
        pending = list(body.tasks)
        while pending:
            sources = {task.id: [edge for edge in body.edges if edge.target == task.id] for task in pending}
            task = next((one for one in pending if all(edge.source in reached for edge in sources[one.id])), None)
            if task is None or any(edge.on_error for edge in sources[task.id]):
                raise _TooIntricate
            pending.remove(task)
            ways = [self._way(reached[edge.source][0], edge.guard, loops) for edge in sources[task.id]]
            condition = self._bounded(nodes.Logical("||" if task.join == "any" else "&&", ways)) if ways else entered
            earlier = before.union(*(reached[edge.source][1] for edge in sources[task.id]))
            reached[task.id] = condition, self._take(task, condition, loops, earlier)
        return before.union(*(made for _, made in reached.values()))

    def _bounded(self, condition: nodes.Node) -> nodes.Node:
        """Conditions share their parts, and double in size with each branch that joins again."""
        for _ in nodes.descendants(condition):
            self._budget -= 1
            if self._budget < 0:
                raise _TooIntricate
        return condition

    def _way(self, condition: nodes.Node, guard: str | None, loops: tuple[str, ...]) -> nodes.Node:
        return nodes.Logical("&&", [condition, self._plain(parse(guard).tree, loops)]) if guard else condition

    def _take(
        self, task: Task, condition: nodes.Node, loops: tuple[str, ...], before: frozenset[str]
    ) -> frozenset[str]:
        """The writes that may have been made by the task's end."""
        if task.for_each:
            loops = (*loops, nodes.describe(self._plain(template_tree(task.for_each), loops)))
        if task.block and len(list(task.block.bodies())) == 1 and not task.block.while_:
            return self._read(task.block, condition, loops, before)
        if (contract := self._contracts.get(task.capability)) is None:
            if task.kind == "call" or (task.compute and not _MAY_DECIDE.search(task.compute.code)):
                return before
            raise _TooIntricate
        properties = contract.input_schema.get("properties", {}).items()
        defaults = {name: one["default"] for name, one in properties if isinstance(one, dict) and "default" in one}
        arguments = nodes.describe(self._plain(template_tree(defaults | task.input), loops))
        call = self._names[task.id] = repr([task.capability, arguments, loops])
        if not contract.side_effects:
            return before
        self.writes.append(_Write(call, condition, task.approval, before))
        return before | {call}

    def _plain(self, tree: nodes.Node, loops: tuple[str, ...]) -> nodes.Node:
        def substitute(root: str, accessors: list[nodes.Accessor]) -> nodes.Node | None:
            keys = [accessor.key if isinstance(accessor, nodes.Field) else None for accessor in accessors]
            if root == "outputs" and keys:
                if keys[0] not in self._names:
                    raise _TooIntricate
                return follow(nodes.Name(self._names[str(keys[0])]), accessors[1:])
            if root == "item" and loops:
                return follow(nodes.Name(f"item of {loops[-1]}"), accessors)
            if root == "context" and keys[:1] == ["facts"]:
                value: Any = self._facts
                for key in keys[1:]:
                    value = value.get(key) if isinstance(value, dict) else None
                return nodes.Literal(value) if isinstance(value, str | int | float) else None
            return None

        return rewrite(tree, substitute)
