"""The files of a bundle, which may come from anyone: names, kinds and sizes are checked before anything is read."""

import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.limits import INFLATION_FREE_BYTES, MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES, MAX_INFLATION, MIB
from acm_schemas.reading.text import unreadable

_HOSTILE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|[\x00-\x1f]")
_FINDER_DATA = re.compile(r"__MACOSX/(.*/)?\._[^/]*")
# NotImplementedError is how zipfile refuses a compression method that it lacks.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError, OverflowError)
_ENCRYPTED = 0x1


def is_bundle(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a folder or a zip, rather than a document's own file."""
    path = Path(path)
    try:
        if not path.is_file():  # A pipe must not be read twice.
            return path.is_dir()
        with path.open("rb") as file:
            return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    except (OSError, ValueError):
        return False


def read_bundle_files(path: str | os.PathLike[str], *, skip: Collection[str] = ()) -> dict[str, bytes]:
    """Each file of a folder or a zip by its relative POSIX name, less a single wrapping folder and those in `skip`.

    Raises `UsageError` for what is no readable folder or zip, and `AcmError` for a hostile or damaged one.
    """
    path = Path(path)
    try:
        if path.is_dir():
            return _read_folder(path, skip)
        with path.open("rb") as file:
            if not is_bundle(path):
                message = "This is neither a bundle's folder nor a zip of one."
                raise UsageError.of("not-a-bundle", message, "Give the bundle that a run wrote.", file=str(path))
            try:
                with zipfile.ZipFile(file) as archive:
                    return _read_zip(archive, path, skip)
            except _ZIP_FAULTS as error:
                raise _refusal(path, f"The zip is damaged: {error}.") from None
    except (OSError, ValueError) as error:
        raise unreadable(Path(getattr(error, "filename", None) or path), error) from None


def _read_folder(folder: Path, skip: Collection[str]) -> dict[str, bytes]:
    sizes: dict[str, int] = {}
    total = 0
    for name, size in _walk(folder):
        sizes[name] = size
        total += size
        _check_totals(folder, len(sizes), total)
    return {short: (folder / name).read_bytes() for name, short in _short_names(sizes, skip)}


def _walk(folder: Path) -> Iterator[tuple[str, int]]:
    prefixes = [""]
    for prefix in prefixes:
        with os.scandir(folder / prefix) as found:
            for entry in found:
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield prefix + entry.name, entry.stat().st_size
                else:
                    raise _refusal(folder, f"{prefix + entry.name!r} is a link or a device, not a plain file.")


def _read_zip(archive: zipfile.ZipFile, path: Path, skip: Collection[str]) -> dict[str, bytes]:
    total = sum(info.file_size for info in archive.infolist())
    _check_totals(path, len(archive.infolist()), total)
    if total > max(INFLATION_FREE_BYTES, MAX_INFLATION * path.stat().st_size):
        message = f"The zip would inflate to {total // MIB:,} MiB, more than {MAX_INFLATION} times its size."
        raise AcmError.of("too-large", message, "If you trust it, unpack it and give the folder.", file=str(path))
    infos: dict[str, zipfile.ZipInfo] = {}
    taken = set()
    for info in archive.infolist():
        name = _checked_name(info, path)
        if info.orig_filename.endswith(("/", "\\")) or _FINDER_DATA.fullmatch(name):
            continue
        # Unpacked, one of the two would replace the other, and a reader might see the one that was not audited.
        if (same_file := unicodedata.normalize("NFC", name)) in taken:
            raise _refusal(path, f"The zip holds {name!r} twice.")
        taken.add(same_file)
        infos[name] = info
    return {short: _inflated(archive, infos[name]) for name, short in _short_names(infos, skip)}


def _checked_name(info: zipfile.ZipInfo, path: Path) -> str:
    name = info.orig_filename.replace("\\", "/")  # Older Windows tools write backslashes.
    if not name or _HOSTILE.search(name):
        raise _refusal(path, f"The zip holds the unsafe path {info.orig_filename!r}.")
    if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise _refusal(path, f"{name!r} is a link or a device, not a plain file.")
    # Only these two methods can be inflated a bounded amount at a time.
    if info.flag_bits & _ENCRYPTED or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _refusal(path, f"{name!r} is encrypted, or compressed by a method other than deflate.")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _inflated(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    with archive.open(info) as file:
        return file.read(info.file_size + 1)  # Bounded, in case the stated size is a lie; the CRC then fails.


def _short_names(names: Iterable[str], skip: Collection[str]) -> list[tuple[str, str]]:
    names = sorted(names)
    tops = {name[: name.find("/") + 1] for name in names}
    wrapper = tops.pop() if len(tops) == 1 and tops != {"plans/"} else ""
    shortened = ((name, name.removeprefix(wrapper)) for name in names)
    return [(name, short) for name, short in shortened if short.partition("/")[0] not in skip]


def _check_totals(path: Path, files: int, size: int) -> None:
    if files > MAX_BUNDLE_FILES or size > MAX_BUNDLE_BYTES:
        message = f"The bundle is beyond the limit of {MAX_BUNDLE_FILES:,} files or {MAX_BUNDLE_BYTES // MIB:,} MiB."
        raise AcmError.of("too-large", message, "Check that this is the bundle of one run.", file=str(path))


def _refusal(path: Path, message: str) -> AcmError:
    return AcmError.of("bad-bundle", message, "Get a fresh copy from whoever made the bundle.", file=str(path))
