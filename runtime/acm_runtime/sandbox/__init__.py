"""Runs `compute` tasks in Pydantic's Monty: in another process, with no I/O, clock or randomness, and under limits."""

from acm_runtime.sandbox.messages import Caught, Input, Outcome, Raised, Round, SandboxLost, Snippet
from acm_runtime.sandbox.session import Sandbox

__all__ = ["Caught", "Input", "Outcome", "Raised", "Round", "Sandbox", "SandboxLost", "Snippet"]
