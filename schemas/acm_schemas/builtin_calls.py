"""The capabilities that the runtime itself serves. A task calls one like any tool, and may state its `outputSchema`."""

from typing import Any

from acm_schemas.documents import Capability

NOW = "acm:now"
SLEEP = "acm:sleep"
CANNOT = "acm:cannot"
WAIT_FOR = "acm:wait_for"
ASK = "acm:ask"
LLM = "acm:llm"


def _contract(
    name: str, description: str, required: dict[str, Any], optional: dict[str, Any], output: dict[str, Any]
) -> Capability:
    takes = {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
    return Capability(name=name, description=description, input_schema=takes, output_schema=output, side_effects=False)


_TEXT = {"type": "string"}
_NOTHING = {"type": "null"}
_NAME = {"type": "string", "minLength": 1}
_LENGTHS = [{"type": "number", "minimum": 0}, {"type": "string", "format": "duration"}]
_TIMEOUT = {"timeout": {"anyOf": [*_LENGTHS, _NOTHING]}}

BUILTIN_CALLS = {
    contract.name: contract
    for contract in (
        _contract(NOW, "Read the run's clock, in UTC.", {}, {}, {"type": "string", "format": "date-time"}),
        _contract(SLEEP, "Let time pass.", {"seconds": {"anyOf": _LENGTHS}}, {}, _NOTHING),
        _contract(WAIT_FOR, "Wait for an event of this name, and give its data.", {"name": _NAME}, _TIMEOUT, {}),
        _contract(ASK, "Ask a person, and give the answer.", {"question": _NAME}, _TIMEOUT, {}),
        _contract(LLM, "Ask the run's model, which has no tools.", {"prompt": _NAME}, {}, _TEXT),
        _contract(CANNOT, "Record that no tool serves a part of the goal.", {"reason": _TEXT}, {}, _NOTHING),
    )
}
