"""What the host fills in, from the dialect and the limits."""

from typing import Any

METHODS: dict[str, list[str]]
MEMBERS: dict[str, list[str]]
MAX_GIVEN_BYTES: int
MAX_GIVEN_NESTING: int

INITIAL: dict[str, Any] = {}
"""The value of each predefined or withheld name before any code has run."""
