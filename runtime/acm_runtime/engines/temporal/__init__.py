"""The Temporal engine. A workflow drives the state machine, and each tool call is an activity.

Invariants:
- A run's spec, commits and values are in the store. Temporal holds only its id, and the numbers and names of its calls.
- A commit of each number is written once. Whoever loses the race for it forgets what they did, and reads it.
- A worker records a call as begun before making it, and sends its answer through the store. So no attempt is made
  twice, however often Temporal delivers it, and a call is a crash only if it was begun and its worker is gone.

Only `caller`, `connection`, `workflows`, `activities`, `sweeping` and `worker` import the SDK.
"""
