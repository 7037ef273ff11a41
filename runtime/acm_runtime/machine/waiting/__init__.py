"""Waiting for the world: timers, events and questions, who may approve, and approvals that change an input."""
