"""What the machine has to say, as a code and its arguments. `acm_runtime.wording` makes sentences of them.

Whatever is hashed can never be reworded. So ledger entries hold codes, and `FROZEN_SENTENCES` serves the two places
that must hold a sentence: the ledgers of rules 1, and the messages that a plan reads as `error` or `outcomes`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Message:
    code: str
    args: "dict[str, Message | str | int | float]"

    def to_json(self) -> dict[str, Any]:
        args = {name: arg.to_json() if isinstance(arg, Message) else arg for name, arg in self.args.items()}
        return {"code": self.code, "args": args}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Message":
        args = {name: cls.from_json(arg) if isinstance(arg, dict) else arg for name, arg in data["args"].items()}
        return cls(data["code"], args)

    def worded(self, sentences: Mapping[str, str]) -> str:
        args = {name: arg.worded(sentences) if isinstance(arg, Message) else arg for name, arg in self.args.items()}
        return sentences[self.code].format_map(args)


# Plain text is what an event brought, such as a tool's own error. It is recorded there, and never worded again.
Text = Message | str


def say(code: str, **args: Message | str | int | float) -> Message:
    return Message(code, args)


def frozen_sentence(text: Text) -> str:
    return text.worded(FROZEN_SENTENCES) if isinstance(text, Message) else text


FROZEN_SENTENCES = {
    "approval-expired": "The approval expired before the task could start.",
    "block-failed": "{task} failed: {cause}",
    "budget-exceeded": "{task} would bring the cost to {cost:g}, past the goal's budget of {budget:g}.",
    "call-kills-process": "The process stopped {crashes} times during this call, which may be the cause.",
    "call-unknown": "{capability} may or may not have taken effect: {cause}",
    "condition-broken": "Its `while` could not be evaluated: {cause}",
    "deadline-exceeded": "The run cannot finish within the goal's {seconds:g} s.",
    "event-timed-out": "The event did not come within {seconds:g} s.",
    "further-call": "Run {run} already called {capability}, and this is a further call.",
    "guard-broken": "The guard on {source} -> {target} is broken: {cause}",
    "guard-false": "The guard on {source} -> {target} is false: {guard}",
    "item-failed": "item {index}: {cause}",
    "policy-denied-call": "Policy denied it",
    "policy-denied-output": "Policy denied its output",
    "policy-denied-plan": "Policy denied the plan",
    "policy-requires-approval": "Policy requires approval",
    "process-stopped": "The process stopped during the call.",
    "question-timed-out": "No answer came within {seconds:g} s.",
    "raised": "{type}: {cause}",
    "rejected": "Rejected by {by}.",
    "rejected-because": "Rejected by {by}: {reason}",
    "run-cancelled": "The run was cancelled.",
    "run-stopped": "The run stopped before it could end.",
    "settled-as-failed": "Settled as failed by {by}.",
    "source-cancelled": "{source} was cancelled.",
    "source-failed": "{source} failed.",
    "source-skipped": "{source} was skipped.",
    "source-succeeded": "{source} succeeded.",
    "task-failed": "{task}: {cause}",
    "undo-failed": "{capability} did not undo it: {cause}",
    "verdict": "{decision}.",
    "verdict-because": "{decision}: {reason}",
    "verdict-by-rule": "{decision} (rule {rule}).",
    "verdict-by-rule-because": "{decision} (rule {rule}): {reason}",
    "write-stands": "{by} let the write stand.",
}
