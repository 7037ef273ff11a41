"""Engines by name."""

from pathlib import Path

from acm_runtime.engines.base import Engine
from acm_runtime.engines.local import LocalEngine
from acm_schemas.diagnostics import UsageError, near_matches


def open_engine(name: str, store: Path | None, address: str | None, namespace: str | None, queue: str | None) -> Engine:
    if name != "local":
        raise UsageError.of("bad-option", f"There is no engine {name!r}.", near_matches(name, ["local"]))
    if address or namespace or queue:
        message = "An address, a namespace and a queue are for Temporal, and the engine is local."
        raise UsageError.of("bad-option", message, "Add --engine temporal.")
    return LocalEngine(store)
