"""Seeing a run's writes before any is made.

A preview drives the state machine as a run does. Reads are really made. A write is only listed, and its output is a
placeholder that `unknowns` follows through templates and variables. Where a guard or a loop needs such a value, that
part of the plan is set aside, and the preview has a *gap*. `staleness` marks reads that a skipped write might have
changed. The other half, letting a run make the writes of an approved preview, is in `machine.calls.approvals`.
"""
