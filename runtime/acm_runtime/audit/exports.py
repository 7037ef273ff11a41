"""The bundle of a stored run, wherever it is asked for."""

import io
import zipfile
from pathlib import Path

from acm_runtime.audit.destinations import check_destination, sealed_files, write_files
from acm_runtime.journal.history import History
from acm_runtime.journal.lines import File
from acm_runtime.stores import RunEntry, Store
from acm_schemas.diagnostics import AcmError
from acm_schemas.reading.bundle_files import read_bundle_files


def export_bundle(store: Store, entry: RunEntry, path: Path, key: str | None) -> None:
    """It is made from the run's commits. With no `key`, one that was signed is copied, so no key is needed here."""
    check_destination(str(path), key, entry.run_id)
    files = _signed_files(store, entry) if entry.sign and not key and not entry.bundle_due else None
    write_files(files or sealed_files(_at_rest(store, entry), key or entry.sign), path, entry.run_id)


def _at_rest(store: Store, entry: RunEntry) -> History:
    history = store.load(entry.run_id)[0]
    if history.state.status == "running":
        message = f"Run {entry.run_id} is under way, and replay refuses a record that stops in the middle."
        raise AcmError.of("run-not-ended", message, "Let it end or wait. If its process is gone, resume it.")
    return history


def _signed_files(store: Store, entry: RunEntry) -> dict[str, File] | None:
    if entry.bundle:
        found = read_bundle_files(entry.bundle) if Path(entry.bundle).exists() else {}
        return {name: File(data) for name, data in found.items()}
    if (archive := store.archive(entry.run_id)) is None:
        return None
    with zipfile.ZipFile(io.BytesIO(archive)) as kept:
        return {name: File(kept.read(name)) for name in kept.namelist()}
