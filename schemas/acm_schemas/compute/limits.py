"""What one compute task, and all those of a run, may use. docs/scripts.md lists the limits."""

from acm_schemas.limits import MIB

MAX_CODE_CHARACTERS = 1_000_000
MAX_CODE_NESTING = 100
MAX_ARGUMENTS = 250
MAX_LITERAL_ITEMS = 20_000
MAX_CALL_DEPTH = 1000

MAX_SECONDS = 3.0
"""Of processor time for one compute, where the system can tell it; elsewhere of elapsed time."""
PATIENCE = 5
"""A recorded compute that runs again gets this many times as long, as the machine may be a slower one."""

MAX_MEMORY_BYTES = 256 * MIB
"""For all the variables of a run."""
MAX_GIVEN_BYTES = 32 * MIB
MAX_GIVEN_NESTING = 100
MAX_MESSAGE_CHARACTERS = 10_000
"""Of an exception that leaves a compute. The exception object keeps its whole text."""
