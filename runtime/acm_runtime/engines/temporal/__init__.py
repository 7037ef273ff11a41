"""The Temporal engine. A workflow drives the state machine, and each tool call is an activity.

Invariants:
- A run's spec, journal and values are files in a folder that callers and workers share. Temporal holds only the
  run's id, and the numbers and names of its calls.
- A page of the journal is created once. Whoever loses the race for it forgets what they did, and reads it.
- A worker claims a call, by creating a file, before making it. So no attempt is made twice, however often Temporal
  delivers it, and a call counts as a crash only if it was claimed.

Only `caller`, `connection`, `workflows`, `activities` and `worker` import the SDK: reading a run needs no extra.
"""
