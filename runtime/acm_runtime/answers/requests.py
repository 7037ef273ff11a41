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
    real, given = verdict.to_dict(), (command.input, command.output, command.policy_input)
    real["reason"], real["limits"] = redact(real["reason"]), redact(real["limits"])
    if not data.sensitivity.any:
        return Ruled(ticket=command.ticket, verdict=real)
    # A sheet's limits stand in the bundle as written. Masking one would only tell that a secret equals it.
    is_sheet = (data.program.spec.policy or {}).get("kind") == "sheet"
    shown = real | {key: data.scrub(real[key], *given) for key in (["reason"] if is_sheet else ["reason", "limits"])}
    if shown != real:
        data.values.put(real, shown)
    return Ruled(ticket=command.ticket, verdict=shown)
