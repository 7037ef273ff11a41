"""JSON Schema applied to values: faults, defaults, quantities and sensitive fields. No schema ever causes a fetch."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import jsonschema_rs

from acm_schemas.diagnostics import AcmError, Diagnostic, Segments, child_path, kind_in_words, near_matches
from acm_schemas.quantities import format_of, marked_text
from acm_schemas.subschemas import SENSITIVE, child_schemas, portable, resolve, subschemas

Schema = dict[str, Any] | bool
Fault = tuple[str, str]

_Kind = jsonschema_rs.ValidationErrorKind
_TYPE_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "text",
}
_PROBE = "acm-probe"


class SchemaValidator:
    """One schema, compiled. A faulty schema raises `AcmError`; `schema_faults` tells beforehand."""

    def __init__(self, schema: Schema) -> None:
        self._schema = portable(schema)
        try:
            self._validator = _compile(self._schema)
        except ValueError:
            faults = schema_faults(schema)
            raise AcmError(Diagnostic("bad-schema", text, "Correct the schema.", at) for at, text in faults) from None
        parts = [part for _, part in subschemas(self._schema)]
        self.has_sensitive = any(part.get(SENSITIVE) is True for part in parts)
        self._has_defaults = any("default" in part for part in parts)
        self.has_quantities = any(map(format_of, parts))
        self._secret_holders: dict[int, tuple[Any, bool]] = {}  # The schema is kept, so that its id stays its own.
        self._probes: dict[int, jsonschema_rs.Validator | None] = {}

    def faults(self, value: Any) -> list[Fault]:
        """Each fault's path and message. A message never quotes the value, which may be sensitive."""
        try:
            if self._validator.is_valid(value):
                return []
            return list(dict.fromkeys(f for error in self._validator.iter_errors(value) for f in _explain(error)))
        except ValueError:
            return [("", "The value is not JSON.")]

    def with_defaults(self, value: Any) -> Any:
        """`value` with absent fields filled in; it is not changed. A default that breaks its own schema is unused."""
        return self._filled(value, [self._schema]) if self._has_defaults else value

    def with_quantities(self, value: Any) -> Any:
        """`value` with its amounts, moments and durations as `QuantityText`, for expressions. It is not changed."""
        return self._marked(value, [self._schema]) if self.has_quantities else value

    def sensitive_paths(self, value: Any) -> list[Segments]:
        """The outermost places in `value` that any branch of the schema marks `x-sensitive`."""
        return list(self._sensitive(value, [self._schema], ())) if self.has_sensitive else []

    def misshapen_paths(self, value: Any) -> list[Segments]:
        """The places where a secret may lie unmarked, since `value` is not of the shape that the schema expects.

        They are what stands in place of an object or list that holds a secret, and the unknown fields of one that
        does not fit.
        """
        return list(self._misshapen(value, [self._schema], ())) if self.has_sensitive else []

    def has_sensitive_field(self, name: str) -> bool:
        """Whether a field of this name, at any depth, is or holds a secret."""
        fields = (part.get("properties", {}).get(name) for _, part in subschemas(self._schema))
        return self._holds_secret([field for field in fields if isinstance(field, dict)])

    def _marked(self, value: Any, schemas: list[Any]) -> Any:
        if not schemas or not isinstance(value, str | dict | list):
            return value
        if isinstance(value, str):
            return self._marked_text(value, schemas)
        parts = self._applying(schemas, value, every_branch=False)
        choices = filter(None, ([*part.get("anyOf", ()), *part.get("oneOf", ())] for part in parts))
        if not all(any(branch is part for branch in branches for part in parts) for branches in choices):
            parts = self._applying(schemas, value, every_branch=True)  # No branch fits, as when a field is masked.
        if isinstance(value, list):
            return [self._marked(item, child_schemas(parts, index)) for index, item in enumerate(value)]
        return {name: self._marked(item, child_schemas(parts, name)) for name, item in value.items()}

    def _marked_text(self, text: str, schemas: list[Any]) -> str:
        parts = self._applying(schemas, text, every_branch=True)
        may_be_plain = any(part.get("type") == "string" and not format_of(part) for part in parts)
        return marked_text(text, list(filter(None, map(format_of, parts))), may_be_plain=may_be_plain)

    def _misshapen(self, value: Any, schemas: list[Any], segments: Segments) -> Iterator[Segments]:
        parts = self._applying(schemas, value, every_branch=True)
        if value is None or any(part.get(SENSITIVE) is True for part in parts) or not self._holds_secret(parts):
            return
        fits = all(self._accepts(schema, value) for schema in schemas)
        items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        children = [(segment, item, child_schemas(parts, segment)) for segment, item in items]
        if not fits and not any(inner for _, _, inner in children):
            yield segments
            return
        # An object that lacks its secret, and has other fields, may hold it under another name or a level down.
        is_suspect = not fits or (isinstance(value, dict) and self._lacks_secret(parts, value))
        for segment, item, inner in children:
            if inner:
                yield from self._misshapen(item, inner, (*segments, segment))
            elif is_suspect:
                yield (*segments, segment)

    def _holds_secret(self, schemas: list[Any]) -> bool:
        for schema in schemas:
            if id(schema) not in self._secret_holders:
                self._secret_holders[id(schema)] = schema, self._reaches_mark(schema)
        return any(self._secret_holders[id(schema)][1] for schema in schemas)

    def _reaches_mark(self, schema: Any) -> bool:
        pending, seen = [schema], set()
        for start in pending:
            for _, part in subschemas(start):
                if part.get(SENSITIVE) is True:
                    return True
                if isinstance(reference := part.get("$ref"), str) and reference not in seen:
                    seen.add(reference)
                    pending.append(resolve(self._schema, reference))
        return False

    def _lacks_secret(self, parts: list[dict[str, Any]], value: dict[str, Any]) -> bool:
        fields = (field for part in parts for name, field in part.get("properties", {}).items() if name not in value)
        return self._holds_secret(list(fields))

    def _filled(self, value: Any, schemas: list[Any]) -> Any:
        if not schemas or not isinstance(value, dict | list):
            return value
        parts = self._applying(schemas, value, every_branch=False)
        if isinstance(value, list):
            return [self._filled(item, child_schemas(parts, index)) for index, item in enumerate(value)]
        filled = dict(value)
        for part in parts:
            for name, field in part.get("properties", {}).items():
                if name not in filled:
                    stated = (p["default"] for p in self._applying([field], None, every_branch=False) if "default" in p)
                    for default in stated:
                        if self._accepts(field, default):
                            filled.setdefault(name, deepcopy(default))
        # Defaults are taken as they stand: filling them in turn would never end under a recursive schema.
        return filled | {name: self._filled(item, child_schemas(parts, name)) for name, item in value.items()}

    def _sensitive(self, value: Any, schemas: list[Any], segments: Segments) -> Iterator[Segments]:
        parts = self._applying(schemas, value, every_branch=True)
        if any(part.get(SENSITIVE) is True for part in parts):
            yield segments
        elif parts and isinstance(value, dict | list | tuple):
            for segment, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._sensitive(item, child_schemas(parts, segment), (*segments, segment))

    def _applying(self, schemas: list[Any], value: Any, *, every_branch: bool) -> list[dict[str, Any]]:
        """The schemas that speak of one value, through references and combinators."""
        found: dict[int, dict[str, Any]] = {}
        pending = list(schemas)
        for part in pending:
            if not isinstance(part, dict) or id(part) in found:
                continue
            found[id(part)] = part
            for reference in filter(None, (part.get("$ref"), part.get("$dynamicRef"))):
                target = resolve(self._schema, reference)
                pending.append({SENSITIVE: True} if target is None else target)  # When in doubt, hide.
            pending += part.get("allOf", ())
            branches = [*part.get("anyOf", ()), *part.get("oneOf", ())]
            if every_branch:
                pending += [*branches, part.get("then"), part.get("else"), *part.get("dependentSchemas", {}).values()]
            elif value is not None:
                pending.append(next((branch for branch in branches if self._accepts(branch, value)), None))
        return list(found.values())

    def _accepts(self, part: Schema, value: Any) -> bool:
        if isinstance(part, bool):
            return part
        if id(part) not in self._probes:
            self._probes[id(part)] = self._probe(part)
        probe = self._probes[id(part)]
        try:
            return probe is not None and probe.is_valid(value)
        except ValueError:
            return False

    def _probe(self, part: dict[str, Any]) -> jsonschema_rs.Validator | None:
        """A validator for one part of the schema, whose references still lead into the whole."""
        assert isinstance(self._schema, dict)
        try:
            registry = jsonschema_rs.Registry([(f"urn:{_PROBE}", {**self._schema, _PROBE: part})], retriever=_no_fetch)
            return _compile({"$ref": f"urn:{_PROBE}#/{_PROBE}"}, registry)
        except ValueError:
            return None


def schema_faults(schema: Any) -> list[Fault]:
    """What is wrong with a schema itself, such as an unknown type or a `$ref` that is remote or leads nowhere."""
    if not isinstance(schema, dict | bool):
        return [("", f"A schema is an object, true or false, not {kind_in_words(schema)}.")]
    schema = portable(schema)
    try:
        _compile(schema)
    except ValueError as error:
        named = [fault for segments, part in subschemas(schema) for fault in _keyword_faults(schema, segments, part)]
        if named:
            return named
        if isinstance(error, jsonschema_rs.ValidationError):
            return list(_explain(error))
        return [("", f"The schema is not JSON: {error}.")]
    return []


def _compile(schema: Schema, registry: jsonschema_rs.Registry | None = None) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema, offline=True, validate_formats=False, mask="The value", registry=registry
    )


def _no_fetch(uri: str) -> Any:
    raise ValueError(f"{uri} is outside the schema")


def _keyword_faults(root: Schema, segments: Segments, part: dict[str, Any]) -> Iterator[Fault]:
    """The usual slips, in plainer words than the meta-schema has for them."""
    reference = part.get("$ref")
    if isinstance(reference, str) and resolve(root, reference) is None:
        cause = "leads nowhere" if reference.startswith("#") else "is outside this schema, and nothing is fetched"
        yield child_path("", *segments, "$ref"), f"The $ref {reference!r} {cause}. Put its target under $defs."
    types = part.get("type", [])
    for name in types if isinstance(types, list) else [types]:
        if not isinstance(name, str) or name not in _TYPE_WORDS:
            hint = 'Write "null" in quotes.' if name is None else near_matches(str(name), _TYPE_WORDS)
            yield child_path("", *segments, "type"), f"{name!r} is not a JSON Schema type. {hint}"
    if isinstance(part.get("required"), bool):
        yield child_path("", *segments, "required"), "'required' is a list of names, on the object that has the fields."


def _explain(error: jsonschema_rs.ValidationError) -> Iterator[Fault]:
    path = child_path("", *error.instance_path)
    match error.kind:
        case _Kind.Required(name):
            yield child_path(path, name), f"The required field {name!r} is missing."
        case _Kind.AdditionalProperties(names) | _Kind.UnevaluatedProperties(names):
            yield from ((child_path(path, name), f"The schema has no field {name!r}.") for name in names)
        case _Kind.Type(types):
            yield path, _wrong_type(types, error.instance)
        case _Kind.Enum(options):
            listed = ", ".join(json.dumps(option, ensure_ascii=False) for option in options[:20])
            yield path, f"The value is not one of {listed}{' and more' if options[20:] else ''}."
        case _Kind.Format("regex"):
            yield path, "The pattern is not a valid regular expression."
        case _Kind.PropertyNames():
            yield path, "The name of a field is not allowed by the schema."
        case _Kind.AnyOf(branches) | _Kind.OneOfNotValid(branches):
            yield from _explain_branches(error, branches)
        case _:
            yield path, re.sub(r"\.?$", ".", error.message, count=1)


def _explain_branches(
    error: jsonschema_rs.ValidationError, branches: list[list[jsonschema_rs.ValidationError]]
) -> Iterator[Fault]:
    """Where only one branch is of the value's type, as in a nullable field, its faults are the ones meant."""
    expected: list[str] = []
    fitting = []
    for branch in branches:
        here = (fault.kind for fault in branch if fault.instance_path == error.instance_path)
        types = [name for kind in here if isinstance(kind, _Kind.Type) for name in kind.types]
        expected += types
        if not types:
            fitting.append(branch)
    path = child_path("", *error.instance_path)
    if len(fitting) == 1:
        yield from (fault for inner in fitting[0] for fault in _explain(inner))
    elif fitting or not expected:
        yield path, "The value fits none of the forms that the schema allows."
    else:
        yield path, _wrong_type(expected, error.instance)


def _wrong_type(types: list[str], value: Any) -> str:
    return f"Expected {' or '.join(_TYPE_WORDS[name] for name in dict.fromkeys(types))}, found {kind_in_words(value)}."
