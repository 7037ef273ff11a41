"""A small shop, kept in shop.db beside this file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from acm_runtime import FatalError, TaskContext, capability

DATABASE = Path(__file__).with_name("shop.db")

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, email TEXT, total REAL, chargebacks INT, status TEXT);
CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, key TEXT UNIQUE, order_id TEXT, total REAL, currency TEXT);
CREATE TABLE IF NOT EXISTS emails (key TEXT PRIMARY KEY, email TEXT, body TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('O123', 'regular@example.com', 49.99, 0, 'paid'),
    ('O456', 'stranger@example.com', 320, 3, 'paid'),
    ('O789', 'wholesale@example.com', 1250, 1, 'paid');
"""


@dataclass
class Order:
    email: str
    total: float


@dataclass
class Risk:
    risk: Literal["LOW", "MEDIUM", "HIGH"]
    chargebacks: int


@dataclass
class Refund:
    refundId: str


@dataclass
class Case:
    caseId: str


@capability(side_effects=False, latency_sec=0.1)
def get_order(orderId: str) -> Order:
    """Look up an order: its total, and the customer's email address."""
    with shop() as db:
        order = find(db, orderId)
    return Order(order["email"], order["total"])


@capability(side_effects=False, latency_sec=0.3)
def assess_risk(orderId: str) -> Risk:
    """Assess the fraud risk of an order."""
    with shop() as db:
        chargebacks = find(db, orderId)["chargebacks"]
    return Risk("HIGH" if chargebacks > 1 else "MEDIUM" if chargebacks else "LOW", chargebacks)


@capability(
    idempotent=True,
    requires="outputs.assess_risk.risk !== 'HIGH'",
    compensation={"capability": "void_refund", "input": {"orderId": "${input.orderId}"}},
    latency_sec=1,
)
def refund_order(orderId: str, total: float, currency: str, task: TaskContext) -> Refund:
    """Refund an order to the original means of payment."""
    with shop() as db:
        earlier = db.execute("SELECT id, key FROM refunds WHERE order_id = ?", [orderId]).fetchone()
        if earlier and earlier["key"] == task.idempotency_key:
            return Refund(f"R{earlier['id']}")
        if earlier:
            raise FatalError(f"Order {orderId} has been refunded already.")
        db.execute("UPDATE orders SET status = 'refunded' WHERE id = ?", [orderId])
        row = [task.idempotency_key, orderId, total, currency]
        return Refund(f"R{db.execute('INSERT INTO refunds VALUES (NULL, ?, ?, ?, ?)', row).lastrowid}")


@capability(idempotent=True, latency_sec=1)
def void_refund(orderId: str) -> None:
    """Take back a refund that has not been paid out yet."""
    with shop() as db:
        db.execute("DELETE FROM refunds WHERE order_id = ?", [orderId])
        db.execute("UPDATE orders SET status = 'paid' WHERE id = ?", [orderId])


@capability(idempotent=True, latency_sec=0.5)
def email_customer(email: str, refundId: str, task: TaskContext) -> None:
    """Email the customer that a refund is on its way."""
    with shop() as db:
        body = f"Your refund {refundId} is on its way."
        db.execute("INSERT OR IGNORE INTO emails VALUES (?, ?, ?)", [task.idempotency_key, email, body])


@capability(idempotent=True, latency_sec=0.2)
def escalate_order(orderId: str) -> Case:
    """Escalate an order to the fraud team, who review it by hand."""
    with shop() as db:
        db.execute("UPDATE orders SET status = 'under review' WHERE id = ?", [orderId])
    return Case(f"CASE-{orderId}")


@capability(idempotent=True, latency_sec=0.2)
def cancel_order(orderId: str) -> None:
    """Cancel an order, so that it is not shipped."""
    with shop() as db:
        db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", [orderId])


@contextmanager
def shop() -> Iterator[sqlite3.Connection]:
    """One transaction. The first call stocks the shop."""
    with closing(sqlite3.connect(DATABASE)) as db:
        db.row_factory = sqlite3.Row
        db.executescript(f"BEGIN IMMEDIATE; {SCHEMA}")
        with db:
            yield db


def find(db: sqlite3.Connection, order_id: str) -> sqlite3.Row:
    order: sqlite3.Row | None = db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()
    if order is None:
        raise FatalError(f"There is no order {order_id}.")
    return order
