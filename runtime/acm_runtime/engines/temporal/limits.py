"""The engine's bounds and patience. Workflows read the first two, so a change to those needs `workflow.patched`."""

MOST_PENDING = 400
# A worker that takes a workflow over replays its history, and has one workflow task's time for that.
EVENTS_BEFORE_RENEWAL = 5000

HEARTBEAT_SEC = 2.0
LOST_AFTER_SEC = 10.0
GRACE_SEC = 25.0
IDLE_RUN_SEC = 60.0

SERVER_PATIENCE_SEC = 8.0
WORKER_PATIENCE_SEC = 10.0
SILENCE_SEC = 20.0
