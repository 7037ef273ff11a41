"""What a plan means, written once: events in, commands out.

Invariants:
- There is no I/O, clock or randomness here. Time, jitter and every outside verdict arrive in events.
- The state is plain JSON and holds digests, never the values behind them.
- Every command has a ticket and stays in the state until the event with that ticket answers it.
- The same events in the same order give the same commands and notes, in any process.

The layers call downward only: `lifecycle` (the run), `edges` (which task is next), `jobs` (one task or one
compensation), `attempts` (one tool call), `core` (state and outboxes).
"""

from acm_runtime.machine.lifecycle import Machine, UnexpectedEvent

__all__ = ["Machine", "UnexpectedEvent"]
