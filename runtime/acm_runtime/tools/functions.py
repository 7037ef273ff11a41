"""Python functions as tools."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, ValidationError

from acm_runtime.calls import TaskContext, Tool
from acm_runtime.tools.receiving import Receiver
from acm_runtime.tools.signatures import Signature, definition_of
from acm_schemas.diagnostics import Diagnostic, UsageError, child_path, near_matches
from acm_schemas.documents import Approval, Capability, Compensation, JsonSchema
from acm_schemas.system.blocking import wait_for

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)


class ContractFields(TypedDict, total=False):
    name: str
    version: str
    title: str
    description: str
    input_schema: JsonSchema
    output_schema: JsonSchema
    side_effects: bool
    idempotent: bool
    requires: str | Sequence[str]
    invariants: str | Sequence[str]
    approval: bool | Approval | dict[str, Any]
    compensation: Compensation | dict[str, Any]
    cost: float
    latency_sec: float
    rate: dict[str, Any]
    concurrency: int
    metadata: dict[str, Any]


class Contracted(Protocol[P, R_co]):
    """A function with a `contract`."""

    contract: Capability

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def __get__(self, instance: object, owner: type | None = None) -> "Contracted[..., R_co]": ...


@overload
def capability(function: Callable[P, R_co], /, **fields: Unpack[ContractFields]) -> Contracted[P, R_co]: ...
@overload
def capability(**fields: Unpack[ContractFields]) -> Callable[[Callable[P, R_co]], Contracted[P, R_co]]: ...
def capability(function: Any = None, /, **fields: Unpack[ContractFields]) -> Any:
    """Attach a contract to a function, as `.contract`. The keywords are the contract's fields.

    The name, description and schemas come from the function unless they are given. A tool counts as a write that is
    not idempotent until `side_effects=False` or `idempotent=True` says otherwise.
    """
    if function is None:
        return partial(capability, **fields)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(capability(function.__func__, **fields))
    if not callable(function) or isinstance(function, type):
        raise UsageError.of("bad-tool", "@capability goes on a function.", "Give a name as @capability(name=...).")
    signature, contract = _describe(function, _inherited_fields(function) | fields)
    if inspect.ismethod(function) or inspect.isbuiltin(function) or "contract" in getattr(function, "__dict__", ()):
        function = partial(function)  # These cannot take a contract, or would lose the one that they have.
    function.contract = contract
    function._acm_signature = signature
    return function


def is_decorated(value: Any) -> bool:
    """Looks without running the value's own attribute code, which a lazy proxy in a module would have."""
    plain = value.__func__ if type(value) in (MethodType, staticmethod, classmethod) else value
    return isinstance(inspect.getattr_static(plain, "_acm_signature", None), Signature)


def function_tool(function: Any) -> Tool:
    """The tool for a decorated function, or for a plain one, which is a write."""
    if is_decorated(function):
        signature, contract = function._acm_signature, function.contract
    else:
        signature, contract = _describe(function, _inherited_fields(function))
    if signature.needs_instance and inspect.isfunction(function):
        raise _fault(function, "is a method without its object.", "Pass the object, or its bound method.")

    receiver = Receiver(signature, contract.input_schema)
    convert = receiver.convert if signature.conversion.may_change else None

    def start(task_input: dict[str, Any], context: TaskContext) -> Any:
        positional, keywords = signature.arguments(receiver.keywords(task_input), context)
        return function(*positional, **keywords)

    def call(task_input: dict[str, Any], context: TaskContext) -> Any:
        result = start(task_input, context)
        return signature.written(wait_for(result) if inspect.iscoroutine(result) else result)

    async def call_async(task_input: dict[str, Any], context: TaskContext) -> Any:
        return signature.written(await start(task_input, context))

    async def call_wrapped(task_input: dict[str, Any], context: TaskContext) -> Any:
        # An ordinary decorator over an async function may block, or may hand back the coroutine.
        result = await asyncio.to_thread(start, task_input, context)
        return signature.written(await result if inspect.isawaitable(result) else result)

    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        return Tool(contract, call_async, convert=convert)
    if inspect.iscoroutinefunction(definition_of(function)):
        return Tool(contract, call_wrapped, convert=convert)
    return Tool(contract, call, blocking=True, convert=convert)


def _inherited_fields(function: Any) -> dict[str, Any]:
    """A partial keeps the contract of the function under it, less the arguments that it fixes."""
    contract = getattr(getattr(function, "func", function), "contract", None)
    if not isinstance(contract, Capability):
        return {}
    stale = {"input_schema"} if isinstance(function, partial) and (function.args or function.keywords) else set()
    return {key: getattr(contract, key) for key in contract.model_fields_set - stale}


def _describe(function: Any, fields: dict[str, Any]) -> tuple[Signature, Capability]:
    definition = definition_of(function)
    if inspect.isgeneratorfunction(definition) or inspect.isasyncgenfunction(definition):
        raise _fault(function, "is a generator.", "Return a list.")
    if key := min(fields.keys() - Capability.model_fields.keys(), default=None):
        raise _fault(function, f"has no contract field {key!r}.", near_matches(key, Capability.model_fields))
    if fields.setdefault("name", _name(function)) == "<lambda>":
        raise _fault(function, "has no name.", "Use def, or capability(function, name=...).")
    signature = _read_annotations(function, fields)
    if signature.docstring.description:
        fields.setdefault("description", signature.docstring.description)
    contract = _contract(function, fields)
    if unknown := signature.unknown_keys(contract.input_schema.get("properties", ())):
        problem = f"has no argument for {unknown[0]!r} of its input schema."
        raise _fault(function, problem, "Each key of the input is one argument. Add it, or take **kwargs.")
    return signature, contract


def _read_annotations(function: Any, fields: dict[str, Any]) -> Signature:
    """`fields` gains the schemas that it does not state."""
    try:
        signature = Signature(function)
        if "input_schema" not in fields:
            fields["input_schema"] = signature.input_schema()
        if "output_schema" not in fields:
            fields["output_schema"] = signature.output_schema()
    except (NameError, PydanticUndefinedAnnotation) as error:
        problem = f"has an annotation with the unknown name {error.name!r}."
        raise _fault(function, problem, "Define or import it above the function.") from None
    except (PydanticUserError, TypeError, ValueError, SyntaxError) as error:
        problem = f"has an annotation with no JSON form: {str(error).splitlines()[0].split('. ')[0]}."
        hint = "Use JSON types, models, dataclasses or TypedDicts. Keep clients and connections on an object."
        raise _fault(function, problem, hint) from None
    return signature


def _contract(function: Any, fields: dict[str, Any]) -> Capability:
    # Both are stated, so that a plan file pins them and a later change refuses the run.
    fields = {"side_effects": True, "idempotent": False} | fields
    for key in ("requires", "invariants"):
        if isinstance(fields.get(key), str):
            fields[key] = [fields[key]]
    try:
        return Capability.model_validate(fields)
    except ValidationError as error:
        faults = "; ".join(f"{child_path('', *fault['loc'])}: {fault['msg']}" for fault in error.errors())
        raise _fault(function, f"has a bad contract: {faults}.", "Correct the arguments of @capability.") from None


def _name(function: Any) -> str:
    name: str = definition_of(function).__name__
    return getattr(function, "__name__", type(function).__name__ if name == "__call__" else name)


def _fault(function: Any, problem: str, hint: str) -> UsageError:
    code = getattr(definition_of(function), "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else (None, None)
    return UsageError([Diagnostic("bad-tool", f"The tool {_name(function)!r} {problem}", hint, file=file, line=line)])
