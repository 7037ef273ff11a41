"""What a policy is asked, and its verdict as an event."""

from collections.abc import Callable
from typing import Any

from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine.commands import AskPolicy
from acm_runtime.machine.events import Ruled
from acm_runtime.policy import Verdict
from acm_runtime.policy.copies import RunRequest
from acm_runtime.redaction.masks import Echoes, secrets_in


def policy_request(data: RunData, command: AskPolicy) -> dict[str, Any]:
    request = RunRequest(action=command.action, runId=data.program.spec.run_id, planId=command.plan, **data.base.real)
    request.copies = data.policy_copies
    quantities = data.quantities[command.plan]
    request["params"] = quantities.params
    if command.tally:
        request["totals"] = data.totals.at(command.tally)
    if command.action == "plan.admit":
        request["plan"] = data.program.graphs[command.plan].plan.to_dict()
        return request
    node = data.program.node(command.plan, command.job)
    request |= {
        "task": command.job,
        "capability": node.contract.name,
        "sideEffects": node.contract.side_effects,
        "input": quantities.input(node, data.values.real(command.input)),
        "policyInput": quantities.policy_input(node, data.values.real(command.policy_input)) or {},
    }
    if command.action == "task.post":
        request["output"] = quantities.result(node, data.values.real(command.output))
    return request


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
    if command.tally and not is_sheet:
        sums = Echoes(secrets_in(data.totals.at(command.tally), data.shown_totals.at(command.tally)))
        shown |= {key: data.masker.scrub(shown[key], sums) for key in ("reason", "limits")}
    if shown != real:
        data.values.put(real, shown)
    return Ruled(ticket=command.ticket, verdict=shown)
