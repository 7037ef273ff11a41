"""What a plan means, written once: events in, commands out.

Theory of operation
-------------------
An engine gives `Machine.handle` one event at a time: the run has started, a tool has returned, a person has approved.
The machine changes its state, and gives back commands (evaluate these guards, call this tool, wait for a person) and
ledger entries. The engine makes the entries durable, carries out the commands, and reports each result as a new event.
So a run is its spec and its events, and resuming, replaying and simulating are all driving this one machine.

A *job* is one instance of a task. A job that calls a tool has one *call*, or one for each item of its `forEach`, and a
call has *attempts*. A job that is a block opens a *frame*, or one for each round, which holds the jobs of its body.
`phases` has the one table of the phases that jobs, calls and frames may go through.

Invariants:
- There is no I/O, clock or randomness here. Time, jitter and every outside verdict arrive in events.
- The state is plain JSON and holds digests, never the values behind them. What needs a value is asked as a question.
- Every command has a ticket and stays in the state until the event with that ticket answers it.
- The same events in the same order give the same commands and ledger entries, in any process and any later release.
  What differs between versions is in `acm_runtime.rules`, and no sentence is written here: see `messages`.

The layers call downward only: `lifecycle` (the run), `plans` (a plan's beginning and end), `blocks` (loops, handlers
and jumps), `edges` (which task is next), `computes` and `jobs` (one task or one compensation), `calls/` (one call),
`failures` and `lanes`, and `core` (the state and the outboxes). A lower layer wakes a higher one by leaving a job or a
frame in one of the core's queues.
"""

from acm_runtime.machine.lifecycle import Machine, UnexpectedEvent

__all__ = ["Machine", "UnexpectedEvent"]
