"""Every phase of a job, a call and a frame, and the phases that may follow it. `move` is the only way between them."""

from typing import Literal, Protocol, TypeVar

JobPhase = Literal[
    "blocked",
    "binding",
    "clearing",
    "approval",
    "edited",
    "calling",
    "stuck",
    "computing",
    "listing",
    "open",
    "collecting",
    "ended",
]
CallPhase = Literal[
    "cleared", "to-ask", "asking", "to-call", "calling", "backoff", "waiting", "unknown", "undoing", "ended"
]
FramePhase = Literal["new", "test", "condition", "body", "handler", "else", "finally", "outputs", "undoing", "ended"]

LEGAL_MOVES: dict[str, dict[str, set[str]]] = {
    "Job": {
        "blocked": {"binding", "computing", "listing", "open", "ended"},  # Its incoming edges are not all decided.
        "binding": {"clearing"},  # Its input is being worked out.
        "clearing": {"calling"},  # Policy is judging its calls.
        "approval": {"calling", "edited"},  # A person is asked.
        "edited": {"binding"},  # They have approved another input.
        "calling": {"approval", "collecting", "stuck", "ended"},
        "stuck": {"ended"},  # A compensation failed, and a person must say what to do.
        "computing": {"ended"},  # Its code is queued for the sandbox, or running there.
        "listing": {"open", "ended"},  # The items of a block's `forEach` are being worked out.
        "open": {"collecting", "ended"},  # A block's frames are under way.
        "collecting": {"open", "ended"},  # The outputs of its items are being gathered. A loop's `else` may follow.
    },
    "Call": {
        "cleared": {"to-ask", "to-call", "ended"},  # Bound, and not held by policy.
        "to-ask": {"asking", "ended"},  # Queued for policy's verdict.
        "asking": {"cleared", "ended"},
        "to-call": {"calling", "unknown", "ended"},  # Queued for an attempt.
        "calling": {"calling", "to-call", "backoff", "waiting", "unknown", "undoing", "ended"},  # Until checked.
        "waiting": {"waiting", "calling", "ended"},  # For its time, an event or an answer.
        "backoff": {"to-call", "calling", "unknown", "ended"},
        "unknown": {"calling", "to-call", "backoff", "ended"},  # A write that may have happened.
        "undoing": {"ended"},  # It took effect and then failed, so it is compensated at once.
    },
    "Frame": {
        "new": {"test", "condition", "body", "else"},
        "test": {"condition", "ended"},  # The tasks that come before a loop's `while`.
        "condition": {"body", "ended"},  # `while` is being evaluated.
        "body": {"handler", "else", "finally", "outputs", "undoing", "ended"},
        "handler": {"finally", "outputs", "ended"},
        "else": {"finally", "outputs", "ended"},
        "finally": {"outputs", "ended"},
        "outputs": {"undoing", "ended"},  # The block's `outputs` are being worked out.
        "undoing": {"ended"},  # A failed round's writes are compensated, last first.
    },
}

P = TypeVar("P", bound=str)


class _Phased(Protocol[P]):
    phase: P


def move(thing: _Phased[P], phase: P) -> None:
    if phase not in LEGAL_MOVES[type(thing).__name__].get(thing.phase, ()):
        raise AssertionError(f"A {type(thing).__name__} cannot go from {thing.phase} to {phase}.")
    thing.phase = phase
