"""The bundle that a run leaves, and the replay that audits it."""
