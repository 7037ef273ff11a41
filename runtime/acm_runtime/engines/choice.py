"""Engines by name. A store may hold runs of both, and each run stays with the engine that it began on."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from acm_runtime.engines.base import Engine, Letter, RunEntry, Session
from acm_runtime.engines.local import LocalEngine
from acm_runtime.history import History
from acm_schemas.diagnostics import UsageError, near_matches, require_extra
from acm_schemas.documents import Capability

ENGINES = ("local", "temporal")


def open_engine(name: str, store: Path | None, address: str | None, namespace: str | None, queue: str | None) -> Engine:
    if name not in ENGINES:
        raise UsageError.of("bad-option", f"There is no engine {name!r}.", near_matches(str(name), ENGINES))
    if name == "temporal":
        require_extra("temporalio", "temporal")
    elif address or namespace or queue:
        message = "An address, a namespace and a queue are for Temporal, and the engine is local."
        raise UsageError.of("bad-option", message, "Add --engine temporal.")
    if store is None:
        if name == "temporal":
            message = "A run on Temporal cannot be kept in memory."
            raise UsageError.of("bad-option", message, "Give a store: a folder that the workers share.")
        return LocalEngine(None)

    @cache
    def temporal() -> Engine:
        from acm_runtime.engines.temporal.engine import TemporalEngine

        return TemporalEngine(store, address, namespace, queue)

    return _BothEngines(name, store, temporal)


class _BothEngines:
    """New runs go to the engine `name`. Those of either are found, so a key is unique in the whole store."""

    def __init__(self, name: str, store: Path, temporal: Callable[[], Engine]) -> None:
        self.name = name
        self._store, self._local, self._temporal = store, LocalEngine(store), temporal
        self.calls_tools_here = self._engine(name).calls_tools_here

    def bundle_folder(self) -> Path | None:
        return self._engine(self.name).bundle_folder()

    async def contracts(self) -> Mapping[str, Capability]:
        return await self._engine(self.name).contracts()

    async def register(self, entry: RunEntry, history: History, salt: str, *, again: bool) -> RunEntry:
        return await self._engine(self.name).register(entry, history, salt, again=again)

    async def entries(self, *, run_id: str | None = None, key: str | None = None) -> list[RunEntry]:
        found = await self._local.entries(run_id=run_id, key=key)
        if (self._store / "temporal").is_dir():
            found = sorted(found + await self._temporal().entries(run_id=run_id, key=key), key=lambda run: run.started)
        return found if key is None else found[-1:]  # A later run took the key over.

    async def load(self, entry: RunEntry) -> tuple[History, list[Letter]]:
        return await self._engine(entry.engine).load(entry)

    async def send(self, entry: RunEntry, letter: Letter) -> bool:
        return await self._engine(entry.engine).send(entry, letter)

    async def drive(self, entry: RunEntry, session: Session, fresh: History | None = None) -> History:
        if entry.engine == "local" and self.name != "local" and not entry.ended:
            message = f"Run {entry.run_id} began on the local engine, and cannot move to Temporal."
            raise UsageError.of("other-engine", message, "Resume it without --engine, or start a new run with --again.")
        return await self._engine(entry.engine).drive(entry, session, fresh)

    async def purge(self, entry: RunEntry) -> None:
        await self._engine(entry.engine).purge(entry)

    async def close(self) -> None:
        await self._local.close()
        if self.name == "temporal":
            await self._temporal().close()

    def _engine(self, name: str) -> Engine:
        return self._local if name == "local" else self._temporal()
