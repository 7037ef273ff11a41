"""A script with loops, a condition and a handler, and its tools."""

from decimal import Decimal

from pydantic import BaseModel

from acm_planner import compile_script
from acm_runtime import FatalError, capability, run

REMIND = '''\
"""Remind customers of their overdue invoices, and tell finance about the large ones."""
size: int

overdue, cursor = [], None
while True:
    page = list_invoices(size=size, cursor=cursor)
    overdue += page.invoices
    if not (cursor := page.next_cursor):
        break

for invoice in each(overdue, concurrency=8):
    send_reminder(to=invoice.email, text=f"{invoice.id} is overdue")
    if invoice.total > 500:
        try:
            notify_finance(invoice_id=invoice.id, amount=invoice.total)
        except ToolError as error:
            print(error)
output(reminded=len(overdue))
'''


class Invoice(BaseModel):
    id: str
    email: str
    total: Decimal


class Listing(BaseModel):
    invoices: list[Invoice]
    next_cursor: int | None


@capability(side_effects=False)
def list_invoices(size: int, cursor: int | None = None) -> Listing:
    """One page of overdue invoices."""
    start = cursor or 0
    end = min(size, start + 500)
    invoices = [Invoice(id=f"INV-{n}", email=f"c{n}@example.com", total=40 + n % 9 * 130) for n in range(start, end)]
    return Listing(invoices=invoices, next_cursor=end if end < size else None)


@capability
def send_reminder(to: str, text: str) -> dict:
    """Email a reminder."""
    if int(to[1:].partition("@")[0]) % 7 == 3:
        raise FatalError("The mailbox is full.")
    return {"sent": True}


@capability(compensation={"capability": "withdraw_note", "input": {"note": "${output.note}"}})
def notify_finance(invoice_id: str, amount: Decimal) -> dict:
    """Tell finance about an invoice."""
    return {"note": f"N-{invoice_id}"}


@capability
def withdraw_note(note: str) -> None:
    """Take a note back."""


TOOLS = [list_invoices, send_reminder, notify_finance, withdraw_note]


def compiled(source=REMIND, **options):
    return compile_script(source, tools=TOOLS, **options)


def remind_run(store, size=6, source=REMIND, **options):
    return run(compiled(source), tools=TOOLS, params={"size": size}, store=store, **options)
