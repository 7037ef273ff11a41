"""A call's input against its capability's schema."""

import json
from typing import Any

from acm_schemas.checks.sites import DYNAMIC, Site, Typed
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.inference import enum_hint, excluded_by, member_type
from acm_schemas.checks.types.schemas import Schema
from acm_schemas.checks.types.shapes import ANY, Shape, Type, in_words
from acm_schemas.diagnostics import Segments, Severity, child_path, path_segments
from acm_schemas.expressions import Expression, nodes
from acm_schemas.expressions.semantics import UNDEFINED
from acm_schemas.expressions.templates import split

_MAX_DEPTH = 12


class InputChecker:
    """Checks the templates under `at`, which make the input of one call of `capability`."""

    def __init__(self, site: Site, capability: str, schema: Schema, at: Segments) -> None:
        self._site = site
        self._findings = site.findings
        self._capability = capability
        self._schema = schema
        self._at = at
        self._unchecked: list[Segments] = []
        self._from_facts: list[Segments] = []

    def check(self, template: dict[str, Any]) -> None:
        if not self._schema.body:
            self._site.template(template, self._at)
            return
        value = self._walk(template, self._schema.type, ())
        if not (self._unchecked and self._schema.is_conditional):
            self._validate(value)

    def _validate(self, value: Any) -> None:
        """Patterns, ranges and the rest of JSON Schema, for the parts that are known and not yet faulted."""
        validator = self._schema.validator
        unchecked, from_facts = set(self._unchecked), set(self._from_facts)
        above_unchecked = {prefix for segments in unchecked for prefix in _prefixes(segments)}
        for path, message in validator.faults(validator.with_defaults(value)):
            segments = path_segments(path)
            if segments not in above_unchecked and unchecked.isdisjoint(_prefixes(segments)):
                severity = "error" if from_facts.isdisjoint(_prefixes(segments)) else self._site.fact_severity()
                hint = f"Give a value that the schema of {self._capability} allows."
                self._findings.add(severity, "bad-value", (*self._at, *segments), message, hint)

    def _walk(self, template: Any, wanted: Type, segments: Segments) -> Any:
        """Returns the value, with null for each part that is not known yet."""
        if not isinstance(template, dict | list):
            return self._leaf(template, wanted, segments)
        kind = "object" if isinstance(template, dict) else "array"
        fitting = tuple(shape for shape in wanted if _admits(shape, kind))
        if not fitting:
            self._mismatch((Shape(kind),), wanted, segments, "error")
        if not fitting or any(shape.kind != kind for shape in fitting):
            fitting = ANY
        if isinstance(template, list):
            return [self._walk(item, member_type(fitting, at), (*segments, at)) for at, item in enumerate(template)]
        values = {key: self._field(key, item, fitting, segments) for key, item in template.items()}
        given = {key: value for key, value in values.items() if value is not UNDEFINED}
        for name in min((sorted(set(shape.required) - given.keys()) for shape in fitting), key=len):
            self._unchecked.append((*segments, name))
            message = f"{self._capability} needs {child_path('', *segments, name)!r}, which nothing supplies."
            hint = f"Bind it to a fact, an earlier output or a parameter, such as ${{params.{name}}}."
            self._findings.error("missing-argument", (*self._at, *segments), message, hint)
        return given

    def _field(self, key: str, template: Any, holder: Type, segments: Segments) -> Any:
        wanted = member_type(holder, key)
        if not wanted:
            self._unchecked.append((*segments, key))
            hint = self._findings.suggest(key, [name for shape in holder for name in shape.names])
            # Within an argument, an extra field is often just data that is passed along.
            harmless = segments and not all(shape.closed for shape in holder) and not hint.startswith("Did you")
            message = f"{self._capability} takes no {child_path('', *segments, key)!r}."
            at = (*self._at, *segments, key)
            self._findings.add("warning" if harmless else "error", "unknown-argument", at, message, hint)
        return self._walk(template, wanted or ANY, (*segments, key))

    def _leaf(self, template: Any, wanted: Type, segments: Segments) -> Any:
        errors = self._findings.errors
        computed = isinstance(template, str) and "${" in template
        given = self._site.leaf(template, (*self._at, *segments))
        if given.value is UNDEFINED:
            return None if isinstance(segments[-1], int) else UNDEFINED
        if computed and given.value is not DYNAMIC:
            self._from_facts.append(segments)
        reason = _conflict(given.type, wanted, set())
        if reason is not None:
            self._report(reason, given, wanted, segments, computed=computed)
        elif given.value is DYNAMIC and self._findings.errors == errors:
            self._check_partial_fit(template, given.type, wanted, segments)
        if given.value is DYNAMIC or reason is not None:
            self._unchecked.append(segments)
            return None
        return given.value

    def _report(self, reason: str, given: Typed, wanted: Type, segments: Segments, *, computed: bool) -> None:
        severity = self._site.fact_severity() if computed and given.value is not DYNAMIC else "error"
        at, name = (*self._at, *segments), child_path("", *segments)
        listed = [value for shape in given.type for value in shape.values or ()]
        if listed and (allowed := excluded_by(listed[0], wanted)):
            shown = " or ".join(json.dumps(value, ensure_ascii=False) for value in listed[:5])
            message = f"{self._capability} does not allow {shown} for {name!r}."
            self._findings.error("not-in-enum", at, message, enum_hint(listed[0], allowed, self._findings))
        elif reason:
            message = f"The value for {name!r} does not suit {self._capability}: {reason}."
            self._findings.add(severity, "type-mismatch", at, message, "Build the value from its parts.")
        else:
            self._mismatch(given.type, wanted, segments, severity)

    def _mismatch(self, given: Type, wanted: Type, segments: Segments, severity: Severity) -> None:
        self._unchecked.append(segments)
        name = repr(child_path("", *segments)) if segments else "its input"
        message = f"{self._capability} needs {in_words(wanted)} for {name}, not {in_words(given)}."
        hint = "Convert it with Number() or String(), or bind something else."
        if given[0].kind == "array":
            hint = "Pick one item, or call it for each with forEach."
        elif given[0].values is not None:
            hint = "Write a value of that type. Quotes make a value a string."
        self._findings.add(severity, "type-mismatch", (*self._at, *segments), message, hint)

    def _check_partial_fit(self, template: str, given: Type, wanted: Type, segments: Segments) -> None:
        """Warn of a plain binding that suits some of its source's values but not all."""
        misfits = [word for shape in given for word in _misfits(shape, wanted)]
        if not misfits or not isinstance(expression := split(template)[0], Expression):
            return
        if not isinstance(expression.tree, nodes.Chain) or not expression.references:
            return
        reference, reader = expression.references[0], self._site.reader
        if "absent" in misfits and not (reader and reader.is_unsure(reference)):
            misfits.remove("absent")
        if misfits and (reference.root, *reference.path[-1:]) not in self._site.guarded_keys:
            name = child_path("", *segments)
            message = (
                f"{expression.text} may be {' or '.join(misfits[:5])}, which {self._capability} refuses for {name!r}."
            )
            hint = "Give it a default with ??, or guard the task."
            self._findings.warn("possible-mismatch", (*self._at, *segments), message, hint)


def _prefixes(segments: Segments) -> list[Segments]:
    return [segments[:end] for end in range(len(segments) + 1)]


def _admits(shape: Shape, kind: str) -> bool:
    return shape.kind in ("any", kind) or (shape.implied and kind != "undefined")


def _misfits(shape: Shape, wanted: Type) -> list[str]:
    if shape.kind == "undefined":
        return [] if any(other.kind == "undefined" for other in wanted) else ["absent"]
    if _conflict((shape,), wanted, set()) is not None:
        return [in_words((shape,))]
    return [json.dumps(value, ensure_ascii=False) for value in shape.values or () if excluded_by(value, wanted)]


def _conflict(given: Type, wanted: Type, seen: set[tuple[Shape, Shape]], depth: int = 0) -> str | None:
    """None if some value has both types. Otherwise the cause, which is empty when it lies at the top."""
    reason = ""
    for have in shapes.present(given) or ANY:
        for want in shapes.present(wanted) or ANY:
            if have.kind == "any" or (want.kind != have.kind and _admits(want, have.kind)):
                return None
            if have.kind == want.kind:
                if (have, want) in seen or depth > _MAX_DEPTH:
                    return None
                seen.add((have, want))
                if (inner := _conflict_within(have, want, seen, depth + 1)) is None:
                    return None
                reason = reason or inner
    return reason


def _conflict_within(have: Shape, want: Shape, seen: set[tuple[Shape, Shape]], depth: int) -> str | None:
    if have.values is not None:
        allowed = (value for value in have.values if want.values is None or value in want.values)
        return None if any(not want.integer or value % 1 == 0 for value in allowed) else ""
    pairs = [("an item", have.item(), want.item())] if have.kind == "array" else []
    if have.kind == "object":
        if lacking := [name for name in sorted(want.required) if not have.child(name)]:
            return f"it has no field {lacking[0]!r}"
        if want.closed and (extra := [name for name in sorted(have.required) if not want.child(name)]):
            return f"its field {extra[0]!r} is not allowed"
        pairs = [(f"the field {name!r}", have.child(name), want.child(name)) for name in want.names]
    for label, given, wanted in pairs:
        if (inner := _conflict(given, wanted, seen, depth)) is not None:
            if not inner and in_words(given) == in_words(wanted):
                return f"{label} has none of the allowed values"
            return f"in {label}, {inner}" if inner else f"{label} is {in_words(given)}, not {in_words(wanted)}"
    return None
