"""How much a document or a bundle may hold. Each limit is far above real use; docs/plan-format.md lists them."""

MIB = 2**20

MAX_FILE_BYTES = 64 * MIB
MAX_NESTING = 128
MAX_ALIAS_VALUES = 1_000_000
MAX_REFERENCED_BYTES = 256 * MIB
MAX_TASKS = 100_000
MAX_EDGES = 1_000_000
MAX_BUNDLE_BYTES = 1024 * MIB
MAX_BUNDLE_FILES = 1_000_000
MAX_INFLATION = 200
INFLATION_FREE_BYTES = 64 * MIB
