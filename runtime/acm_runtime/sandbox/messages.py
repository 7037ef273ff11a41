"""What goes into a sandbox, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acm_schemas.documents import Compute


@dataclass(slots=True)
class Input:
    """JSON, with the root schema and the path in it that give it its types."""

    value: Any
    schema: dict[str, Any] | None = None
    path: tuple[str | int, ...] = ()


@dataclass(frozen=True, slots=True)
class Caught:
    """An exception object: the one that the compute run as `ref` raised, or else a new one of this type."""

    type: str
    message: str
    ref: int | None = None
    task: str = ""


@dataclass(frozen=True, slots=True)
class Round:
    """One independent round of a loop, with the variables that are its own."""

    key: str
    names: frozenset[str]


@dataclass(slots=True)
class Snippet:
    """Code to run within `rounds`, outermost first. A later `Caught` with this `ref` is what it raised.

    With `if_given`, it runs only if the snippet before it gave that truth value under that name.
    """

    compute: Compute
    inputs: Mapping[str, Input | Caught]
    output_schema: dict[str, Any] | None = None
    rounds: Sequence[Round] = ()
    ref: int = 0
    if_given: tuple[str, bool] | None = None


@dataclass(frozen=True, slots=True)
class Raised:
    """An exception that the code did not catch. `types` is its type's name and then those of the bases."""

    types: tuple[str, ...]
    message: str
    line: int | None = None


@dataclass(slots=True)
class Outcome:
    """How a compute ended. One of `gives`, `raised` and `limit` is set."""

    gives: dict[str, Any] | None = None
    raised: Raised | None = None
    limit: str | None = None
    """`time`, `memory` or `size`. The sandbox's variables are then lost."""


class SandboxLost(Exception):
    """The variables are gone through no fault of the code. Run the recorded computes again in a new sandbox."""
