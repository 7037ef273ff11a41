"""Keeping a bundle's path for one run while that is driven, whatever store or process another run is in."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from acm_runtime.audit.destinations import check_destination
from acm_runtime.stores import RunEntry
from acm_runtime.stores.offloading import off_loop
from acm_runtime.stores.processes import Process
from acm_runtime.stores.rows import key_digest, own_bundle
from acm_schemas.diagnostics import UsageError


@asynccontextmanager
async def reserving(entry: RunEntry, store_folder: Path | None) -> AsyncIterator[None]:
    """The entry's bundle path and signing key are both tried now, so that neither fails after the writes."""
    is_own = store_folder and (entry.bundle or "").removesuffix(".zip") == own_bundle(store_folder, entry.run_id)
    path, claims = None if is_own else entry.bundle, list[Path]()

    def reserve() -> None:
        check_destination(path, entry.sign, entry.run_id)
        if path and (claim := _claim(entry)):
            claims.append(claim)
            check_destination(path, None, entry.run_id)  # The last claimant may have written it meanwhile.

    try:
        if path or entry.sign:
            await off_loop.whole(reserve)
        yield
    finally:
        for claim in claims:
            claim.unlink(missing_ok=True)


def _claim(entry: RunEntry) -> Path | None:
    """Leave a claim beside the bundle's path, or refuse. Returns the file to remove afterwards, if there is one."""
    path, process = Path(entry.bundle or "").resolve(), Process.current()
    file, draft = (path.with_name(f".{path.name}.{suffix}") for suffix in ("claim", process.token))
    claim = {"runId": entry.run_id, "key": key_digest(entry.key), "process": process.to_text()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(claim))
        while True:
            with suppress(FileExistsError):
                os.link(draft, file)  # So the claim appears whole.
                return file
            with suppress(FileNotFoundError):
                if _is_same_run(file, entry):
                    return None
                file.unlink()
    except OSError:  # Only the path itself may be writable. Writing the bundle still refuses another run's.
        return None
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_same_run(file: Path, entry: RunEntry) -> bool:
    """False for the claim of a process that is gone. Raises for that of another live run."""
    try:
        claim = json.loads(file.read_text())
        run_id, key, process = claim["runId"], claim["key"], Process.from_text(claim["process"])
    except (ValueError, LookupError, TypeError):
        return False
    if process.is_running() is False:
        return False
    if run_id == entry.run_id or (key and key == key_digest(entry.key)):
        return True
    message = f"Run {run_id}, in process {process}, is going to write its bundle here."
    hint = f"Give a new --bundle. If that process is gone, remove {file}."
    raise UsageError.of("bundle-exists", message, hint, file=entry.bundle)
