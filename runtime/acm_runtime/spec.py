"""Everything that is fixed when a run starts."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import Segments

# What each version does is in `rules`.
RULES_VERSION = 2

# The name of the wait for a preview's approval, and of the engine of a run that only makes a preview.
PREVIEW = "preview"
# The engine of a run that calls no tool.
SIMULATION = "simulation"

# With the id of a run, the key of its retry. So a run has only one.
RETRY_KEY = "retry:"


@dataclass(frozen=True, slots=True)
class RunSpec:
    """Documents stay plain JSON here, so that a stored run does not depend on how a later release writes them."""

    run_id: str
    plans: dict[str, Any]
    plan_id: str
    contracts: list[dict[str, Any]]
    context: dict[str, Any]
    context_ref: str
    params: dict[str, Any]
    concurrency: int
    engine: str
    failover_to: str | None = None
    policy: dict[str, Any] | None = None
    policy_digest: str | None = None
    replan: dict[str, Any] | None = None
    earlier_writes: list[dict[str, Any]] = field(default_factory=list)
    rules_version: int = RULES_VERSION
    preview: dict[str, Any] | None = None
    approver: dict[str, Any] | None = None
    unattended: bool = False
    requester: str | None = None
    retry: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _KEYS.items() if name in _ALWAYS or getattr(self, name)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{name: data[key] for name, key in _KEYS.items() if name in _ALWAYS or key in data})

    @property
    def digest(self) -> str:
        return digest_document(self.to_dict())


def stated_tasks(body: Mapping[str, Any], place: Segments = ()) -> Iterator[tuple[Segments, dict[str, Any]]]:
    """Each task of a plan in its file form, at any depth, with its path in the plan."""
    for position, task in enumerate(body.get("tasks", ())):
        at = (*place, "tasks", position)
        yield at, task
        if block := task.get("block"):
            yield from stated_tasks(block, (*at, "block"))
            for key in ("test", "else", "finally"):
                yield from stated_tasks(block.get(key, {}), (*at, "block", key))
            for number, handler in enumerate(block.get("handlers", ())):
                yield from stated_tasks(handler, (*at, "block", "handlers", number))


def digest_document(document: Any) -> str:
    """Not RFC 8785, which refuses the 64-bit bounds that schemas often state."""
    return digest_bytes(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


_KEYS = {name: _camel(name) for name in RunSpec.__dataclass_fields__}
# Later fields are written only when set, so that the digests of older runs stay as they were.
_ALWAYS = frozenset(list(_KEYS)[: list(_KEYS).index("rules_version") + 1])
