"""The sentences for the state machine's messages. No ledger holds them, so they may be improved here at any time."""

from typing import Any, overload

from pydantic_core import from_json

from acm_runtime.machine.messages import FROZEN_SENTENCES, Message, Text

SENTENCES = FROZEN_SENTENCES | {
    "body-failed": "It could not go on, since {task} failed.",
    "body-left": "{jump} had left the block.",
    "needs-review": "A model wrote this plan, so a person must agree to its writes.",
    "repeats-write": "Run {run} already called {capability} here, with other values. Reject this to keep only that.",
    "not-previewed": "This write is not among those of the approved preview.",
    "preview-waits": "The run begins once a person approves its previewed writes ({writes:,}).",
    "call-overran": "{task} took {seconds:g} s, past its limit of {limit:g} s: the event loop was blocked meanwhile.",
    "settled-done-but-failed": "{by} settled {task} as done, but its call then failed and changed nothing.",
    "settled-undone-but-happened": "{by} settled {task} as not done, but its call then succeeded.",
    "settled-with-other-output": "{by} settled {task} as done, but its call then returned another output.",
    "timer-waits": "It goes on when its time has come.",
    "event-waits": "It goes on when the event comes.",
    "question-waits": "It goes on when the question is answered.",
    "own-request": "{by} started this run, so someone else must approve.",
    "role-required": "The approver needs the role {wanted}, and {by} has {held}.",
    "role-contradicts-goal": "The goal asks for the approval of {wanted}, and the role of {by} is {held}.",
    "edit-refused": "The input that {by} gave was refused, so this one waits again. {cause}",
    "edit-needs-another": "The input that {by} gave needs another approval. {cause}",
    "item-is-over": "The call for item {index} is over, so its input cannot change.",
    "loop-bound": "The loop would pass its bound of {rounds:,} rounds.",
}

_WORDED_DETAILS = ("message", "reason", "cause")


@overload
def sentence(text: Text) -> str: ...
@overload
def sentence(text: None) -> None: ...
def sentence(text: Text | None) -> str | None:
    return text.worded(SENTENCES) if isinstance(text, Message) else text


def worded_entry(line: str) -> dict[str, Any]:
    """A line of a ledger as people and programs are given it, with a sentence for each coded message."""
    entry: dict[str, Any] = from_json(line)
    details = entry["details"]
    for key in _WORDED_DETAILS:
        if isinstance(details.get(key), dict):
            details[key] = sentence(Message.from_json(details[key]))
    return entry
