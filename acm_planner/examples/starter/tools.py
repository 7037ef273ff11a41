"""The tools that a plan may call. Their annotations are their schemas, and their docstrings say what they do."""

from dataclasses import dataclass
from pathlib import Path

from acm_runtime import FatalError, TaskContext, capability

BOOKS = Path(__file__).with_name("books.txt")


@dataclass
class Claim:
    employee: str
    amount: float


@dataclass
class Payment:
    paymentId: str


CLAIMS = {
    "C1": Claim("designer@example.com", 42.5),
    "C2": Claim("engineer@example.com", 980),
    "C3": Claim("writer@example.com", 18),
}


@capability(side_effects=False)
def get_claim(claimId: str) -> Claim:
    """Look up an expense claim: the employee who made it, and its amount."""
    if claimId not in CLAIMS:
        raise FatalError(f"There is no claim {claimId}.")  # Tells the run that nothing was changed.
    return CLAIMS[claimId]


# A tool is a write unless it says otherwise. An idempotent one may be called again with the same key, as after a crash.
# Its compensation undoes it if the run fails later, or is cancelled.
@capability(
    idempotent=True, compensation={"capability": "reverse_payment", "input": {"paymentId": "${output.paymentId}"}}
)
def pay_claim(claimId: str, amount: float, currency: str, task: TaskContext) -> Payment:
    """Pay an expense claim."""
    record_once(task.idempotency_key, f"paid {amount:.2f} {currency} for {claimId}")
    return Payment(f"PAY-{claimId}")


@capability(idempotent=True)
def reverse_payment(paymentId: str, task: TaskContext) -> None:
    """Reverse a payment that was made."""
    record_once(task.idempotency_key, f"reversed {paymentId}")


@capability(idempotent=True)
def email_employee(employee: str, paymentId: str, task: TaskContext) -> None:
    """Email an employee about a payment."""
    record_once(task.idempotency_key, f"emailed {employee} about {paymentId}")


def record_once(key: str, line: str) -> None:
    """Stands in for a bank and a mail server."""
    with BOOKS.open("a+", encoding="utf-8") as books:
        books.seek(0)
        if key not in books.read():
            books.write(f"{line} (key {key})\n")
