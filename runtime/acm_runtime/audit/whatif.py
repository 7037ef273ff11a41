"""Which calls of a past run another policy would have stopped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from acm_runtime.audit.masked import reads_masked
from acm_runtime.evaluation import policy_request
from acm_runtime.journal.history import History
from acm_runtime.machine.calls.counting import inherited_counts
from acm_runtime.machine.commands import AskPolicy, Bind, Counted, Invoke, Tally
from acm_runtime.machine.events import Answer, Bound, Returned
from acm_runtime.machine.program import UNDO
from acm_runtime.policy import Policy


async def stopped_by(policy: Policy, history: History) -> tuple[list[dict[str, Any]], list[str]]:
    """The verdicts other than allow, and notes on those that rest on masked values.

    Each call is judged as it was made, but one that this policy denies is left out of the totals.
    """
    stopped, unsure, books = [], [], _Books(history)
    for name, command in _questions(history, books):
        request = policy_request(history.data, replace(command, tally=Tally(books.counted, len(books.counted))))
        if history.data.sensitivity.any and reads_masked(policy, request):
            unsure.append(f"The other policy may read masked values at {command.action} of {name or command.plan}.")
        verdict = await policy.decide(request)
        if verdict.effect == "deny" and command.action == "task.pre":
            books.discount(command.plan, name)
        if verdict.effect != "allow":
            call = {"planId": command.plan, "task": name, "capability": request.get("capability")}
            grounds = {"effect": verdict.effect, "rule": verdict.rule, "reason": verdict.reason}
            stopped.append({**call, "action": command.action, **grounds})
    return stopped, unsure


class _Books:
    """The run's totals, worked out from its calls, since its own policy may have kept none."""

    def __init__(self, history: History) -> None:
        self.counted = inherited_counts(history.data.program)
        self._standing: dict[tuple[str, str | None], Counted] = {}

    def count(self, call: Invoke) -> None:
        self._standing[call.plan, call.name] = Counted(call.capability, call.input, 1)
        self.counted.append(self._standing[call.plan, call.name])

    def discount(self, plan: str, name: str | None) -> None:
        if call := self._standing.pop((plan, name), None):
            self.counted.append(replace(call, sign=-1))


def _questions(history: History, books: _Books) -> Iterator[tuple[str | None, AskPolicy]]:
    for plan_id in dict.fromkeys((history.spec.plan_id, history.state.progress.plan)):
        yield None, AskPolicy(plan=plan_id, action="plan.admit")
    for command, extra, event in _starts_and_ends(history):
        ask = AskPolicy(plan=command.plan, job=command.job, action="task.pre", input=command.input, policy_input=extra)
        if event is None:
            books.count(command)
            yield command.name, ask
        elif isinstance(event, Returned):
            if command.job.endswith(UNDO):
                books.discount(command.plan, command.job.removesuffix(UNDO))
            if event.output:
                yield command.name, replace(ask, action="task.post", output=event.output)
        elif _was_last_and_failed(history, command):
            books.discount(command.plan, command.name)


def _starts_and_ends(history: History) -> Iterator[tuple[Invoke, str | None, Answer | None]]:
    """In order: each call's first start, with no answer, and each attempt's end. Both have its `policyInput`."""
    bindings: dict[tuple[str, str], Bound] = {}
    moments: list[tuple[int, Invoke, str | None, Answer | None]] = []
    latest = 0
    for command, event in history.answered:
        latest = max(latest, command.ticket)
        if isinstance(command, Bind) and isinstance(event, Bound):
            bindings[command.plan, command.job] = event
        elif isinstance(command, Invoke):
            extra = bindings[command.plan, command.job].calls[command.index].policy_input
            moments += [(command.ticket, command, extra, None)] * (command.attempt == 1)
            moments.append((latest, command, extra, event))
    return (moment[1:] for moment in sorted(moments, key=lambda moment: moment[0]))


def _was_last_and_failed(history: History, command: Invoke) -> bool:
    progress = history.state.progress
    if command.plan != progress.plan:  # A plan is left for another only when nothing of it stands.
        return True
    calls = progress.jobs[command.job].calls[command.index : command.index + 1]
    return any(c.attempts == command.attempt and c.outcome in ("failed", "cancelled") and not c.effect for c in calls)
