"""From the selected capabilities to a plan's tasks, edges and parameters."""
