"""The capabilities that the runtime itself serves. A task calls one like any tool, and may state its `outputSchema`."""

from typing import Any

from acm_schemas.documents import Capability

NOW = "acm:now"
SLEEP = "acm:sleep"
CANNOT = "acm:cannot"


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

BUILTIN_CALLS = {
    contract.name: contract
    for contract in (
        _contract(NOW, "Read the run's clock, in UTC.", {}, {}, {"type": "string", "format": "date-time"}),
        _contract(SLEEP, "Let time pass.", {"seconds": {"type": "number", "minimum": 0}}, {}, _NOTHING),
        _contract(CANNOT, "Record that no tool serves a part of the goal.", {"reason": _TEXT}, {}, _NOTHING),
    )
}
