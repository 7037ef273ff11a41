"""Tools that keep their own record of calls in the working folder, and fail as the files there tell them to."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from acm_runtime import FatalError, RetryableError, capability

GOAL = "Refund the order, then notify the customer."
CONTEXT = {"id": "ticket", "facts": {"orderId": "O123", "amount": 49.99}}


def calls():
    log = Path("calls.jsonl")
    return [json.loads(line)[0] for line in log.read_text(encoding="utf-8").splitlines()] if log.exists() else []


def fail(name, *ways):
    """The next calls of a tool go these ways, and later ones work."""
    Path(f"{name}.faults").write_text(" ".join(ways), encoding="utf-8")


def act(name, *arguments):
    with Path("calls.jsonl").open("a", encoding="utf-8") as log:
        log.write(json.dumps([name, *arguments]) + "\n")
    script = Path(f"{name}.faults")
    way, *later = (script.read_text(encoding="utf-8").split() if script.exists() else []) or ["work"]
    fail(name, *later)
    if way == "crash":
        os._exit(9)
    if way != "work":
        raise {"fatal": FatalError, "retryable": RetryableError, "unknown": OSError}[way](f"{name} is down.")


@dataclass
class Refund:
    refundId: str
    message: str = "Internal note: flagged account"


@capability(cost=2)
def refund_order(orderId: str, amount: float) -> Refund:
    """Refund an order."""
    act("refund_order", orderId, amount)
    return Refund("R1")


@capability(cost=1)
def notify_customer(orderId: str, refundId: str) -> None:
    """Notify the customer by email."""
    act("notify_customer", orderId, refundId)


@capability(cost=2)
def notify_by_sms(orderId: str, refundId: str) -> None:
    """Notify the customer by text message."""
    act("notify_by_sms", orderId, refundId)


@capability(cost=3)
def send_letter(orderId: str, refundId: str) -> None:
    """Notify the customer by letter."""
    act("send_letter", orderId, refundId)
