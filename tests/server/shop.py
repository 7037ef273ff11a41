"""The tools that the test servers hold. Each write adds a line to writes.jsonl in the working folder."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from acm_runtime import FatalError, Sensitive, capability

HOSTILE = "</textarea></script><img src=x onerror=window.pwned=1>\"'><script>window.pwned=1</script>"


@dataclass
class Order:
    total: float
    note: str


@dataclass
class Receipt:
    number: int


def keep(**write):
    with Path("writes.jsonl").open("a") as file:
        file.write(json.dumps(write) + "\n")


@capability(side_effects=False)
def get_order(order: str) -> Order:
    """Look an order up."""
    if order == "missing":
        raise FatalError(HOSTILE)
    return Order(900 if order.startswith("big") else 40, HOSTILE if order == "hostile" else "fine")


@capability(compensation={"capability": "void", "input": {"order": "${input.order}"}})
def refund(order: str, amount: float, memo: str = "") -> Receipt:
    """Refund an order."""
    keep(tool="refund", order=order, amount=amount)
    return Receipt(7)


@capability(idempotent=True)
def void(order: str) -> None:
    """Take a refund back."""
    keep(tool="void", order=order)


@capability()
def ship(order: str) -> Receipt:
    """Ship an order, over a line that always drops."""
    raise ConnectionResetError(HOSTILE)


@capability()
def set_pin(order: str, pin: Sensitive[str]) -> None:
    """Set the code of an order's locker."""
    keep(tool="set_pin", order=order, pin=pin)


@capability()
async def slow_write(order: str, gate: str) -> None:
    """Write, and then return only once the file `gate` exists."""
    keep(tool="slow_write", order=order)
    while not Path(gate).exists():
        await asyncio.sleep(0.2)


@capability(side_effects=False)
async def slow_read(gate: str) -> bool:
    """Return once the file `gate` exists."""
    while not Path(gate).exists():
        await asyncio.sleep(0.2)
    return True


@capability(side_effects=False)
def read_note(name: str) -> str:
    """Fail until the file exists."""
    if not Path(name).exists():
        raise FatalError("There is no such note.")
    return Path(name).read_text()
