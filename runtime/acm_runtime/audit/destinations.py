"""Writing a bundle, as a folder or as one zip file, and never over anything but the same run's."""

import json
import os
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from acm_runtime.audit import layout
from acm_runtime.audit.archives import zipped
from acm_runtime.journal.history import History
from acm_runtime.journal.lines import File
from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.limits import MAX_BUNDLE_BYTES, MIB
from acm_schemas.system.files import replace_file

# A URL that has passed through `Path` has one slash. A drive has one letter.
_URL = re.compile(r"([a-z][a-z0-9+.-]+):/", re.IGNORECASE)


class BundleTooLarge(AcmError):
    """Replay would refuse it, so it is not written."""


def bundle_path(given: str | os.PathLike[str]) -> Path:
    """A URL would become a local folder of that name. It is not repeated, as it may hold a password."""
    if url := _URL.match(os.fspath(given)):
        message = f"A bundle is written to a folder or a .zip file, not to a URL ({url[1]}://)."
        raise UsageError.of("bad-option", message, "Give a path on this machine. A store is named with --store.")
    return Path(given).absolute()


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
    write_files(sealed_files(history, key), path, history.run_id)


def sealed_files(history: History, key: str | None) -> dict[str, File]:
    files = dict(layout.bundle_files(history))
    seal = _sealed(history, {name: layout.digest_of(file) for name, file in files.items()}, key)
    files |= {name: File(data) for name, data in seal.items()}
    if (size := sum([file.size for file in files.values()])) > MAX_BUNDLE_BYTES:
        message = f"Run {history.run_id} has no bundle: it would be {size // MIB:,} MiB, which replay refuses."
        hint = f"The run is whole in its store. A bundle holds {MAX_BUNDLE_BYTES // MIB:,} MiB, so pass files by name."
        raise BundleTooLarge.of("bundle-too-large", message, hint)
    return files


def write_files(files: dict[str, File], path: Path, run_id: str) -> None:
    _refuse_if_taken(path, run_id)
    try:
        if _is_zip(path):
            _write_zip(path, files)
        else:
            _write_folder(path, files)
    except OSError as error:
        message = f"Run {run_id} is recorded, but its bundle could not be written: {error.strerror}."
        raise AcmError.of("unwritable", message, "Resume the run to write it.", file=str(path)) from None


def _sealed(history: History, digests: dict[str, str], key_path: str | None) -> dict[str, bytes]:
    if key_path is None:
        return {layout.MANIFEST: layout.manifest_file(history, digests, None)}
    from acm_runtime.audit.signing import read_private_key, signature_file

    key = read_private_key(key_path)
    manifest = layout.manifest_file(history, digests, key.public_key().public_bytes_raw().hex())
    return {layout.SIGNATURE: signature_file(key, manifest), layout.MANIFEST: manifest}


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _write_folder(folder: Path, files: dict[str, File]) -> None:
    """`RUN` goes first, to mark the folder as this run's, and the manifest last, so a bundle that has one is whole."""
    is_marked = folder.exists() and _owner(folder) is not None
    for name in (layout.MANIFEST, layout.SIGNATURE) if is_marked else ():
        (folder / name).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    made = {""}
    for name in sorted(files, key=lambda name: (name != layout.RUN, name == layout.MANIFEST)):
        if (within := name.rpartition("/")[0]) not in made:
            made.add(within)
            (folder / within).mkdir(parents=True, exist_ok=True)
        if name != layout.RUN or not is_marked:
            with (folder / name).open("wb") as target:
                target.writelines(files[name])


def _write_zip(path: Path, files: dict[str, File]) -> None:
    archive = zipped(files)
    try:
        replace_file(path, archive)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, archive)


def _refuse_if_taken(path: Path, run_id: str) -> None:
    if not path.exists() or (owner := _owner(path)) == run_id:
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
