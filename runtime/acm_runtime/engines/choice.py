"""Engines by name. A store may hold runs of both, and each run stays with the engine that it began on."""

from functools import cached_property

from acm_runtime.engines.base import Engine
from acm_runtime.engines.local import LocalEngine
from acm_runtime.stores import Location, RunEntry, open_store
from acm_schemas.diagnostics import UsageError, near_matches, require_extra

ENGINES = ("local", "temporal")


class Engines:
    """One store and its engines. New runs go to the `chosen` one."""

    def __init__(
        self, name: str, store: Location | None, address: str | None, namespace: str | None, queue: str | None
    ) -> None:
        if name not in ENGINES:
            raise UsageError.of("bad-option", f"There is no engine {name!r}.", near_matches(str(name), ENGINES))
        if name == "temporal":
            require_extra("temporalio", "temporal")
            if store is None:
                message = "A run on Temporal cannot be kept in memory."
                raise UsageError.of("bad-option", message, "Give the store that the workers use.")
        elif address or namespace or queue:
            message = "An address, a namespace and a queue are for Temporal, and the engine is local."
            raise UsageError.of("bad-option", message, "Add --engine temporal.")
        self.store = open_store(store, shared=name == "temporal")
        self._local, self._place = LocalEngine(self.store), (address, namespace, queue)
        self.chosen: Engine = self._local if name == "local" else self._temporal

    def of(self, entry: RunEntry) -> Engine:
        return self._local if entry.engine == "local" else self._temporal

    def to_drive(self, entry: RunEntry) -> Engine:
        if entry.engine == "local" and self.chosen is not self._local and not entry.ended:
            message = f"Run {entry.run_id} began on the local engine, and cannot move to Temporal."
            raise UsageError.of("other-engine", message, "Resume it without --engine, or start a new run with --again.")
        return self.of(entry)

    async def close(self) -> None:
        self.chosen.close()
        await self.store.offload(self.store.close)

    @cached_property
    def _temporal(self) -> Engine:
        from acm_runtime.engines.temporal.engine import TemporalEngine

        return TemporalEngine(self.store, *self._place)
