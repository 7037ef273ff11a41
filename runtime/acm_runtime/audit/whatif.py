"""Which calls of a past run another policy would have stopped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from acm_runtime.answers import policy_request
from acm_runtime.audit.masked import reads_masked
from acm_runtime.history import History
from acm_runtime.machine.commands import AskPolicy, Bind, Invoke
from acm_runtime.machine.events import Bound, Returned
from acm_runtime.policy import Policy


async def stopped_by(policy: Policy, history: History) -> tuple[list[dict[str, Any]], list[str]]:
    """The verdicts other than allow, and notes on those that rest on masked values. Each call is judged alone."""
    stopped, unsure = [], []
    for name, command in _questions(history):
        request = policy_request(history.data, command)
        if history.data.sensitivity.any and reads_masked(policy, request):
            unsure.append(f"The other policy may read masked values at {command.action} of {name or command.plan}.")
        verdict = await policy.decide(request)
        if verdict.effect != "allow":
            call = {"planId": command.plan, "task": name, "capability": request.get("capability")}
            stopped.append(
                {
                    **call,
                    "action": command.action,
                    "effect": verdict.effect,
                    "rule": verdict.rule,
                    "reason": verdict.reason,
                }
            )
    return stopped, unsure


def _questions(history: History) -> Iterator[tuple[str | None, AskPolicy]]:
    for plan_id in dict.fromkeys((history.spec.plan_id, history.state.progress.plan)):
        yield None, AskPolicy(plan=plan_id, action="plan.admit")
    bindings: dict[tuple[str, str], Bound] = {}
    for command, event in history.answered:
        if isinstance(command, Bind) and isinstance(event, Bound):
            bindings[command.plan, command.job] = event
        elif isinstance(command, Invoke):
            extra = bindings[command.plan, command.job].calls[command.index].policy_input
            ask = AskPolicy(
                plan=command.plan, job=command.job, action="task.pre", input=command.input, policy_input=extra
            )
            if command.attempt == 1:
                yield command.name, ask
            if isinstance(event, Returned) and event.output:
                yield command.name, replace(ask, action="task.post", output=event.output)
