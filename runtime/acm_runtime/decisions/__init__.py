"""What reaches a run from outside: approvals, settlements, answers, events and a cancel.

Each is checked against the open waits that the store keeps beside the run, and is kept as a signal. No history is
loaded for it, so it costs the same however large the run is. The machine checks it again when it takes the signal.
"""

from acm_runtime.decisions.people import approver, cancellation, who
from acm_runtime.decisions.recording import Recording
from acm_runtime.decisions.reports import report, unless_removed

__all__ = ["Recording", "approver", "cancellation", "report", "unless_removed", "who"]
