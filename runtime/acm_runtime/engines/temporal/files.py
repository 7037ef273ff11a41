"""Files that several machines share: each appears whole or not at all, and is on disk when the call returns."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from acm_runtime.engines.database import StoreUnavailable
from acm_schemas.diagnostics import UsageError


def create(path: Path, document: Any) -> bool:
    """False if the file exists. Of those who race for one name, exactly one wins."""
    with _draft(path, document) as draft:
        try:
            os.link(draft, path)
        except FileExistsError:
            # NFS reports this too when it repeats a request whose reply was lost.
            if not draft.samefile(path):
                return False
    sync_folder(path.parent)
    return True


def overwrite(path: Path, document: Any) -> None:
    with _draft(path, document) as draft:
        draft.replace(path)
    sync_folder(path.parent)


def read(path: Path, *keys: str) -> Any:
    """None if there is no such file. With `keys`, it must hold an object that has them."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise damaged(path, "is not JSON") from None
    if absent := [key for key in keys if not (isinstance(document, dict) and key in document)]:
        raise damaged(path, f"has no {absent[0]!r}")
    return document


def require(path: Path, *keys: str) -> Any:
    if (document := read(path, *keys)) is None:
        raise damaged(path, "is missing")
    return document


def numbers_in(folder: Path) -> list[int]:
    """The numbers that name the files of a folder, in order."""
    return sorted(int(path.stem) for path in folder.iterdir() if path.stem.isdecimal())


def sync_folder(folder: Path) -> None:
    with suppress(PermissionError):  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def damaged(path: Path, fault: str) -> UsageError:
    return UsageError.of("bad-store", f"This file of the store {fault}.", "Restore it from a backup.", file=str(path))


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Check for a full disk, the folder's permissions and its mount. Then try again."
        message = f"The store cannot be used: {error.strerror or error}."
        raise StoreUnavailable.of("store-unavailable", message, hint, file=str(error.filename or folder)) from None


@contextmanager
def _draft(path: Path, document: Any) -> Iterator[Path]:
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(json.dumps(document, separators=(",", ":")).encode())
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)
