"""A sheet of rules as a policy. The strictest rule that matches decides, so their order never changes an effect."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from acm_runtime.policy.sheet_totals import totals_misfits, totals_read, with_absent_tools
from acm_runtime.policy.verdicts import STRICTEST_FIRST, Policy, Request, Verdict
from acm_runtime.spec import stated_tasks
from acm_schemas.builtin_calls import LLM
from acm_schemas.diagnostics import AcmError, Diagnostic, Severity, child_path, close_names, near_matches
from acm_schemas.documents import BUILTIN_PREFIX, Capability
from acm_schemas.expressions import Expression, ExpressionError, parse
from acm_schemas.policy_sheets import PolicySheet, Rule
from acm_schemas.reading import as_document, locate

_RUN_ROOTS = frozenset({"action", "runId", "planId", "goal", "context", "params", "totals"})
_TASK_ROOTS = _RUN_ROOTS | {"task", "capability", "sideEffects", "input", "policyInput"}
_ROOTS = {"plan.admit": _RUN_ROOTS | {"plan"}, "task.pre": _TASK_ROOTS, "task.post": _TASK_ROOTS | {"output"}}
_TEXT_ROOTS = frozenset({"action", "runId", "planId", "task", "capability"})
_SLIP = 0.9
_VERBS = {"allow": "allows it", "deny": "denies it", "require-approval": "asks for approval"}


@dataclass(frozen=True, slots=True)
class _Rule:
    """A rule with its defaults worked out."""

    path: str
    name: str
    stated: Rule
    actions: list[str]
    patterns: list[str]
    condition: Expression | None

    def covers(self, capability: str) -> bool:
        return not self.patterns or any(_matches(capability, pattern) for pattern in self.patterns)

    def concerns(self, request: Request) -> bool:
        if request["action"] not in self.actions:
            return False
        if request["action"] == "plan.admit":
            return not self.patterns or any(map(self.covers, _capabilities_of(request["plan"])))
        return self.covers(request["capability"])


class SheetPolicy(Policy):
    def __init__(self, source: PolicySheet | dict[str, Any] | str | os.PathLike[str]) -> None:
        self._sheet = as_document(PolicySheet, source)
        self._rules: list[_Rule] = []
        if faults := list(self._compile()):
            raise AcmError(locate(faults, self._sheet))
        self._totals_read = totals_read(rule.condition for rule in self._rules)
        self.description = {"kind": "sheet", "sheet": self._sheet.to_dict()}
        self.evaluate = self._evaluate

    async def decide(self, request: Request) -> Verdict:
        return self._evaluate(request)

    def check(self, contracts: Iterable[Capability] | Mapping[str, Capability]) -> list[Diagnostic]:
        known = list(contracts.values() if isinstance(contracts, Mapping) else contracts)
        return locate([warning for rule in self._rules for warning in _misfits(rule, known)], self._sheet)

    def conditions_for(self, request: Request) -> list[Expression]:
        return [rule.condition for rule in self._rules if rule.condition and rule.concerns(request)]

    def _evaluate(self, request: Request) -> Verdict:
        concerned = [rule for rule in self._rules if rule.concerns(request)]
        if self._totals_read:
            request = {**request, "totals": with_absent_tools(request.get("totals", {}), self._totals_read)}
        matched = []
        for rule in concerned:
            try:
                if rule.condition is None or rule.condition.test(request):
                    matched.append(rule)
            except ExpressionError as error:
                cause = error.diagnostics[0].message
                return Verdict("deny", f"The rule {rule.name!r} cannot be evaluated: {cause}", rule.name)
        if not matched:
            return self._default(request["action"], concerned)
        matched.sort(key=lambda rule: STRICTEST_FIRST.index(rule.stated.effect))
        limits = {key: value for rule in reversed(matched) for key, value in rule.stated.limits.items()}
        name, stated = matched[0].name, matched[0].stated
        return Verdict(stated.effect, stated.reason or f"The rule {name!r} {_VERBS[stated.effect]}.", name, limits)

    def _default(self, action: str, concerned: list[_Rule]) -> Verdict:
        """The default is about calls. It reaches a plan or an output only where an allow rule sets a bar for it."""
        effect = self._sheet.default or "allow"
        if action != "task.pre":
            has_bar = any(rule.stated.effect == "allow" for rule in concerned)
            effect = "deny" if has_bar and effect != "allow" else "allow"
        return Verdict(effect, "" if effect == "allow" else f"No rule allows it, and the default {_VERBS[effect]}.")

    def _compile(self) -> Iterator[Diagnostic]:
        for index, stated in enumerate(self._sheet.rules):
            path = child_path("rules", index)
            try:
                condition = None if stated.when is None else parse(stated.when)
            except ExpressionError as error:
                yield from (Diagnostic(d.code, d.message, d.hint, f"{path}.when") for d in error.diagnostics)
                continue
            actions = _listed(stated.action) or [_implied_action(condition)]
            rule = _Rule(path, stated.id or path, stated, actions, _listed(stated.capability), condition)
            if any(rule.name == earlier.name for earlier in self._rules):
                yield Diagnostic("duplicate-rule", f"Two rules have the id {rule.name!r}.", "Rename one.", f"{path}.id")
            yield from _faults(rule)
            self._rules.append(rule)
        allowing = [rule for rule in self._rules if rule.stated.effect == "allow"]
        if allowing and self._sheet.default is None:
            message = "The sheet has an allow rule, and does not say what happens to a call that no rule matches."
            yield Diagnostic(
                "missing-default", message, "Add `default: deny`, `require-approval` or `allow`.", allowing[0].path
            )


def _listed(value: str | Iterable[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _matches(capability: str, pattern: str) -> bool:
    return capability == pattern or fnmatchcase(capability, pattern)


def _capabilities_of(plan: Mapping[str, Any]) -> Iterator[str]:
    for _, task in stated_tasks(plan):
        if (name := task.get("capability", BUILTIN_PREFIX)).startswith(BUILTIN_PREFIX) and name != LLM:
            continue
        yield task["capability"]
        if task.get("compensation"):
            yield task["compensation"]["capability"]


def _roots(condition: Expression | None) -> set[str]:
    return {reference.root for reference in condition.references} if condition else set()


def _implied_action(condition: Expression | None) -> str:
    roots = _roots(condition)
    return "task.post" if "output" in roots else "plan.admit" if "plan" in roots else "task.pre"


def _faults(rule: _Rule) -> Iterator[Diagnostic]:
    for key in ("when", "capability"):
        if key in rule.stated.model_fields_set and getattr(rule.stated, key) is None:
            message = f"The rule {rule.name!r} has a blank `{key}`, and would match everything."
            yield Diagnostic("blank-condition", message, "Fill it in, or remove the key.", f"{rule.path}.{key}")
    if rule.stated.effect == "require-approval" and rule.actions != ["task.pre"]:
        message = f"The rule {rule.name!r} asks for approval at {' and '.join(rule.actions)}."
        hint = "Approval comes before a call, at task.pre. Use deny for a plan or an output."
        yield Diagnostic("approval-not-before-call", message, hint, f"{rule.path}.effect")
    for read in rule.condition.references if rule.condition else ():
        if read.root in _TEXT_ROOTS and read.path and isinstance(field := read.path[0], str) and field != "length":
            message = f"The rule {rule.name!r} reads {read.root}.{field}, but {read.root} is text."
            yield Diagnostic("unknown-field", message, near_matches(field, _TASK_ROOTS), f"{rule.path}.when")
    for action in rule.actions:
        for root in sorted(_roots(rule.condition) - _ROOTS[action]):
            elsewhere = [other for other, roots in _ROOTS.items() if root in roots]
            hint = f"It exists at {' and '.join(elsewhere)}." if elsewhere else near_matches(root, _ROOTS[action])
            message = f"The rule {rule.name!r} reads {root!r}, which a request at {action} does not have."
            yield Diagnostic("unknown-root", message, hint, f"{rule.path}.when")


def _misfits(rule: _Rule, contracts: list[Capability]) -> Iterator[Diagnostic]:
    names = [contract.name for contract in contracts]
    for pattern in rule.patterns:
        if not any(_matches(name, pattern) for name in names):
            message = f"The rule {rule.name!r} names {pattern!r}, which matches no capability."
            severity: Severity = "error" if _is_misspelt(rule, pattern, names) else "warning"
            hint = near_matches(pattern, names)
            yield Diagnostic("policy-unknown-capability", message, hint, f"{rule.path}.capability", severity)
    yield from totals_misfits(rule.name, f"{rule.path}.when", totals_read([rule.condition]), contracts)
    covered = [contract for contract in contracts if rule.covers(contract.name)]
    references = rule.condition.references if rule.condition and covered else ()
    # A condition that looks at the capability may itself keep the rule away from those that lack the field.
    selective = bool(_roots(rule.condition) & {"capability", "sideEffects", "task"})
    fields = {(r.root, r.path[0]): r.optional for r in reversed(references) if r.root in ("input", "output") and r.path}
    for (root, name), optional in fields.items():
        schemas = {c.name: c.input_schema if root == "input" else c.output_schema for c in covered}
        lacking = [capability for capability, schema in schemas.items() if _lacks(schema, name)]
        if len(lacking) == len(covered):
            hint = near_matches(str(name), (key for schema in schemas.values() for key in schema["properties"]))
        elif lacking and not optional and not selective:
            hint = "The rule would deny those calls. Narrow it with `capability`, or give a default with ??."
        else:
            continue
        message = f"The rule {rule.name!r} reads {child_path(root, name)}, which is not in {', '.join(lacking[:5])}."
        yield Diagnostic("policy-unknown-field", message, hint, f"{rule.path}.when", "warning")


def _is_misspelt(rule: _Rule, pattern: str, names: list[str]) -> bool:
    """A sheet may name tools that are elsewhere. But a slip in a restriction would let the call through."""
    if rule.stated.effect == "allow" or set(pattern) & set("*?["):
        return False
    return any(not rule.covers(name) for name in close_names(pattern, names, cutoff=_SLIP))


def _lacks(schema: Mapping[str, Any], name: str | int) -> bool:
    return "properties" in schema and name not in schema["properties"] and not schema.get("additionalProperties")
