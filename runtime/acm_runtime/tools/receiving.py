"""What a Python function receives: what the plan stated, and for a vetted call exactly the values that were vetted."""

from contextlib import suppress
from typing import Any

from acm_runtime.calls import CallInput, FatalError, Tool
from acm_runtime.tools.conversions import pinned
from acm_runtime.tools.signatures import Signature
from acm_schemas.diagnostics import child_path
from acm_schemas.documents import Capability, JsonSchema
from acm_schemas.json_paths import differences
from acm_schemas.values import SchemaValidator


class Receiver:
    """`schema` is the contract's. One that was written by hand may have defaults that the function lacks."""

    def __init__(self, signature: Signature, schema: JsonSchema) -> None:
        self._signature, self._conversion = signature, signature.conversion
        own = signature.input_schema()
        self._stated_schema = None if schema == own else schema
        # An argument cannot tell a default from a stated value, so it may as well get the one that was shown.
        self._arguments = [] if schema == own else list(own["properties"])
        self._validator: SchemaValidator | None = None

    def convert(self, stated: dict[str, Any]) -> dict[str, Any] | None:
        """The input as the function would receive it. Raises FatalError if it would be refused."""
        return self._seen(self._signature.keywords(self._completed(stated)), stated)

    def keywords(self, task_input: dict[str, Any]) -> dict[str, Any]:
        given = self._completed(task_input)
        keywords = self._signature.keywords(given)
        if not (isinstance(task_input, CallInput) and task_input.vetted and self._conversion.may_change):
            return keywords
        approved = task_input.effective
        if (made := self._seen(keywords, task_input)) == approved:
            return keywords
        keywords = self._signature.keywords(pinned(given, approved, made))
        if (segments := next(differences(self._seen(keywords, task_input), approved), None)) is not None:
            place = child_path("input", *segments)
            raise FatalError(f"A validator or default factory changed {place} after it was vetted. State its value.")
        self._conversion.unset(keywords, task_input)
        return keywords

    def _completed(self, stated: dict[str, Any]) -> dict[str, Any]:
        if not self._arguments:
            return dict(stated)
        filled = self._with_defaults(dict(stated))
        return {name: filled[name] for name in self._arguments if name in filled} | stated

    def _seen(self, keywords: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._with_defaults(self._conversion.as_json(keywords, dict(stated)))
        except Exception as error:  # The values are of the user's classes. The tool has not been called.
            raise FatalError(f"Reading the converted input raised {type(error).__name__}.") from error

    def _with_defaults(self, value: dict[str, Any]) -> dict[str, Any]:
        if self._stated_schema is None:
            return value
        self._validator = self._validator or SchemaValidator(self._stated_schema)
        return dict(self._validator.with_defaults(value))


def for_changed_tool(task_input: dict[str, Any], began_with: Capability, tool: Tool) -> dict[str, Any]:
    """The input, with the defaults of the arguments that the tool has gained since the run began."""
    if not isinstance(task_input, CallInput) or tool.contract.input_schema == began_with.input_schema:
        return task_input
    schema = SchemaValidator(tool.contract.input_schema)
    effective = schema.with_defaults(task_input.effective)
    if task_input.vetted and tool.convert:
        with suppress(FatalError):  # The call itself reports it.
            effective = _with_fields_of(effective, tool.convert(dict(task_input)))
    return CallInput(task_input, effective, schema, task_input.vetted)


def _with_fields_of(value: Any, other: Any) -> Any:
    if isinstance(value, list) and isinstance(other, list) and len(value) == len(other):
        return list(map(_with_fields_of, value, other))
    if isinstance(value, dict) and isinstance(other, dict):
        return other | {key: _with_fields_of(part, other.get(key)) for key, part in value.items()}
    return value
