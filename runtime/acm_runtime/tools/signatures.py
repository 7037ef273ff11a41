"""A Python function's arguments, seen as one JSON object."""

import inspect
import json
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cached_property, partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, NotRequired, get_args, get_origin, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, to_json, to_jsonable_python

from acm_runtime.calls import FatalError, TaskContext
from acm_runtime.tools.conversions import Conversion, core_parts
from acm_runtime.tools.docstrings import read_docstring
from acm_runtime.tools.json_schemas import adapter_for, schema_of, typed_dict
from acm_runtime.tools.secrets import redact_environment
from acm_schemas.canonical import canonical_json, rounded_integers
from acm_schemas.diagnostics import AcmError, child_path
from acm_schemas.documents import JsonSchema
from acm_schemas.json_paths import leaves


def definition_of(function: Any) -> Any:
    """The function that was written, under any partial, decorator or callable object."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    return function if inspect.isroutine(function) else function.__call__


class Signature:
    """Gives a function's schemas, and turns a task's input into its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        definition = definition_of(function)
        signature = inspect.signature(function)
        fixed = function.keywords if isinstance(function, partial) else {}
        parameters = [p for p in signature.parameters.values() if p.name not in fixed and p.kind != p.VAR_POSITIONAL]
        self.needs_instance = bool(parameters) and parameters[0].name in ("self", "cls")
        self._parameters = parameters[self.needs_instance :]
        self._returns = signature.return_annotation
        self._globals = getattr(definition, "__globals__", {})
        self._names = _enclosing_names(self._globals)
        if "TaskContext" not in self._globals:  # It may have been imported for type checkers only.
            self._names.setdefault("TaskContext", TaskContext)
        self._types = {p.name: self._resolve(p.annotation) for p in self._parameters}
        self._contexts = [name for name, annotation in self._types.items() if _is_context(annotation)]
        self._positional = [p for p in self._parameters if p.kind == p.POSITIONAL_ONLY]
        text = definition.__doc__ or (function.__doc__ if definition.__name__ == "__call__" else None)
        self.docstring = read_docstring(inspect.cleandoc(text or ""), self._types)
        self._adapter = adapter_for(self._input_type(), self._names)
        self._takes_any_key = any(p.kind == p.VAR_KEYWORD for p in self._parameters)
        self._schema = schema_of(self._adapter, "validation")
        self.conversion = Conversion(self._adapter.core_schema)

    def input_schema(self) -> JsonSchema:
        schema = deepcopy(self._schema)
        schema["additionalProperties"] = self._takes_any_key
        del schema["title"]
        for name, member in schema["properties"].items():
            if name in self.docstring.arguments:
                member.setdefault("description", self.docstring.arguments[name])
        return schema

    def unknown_keys(self, keys: Iterable[str]) -> list[str]:
        return [] if self._takes_any_key else [key for key in keys if key not in self._schema["properties"]]

    def output_schema(self) -> JsonSchema:
        return schema_of(adapter_for(self._resolve(self._returns), self._names), "serialization")

    def written(self, result: Any) -> Any:
        """A result under the names and in the forms of the output schema, where only the annotation knows those."""
        if self._writer is None:
            return result
        try:
            return self._writer.dump_python(result, mode="json", by_alias=True, warnings="error")
        except Exception:  # It is not what the annotation says, or is hard to write. The output's checks will tell.
            return result

    @cached_property
    def _writer(self) -> TypeAdapter[Any] | None:
        try:
            adapter = adapter_for(self._resolve(self._returns), self._names)
        except Exception:  # With a stated output schema, the annotation need not have a JSON form.
            return None
        parts = list(core_parts(adapter.core_schema))
        if parts[0]["type"] == "model":
            return None  # A model knows its own.
        return adapter if any("serialization_alias" in part or "serialization" in part for part in parts) else None

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        """Going through JSON text gives the tool its own copy of every value."""
        # The schema lists a field that is read from a path under its own name.
        by_name = self.conversion.has_path_alias or None
        try:
            keywords: dict[str, Any] = self._adapter.validate_json(to_json(given), by_name=by_name)
        except ValidationError as error:
            raise FatalError("The input does not fit: " + "; ".join(map(_describe, error.errors()))) from None
        except Exception as error:  # A validator of the user's broke. The tool has not been called.
            raise FatalError(f"Converting the input raised {type(error).__name__}.") from error
        if self._takes_any_key:
            named = self._schema["properties"]
            return {key: deepcopy(value) for key, value in given.items() if key not in named} | keywords
        if not given.keys() <= self._schema["properties"].keys():
            raise FatalError(f"The function has no argument {self.unknown_keys(given)[0]!r}.")
        return keywords

    def arguments(self, keywords: dict[str, Any], context: TaskContext) -> tuple[list[Any], dict[str, Any]]:
        if not (self._contexts or self._positional):
            return [], keywords
        keywords = keywords | dict.fromkeys(self._contexts, context)
        return [keywords.pop(p.name, p.default) for p in self._positional], keywords

    def _resolve(self, annotation: Any) -> Any:
        if annotation is Parameter.empty:
            return Any
        holder = SimpleNamespace(__annotations__={"value": annotation})
        return get_type_hints(holder, self._globals, self._names, include_extras=True)["value"]

    def _input_type(self) -> Any:
        named = [p for p in self._parameters if p.kind != p.VAR_KEYWORD]
        fields = {p.name: self._field(p) for p in named if p.name not in self._contexts}
        return typed_dict("Input", fields)

    def _field(self, parameter: Parameter) -> Any:
        annotation, default = self._types[parameter.name], parameter.default
        if get_origin(annotation) is Annotated and isinstance(words := get_args(annotation)[-1], str):
            annotation = Annotated[annotation, Field(description=words)]
        if default is Parameter.empty:
            return annotation
        if isinstance(default, FieldInfo):
            return Annotated[annotation, default]
        if _may_be_stated(default, adapter_for(annotation, self._names)):
            return Annotated[annotation, Field(default=default)]
        return NotRequired[annotation]


def _may_be_stated(default: Any, adapter: TypeAdapter[Any]) -> bool:
    """Approvers and plan files are shown a schema's defaults, so each must survive JSON and be no secret."""
    try:
        text = canonical_json(written := to_jsonable_python(default)).decode()
        survives = adapter.validate_json(text) == default and next(rounded_integers(written), None) is None
    except (ValueError, AcmError):
        return False
    if not survives or default is None:
        return bool(survives)
    return redact_environment(text) == text and '"x-sensitive"' not in json.dumps(schema_of(adapter, "validation"))


def _is_context(annotation: Any) -> bool:
    optional = get_origin(annotation) is Annotated or type(None) in get_args(annotation)
    return annotation is TaskContext or (optional and TaskContext in get_args(annotation))


def _enclosing_names(module_globals: dict[str, Any]) -> dict[str, Any]:
    """The local names around a definition, which its string annotations may use."""
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals is module_globals and frame.f_locals is not module_globals:
            types = {name: value for name, value in frame.f_locals.items() if _may_be_in_annotation(value)}
            names = types | names
    return names


def _may_be_in_annotation(value: Any) -> bool:
    return isinstance(value, type) or get_origin(value) is not None or inspect.ismodule(value)


def _describe(error: ErrorDetails) -> str:
    """The value may be sensitive, and a validator's own words may quote it."""
    message = error["msg"]
    texts = (str(leaf).strip().casefold() for _, leaf in leaves(error["input"]))
    if {"error", "tag"} & error.get("ctx", {}).keys() and any(text in message.casefold() for text in texts if text):
        message = f"The value was refused ({error['type']})"
    return f"{child_path('input', *error['loc'])}: {message}"
