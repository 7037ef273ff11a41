"""The engine's bounds and patience. Workflows read the first four, so a change to those needs `workflow.patched`."""

MOST_PENDING = 200
# The SDK stops a workflow that computes for 2 s at a stretch, as scheduling hundreds can take on a busy machine.
MOST_ORDERS = 40
# A worker that takes a workflow over replays its history, and has one workflow task's time for that.
EVENTS_BEFORE_RENEWAL = 4000
# How often an advance or a call that a worker refuses is offered to the queue.
OFFERS = 10

HEARTBEAT_SEC = 2.0
LOST_AFTER_SEC = 10.0
WORKFLOW_TASK_SEC = 20.0
STICKY_SEC = 4.0
GRACE_SEC = 25.0
IDLE_RUN_SEC = 60.0
# How often an advance looks after a call that goes on with no activity, as after a renewal or an outage.
ORPHAN_POLL_SEC = 5.0
# How often a worker looks for runs that are due and were not woken, and how long it leaves them to others first.
SWEEP_SEC = 1.0
REWAKE_SEC = 30.0

SERVER_PATIENCE_SEC = 8.0
WORKER_PATIENCE_SEC = 10.0
SILENCE_SEC = 20.0
NOTIFY_SEC = 2.0
