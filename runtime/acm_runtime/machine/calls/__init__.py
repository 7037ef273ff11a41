"""A call's way, from the queue through policy, approval and attempts to its end and its compensation.

`attempts` starts one, `retries` follows one that failed, and `outcomes` ends the call. The others are what may stand in
its way or in its place: approvals and their edits, limits, permits, totals, reuse, late results and the built-in calls.
"""
