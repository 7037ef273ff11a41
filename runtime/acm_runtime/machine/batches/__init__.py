"""What the machine keeps across a run's items: the calls that a retry need not make again, and the totals by tool."""
