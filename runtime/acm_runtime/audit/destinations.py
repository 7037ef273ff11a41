"""Writing a bundle, as a folder or as one zip file, and never over anything but the same run's."""

import json
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from acm_runtime.audit import layout
from acm_runtime.history import History
from acm_schemas.diagnostics import AcmError, UsageError


def check_destination(path: str | None, key: str | None, run_id: str) -> None:
    if key:
        from acm_runtime.audit.signing import read_private_key

        read_private_key(key)
    if path is None:
        return
    try:
        _refuse_if_taken(Path(path), run_id)
        # Only trying tells: permissions say nothing of a read-only mount, or to a superuser.
        nearest = next(place for place in (Path(path), *Path(path).parents) if place.exists())
        with TemporaryDirectory(dir=nearest.parent if _is_zip(nearest) and nearest == Path(path) else nearest):
            pass
    except (OSError, ValueError) as error:
        message = f"A bundle cannot be written here: {getattr(error, 'strerror', error)}."
        raise UsageError.of("unwritable", message, "Give another --bundle.", file=path) from None


def write_bundle(history: History, path: Path, key: str | None) -> None:
    """The manifest goes last, so a bundle that has one is whole."""
    files = layout.bundle_files(history)
    files |= _sealed(history, files, key)
    _refuse_if_taken(path, history.run_id)
    try:
        if _is_zip(path):
            _write_zip(path, files)
        else:
            _write_folder(path, files)
    except OSError as error:
        message = f"Run {history.run_id} is recorded, but its bundle could not be written: {error.strerror}."
        raise AcmError.of("unwritable", message, "Resume the run to write it.", file=str(path)) from None


def _sealed(history: History, files: dict[str, bytes], key_path: str | None) -> dict[str, bytes]:
    if key_path is None:
        return {layout.MANIFEST: layout.manifest_file(history, files, None)}
    from acm_runtime.audit.signing import read_private_key, signature_file

    key = read_private_key(key_path)
    manifest = layout.manifest_file(history, files, key.public_key().public_bytes_raw().hex())
    return {layout.SIGNATURE: signature_file(key, manifest), layout.MANIFEST: manifest}


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    (folder / layout.MANIFEST).unlink(missing_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name != layout.RUN or not _owner(folder):
            (folder / name).write_bytes(data)


def _write_zip(path: Path, files: dict[str, bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    partial.replace(path)


def _refuse_if_taken(path: Path, run_id: str) -> None:
    owner = _owner(path)
    if owner == run_id or not path.exists():
        return
    # A write that was cut short may have left the first file empty, and no other.
    others = (found for found in path.rglob("*") if not found.is_dir() and found != path / layout.RUN)
    if path.is_dir() and not _is_zip(path) and owner is None and not any(others):
        return
    holds = f"the bundle of run {owner}" if owner else "other files"
    raise UsageError.of("bundle-exists", f"This already holds {holds}.", "Give a new --bundle.", file=str(path))


def _owner(path: Path) -> str | None:
    try:
        source = zipfile.Path(path, layout.RUN) if _is_zip(path) else path / layout.RUN
        return str(json.loads(source.read_bytes())["runId"])
    except (OSError, zipfile.BadZipFile, ValueError, KeyError, TypeError):
        return None
