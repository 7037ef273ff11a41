"""A compute task's outcome as an event, with whatever depends on a sensitive value masked."""

from collections.abc import Iterator
from typing import Any

from acm_runtime.evaluation.checks import schema_fault
from acm_runtime.evaluation.scopes import RunData
from acm_runtime.evaluation.variables import Evaluated, evaluate
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.machine.program import Node
from acm_runtime.redaction.masks import MARK, is_token
from acm_schemas.canonical import digest
from acm_schemas.compute import EXCEPTIONS, limits
from acm_schemas.diagnostics import AcmError, Segments
from acm_schemas.limits import MIB

_LONGEST_MESSAGE = 2000
_NOTHING = digest({})
_LIMITS = {
    "time": f"The code ran past its limit of {limits.MAX_SECONDS:g} s.",
    "memory": f"The variables grew past their limit of {limits.MAX_MEMORY_BYTES // MIB} MiB.",
    "size": f"The code gave more than {limits.MAX_GIVEN_BYTES // MIB} MiB, or a value nested too deeply.",
    "lost": "The sandbox's process stopped each time that it was given the code.",
    "differs": "The variables could not be made again: earlier code no longer gives what the run recorded.",
}


def compute(data: RunData, command: Compute) -> Computed:
    return computed(data, command, evaluate(data, command))


def computed(data: RunData, command: Compute, evaluated: Evaluated | AcmError) -> Computed:
    node, ticket = data.program.node(command.plan, command.job), command.ticket
    if isinstance(evaluated, AcmError):
        fault = f"It could not be bound: {data.explain(evaluated, data.scope(command))}"
        return Computed(ticket=ticket, fault=fault)
    real, shadow = evaluated.real, evaluated.shadow
    if real.limit:
        return Computed(ticket=ticket, fault=_LIMITS[real.limit], limit=True)
    if raised := real.raised:
        message: str = data.scrub_all(raised.message)
        if shadow and not (shadow.raised and shadow.raised.message in (raised.message, message)):
            message = data.masker.token(raised.message)
        line = _script_line(node, raised.line)
        return Computed(ticket=ticket, fault=message[:_LONGEST_MESSAGE], raised=list(raised.types), line=line)
    output = _keep(data, command, evaluated)
    if node.task.output_schema and (misfit := schema_fault("output", data.output_validator(node), real.gives)):
        return Computed(ticket=ticket, fault=data.scrub(misfit, output), raised=list(EXCEPTIONS["TypeError"]))
    return Computed(ticket=ticket, output=output)


def _script_line(node: Node, line_in_code: int | None) -> int | None:
    lines = node.task.metadata.get("lines")
    if isinstance(lines, list) and line_in_code and line_in_code <= len(lines):
        return line if type(line := lines[line_in_code - 1]) is int else None
    return None


def _keep(data: RunData, command: Compute, evaluated: Evaluated) -> str:
    gives = evaluated.real.gives or {}
    if not gives and _NOTHING in data.values.public.entries:
        return _NOTHING
    if not data.sensitivity.any:
        return data.values.put(gives, gives)
    marked = data.sensitivity.output_paths(command.plan, command.job, gives)
    shown = {name: data.scrub_all(value) for name, value in data.masker.hide(gives, marked).items()}
    if evaluated.shadow is not None:
        public = evaluated.shadow.gives or {}
        derived = [path for name in shown for path in differences(shown[name], public.get(name, MARK), (name,))]
        shown = data.masker.hide(shown, derived)
    return data.values.put(gives, shown)


def differences(shown: Any, shadow: Any, path: Segments = ()) -> Iterator[Segments]:
    """The places that show something other than what masked inputs gave."""
    if isinstance(shown, dict) and isinstance(shadow, dict) and shown.keys() == shadow.keys():
        for key in shown:
            yield from differences(shown[key], shadow[key], (*path, key))
    elif isinstance(shown, list) and isinstance(shadow, list) and len(shown) == len(shadow):
        for index, pair in enumerate(zip(shown, shadow, strict=True)):
            yield from differences(pair[0], pair[1], (*path, index))
    elif shown != shadow and not (isinstance(shown, str) and is_token(shown)):
        yield path
