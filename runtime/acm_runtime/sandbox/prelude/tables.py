"""What the host fills in, from the dialect and the limits."""

from collections.abc import Callable
from typing import Any

METHODS: dict[str, list[str]]
MEMBERS: dict[str, list[str]]
MAX_GIVEN_BYTES: int
MAX_GIVEN_NESTING: int
MAX_MESSAGE_CHARACTERS: int

CALLERS: dict[str, Callable[..., Any]] = {}
"""For the name of each method, a function that calls it on its first argument."""
INITIAL: dict[str, Any] = {}
"""The value of each predefined or withheld name before any code has run."""
