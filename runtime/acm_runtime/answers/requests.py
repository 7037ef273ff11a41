"""What a policy is asked, and its verdict as an event."""

from collections.abc import Callable
from typing import Any

from acm_runtime.answers.scopes import RunData
from acm_runtime.machine.commands import AskPolicy
from acm_runtime.machine.events import Ruled
from acm_runtime.policy import Verdict


def policy_request(data: RunData, command: AskPolicy) -> dict[str, Any]:
    request = {"action": command.action, "runId": data.program.spec.run_id, "planId": command.plan, **data.base.real}
    if command.action == "plan.admit":
        return request | {"plan": data.program.graphs[command.plan].plan.to_dict()}
    contract = data.program.node(command.plan, command.job).contract
    request |= {
        "task": command.job,
        "capability": contract.name,
        "sideEffects": contract.side_effects,
        "input": data.values.real(command.input),
        "policyInput": data.values.real(command.policy_input) or {},
    }
    return request | {"output": data.values.real(command.output)} if command.action == "task.post" else request


def ruling(
    data: RunData, command: AskPolicy, verdict: Verdict, redact: Callable[[Any], Any] = lambda said: said
) -> Ruled:
    said = verdict.to_dict()
    for key in ("reason", "limits"):
        said[key] = data.scrub(redact(said[key]), command.input, command.output, command.policy_input)
    return Ruled(ticket=command.ticket, verdict=said)
