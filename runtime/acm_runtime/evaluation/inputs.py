"""A call's input in its two forms: as the plan stated it, for the tool, and in effect, for those who vet it."""

from collections.abc import Mapping
from typing import Any

from acm_runtime.calls import CallInput, Tool
from acm_runtime.evaluation.scopes import Converter, RunData
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.program import Node


def is_vetted(data: RunData, node: Node) -> bool:
    """Whether anyone or anything decides on the call by its values."""
    has_judge = data.program.spec.policy or node.task.approval or node.contract.approval or node.contract.requires
    return data.program.rules.stated_inputs and bool(has_judge or data.program.shows_writes)


def converter_of(tools: Mapping[str, Tool]) -> Converter:
    def convert(capability: str, stated: dict[str, Any], _: int) -> dict[str, Any] | None:
        tool = tools.get(capability)
        return tool.convert(stated) if tool and tool.convert else None

    return convert


def tool_input(data: RunData, command: Invoke) -> dict[str, Any]:
    effective: dict[str, Any] = data.values.real(command.input)
    if not data.program.rules.stated_inputs:
        return effective
    stated = effective if command.stated is None else data.values.real(command.stated)
    vetted = is_vetted(data, data.program.node(command.plan, command.job))
    return CallInput(stated, effective, data.validators[command.capability].input, vetted)
